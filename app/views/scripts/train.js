// The training page: a file goes to /describe, and then with the choices to /train.

import { curlCommand } from "./curl.js";
import { Problem, address, call, clearProblems, newKey, onSubmit, showProblem } from "./site.js";
import { byId, cellList, filledIn, formOf, onFile, plural } from "./tables.js";
import * as choices from "./train_choices.js";
import { ended, showStage } from "./train_job.js";
import { lookUpModel, showProduction } from "./train_production.js";

const SAMPLE_CHOICES = [["target", "churned"], ["role of region", "groups"]];

const form = byId("train");
let file = null;
let isSample = false;
let reading = { controller: new AbortController(), done: Promise.resolve() };
let requestKey = newKey(); // A second press, after a lost answer or before the report opens, must not train twice.
let job = null;

/** The tab's history keeps the form, for Back and for a reload. Whatever the service knows is asked for again. */
function keep() {
  history.replaceState({ entered: choices.entered, file: isSample ? null : file, isSample, job }, "");
}

function refresh() {
  choices.arrange();
  showProduction();
  byId("command").hidden = byId("choices").hidden || !byId("target").value;
  byId("download").hidden = !isSample;
  const needsKey = "needsKey" in byId("curl").dataset;
  if (file) byId("curl").textContent = curlCommand(address("train"), file.name, choices.trainingOptions(), needsKey);
}

async function describe(categorical, signal) {
  const body = await formOf(file, [...filledIn(byId("reading")), ...categorical]);
  const description = await (await call("POST", "describe", { body, signal })).json();
  signal.throwIfAborted();
  choices.offer("choices", true);
  choices.drawColumns(description);
  refresh();
  return description;
}

/** A new file is first read without the choices made for another, whose columns it may lack. */
async function readTable(isNew, signal) {
  clearProblems(form);
  if (isNew) choices.offer("choices", false);
  isNew ||= byId("choices").hidden;
  byId("size").textContent = "Reading the table…";
  refresh();
  try {
    let description = await describe(isNew ? [] : choices.categoricalOptions(), signal);
    const categorical = choices.categoricalOptions();
    if (isNew && categorical.length) description = await describe(categorical, signal);
    const { rows, columns } = description;
    byId("size").textContent = `Read ${plural(rows, "row")} of ${plural(columns.length, "column")}.`;
  } catch (error) {
    if (signal.aborted) return;
    if (!(error instanceof Problem)) throw error;
    byId("size").textContent = "";
    const options = [...byId("reading").querySelectorAll("[name]")];
    const named = options.find((own) => own.value && error.detail.includes(`\`${own.name}\``));
    showProblem(form, error, named ?? byId("file"));
  }
}

/** Each reading replaces any that is still under way. */
function read({ isNew = false } = {}) {
  reading.controller.abort();
  const controller = new AbortController();
  reading = { controller, done: readTable(isNew, controller.signal) };
  return reading.done;
}

async function take(chosen, { asSample = false } = {}) {
  if (isSample && !asSample) for (const [key] of SAMPLE_CHOICES) choices.entered.delete(key);
  [file, isSample, requestKey] = [chosen, asSample, newKey()];
  byId("chosen").textContent = file.name;
  if (!choices.entered.has("model")) {
    const words = file.name.replace(/\..*/, "").toLowerCase().match(/[a-z0-9_]+/g) ?? [];
    byId("model").value = words.join("-").slice(0, byId("model").maxLength);
  }
  keep();
  await Promise.all([read({ isNew: true }), lookUpModel()]);
}

async function takeSample() {
  const name = byId("sample").dataset.file;
  try {
    await take(new File([await (await call("GET", `site/${name}`)).blob()], name), { asSample: true });
  } catch (error) {
    if (!(error instanceof Problem)) throw error;
    clearProblems(form);
    showProblem(form, error, byId("file"));
  }
}

/** Faulty cells go beside their columns. The first is shown last, so that it has the focus. */
function showRefusal(problem) {
  if (problem.code === "conflict" && form.elements.promote.checked) choices.offer("forcing", true);
  if (problem.code === "separation") problem.detail = choices.withRemediesOnOffer(problem.detail);
  const byColumn = [...Map.groupBy(problem.errors, (cell) => cell.column)];
  if (!byColumn.length) showProblem(form, problem, choices.causeOf(problem));
  for (const [column, cells] of byColumn.toReversed()) {
    const detail = column === problem.errors[0].column ? problem.detail : "These cells cannot be used either.";
    showProblem(form, { detail }, choices.controlOf(column) ?? null).append(cellList(cells));
  }
}

async function startJob() {
  showStage("sending");
  byId("progress").scrollIntoView({ block: "nearest" });
  const body = await formOf(file, choices.trainingOptions());
  const headers = { Prefer: "respond-async", "Idempotency-Key": requestKey };
  return (await (await call("POST", "train", { body, headers })).json()).id;
}

async function train() {
  await reading.done; // A code for "no value" that was typed just now may change which outcomes there are.
  if (!job && (byId("choices").hidden || !form.reportValidity())) return;
  try {
    job ??= await startJob();
    keep();
    const { result, error } = await ended(job);
    if (error) {
      requestKey = newKey();
      throw new Problem(error);
    }
    job = null;
    keep();
    showStage("opening");
    location.assign(address(`models/${result.model}/versions/${result.version}/report`));
  } catch (error) {
    if (!(error instanceof Problem)) throw error;
    job = null;
    keep();
    showStage(null);
    showRefusal(error);
  }
}

form.addEventListener("input", async ({ target: control }) => {
  if (control.type === "file") return;
  const wasCategorical = choices.entered.get(control.dataset.key) === "categorical";
  requestKey = newKey();
  choices.remember(control);
  if (control.name !== "force") clearProblems(control.closest(".field"));
  if (control.name === "target") choices.drawOutcomes();
  refresh();
  if (control.dataset.column && (wasCategorical || control.value === "categorical")) await read();
  if (control.name === "model") await lookUpModel().then(refresh);
});
form.addEventListener("change", keep);
byId("reading").addEventListener("change", () => file && read());
// Enter in these fields asks for a new reading, not for a training.
byId("reading").addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || !event.target.matches("input")) return;
  event.preventDefault();
  if (file) read();
});
byId("sample").addEventListener("click", () => {
  for (const [key, value] of SAMPLE_CHOICES) choices.entered.set(key, value);
  takeSample();
});
onFile(take);
onSubmit(form, train);

const named = new URLSearchParams(location.search).get("model"); // From a model's page.
if (named) {
  byId("model").value = named;
  choices.remember(byId("model"));
}
if (history.state) {
  const kept = history.state;
  job = kept.job;
  for (const [key, value] of kept.entered) choices.entered.set(key, value);
  choices.restore();
  if (kept.isSample) await takeSample();
  else if (kept.file) await take(kept.file);
  if (job) form.dispatchEvent(new Event("submit", { cancelable: true }));
}
