// What the server found in a dataset, and what can be mended without a new upload.

import { post, request, route } from "./api.js";
import { actionButton, announce, attempt, badge, count, errorNote, h, refreshView } from "./dom.js";
import { asksForColumn, plainWords } from "./plain-words.js";
import { figures } from "./scores.js";

export const datasetName = ({ name }) => name ?? "Unnamed dataset";

export function stateBadge({ status, cannot_train }) {
  if (status === "invalid") return badge("unusable", "invalid");
  return cannot_train ? badge("too small", "caution") : badge(status);
}

export function findings(dataset, onDeleted) {
  const { id, error, cannot_train, problems } = dataset;
  const slot = h("div");
  const remove = async () => {
    if (!confirm(`Delete “${datasetName(dataset)}” from the server? Models trained on it stay.`)) return;
    await request(route`datasets/${id}`, { method: "DELETE" });
    announce("The dataset is deleted.");
    onDeleted();
  };
  const heading = h(
    "div",
    { class: "spread" },
    h("h3", {}, h("bdi", {}, datasetName(dataset))),
    actionButton("Delete the dataset", slot, remove, { class: "quiet danger" }),
  );
  if (dataset.status === "checking") return [heading, slot, h("p", { class: "muted" }, "Reading the photos…")];

  const names = Object.entries(dataset.names);
  const counts = {
    Photos: dataset.images,
    ...(dataset.subjects ? { Names: names.length } : { Captions: dataset.captions }),
    Problems: dataset.problem_count,
  };
  const unlisted = dataset.problem_count - problems.length;
  const readNames = () => readAgain(id, { subjects: true });
  return [
    heading,
    slot,
    !error && figures(Object.entries(counts).map(([name, number]) => [name, number.toLocaleString("en")])),
    names.length > 0 && h("ul", { class: "names", "aria-label": "Names", tabindex: 0 }, names.map(nameChip)),
    error && errorNote({ message: plainWords(error) }),
    !error && cannot_train && h("p", { class: "note" }, plainWords(cannot_train)),
    error?.code === "no_captions" && actionButton("Teach the folders' names instead", slot, readNames),
    [error, ...problems].some((reason) => reason && asksForColumn(reason)) && columnForm(id),
    problems.length > 0 &&
      h("ul", { class: "problems", "aria-label": "Problems", tabindex: 0 }, problems.map(problem)),
    unlisted > 0 && h("p", { class: "muted" }, `And ${count(unlisted, "more problem")}.`),
  ];
}

const nameChip = ([name, photos]) =>
  h("li", {}, h("bdi", {}, name), " ", h("small", {}, count(photos, "photo")));

function problem(reason) {
  const place = [reason.file, reason.line && `line ${reason.line}`].filter(Boolean).join(", ");
  return h("li", {}, place && h("strong", {}, place), plainWords(reason));
}

async function readAgain(id, json) {
  await post(route`datasets/${id}/files`, { json, query: { wait: "0" } });
  refreshView();
}

function columnForm(id) {
  const input = h("input", { required: true, autocapitalize: "off" });
  const button = h("button", {}, "Use this column");
  const slot = h("div");
  const onsubmit = (event) => {
    event.preventDefault();
    attempt(button, slot, () => readAgain(id, { caption_column: input.value }));
  };
  return h(
    "form",
    { class: "stack", onsubmit },
    h("label", { class: "field" }, "Caption column", input),
    slot,
    button,
  );
}
