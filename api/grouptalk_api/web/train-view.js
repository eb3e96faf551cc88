// Starting a job, and the list of recent ones.

import { get, post, route } from "./api.js";
import { chosenDataset, showDataset } from "./dataset-choice.js";
import { attempt, badge, byId, fill, h, percent, table, when } from "./dom.js";
import { offerModels } from "./model-choice.js";

const form = byId("job-form");

export function showTrainView(signal, datasetId) {
  const fromScratch = h("option", { value: "" }, "Nothing (needs thousands of photos)");
  return Promise.all([
    showDataset(signal, datasetId),
    offerModels(form.elements.base_model, { signal, extra: [fromScratch] }),
    listJobs(signal),
  ]);
}

async function listJobs(signal) {
  const { items } = await get("jobs", { signal });
  const rows = items.map((job) => [
    h("a", { href: route`#/job/${job.id}` }, job.model ? `${job.name}:${job.model.version}` : job.name),
    [badge(job.status), job.status === "running" && ` ${percent(job.progress)}`],
    when(job.created_at),
  ]);
  byId("job-list").hidden = items.length === 0;
  fill(
    byId("job-list"),
    h("h2", {}, "Recent jobs"),
    table("Recent jobs", ["Model", "Status", "Submitted"], rows),
  );
}

async function startJob() {
  if (!chosenDataset()) throw new Error("Upload a dataset first.");
  const { name, base_model, describers, epochs, promote } = form.elements;
  const json = {
    dataset: chosenDataset(),
    name: name.value.trim(),
    base_model: base_model.value || null,
    describers: describers.valueAsNumber || null,
    epochs: epochs.valueAsNumber || null,
    promote: promote.checked,
  };
  const job = await post("jobs", { json });
  location.hash = route`#/job/${job.id}`;
}

form.onsubmit = (event) => {
  event.preventDefault();
  attempt(byId("start-job"), byId("job-error"), startJob);
};
