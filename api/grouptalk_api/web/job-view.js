// One job: its stage and curves as they happen, then its result.

import { events, get, post, route } from "./api.js";
import { chart } from "./chart.js";
import { attempt, badge, byId, count, errorNote, fill, h, pause, percent, when } from "./dom.js";
import { datasetOf, deleteJob, isActive } from "./job-list.js";
import { showResult } from "./job-result.js";
import { plainWords, reasonToWait } from "./plain-words.js";

// Which stages of learning a job has depends on its model and its dataset, so they are one step.
const STAGES = {
  features: "Reading photos",
  base: "Learning",
  grouptalk: "Learning",
  ranker: "Learning",
  export: "Saving",
  evaluation: "Scoring",
};
const STEPS = [...new Set(Object.values(STAGES))];
const CURVES = {
  loss: ["Loss", "Falls as the model learns"],
  mbleu_4: ["Overlap (mBLEU-4)", "Falls as describers differ"],
  classifier_accuracy: ["Classifier accuracy", "Rises as describers differ"],
};

export async function showJobView(signal, id) {
  for (const part of ["facts", "status", "result", "curves", "action-error"]) fill(byId(`job-${part}`));
  byId("job-title").textContent = "Job";
  byId("job-state").hidden = byId("delete-job").hidden = true;
  const job = await get(route`jobs/${id}`, { signal });
  fill(byId("job-title"), "Training ", h("em", {}, job.name));
  const start = job.base_model ?? "scratch";
  fill(byId("job-facts"), "On ", datasetOf(job), `, from ${start} · ${when(job.created_at)}`);

  const slot = byId("job-action-error");
  byId("cancel-job").onclick = ({ target }) =>
    attempt(target, slot, async () => confirm("Stop this job?") && post(route`jobs/${id}/cancel`));
  byId("delete-job").onclick = ({ target }) =>
    attempt(target, slot, async () => (await deleteJob(job)) && location.replace("#/train"));
  showState(job);
  const ended = await follow(job, signal);
  if (ended.status !== "succeeded") return;
  await showResult(ended, signal);
  byId("job-state").hidden = true;
}

/** Resolves to the job as it ended. Earlier events are replayed for their points; the state never goes back. */
async function follow(job, signal) {
  const series = Object.fromEntries(Object.keys(CURVES).map((name) => [name, []]));
  let lastId = null;
  let frame = 0;
  signal.addEventListener("abort", () => cancelAnimationFrame(frame));
  for (let isOver = false; !isOver;) {
    try {
      for await (const { id, data } of events(route`jobs/${job.id}/events`, lastId, signal)) {
        lastId = id ?? lastId;
        for (const [name, value] of Object.entries(data.points ?? {}))
          series[name]?.push({ value, stage: data.stage });
        cancelAnimationFrame(frame);
        frame = requestAnimationFrame(() => showCurves(series));
        if (isActive(job) && data.progress >= job.progress) showState((job = { ...job, ...data }));
      }
      showState((job = await get(route`jobs/${job.id}`, { signal })));
      isOver = !isActive(job);
    } catch (error) {
      if (signal.aborted || error.status < 500) throw error;
      fill(byId("job-notes"), h("p", { class: "note" }, "The connection was lost. Trying again…"));
    }
    if (!isOver) await pause(2);
  }
  return job;
}

function showState(job) {
  const stage = job.status === "running" && STAGES[job.stage];
  // Only a change is written, or a screen reader would repeat the status at every event.
  const status = h("span", {}, badge(job.status), stage ? ` ${stage}` : "");
  if (status.textContent !== byId("job-status").textContent) fill(byId("job-status"), status);
  const left = job.seconds_left ? `, about ${duration(job.seconds_left)} left` : "";
  byId("job-time").textContent = job.status === "running" ? percent(job.progress) + left : "";
  byId("job-progress").value = job.progress;
  byId("job-state").hidden = false;
  byId("cancel-job").hidden = !isActive(job);
  byId("delete-job").hidden = isActive(job);

  const reached = job.status === "succeeded" ? Infinity : STEPS.indexOf(STAGES[job.stage]);
  const stages = STEPS.map((label, index) =>
    h("li", { class: index < reached && "done", "aria-current": label === stage && "step" }, label),
  );
  fill(byId("job-stages"), stages);
  fill(
    byId("job-notes"),
    job.error && errorNote({ message: plainWords(job.error) }),
    job.waiting && h("p", { class: "muted" }, reasonToWait(job.waiting)),
  );
}

function duration(seconds) {
  const minutes = Math.ceil(seconds / 60);
  return minutes < 90 ? count(minutes, "minute") : count(Math.round(minutes / 60), "hour");
}

function showCurves(series) {
  const cards = Object.entries(CURVES).map(([name, [title, hint]], index) => {
    const figure = chart(title, hint, series[name]);
    return figure && h("div", { class: `card colour-${index}` }, figure);
  });
  fill(byId("job-curves"), cards);
}
