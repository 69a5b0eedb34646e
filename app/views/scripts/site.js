// What every page's script uses: calling the public routes, and showing a problem beside its cause.

const ROOT = new URL("../../", import.meta.url);

/** The address of a path such as "models/churn", under whatever prefix the service has. A list repeats its name. */
export function address(path, query = {}) {
  const url = new URL(path, ROOT);
  for (const [name, values] of Object.entries(query)) {
    for (const value of [values ?? []].flat()) url.searchParams.append(name, value);
  }
  return url;
}

/** What a route refused: its `status`, `code` and `detail`, and in `errors` any faulty cells. */
export class Problem extends Error {
  constructor({ status = 0, code = "", detail, errors }) {
    super(detail);
    Object.assign(this, { status, code, detail, errors: errors ?? [] });
  }
}

/** The Response of a public route, or a thrown Problem. Give `json`, or a `body` such as a File or FormData. */
export async function call(method, path, { query, json, body, headers, signal } = {}) {
  if (json !== undefined) [body, headers] = [JSON.stringify(json), { "Content-Type": "application/json", ...headers }];
  let response;
  try {
    response = await fetch(address(path, query), { method, body, headers, signal, cache: "no-store" });
  } catch (error) {
    if (signal?.aborted) throw error;
    throw new Problem({ code: "unreachable", detail: "The service could not be reached. Try again." });
  }
  if (response.ok) return response;
  if (response.headers.get("Content-Type")?.includes("problem+json")) throw new Problem(await response.json());
  throw new Problem({ status: response.status, detail: `The service answered with status ${response.status}.` });
}

/** For an Idempotency-Key. `crypto.randomUUID` is missing over plain HTTP. */
export function newKey() {
  return crypto.getRandomValues(new Uint32Array(4)).join("-");
}

/** An element. Children that are strings stay text. */
export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** The service's messages have options between backticks. */
export function withOptions(message) {
  return message.split(/`([^`]+)`/).map((part, at) => (at % 2 ? element("code", {}, part) : part));
}

export function clearProblems(form) {
  form.querySelectorAll(".problem").forEach((shown) => shown.remove());
  for (const field of form.querySelectorAll("[aria-invalid]")) {
    field.removeAttribute("aria-invalid");
    field.removeAttribute("aria-errormessage");
  }
}

/** The field that lists the problem's code in `data-codes`, or else the first that its detail names. */
function causeOf(form, problem) {
  const fields = [...form.querySelectorAll("input:not([type=hidden]), select, textarea")];
  const named = [...problem.detail.matchAll(/`(\w+)/g)].map(([, name]) => fields.find((field) => field.name === name));
  return fields.find((field) => field.dataset.codes?.split(" ").includes(problem.code)) ?? named.find(Boolean);
}

/** Shows the detail in its cause's `.field`, or with no cause above the form's `.actions`. Returns what it added. */
export function showProblem(form, problem, cause = causeOf(form, problem)) {
  const shown = element("div", { className: "problem", id: `problem-${newKey()}`, tabIndex: -1 });
  shown.setAttribute("role", "alert");
  if (problem.status === 401) {
    const next = location.pathname.slice(ROOT.pathname.length) + location.search;
    const link = element("a", { href: address("sign-in", { next }), target: "_blank" }, "Sign in again in a new tab");
    shown.append("You are signed out. ", link, ", then repeat this.");
  } else {
    shown.append(...withOptions(problem.detail));
  }
  const holder = cause?.closest(".field");
  const actions = [...form.querySelectorAll(".actions")].at(-1);
  if (holder && !holder.closest("[hidden]")) {
    holder.append(shown);
    holder.closest("details")?.setAttribute("open", "");
    cause.setAttribute("aria-invalid", "true");
    cause.setAttribute("aria-errormessage", shown.id);
    cause.focus();
  } else {
    if (actions) actions.before(shown);
    else form.append(shown);
    shown.focus();
  }
  return shown;
}

/** Runs `act(event)` in place of submitting the form, once at a time, and shows any Problem that it throws. */
export function onSubmit(form, act) {
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (form.hasAttribute("aria-busy")) return;
    clearProblems(form);
    form.setAttribute("aria-busy", "true");
    try {
      await act(event);
    } catch (error) {
      if (!(error instanceof Problem)) throw error;
      showProblem(form, error);
    } finally {
      form.removeAttribute("aria-busy");
    }
  });
}

// A browser may keep a page in memory for Back, whatever its headers say.
addEventListener("pageshow", (event) => event.persisted && location.reload());
