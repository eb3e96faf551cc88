// Two model versions on the same photos, with the button that makes either one live.

import { getAll } from "./api.js";
import { captionOne, colourClass, confidence } from "./captions.js";
import { announce, badge, byId, errorNote, fill, h, warningNotes } from "./dom.js";
import { acceptFiles } from "./dropzone.js";
import { isPhoto } from "./photo-files.js";
import { photoFigure, photoFrame, previewInTurn } from "./preview.js";
import { promoteButton, reference } from "./versions.js";

const SIDES = ["old", "new"];
const comparisons = new Set();
let models = [];
let requests = new AbortController();

const chosen = (side) => byId(`${side}-model`).value;
const modelOf = (side) => models.find((model) => chosen(side).startsWith(`${model.name}:`));

/** The old side is the version that `newer` would replace, or else `base`, or else another model. */
export async function showCompareView(signal, newer, base) {
  models = await getAll("models", { signal });
  const versions = models.flatMap((model) => model.versions);
  const own = newer ? versions.find((version) => reference(version) === newer) : versions.at(-1);
  byId("compare-body").hidden = !own;
  if (!own) throw new Error(`There is no model ${newer}. It may have been deleted.`);
  const others = versions.filter((version) => version !== own);
  const old =
    others.find((version) => version.name === own.name && version.live) ??
    others.find((version) => reference(version) === base) ??
    others.find((version) => version.live && base?.startsWith(`${version.name}:`)) ??
    others.findLast((version) => version.name === own.name) ??
    others[0];
  for (const [side, selected] of Object.entries({ old, new: own })) {
    const options = versions.map((version) =>
      h("option", { selected: version === selected }, reference(version)),
    );
    fill(byId(`${side}-model`), options);
  }
  compareAgain();
}

function showStates() {
  for (const side of SIDES) {
    const model = modelOf(side);
    const version = model.versions.find((candidate) => reference(candidate) === chosen(side));
    const slot = h("div");
    const onPromoted = (changed) => {
      models = models.map((other) => (other.name === changed.name ? changed : other));
      showStates();
      byId(`${side}-model`).focus();
    };
    const state = version.live ? badge("live") : promoteButton(model, version, slot, onPromoted);
    fill(byId(`${side}-state`), h("div", { class: "actions" }, state), slot);
  }
}

function add(file) {
  const comparison = { file, sides: h("div", { class: "sides" }) };
  const remove = () => {
    comparisons.delete(comparison);
    card.remove();
    byId("compare-zone").querySelector("input").focus({ preventScroll: true });
  };
  const frame = photoFrame();
  frame.show(file, () => previewInTurn(file));
  const button = h("button", { class: "quiet", "aria-label": `Remove: ${file.name}`, onclick: remove }, "Remove");
  const attributes = { class: "card photo comparison", "aria-label": file.name };
  const card = h("article", attributes, photoFigure(frame, file.name, button), comparison.sides);
  byId("comparisons").append(card);
  comparisons.add(comparison);
  return comparison;
}

function compareAgain() {
  showStates();
  requests.abort();
  requests = new AbortController();
  compare([...comparisons], requests.signal);
}

async function compare(photos, signal) {
  for (const { sides } of photos)
    fill(
      sides,
      SIDES.map(() => h("div", { class: "skeleton" })),
    );
  for (const { file, sides } of photos) {
    const columns = await Promise.all(SIDES.map((side) => column(file, chosen(side), signal)));
    if (signal.aborted) return;
    fill(sides, columns);
  }
  if (photos.length) announce("The comparison is ready.");
}

async function column(file, model, signal) {
  const row = (caption, lang) =>
    h(
      "li",
      { class: colourClass(caption) },
      h("p", { lang, dir: "auto" }, caption.text),
      h("div", { class: "details" }, confidence(caption)),
    );
  const list = (result) => [
    h(
      "ul",
      { class: "captions" },
      result.captions.map((caption) => row(caption, result.model.language)),
    ),
    warningNotes(result),
  ];
  const answer = await captionOne(file, { model, diverse: true }, signal).then(list, errorNote);
  return h("div", { class: "stack" }, h("h2", {}, model), answer);
}

acceptFiles(byId("compare-zone"), (files) => compare(files.filter(isPhoto).map(add), requests.signal));
for (const side of SIDES) byId(`${side}-model`).onchange = compareAgain;
