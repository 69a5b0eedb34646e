// What training under a name will do to that model's production.

import { Problem, address, call, element } from "./site.js";
import { byId, plural } from "./tables.js";
import { offer } from "./train_choices.js";

const { promote, force, model: name } = byId("train").elements;
let existing; // The answer of GET /models/{name}: null for a new name, and undefined while that is not known.

function consequence() {
  if (existing === undefined) return [];
  if (existing === null) return ["This is a new model. Its first version goes into production."];
  const link = element("a", { href: address(`site/models/${existing.model}`) }, existing.model);
  const adds = [link, ` already has ${plural(existing.version_count, "version")}, and this adds one. `];
  const live = existing.aliases.production;
  if (!live) return [...adds, "None is in production, so the new one will be."];
  if (promote.checked) return [...adds, `It will replace version ${live} in production, for all callers.`];
  return [...adds, `Production stays at version ${live} until you promote the new one.`];
}

export function showProduction() {
  offer("promotion", Boolean(existing?.aliases.production));
  if (!promote.checked) offer("forcing", (force.checked = false));
  const words = element("span", {}, ...consequence());
  if (words.textContent !== byId("production").textContent) byId("production").replaceChildren(words);
}

/** Consent to a promotion is for one model, so it does not follow the name to another. */
export async function lookUpModel() {
  const asked = name.value;
  existing = undefined;
  promote.checked = false;
  showProduction();
  if (!asked || name.validity.patternMismatch) return;
  let found;
  try {
    found = await (await call("GET", `models/${asked}`, { query: { limit: 1 } })).json();
  } catch (error) {
    if (!(error instanceof Problem)) throw error;
    if (error.code === "not_found") found = null; // Training will report any other problem.
  }
  if (asked !== name.value) return;
  existing = found;
  showProduction();
}
