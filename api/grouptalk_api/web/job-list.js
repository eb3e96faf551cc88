// The recent jobs, kept up to date for as long as they are shown.

import { get, getAll, request, route } from "./api.js";
import { actionButton, announce, badge, byId, fill, h, pause, percent, refill, when } from "./dom.js";
import { reference, versionOf } from "./versions.js";

const SECONDS_BETWEEN_LOOKS = 3;
const list = byId("job-rows");

export const isActive = (job) => ["queued", "running"].includes(job.status);

export const datasetOf = (job) => h("bdi", {}, job.dataset_name ?? "an unnamed or deleted dataset");

/** Resolves to whether the user agreed. */
export async function deleteJob(job) {
  if (!confirm("Delete this job and its report? A model that it made stays.")) return false;
  await request(route`jobs/${job.id}`, { method: "DELETE" });
  announce("The job is deleted.");
  return true;
}

export async function watchJobs(signal) {
  fill(byId("job-list-error"));
  for (let drawn = null; !signal.aborted; await pause(SECONDS_BETWEEN_LOOKS)) {
    if (document.hidden && drawn) continue;
    try {
      // In this order, so that a job that has just ended finds its version.
      const { items } = await get("jobs", { signal });
      const models = await getAll("models", { signal });
      const state = JSON.stringify([items, models]);
      if (state !== drawn) show(items, models);
      drawn = state;
    } catch (error) {
      if (signal.aborted || error.status < 500 || !drawn) throw error;
    }
  }
}

function show(jobs, models) {
  byId("job-list").hidden = jobs.length === 0;
  refill(
    list,
    jobs.map((job) => row(job, models)),
  );
}

function row(job, models) {
  const title = job.model ? reference(job.model) : job.name;
  const remove = async () => {
    if (!(await deleteJob(job))) return;
    item.remove();
    byId("job-list").hidden = list.children.length === 0;
    (list.querySelector("a") ?? byId("train-view").querySelector("h1")).focus();
  };
  const attributes = { class: "quiet danger", "aria-label": `Delete the job ${title}`, "data-key": `delete-${job.id}` };
  const item = h(
    "li",
    {},
    h(
      "div",
      {},
      h("a", { href: route`#/job/${job.id}`, "data-key": job.id }, title),
      h("small", { class: "hint" }, "On ", datasetOf(job), ` · ${when(job.created_at)}`),
    ),
    h("div", { class: "badges" }, badges(job, versionOf(job, models))),
    !isActive(job) && actionButton("Delete", byId("job-list-error"), remove, attributes),
  );
  return item;
}

function badges(job, version) {
  if (job.status === "running") return badge(`running, ${percent(job.progress)}`, "running");
  if (job.status !== "succeeded") return badge(job.status);
  if (!version) return badge("version deleted", "gone");
  return [badge(job.metrics.verdict), version.live ? badge("live") : badge("not live", "idle")];
}
