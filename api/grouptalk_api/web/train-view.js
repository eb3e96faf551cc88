// The form that starts a job.

import { getAll, post, route } from "./api.js";
import { chosenDataset, datasetChoice, isUploading, showDatasets } from "./dataset-choice.js";
import { datasetName } from "./dataset-findings.js";
import { attempt, byId, count, fill, h } from "./dom.js";
import { watchJobs } from "./job-list.js";

const FROM_SCRATCH = ":scratch"; // no model can have this name
const form = byId("job-form");
const { name, base_model, describers, epochs, promote } = form.elements;
// With this the request names no base, and the server takes the name's live version or its default model.
const usualBase = h("option", { value: "" });
const noBase = h("option", { value: FROM_SCRATCH }, "Nothing (needs thousands of photos)");
let models = [];

export function showTrainView(signal, datasetId) {
  fill(byId("job-error"));
  return Promise.all([showDatasets(signal, datasetId), offerBases(signal), watchJobs(signal)]);
}

async function offerBases(signal) {
  models = await getAll("models", { signal });
  const chosen = base_model.value;
  const options = (some) => some.map((model) => h("option", { value: model.name }, model.name));
  fill(base_model, usualBase, options(models), noBase);
  fill(byId("own-models"), options(models.filter((model) => !model.shipped)));
  base_model.value = [...base_model.options].some((option) => option.value === chosen) ? chosen : "";
  showForm();
}

function obstacle(dataset) {
  if (isUploading()) return "Wait for the upload to finish.";
  if (!dataset) return "Upload or choose a dataset first.";
  if (dataset.status === "checking") return "Wait for the dataset's check.";
  if (dataset.error || dataset.cannot_train) return "This dataset cannot be trained on as it is.";
}

function showForm() {
  const dataset = chosenDataset();
  const existing = models.find((model) => !model.shipped && model.name === name.value.trim());
  usualBase.textContent = existing
    ? `Its live version (${existing.name}:${existing.live})`
    : `The default model (${models.find((model) => model.default)?.name ?? "missing"})`;
  byId("name-hint").textContent = existing
    ? `This makes the next version of ${existing.name}.`
    : "A new model goes live when it is done.";
  byId("promote-field").hidden = promote.disabled = !existing;
  // Names are learned without passes over captions.
  byId("job-options").hidden = describers.disabled = epochs.disabled = Boolean(dataset?.subjects);
  noBase.disabled = Boolean(dataset?.subjects);
  if (noBase.disabled && noBase.selected) usualBase.selected = true;

  byId("start-job").disabled = Boolean(obstacle(dataset));
  fill(
    byId("job-dataset"),
    obstacle(dataset) ?? ["On ", h("bdi", {}, datasetName(dataset)), `, ${count(dataset.images, "photo")}.`],
  );
}

async function startJob() {
  const numberIn = (field) => (!field.disabled && field.valueAsNumber) || null;
  const json = {
    dataset: chosenDataset().id,
    name: name.value.trim(),
    describers: numberIn(describers),
    epochs: numberIn(epochs),
    promote: promote.checked && !promote.disabled,
  };
  if (base_model.value) json.base_model = noBase.selected ? null : base_model.value;
  const job = await post("jobs", { json });
  usualBase.selected = true; // or the next job under this name would drop what this one learns
  location.hash = route`#/job/${job.id}`;
}

datasetChoice.addEventListener("change", showForm);
name.oninput = showForm;
form.onsubmit = (event) => {
  event.preventDefault();
  attempt(byId("start-job"), byId("job-error"), startJob);
};
