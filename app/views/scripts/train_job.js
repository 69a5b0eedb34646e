// Following a training job.

import { Problem, call } from "./site.js";
import { byId } from "./tables.js";

// A pause between two looks is a share of the time waited so far, so that the end of a job is never seen much too late.
const [PAUSE_SHARE, SHORTEST_PAUSE, LONGEST_PAUSE] = [0.05, 20, 1000]; // The last two are in milliseconds.
const PASSING = [0, 502, 503, 504]; // No answer, or one that the job itself may outlive.

/** With no stage, the progress is put away. */
export function showStage(stage) {
  const steps = [...byId("stages").children];
  const at = steps.findIndex((step) => step.dataset.stage === stage);
  steps.forEach((step, own) => (step.ariaCurrent = own === at ? "step" : null));
  byId("progress").hidden = !stage;
  Object.assign(byId("progress").querySelector("progress"), { max: steps.length, value: at + 0.5 });
  say(at < 0 ? "" : `Step ${at + 1} of ${steps.length}: ${steps[at].textContent.toLowerCase()}.`);
}

/** A screen reader repeats whatever is written, even if it is the same. */
function say(words) {
  if (byId("stage").textContent !== words) byId("stage").textContent = words;
}

/** The job once it has succeeded or failed. */
export async function ended(id) {
  const began = performance.now();
  for (;;) {
    try {
      const job = await (await call("GET", `jobs/${id}`)).json();
      if (job.result || job.error) return job;
      showStage(job.state === "queued" ? "queued" : (job.stage ?? "reading"));
    } catch (error) {
      if (!(error instanceof Problem && PASSING.includes(error.status))) throw error;
      say("The service does not answer. Still trying.");
    }
    const pause = Math.min(Math.max(PAUSE_SHARE * (performance.now() - began), SHORTEST_PAUSE), LONGEST_PAUSE);
    await new Promise((resolve) => setTimeout(resolve, pause));
  }
}
