// One job: its stage and curves as they happen, then its scores.

import { events, get, post, request, route } from "./api.js";
import { chart } from "./chart.js";
import { attempt, badge, byId, count, errorNote, fill, h, pause, percent, saveFile } from "./dom.js";
import { reference } from "./model-choice.js";
import { scoreTable } from "./scores.js";

const STAGES = {
  features: "Reading photos",
  base: "Learning words",
  grouptalk: "Training describers",
  ranker: "Ranking",
  export: "Exporting",
  evaluation: "Scoring",
};
const CURVES = {
  loss: ["Loss", "Falls as the model learns"],
  mbleu_4: ["Overlap (mBLEU-4)", "Falls as describers differ"],
  classifier_accuracy: ["Classifier accuracy", "Rises as describers differ"],
};
const WORDS_SHOWN = 40;

const isActive = (job) => ["queued", "running"].includes(job.status);

export async function showJobView(signal, id) {
  for (const part of ["title", "status", "time", "stages", "notes", "curves"]) fill(byId(`job-${part}`));
  byId("job-result").hidden = true;
  const job = await get(route`jobs/${id}`, { signal }).catch((error) => {
    byId("job-title").textContent = "Job";
    throw error;
  });
  fill(byId("job-title"), "Training ", h("em", {}, job.name));
  byId("cancel-job").onclick = ({ target }) =>
    attempt(target, byId("job-notes"), () => confirm("Stop this job?") && post(route`jobs/${id}/cancel`));
  showState(job);
  await follow(job, signal);
}

/** Earlier events are replayed for their points, but the state shown never goes back. */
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
}

function showState(job) {
  const stage = job.status === "running" && STAGES[job.stage];
  // Only a change is written, or a screen reader would repeat the status at every event.
  const status = h("span", {}, badge(job.status), stage ? ` ${stage}` : "");
  if (status.textContent !== byId("job-status").textContent) fill(byId("job-status"), status);
  const left = job.seconds_left ? `, about ${duration(job.seconds_left)} left` : "";
  byId("job-time").textContent = job.status === "running" ? percent(job.progress) + left : "";
  byId("job-progress").value = job.progress;
  byId("cancel-job").hidden = !isActive(job);

  const reached = job.status === "succeeded" ? Infinity : Object.keys(STAGES).indexOf(job.stage);
  const stages = Object.values(STAGES).map((label, index) =>
    h("li", { class: index < reached && "done", "aria-current": label === stage && "step" }, label),
  );
  fill(byId("job-stages"), stages);
  fill(
    byId("job-notes"),
    job.error && errorNote(job.error),
    job.waiting && h("p", { class: "muted" }, job.waiting.message),
  );
  if (job.metrics && byId("job-result").hidden) showResult(job);
}

function duration(seconds) {
  const minutes = Math.ceil(seconds / 60);
  return minutes < 90 ? count(minutes, "minute") : count(Math.round(minutes / 60), "hour");
}

function showCurves(series) {
  const charts = Object.entries(CURVES).map(
    ([name, [title, hint]], index) =>
      series[name].length > 0 && h("div", { class: `card colour-${index}` }, chart(title, hint, series[name])),
  );
  fill(byId("job-curves"), charts);
}

function showResult({ id, model, base_model, metrics }) {
  const { training_images, held_out_images, new_words, before, after } = metrics;
  const slot = h("div");
  // A plain link could not carry the key.
  const saveReport = async () =>
    saveFile(await (await request(route`jobs/${id}/report`)).blob(), `${model.name}-report.html`);
  const words = new_words.slice(0, WORDS_SHOWN).join(", ") + (new_words.length > WORDS_SHOWN ? ", …" : "");
  byId("job-result").hidden = false;
  fill(
    byId("job-result"),
    h("h2", {}, `${reference(model)} is ready`),
    h(
      "p",
      { class: "muted" },
      `Trained on ${count(training_images, "photo")} and scored on ${held_out_images} that it never saw.`,
      base_model && ` “Before” is ${base_model}.`,
    ),
    scoreTable(before, after),
    words && h("p", {}, h("strong", {}, `${count(new_words.length, "new word")}: `), words),
    h(
      "div",
      { class: "actions" },
      h(
        "a",
        { class: "button primary", href: route`#/compare/${reference(model)}/${base_model ?? ""}` },
        "Compare side by side",
      ),
      h("button", { onclick: ({ target }) => attempt(target, slot, saveReport) }, "Download the report"),
    ),
    slot,
  );
}
