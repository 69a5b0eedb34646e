// Posts a table to /compare, and shows the answer in the words that a terminal gets.
import { call, onSubmit } from "./site.js";

const form = document.querySelector("#posted form");
const answer = document.querySelector("#posted pre");

if (form) {
  onSubmit(form, async () => {
    const fields = new FormData(form);
    const query = { models: fields.getAll("models"), positive: fields.get("positive") || null };
    answer.hidden = true;
    const response = await call("POST", "compare", { query, body: fields.get("data"), headers: { Accept: "text/plain" } });
    answer.textContent = await response.text();
    answer.hidden = false;
  });
}
