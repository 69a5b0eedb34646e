// The log's page: its download, and consent to a setting that erases rows.
import { call, element, onSubmit } from "./site.js";

const days = document.getElementById("field-retain_days");
const consent = document.getElementById("shorter");
const download = document.getElementById("download");

days.addEventListener("input", () => {
  const erases = days.valueAsNumber < Number(days.defaultValue);
  consent.hidden = !erases;
  consent.querySelector("input").required = erases;
});

// Someone may have raised it since this page was shown, and to send the old number back would erase rows unasked.
days.form.addEventListener("formdata", ({ formData }) => {
  if (days.value === days.defaultValue) formData.delete(days.name);
});

// A link could not ask for CSV.
if (download) {
  onSubmit(download, async () => {
    const { model } = download.dataset;
    const query = Object.fromEntries(new URLSearchParams(download.dataset.query));
    const response = await call("GET", `models/${model}/predictions`, { query, headers: { Accept: "text/csv" } });
    const href = URL.createObjectURL(await response.blob());
    element("a", { href, download: `${model}-log.csv` }).click();
  });
}
