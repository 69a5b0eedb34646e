// Shows one prediction and its explanation. Every figure is the service's own.

import { element } from "./site.js";
import { byId, isolated } from "./tables.js";

const DOUBTS = {
  extrapolation: " lies outside the range of the training rows, so this score is less sure.",
  unknown_level: " has a value that training never saw. It is scored as a rare value, or as an average cluster.",
};

/** As in the report, a share that is not quite none or all never reads as 0% or 100%. */
function percent(share) {
  const text = `${(100 * share).toFixed(1)}%`;
  return { "0.0%": "<0.1%", "100.0%": ">99.9%" }[text] ?? text;
}

const TWO_DECIMALS = { minimumFractionDigits: 2, maximumFractionDigits: 2 };
const signed = new Intl.NumberFormat("en", { ...TWO_DECIMALS, signDisplay: "exceptZero" }).format;
const tenths = new Intl.NumberFormat("en", { maximumFractionDigits: 1 }).format;
const bounds = ({ low, high }) => `Interval: ${percent(low)} to ${percent(high)}`;

function line(words, figure, drawn = element("td"), className = "") {
  const cells = [element("th", { scope: "row" }, ...words), drawn, element("td", { className: "number" }, figure)];
  return element("tr", { className }, ...cells);
}

function bar(cellClass, className, share) {
  const drawn = element("i", { className });
  drawn.style.width = `${100 * share}%`;
  return element("td", { className: `drawn ${cellClass}` }, drawn);
}

function withValue(term, row) {
  const cluster = byId("cluster")?.dataset;
  const isCluster = term === cluster?.term;
  if (!isCluster && !row.has(term)) return [isolated(term)];
  const column = isCluster ? cluster.column : term;
  const value = row.get(column) ?? (isCluster ? "(averaged)" : "(blank)");
  return [isolated(column), " ", element("span", { className: "quiet" }, "= ", isolated(value))];
}

/** The tables of several equations share one scale. An ordinal model's parts hold for all of its equations. */
function drawParts(table, prediction, row) {
  const equation = table.dataset.parts;
  const largest = Math.max(...prediction.contributions.map((part) => Math.abs(part.log_odds))) || 1;
  const parts = prediction.contributions.filter((part) => (part.outcome ?? "") === equation);
  const lines = parts.map(({ term, log_odds: size }) => {
    const drawn = bar("signed", size < 0 ? "lowers" : "", Math.abs(size) / largest / 2);
    return line(withValue(term, row), signed(size), drawn);
  });
  const [start, total] = [prediction.baseline, prediction.log_odds].map((own) => (equation ? own[equation] : own));
  if (typeof total === "number") {
    lines.unshift(line(["Starting point"], signed(start)));
    lines.push(line(["This case"], signed(total), undefined, "total"));
  }
  table.tBodies[0].append(...lines);
}

function reason({ column, log_odds, points_lost }, row) {
  const hasPoints = points_lost !== undefined;
  const size = hasPoints ? `${tenths(points_lost)} points under the average` : `${signed(log_odds)} in log-odds`;
  return element("li", {}, ...withValue(column, row), `: ${size}`);
}

/** `row` maps each column to what was sent for it. */
export function explained(answer, row) {
  const [prediction] = answer.predictions;
  const shown = byId("explained").content.cloneNode(true);
  const texts = {
    label: () => prediction.label_name,
    probability: () => percent(prediction.probability),
    interval: () => (prediction.interval ? bounds(prediction.interval) : ""),
    decision: () => (prediction.label ? "Flagged" : "Not flagged"),
    points: () => tenths(prediction.points),
  };
  for (const slot of shown.querySelectorAll("[data-text]")) slot.textContent = texts[slot.dataset.text]();
  for (const { code, column } of prediction.warnings ?? []) {
    const doubt = element("p", { className: "doubt" }, element("b", {}, isolated(column)), DOUBTS[code]);
    shown.getElementById("doubts").append(doubt);
  }
  for (const outcome of answer.outcomes ?? []) {
    const share = prediction.probabilities[outcome];
    const stress = outcome === prediction.label_name ? "total" : "";
    const own = line([isolated(outcome)], percent(share), bar("", "share", share), stress);
    shown.querySelector("#probabilities tbody").append(own);
  }
  if (prediction.reasons?.length) {
    shown.getElementById("no-reasons").remove();
    shown.getElementById("reasons").append(...prediction.reasons.map((own) => reason(own, row)));
  }
  for (const table of shown.querySelectorAll("[data-parts]")) drawParts(table, prediction, row);
  return shown;
}
