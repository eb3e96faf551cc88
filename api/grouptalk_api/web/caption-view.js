// The first view: photos in, and one caption for each out.

import { getAll } from "./api.js";
import { CaptionQueue } from "./caption-queue.js";
import { showSummary } from "./caption-summary.js";
import { attempt, byId, count, fill, h } from "./dom.js";
import { download } from "./downloads.js";
import { acceptFiles, pathOf } from "./dropzone.js";
import { PhotoCard } from "./photo-card.js";
import { folded, freePath, haveSameBytes, isPhoto } from "./photo-files.js";
import { forget, savedOptions, savedPhotos, saveOptions, storage, watchOtherTabs } from "./photo-store.js";
import { Photo } from "./photo.js";
import { askForRegion } from "./region.js";
import { showTeaching } from "./teach.js";

const SWITCHES = ["long", "keywords", "distinct", "neutral"];
const model = byId("caption-model");
const queue = new CaptionQueue({ onSetTooLarge });
const cards = new Map(); // by folded path
const removals = []; // what "Undo" brings back, the latest last
let restoring = null;
let hasModels = false;
let isSummaryDue = false;

const inOrder = () => [...cards.values()].sort((a, b) => (a.photo.id < b.photo.id ? -1 : 1));
const photos = () => inOrder().map((card) => card.photo);
const presetModel = (name) => fill(model, h("option", {}, name)); // until the list arrives
const note = (text) => byId("caption-notes").append(h("p", { class: "note", role: "status" }, text));

export async function showCaptionView(signal, modelName) {
  if (modelName) {
    saveOptions({ ...savedOptions(), model: modelName });
    presetModel(modelName);
    history.replaceState(null, "", "#/"); // or a reload would undo a later choice
  }
  restoring ??= restore();
  try {
    await offerModels(signal);
  } finally {
    await restoring;
    hasModels = true;
    caption();
  }
}

/** The choice stays, unless that model is gone. */
async function offerModels(signal) {
  const models = await getAll("models", { signal });
  const chosen = models.find(({ name }) => name === model.value) ?? models.find((other) => other.default);
  fill(
    model,
    models.map(({ name }) => h("option", { selected: name === chosen?.name }, name)),
  );
}

async function restore() {
  const options = savedOptions();
  for (const id of SWITCHES) byId(id).checked = options[id] ?? false;
  if (options.model) presetModel(options.model);
  for (const saved of await savedPhotos()) show(new Photo(saved));
}

function caption() {
  const [long, keywords, distinct, neutral] = SWITCHES.map((id) => byId(id).checked);
  const options = { model: model.value, detail: long && "long", diverse: !long, keywords, distinct, neutral };
  byId("distinct-hint").hidden = !distinct;
  if (hasModels) queue.update(photos(), options);
}

function changeOptions() {
  const switches = Object.fromEntries(SWITCHES.map((id) => [id, byId(id).checked]));
  saveOptions({ model: model.value, ...switches });
  fill(byId("caption-notes"));
  caption();
}

function onSetTooLarge(error) {
  byId("distinct").checked = false;
  changeOptions();
  note(`These photos are too many to tell apart, so each is captioned by itself. ${error.message}`);
}

function retry(shouldRetry) {
  for (const photo of photos()) if (photo.failure && shouldRetry(photo.failure)) photo.clearFailure();
  caption();
}

function summarise() {
  if (isSummaryDue) return;
  isSummaryDue = true;
  queueMicrotask(() => {
    isSummaryDue = false;
    showSummary(inOrder());
    showTeaching(photos());
  });
}

// Adding

async function add(files) {
  await restoring;
  fill(byId("caption-notes"));
  const pictures = files.filter(isPhoto);
  let known = 0;
  let last = null;
  for (const file of pictures) {
    const namesake = cards.get(folded(pathOf(file)));
    if (namesake && (namesake.photo.hasBadFile || !namesake.photo.file)) {
      namesake.photo.replaceFile(file); // its corrections stay
      namesake.showPhoto();
    } else if (namesake && (await haveSameBytes(namesake.photo.file, file).catch(() => false))) known++;
    else {
      last = show(new Photo({ path: pathOf(file), file }));
      last.photo.save();
    }
  }
  const others = files.length - pictures.length;
  if (others) note(`Left out ${count(others, "file")} that ${others === 1 ? "is no photo" : "are no photos"}.`);
  if (known) note(`${count(known, "photo")} ${known === 1 ? "was" : "were"} here already.`);
  if (files.length === 1) last?.element.scrollIntoView({ block: "nearest" });
  caption();
}

function show(photo) {
  photo.path = freePath(photo.path, (path) => cards.has(folded(path)));
  const card = new PhotoCard(photo, { onRemove: () => remove([card]), onRegion: () => markRegion(photo) });
  photo.onChange = () => {
    card.update();
    summarise();
  };
  cards.set(folded(photo.path), card);
  byId("photos").append(card.element);
  summarise();
  return card;
}

async function markRegion(photo) {
  photo.edit({ region: await askForRegion(photo) });
  caption();
}

// Removing

function remove(removed) {
  const what = removed.length === 1 ? removed[0].photo.path : count(removed.length, "photo");
  const hasOwnWork = removed.some(({ photo }) => photo.hasOwnWork);
  if (hasOwnWork && !confirm(`Remove ${what}, with your choices and corrections?`)) return;
  const neighbour = removed.at(-1).element.nextElementSibling ?? removed[0].element.previousElementSibling;
  for (const card of removed) {
    hide(card);
    forget(card.photo.id);
  }
  removals.push({ what, photos: removed.map((card) => card.photo) });
  offerUndo();
  (neighbour ?? byId("undo")).focus({ preventScroll: true });
  caption();
}

function hide(card) {
  cards.delete(folded(card.photo.path));
  card.photo.onChange = () => {};
  card.remove();
  summarise();
}

function undo() {
  const restored = removals.pop().photos.map(show);
  for (const { photo } of restored) photo.save();
  byId("photos").append(...inOrder().map((card) => card.element));
  offerUndo();
  restored[0].element.focus();
  caption();
}

function offerUndo() {
  byId("removal").hidden = removals.length === 0;
  byId("removal-text").textContent = removals.length ? `Removed ${removals.at(-1).what}.` : "";
}

acceptFiles(byId("photo-zone"), add);
for (const id of ["caption-model", ...SWITCHES]) byId(id).onchange = changeOptions;
byId("clear-photos").onclick = () => remove(inOrder());
byId("undo").onclick = undo;
byId("dismiss-removal").onclick = () => {
  removals.length = 0;
  offerUndo();
  byId("photo-input").focus({ preventScroll: true });
};
byId("retry").onclick = () => {
  byId("caption-status").focus({ preventScroll: true });
  retry(() => true);
};
byId("download").onclick = ({ target }) =>
  attempt(target, byId("download-error"), () => download(photos(), byId("download-format").value));
addEventListener("online", () => retry(({ code }) => code === "no_answer"));
addEventListener("keygiven", () => retry(({ neededKey }) => neededKey));
storage.addEventListener("full", () => (byId("storage-full").hidden = false));
watchOtherTabs((id, record) => {
  const card = [...cards.values()].find(({ photo }) => photo.id === id);
  if (!card) return;
  if (record) Object.assign(card.photo, { edits: record.edits }).onChange();
  else hide(card);
  caption();
});
