// Posts a table to /compare, and shows the answer in the words that a terminal gets.
import { call, onSubmit, showProblem } from "./site.js";
import { byId, cellList, filledIn, formOf } from "./tables.js";

const form = document.querySelector("#posted form");
const answer = document.querySelector("#posted pre");

async function compare() {
  answer.hidden = true;
  const body = await formOf(byId("data").files[0], filledIn(form));
  try {
    answer.textContent = await (await call("POST", "compare", { body, headers: { Accept: "text/plain" } })).text();
    answer.hidden = false;
  } catch (error) {
    if (!error.errors?.length) throw error;
    showProblem(form, error).append(cellList(error.errors));
  }
}

if (form) {
  onSubmit(form, compare);
  // A verdict never stands beside a file that is not its own.
  form.addEventListener("input", () => (answer.hidden = true));
}
