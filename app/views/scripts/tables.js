// Choosing a file, sending it with options, and naming its faulty cells.

import { Problem, element, withOptions } from "./site.js";

const MOST_ROWS_NAMED = 100;

export const byId = (id) => document.getElementById(id);
export const plural = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
/** A user's text, which cannot reorder the words around it. */
export const isolated = (text) => element("bdi", {}, text);

/** Calls `take(file)` with each file that is chosen, or dropped anywhere on the page. */
export function onFile(take) {
  const input = byId("file");
  const highlight = (isOver) => input.closest(".drop").classList.toggle("over", isOver);
  input.addEventListener("change", () => {
    const [file] = input.files;
    input.value = ""; // So that the same file can be chosen again once it is mended.
    if (file) take(file);
  });
  addEventListener("dragover", (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    highlight(true);
  });
  addEventListener("dragleave", () => highlight(false));
  addEventListener("drop", (event) => {
    const [file] = event.dataTransfer.files;
    if (!file) return;
    event.preventDefault();
    highlight(false);
    take(file);
  });
}

/** The body for a file and [name, value] options. A browser will not read a file that was saved again since. */
export async function formOf(file, options) {
  try {
    await file.slice(0, 1).arrayBuffer();
  } catch {
    const detail = "The file has changed or moved since it was chosen. Choose it again: all else is kept.";
    throw new Problem({ code: "unreadable_body", detail });
  }
  const body = new FormData();
  for (const [name, value] of options) body.append(name, value);
  body.append("data", file);
  return body;
}

/** The named controls in `holder` that are ticked or filled in, as [name, value]. */
export function filledIn(holder) {
  return [...holder.querySelectorAll("[name]:enabled")]
    .filter((control) => (["checkbox", "radio"].includes(control.type) ? control.checked : control.value.trim()))
    .map((control) => [control.name, control.value]);
}

/** A list of the cells, in which those with one fault share a line. */
export function cellList(cells) {
  const faults = Map.groupBy(cells, (cell) => JSON.stringify([cell.column, cell.message]));
  const lines = [...faults.values()].map((own) => {
    const rows = `Row${own.length > 1 ? "s" : ""} ${own.map((cell) => cell.row).join(", ")}`;
    const [{ column, message }] = own;
    return element("li", {}, `${rows} of `, element("b", {}, isolated(column)), ": ", ...withOptions(message));
  });
  const cut = cells.length >= MOST_ROWS_NAMED ? ` Only the first ${MOST_ROWS_NAMED} cells are listed.` : "";
  const note = `Rows count from 0, below the header. If that is a spreadsheet’s line 1, add 2.${cut}`;
  return element("div", {}, element("ul", { className: "cells" }, ...lines), element("small", {}, note));
}
