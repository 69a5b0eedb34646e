// Sends a form's filled fields to the public route in its `data-method` and `data-path`, and goes on to `data-then`.
import { address, call, element, newKey, onSubmit, Problem, showProblem } from "./site.js";

for (const form of document.querySelectorAll("form[data-method]")) {
  const { method, path, then } = form.dataset;
  // A second press after a lost answer repeats the request, and must not repeat the change.
  let key = newKey();
  form.addEventListener("input", () => (key = newKey()));

  onSubmit(form, async () => {
    const json = Object.fromEntries([...new FormData(form)].filter(([, value]) => value !== ""));
    try {
      const response = await call(method, path, { json, headers: { "Idempotency-Key": key } });
      const { version } = response.status === 204 ? {} : await response.json();
      location.replace(address(then.replace("{version}", version))); // So that Back does not ask again.
    } catch (error) {
      if (!(error instanceof Problem && error.code === "conflict")) throw error;
      showProblem(form, error, null).append(" ", element("a", { href: "" }, "See how things stand now."));
    }
  });
}
