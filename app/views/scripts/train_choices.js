// The training form's choices: drawn from the answer of /describe, and read back as the options of /train.

import { element, withOptions } from "./site.js";
import { byId, filledIn, isolated, plural } from "./tables.js";

const LEVELS_SHOWN = 5;
const LEAVE_OUT = "Leave out";
const SEVERAL_OUTCOMES = ["ordinal", "multinomial"];
const LISTS = ["positive", "negative", "order", "categorical", "groups", "exclude"];

const form = byId("train");
const pickers = [...form.querySelectorAll("[data-picks]")];
const roles = () => [...byId("column-list").querySelectorAll("select")];
const option = (value) => element("option", { value }, value);
let columns = [];
let findings = [];

/** What the user has set, by control. It outlives the controls, which are drawn anew for each reading. */
export const entered = new Map();
const keyOf = (control) => control.dataset.key ?? control.name;

export function remember(control) {
  const isForOneTraining = control.closest("#promotion");
  if (!keyOf(control) || isForOneTraining) return;
  entered.set(keyOf(control), control.type === "checkbox" ? control.checked : control.value);
}

export function restore() {
  for (const control of form.querySelectorAll("input, select")) {
    const value = entered.get(keyOf(control));
    if (value === undefined) continue;
    if (control.type === "checkbox") control.checked = value;
    else if (control.type === "radio") control.checked = control.value === value;
    else if (!control.options || [...control.options].some((own) => own.value === value)) control.value = value;
  }
}

/** A fieldset that is not on offer sends nothing, and requires nothing. */
export function offer(id, isOffered) {
  byId(id).hidden = byId(id).disabled = !isOffered;
}

function reading(column) {
  const blanks = column.missing ? `; ${column.missing.toLocaleString("en")} blank` : "";
  const number = (value) => value.toLocaleString("en", { maximumSignificantDigits: 10, useGrouping: "min2" });
  if (column.ignored) return [`Set aside as ${column.ignored}`];
  if (column.minimum !== null) return [`Numbers from ${number(column.minimum)} to ${number(column.maximum)}${blanks}`];
  if (!column.levels) return ["Cannot be read"];
  const shown = column.levels.slice(0, LEVELS_SHOWN).flatMap((level, at) => [at ? ", " : "", isolated(level)]);
  const more = column.level_count > LEVELS_SHOWN ? ", …" : "";
  return [`${number(column.level_count)} categories: `, ...shown, more, blanks];
}

function columnRow(column, at) {
  const row = byId("column").content.firstElementChild.cloneNode(true);
  const [label, read, role] = row.children;
  role.id = label.htmlFor = `role-${at}`;
  read.id = `reading-${at}`;
  role.setAttribute("aria-describedby", read.id);
  role.dataset.column = column.column;
  role.dataset.key = `role of ${column.column}`;
  role.disabled = !column.column;
  label.append(isolated(column.column || "(no name)"));
  read.append(...reading(column));

  const [asRead, asCategories, , leftOut] = role.options;
  if (entered.get(role.dataset.key) === "categorical") asRead.text = "As first read";
  else if (column.ignored) asRead.text = LEAVE_OUT;
  else if (column.type === "categorical") asCategories.remove();
  if (column.ignored) leftOut.remove();
  if (column.refused) {
    const why = [element("b", {}, "This cannot be an input as it is. "), ...withOptions(column.refused)];
    row.append(element("div", { className: "refusal" }, ...why));
  }
  return row;
}

function finding({ severity, message }) {
  const title = element("b", {}, severity === "warning" ? "Warning " : "Note ");
  return element("p", { className: `finding ${severity}` }, title, ...withOptions(message));
}

/** Findings take every column for an input. A column's own line already says if it is set aside or has blanks. */
function drawFindings() {
  const noInputs = new Set(pickers.map((picker) => picker.value));
  for (const [role, column] of chosenRoles()) if (role !== "categorical") noInputs.add(column);
  const isOnItsLine = ({ code, severity }) => ["ignored_column", "imputed"].includes(code) && severity === "info";
  const isSettled = (own) => own.columns.length > 0 && own.columns.every((column) => noInputs.has(column));
  byId("findings").replaceChildren(...findings.filter((own) => !isOnItsLine(own) && !isSettled(own)).map(finding));
}

function drawPickers() {
  const named = columns.filter((column) => column.column);
  const options = (some) => some.map((column) => option(column.column));
  for (const picker of pickers) picker.replaceChildren(picker.options[0], ...options(named));
  const count = (column) => Object.keys(column.outcomes ?? {}).length;
  const kinds = [
    ["Two values", named.filter((column) => count(column) === 2)],
    ["Several values", named.filter((column) => count(column) > 2)],
    ["Numbers", named.filter((column) => !count(column) && column.type === "numeric")],
  ].filter(([, some]) => some.length);
  const groups = kinds.map(([label, some]) => element("optgroup", { label }, ...options(some)));
  byId("target").replaceChildren(byId("target").options[0], ...groups);
}

export function drawColumns(description) {
  const focused = document.activeElement.id;
  ({ columns, findings } = description);
  byId("column-list").replaceChildren(...columns.map(columnRow));
  if (columns.some((column) => column.refused)) byId("reading").open = true; // It holds the usual remedies.
  drawPickers();
  restore();
  drawOutcomes();
  byId(focused)?.focus();
}

const target = () => columns.find((column) => column.column && column.column === byId("target").value);

export function drawOutcomes() {
  const column = target();
  const values = Object.keys(column?.outcomes ?? {});
  const areNumbers = values.every((value) => Number.isFinite(Number(value)));
  if (areNumbers) values.sort((a, b) => a - b); // An object lists its whole-number keys first.

  const choices = values.map((value) => {
    const isPair = values.length === 2;
    const input = element("input", { type: isPair ? "radio" : "checkbox", name: "positive", value, required: isPair });
    input.checked = value === column.positive;
    input.dataset.key = JSON.stringify(["positive", column.column, isPair ? values : value]);
    const rows = element("span", { className: "quiet" }, `(${plural(column.outcomes[value], "row")})`);
    return element("label", { className: "choice" }, input, isolated(value), " ", rows);
  });
  // Words start unranked: their alphabetical order would pass for a choice.
  const ranks = values.map((value, at) => {
    const rank = element("select", { name: "order", required: true }, option(""), ...values.map(option));
    rank.value = areNumbers ? value : "";
    rank.dataset.key = JSON.stringify(["order", column.column, values.length, at]);
    const place = at === 0 ? "Lowest" : at === values.length - 1 ? "Highest" : `Place ${at + 1}`;
    rank.ariaLabel = place;
    return element("label", {}, element("span", {}, place), rank);
  });
  byId("values").replaceChildren(...choices);
  byId("ranks").replaceChildren(...ranks);
  byId("positive_above").value = "";
  byId("positive_above").dataset.key = `cut of ${column?.column}`;
  restore();
}

/** Offers what applies to the outcome and the kind of model that are chosen. */
export function arrange() {
  const method = form.elements.method.value;
  const isYesNo = !SEVERAL_OUTCOMES.includes(method);
  const count = byId("values").children.length;
  const canBeCut = target()?.type === "numeric" && count !== 2;
  offer("above", isYesNo && canBeCut);
  offer("positive", isYesNo && count > 0);
  offer("order", method === "ordinal" && count > 0);
  byId("positive_above").required = !count;
  byId("cluster").required = method === "mixed";
  for (const role of roles()) {
    const picker = pickers.find((own) => own.value && own.value === role.dataset.column);
    const isLeftOut = role.selectedOptions[0].text === LEAVE_OUT;
    role.parentElement.classList.toggle("unused", isLeftOut && !picker);
    role.parentElement.classList.toggle("input", !isLeftOut && !picker && role.value !== "groups");
    role.hidden = Boolean(picker);
    role.nextElementSibling.hidden = !picker;
    role.nextElementSibling.textContent = picker?.dataset.picks ?? "";
  }
  drawFindings();
}

/** The service splits a list that is given once at its commas, and takes each item of a longer one whole. */
function withWholeItems(options) {
  const isAlone = (name) => options.filter(([other]) => other === name).length === 1;
  const wouldBeSplit = ([name, value]) => LISTS.includes(name) && value.includes(",") && isAlone(name);
  return options.flatMap((own) => (wouldBeSplit(own) ? [own, own] : [own]));
}

function chosenRoles() {
  const chosen = roles().filter((role) => role.value && !role.hidden);
  return chosen.map((role) => [role.value, role.dataset.column]);
}

export const categoricalOptions = () => withWholeItems(chosenRoles().filter(([role]) => role === "categorical"));

export function trainingOptions() {
  const options = filledIn(form).filter(([name, value]) => name !== "method" || value !== "auto");
  if (options.some(([name]) => name === "positive")) {
    const unticked = byId("values").querySelectorAll("[type=checkbox]:not(:checked)");
    options.push(...[...unticked].map((input) => ["negative", input.value]));
  }
  return withWholeItems([...options, ...chosenRoles()]);
}

/** The control of a column: its own line's, unless it was picked for another role. */
export function controlOf(column) {
  return pickers.find((picker) => picker.value === column) ?? roles().find((role) => role.dataset.column === column);
}

/** The control that a problem of /train is about: by its code, or the first option or column that it names. */
export function causeOf({ code, detail }) {
  const offered = (selector) => form.querySelector(`:is(${selector}):enabled`);
  if (code === "ambiguous_positive") return offered("[name=positive], [name=positive_above]") ?? byId("target");
  const byCode = offered(`[data-codes~="${code}"]`);
  const options = [...detail.matchAll(/`(\w+)`/g)].map(([, name]) => offered(`[name="${name}"]`));
  const named = [...detail.matchAll(/'(.+?)'(?!\w)/g)].map(([, column]) => controlOf(column));
  const ofFit = ["separation", "not_converged"].includes(code) ? offered("[name=method]:checked") : null;
  const ofFile = code === "too_large" ? byId("file") : null;
  const startsWithOption = detail.startsWith("`");
  return [byCode, ...(startsWithOption ? options : []), ...named, ...options, ofFit, ofFile].find(Boolean) ?? null;
}

/** The service's remedies for separation name options that this form does not have. */
export function withRemediesOnOffer(detail) {
  const remedies = ["Leave out such a column, or pool its rare values under “Counts, weights and rare values”."];
  if (SEVERAL_OUTCOMES.includes(form.elements.method.value)) {
    remedies.push(
      "In the file, you could merge outcomes that are rare or alike, or remove rows whose blanks are the cause.",
      "Or choose “Straight lines”, and tick the outcomes that count as “yes”.",
    );
  } else {
    remedies.push("Or choose “Straight lines” with no weights and no cluster, which allows for separation.");
  }
  return detail.replace(/(?<=has no estimate\. ).*/s, remedies.join(" "));
}
