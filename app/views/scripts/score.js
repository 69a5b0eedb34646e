// The scoring page: one case, or a file, goes to /predict.

import { explained } from "./score_answer.js";
import { Problem, call, clearProblems, element, onSubmit, showProblem } from "./site.js";
import { byId, cellList, filledIn, formOf, onFile, plural } from "./tables.js";

const [caseForm, fileForm] = [byId("case"), byId("table")];
const { model, reasons } = caseForm.dataset;
const inputs = [...caseForm.querySelectorAll("[data-column]")];
let file = null;

/** A blank is sent as a missing value, except the cluster's, which is left out. */
function enteredRow() {
  const sent = inputs.filter((input) => input.value.trim() || input.id !== "cluster");
  return new Map(sent.map((input) => [input.dataset.column, input.value.trim() || null]));
}

async function scoreCase() {
  const row = enteredRow();
  const query = { model, record: false, explain: true, reasons };
  try {
    const answer = await (await call("POST", "predict", { query, json: { rows: [Object.fromEntries(row)] } })).json();
    if (JSON.stringify([...row]) !== JSON.stringify([...enteredRow()])) return scoreCase(); // It was edited meanwhile.
    byId("answer").replaceChildren(explained(answer, row));
    byId("answer").hidden = false;
    byId("answer").focus({ preventScroll: true });
    byId("answer").scrollIntoView({ block: "nearest" });
  } catch (error) {
    byId("answer").hidden = true;
    if (!error.errors?.length) throw error;
    for (const { column, message } of error.errors.toReversed()) {
      showProblem(caseForm, { detail: message }, inputs.find((input) => input.dataset.column === column) ?? null);
    }
  }
}

function forgetDownload() {
  const link = byId("saved").querySelector("a");
  if (link) URL.revokeObjectURL(link.href);
  byId("saved").replaceChildren();
}

/** Scores without recording. It gives the answer, or else the bad cells; a file that lacks a column is refused. */
async function trial(send) {
  try {
    return { response: await send({ record: false }), cells: [] };
  } catch (error) {
    if (error.code !== "invalid_rows") throw error;
    const absent = new Set(error.errors.filter((cell) => cell.code === "missing_column").map((cell) => cell.message));
    if (!absent.size) return { cells: error.errors };
    throw new Problem({ code: "no_rows", detail: ["The file lacks what the model needs.", ...absent].join(" ") });
  }
}

/** Unless the service itself refused them, the box is unticked, or a second press would count the decisions twice. */
async function sendAsDecisions(send) {
  try {
    const response = await send({ record: true, on_error: "skip" });
    byId("record").checked = false;
    return response;
  } catch (error) {
    if (error.code && error.code !== "unreachable") throw error;
    byId("record").checked = false;
    const detail = "The answer was lost, so these decisions may have been counted. Press again for the scores alone.";
    throw new Problem({ detail });
  }
}

/** The trial comes first, so that a wrong file is never counted as real decisions. */
async function scoreFile() {
  forgetDownload();
  if (!file) throw new Problem({ code: "no_rows", detail: "Choose a file to score." });
  const [format] = byId("format").selectedOptions;
  const name = `${file.name.replace(/\.[^.]*$/, "")}-scores.${format.dataset.extension}`;
  const record = byId("record").checked;
  const body = await formOf(file, filledIn(fileForm));
  const headers = { Accept: format.value };
  const send = (query) => call("POST", "predict", { query: { model, ...query }, body, headers });

  byId("saved").append("Scoring…");
  try {
    let { response, cells } = await trial(send);
    if (record) response = await sendAsDecisions(send);
    else if (cells.length) response = await send({ record: false, on_error: "skip" });
    offerDownload(await response.blob(), name, response.headers, cells, record);
  } catch (error) {
    forgetDownload();
    throw error;
  }
}

function offerDownload(scores, name, headers, cells, isRecorded) {
  const link = element("a", { href: URL.createObjectURL(scores), download: name }, name);
  const skipped = Number(headers.get("Oddsmith-Skipped"));
  const said = [element("p", {}, skipped ? "" : "Every row was scored. ", "The scores are in ", link, ".")];
  if (isRecorded) said.push(element("p", {}, "They were counted as real decisions."));
  if (skipped) {
    const words = `${plural(skipped, "row")} could not be scored. The download says why, under “errors”.`;
    said.push(element("div", { className: "problem" }, words, cellList(cells)));
  }
  if (headers.get("Oddsmith-Logged") === "false" && isRecorded) {
    said.push(element("p", { className: "problem" }, "The rows could not be written to the model’s log."));
  }
  byId("saved").replaceChildren(...said);
  link.click();
}

onSubmit(caseForm, scoreCase);
// A score never stands beside inputs that are not its own.
caseForm.addEventListener("input", () => (byId("answer").hidden = true));
byId("example").addEventListener("click", () => {
  for (const input of inputs) input.value ||= input.dataset.example ?? "";
  byId("answer").hidden = true;
});

onSubmit(fileForm, scoreFile);
onFile((chosen) => {
  file = chosen;
  byId("chosen").textContent = file.name;
  clearProblems(fileForm);
  forgetDownload();
});
