// Uploading a dataset, or choosing an earlier one, and reading what the server found in it.

import { get, getAll, post, request, route } from "./api.js";
import { attempt, badge, byId, count, errorNote, fill, h, pause, when } from "./dom.js";
import { acceptFiles } from "./dropzone.js";
import { figures } from "./scores.js";

const choice = byId("dataset-choice");
const report = byId("dataset-report");

export const chosenDataset = () => choice.value;

export async function showDataset(signal, id) {
  const datasets = await getAll("datasets", { signal });
  const label = (dataset) => `${when(dataset.created_at)} · ${dataset.id.slice(0, 6)}`;
  fill(
    choice,
    datasets.map((dataset) => h("option", { value: dataset.id }, label(dataset))),
  );
  byId("dataset-field").hidden = datasets.length === 0;
  if (id) choice.value = id;
  fill(report);
  id ??= choice.value;
  while (id) {
    const dataset = await get(route`datasets/${id}`, { signal });
    if (dataset.status !== "checking") return void fill(report, findings(dataset));
    if (!report.hasChildNodes())
      fill(report, h("p", {}, badge("checking"), " Reading the photos and captions…"));
    await pause(1);
  }
}

/** Draw the view again for this dataset, leaving the keyboard's focus where it is. */
function open(id) {
  history.replaceState(null, "", id ? route`#/train/${id}` : "#/train");
  dispatchEvent(new Event("refresh"));
}

function findings(dataset) {
  const counts = ["images", "captions", "problem_count"].map((key) => dataset[key].toLocaleString("en"));
  const unlisted = dataset.problem_count - dataset.problems.length;
  const slot = h("div");
  const onDelete = ({ target }) =>
    attempt(target, slot, async () => {
      if (!confirm("Delete this dataset from the server?")) return;
      await request(route`datasets/${dataset.id}`, { method: "DELETE" });
      open();
    });
  const remove = h(
    "button",
    { class: "quiet", "aria-label": "Delete this dataset", onclick: onDelete },
    "Delete",
  );
  return [
    h(
      "div",
      { class: "spread" },
      figures(["Photos", "Captions", "Problems"].map((name, index) => [name, counts[index]])),
      h("div", { class: "actions" }, badge(dataset.status), remove),
    ),
    slot,
    dataset.error && errorNote(dataset.error),
    dataset.error?.code.includes("column") && columnForm(dataset),
    dataset.problems.length > 0 &&
      h("ul", { class: "problems", "aria-label": "Problems", tabindex: 0 }, dataset.problems.map(problem)),
    unlisted > 0 && h("p", { class: "muted" }, `And ${count(unlisted, "more problem")}.`),
  ];
}

function problem({ file, line, message }) {
  const place = [file, line && `line ${line}`].filter(Boolean).join(", ");
  return h("li", {}, place && h("strong", {}, place), message);
}

/** For a table in which several columns could be the caption. The photos need not go up again. */
function columnForm(dataset) {
  const input = h("input", { required: true, autocapitalize: "off" });
  const button = h("button", {}, "Use this column");
  const slot = h("div");
  const onsubmit = (event) => {
    event.preventDefault();
    attempt(button, slot, async () => {
      await post(route`datasets/${dataset.id}/files`, { json: { caption_column: input.value } });
      open(dataset.id);
    });
  };
  return h(
    "form",
    { class: "stack", onsubmit },
    h("label", { class: "field" }, "Caption column", input),
    slot,
    button,
  );
}

async function upload([file, ...others]) {
  try {
    if (others.length)
      throw new Error("Put the photos and their captions in one zip or tar, and choose that.");
    fill(report, h("p", {}, `Sending ${file.name}…`), h("progress", { "aria-label": "Upload" }));
    const dataset = await post("datasets", { body: file });
    if (!byId("train-view").hidden) open(dataset.id);
  } catch (error) {
    fill(report, errorNote(error));
  }
}

acceptFiles(byId("dataset-zone"), upload);
choice.onchange = () => open(choice.value);
