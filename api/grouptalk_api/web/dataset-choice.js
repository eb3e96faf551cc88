// The dataset to train on: a new upload or an earlier one. Only the user chooses it.

import { getAll, request, route } from "./api.js";
import { datasetName, findings, stateBadge } from "./dataset-findings.js";
import { nameOf, uploadDataset } from "./dataset-upload.js";
import { byId, count, errorNote, fill, h, pause, refill, refreshView, when } from "./dom.js";
import { acceptFiles } from "./dropzone.js";
import { showBlob } from "./preview.js";

const list = byId("dataset-list");
const report = byId("dataset-report");
const uploadState = byId("upload-state");
const thumbnails = new Map();
let datasets = [];
let chosenId = null;
let upload = null; // the AbortController of the one under way

/** Fires `change` when `chosenDataset` or `isUploading` may answer otherwise. */
export const datasetChoice = new EventTarget();

export const isUploading = () => upload !== null;

export const chosenDataset = () => (upload ? undefined : datasets.find(({ id }) => id === chosenId));

export async function showDatasets(signal, id) {
  chosenId = id ?? chosenId;
  showChoice();
  for (let drawn = null; ; await pause(1)) {
    datasets = await getAll("datasets", { signal });
    const states = datasets.map((dataset) => dataset.id + dataset.status).join();
    if (states !== drawn) {
      refill(list, datasets.map(option));
      showChoice();
    }
    drawn = states;
    if (!datasets.some(({ status }) => status === "checking")) return;
  }
}

function choose(id) {
  chosenId = id;
  if (!byId("train-view").hidden) history.replaceState(null, "", id ? route`#/train/${id}` : "#/train");
  showChoice();
}

let reported = null;

function showChoice() {
  const dataset = chosenDataset();
  byId("dataset-field").hidden = datasets.length === 0;
  byId("dataset-field").disabled = isUploading();
  for (const radio of list.querySelectorAll("input")) radio.checked = radio.value === dataset?.id;
  // Drawn only when it changes, since the user may be typing in it.
  if (JSON.stringify(dataset) !== reported) fill(report, dataset && findings(dataset, onDeleted));
  reported = JSON.stringify(dataset);
  datasetChoice.dispatchEvent(new Event("change"));
}

function onDeleted() {
  choose(null);
  byId("dataset-zone").querySelector("input").focus();
  refreshView();
}

function option(dataset) {
  const { id, status, images, created_at } = dataset;
  const onchange = () => {
    fill(uploadState);
    choose(id);
  };
  const facts = [status === "ready" && count(images, "photo"), when(created_at)].filter(Boolean);
  return h(
    "label",
    {},
    h("input", { type: "radio", name: "dataset", value: id, "data-key": id, onchange }),
    thumbnail(id),
    h("span", {}, h("bdi", {}, datasetName(dataset)), h("small", { class: "hint" }, facts.join(" · "))),
    stateBadge(dataset),
  );
}

function thumbnail(id) {
  if (!thumbnails.has(id)) {
    thumbnails.set(id, h("span", { class: "thumbnail", "data-dataset": id }));
    inSight.observe(thumbnails.get(id));
  }
  return thumbnails.get(id);
}

const inSight = new IntersectionObserver((entries) => {
  for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
    inSight.unobserve(target);
    loadThumbnail(target).catch(() => {}); // a dataset with no picture keeps its blank frame
  }
});

async function loadThumbnail(frame) {
  const response = await request(route`datasets/${frame.dataset.dataset}/thumbnail`, { mayAsk: false });
  const image = h("img", { alt: "" });
  await showBlob(image, await response.blob());
  fill(frame, image);
}

async function receive(files) {
  upload?.abort();
  const mine = (upload = new AbortController());
  const progress = h("progress", { "aria-label": "Upload" });
  const cancel = h("button", { class: "quiet", onclick: () => mine.abort() }, "Cancel the upload");
  const sending = h("p", { role: "status" }, "Sending ", h("bdi", {}, nameOf(files)), "…");
  fill(uploadState, h("div", { class: "spread" }, sending, cancel), progress);
  choose(null);

  const { id, error } = await uploadDataset(files, {
    subjects: byId("teach-names").checked,
    signal: mine.signal,
    onProgress: (share) => (progress.value = share),
  }).then(
    (id) => ({ id }),
    (error) => ({ id: null, error }),
  );
  if (upload !== mine) return;
  upload = null;
  fill(uploadState, error && !mine.signal.aborted && errorNote(error));
  choose(id);
  if (id && !byId("train-view").hidden) refreshView();
}

acceptFiles(byId("dataset-zone"), receive);
addEventListener("beforeunload", (event) => isUploading() && event.preventDefault());
