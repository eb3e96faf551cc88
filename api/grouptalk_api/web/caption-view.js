// The first view: photos in, captions out, and corrections on to a dataset.

import { post } from "./api.js";
import { captionApart, captionOne } from "./captions.js";
import { announce, attempt, byId, count, errorNote, fill } from "./dom.js";
import { acceptFiles } from "./dropzone.js";
import { offerModels } from "./model-choice.js";
import { PhotoCard } from "./photo-card.js";
import { tar } from "./tar.js";

const AT_ONCE = 3;
const cards = new Set();
const waiting = new Set();
let requests = new AbortController();
let hasUnsentCorrections = false;

export function showCaptionView(signal) {
  return offerModels(byId("caption-model"), { signal });
}

function add(files) {
  for (const file of files) {
    const card = new PhotoCard(file, { onCorrect, onRemove: () => remove([card]) });
    cards.add(card);
    waiting.add(card);
    byId("photos").append(card.element);
  }
  summarise();
  [...cards].at(-files.length).element.scrollIntoView({ block: "nearest" });
  caption();
}

function onCorrect() {
  hasUnsentCorrections = true;
  summarise();
}

function remove(removed) {
  for (const card of removed) {
    cards.delete(card);
    waiting.delete(card);
    card.element.remove();
  }
  summarise();
  byId("photo-input").focus({ preventScroll: true });
  if (byId("distinct").checked) caption();
}

function captionAgain() {
  for (const card of cards) waiting.add(card);
  caption();
}

async function caption() {
  requests.abort();
  requests = new AbortController();
  const { signal } = requests;
  const options = { model: byId("caption-model").value, neutral: byId("neutral").checked };
  const apart = byId("distinct").checked;
  const queue = [...(apart ? cards : waiting)];
  const total = queue.length;
  for (const card of queue) card.wait();
  fill(byId("caption-error"));

  if (apart && total > 1) await captionSet(queue, options, signal);
  await Promise.all(Array.from({ length: AT_ONCE }, () => captionEach(queue, options, signal)));
  if (signal.aborted) return;
  summarise();
  if (total) announce(`Finished ${count(total, "photo")}. The captions follow the options.`);
}

/** Empties `queue`, unless the server refuses the set: its photos are then captioned one by one. */
async function captionSet(queue, options, signal) {
  try {
    const results = await captionApart(
      queue.map((card) => card.file),
      options,
      signal,
    );
    queue.splice(0).forEach((card, index) => settle(card, results[index]));
  } catch (error) {
    if (!signal.aborted) fill(byId("caption-error"), errorNote(error));
  }
}

async function captionEach(queue, options, signal) {
  while (queue.length && !signal.aborted) {
    const card = queue.shift();
    const result = await captionOne(card.file, options, signal).catch((error) => ({ error }));
    if (signal.aborted) return;
    settle(card, result);
    // The question for a key was turned down: do not ask again for each photo.
    if (result.error?.status === 401) for (const other of queue.splice(0)) settle(other, result);
  }
}

function settle(card, result) {
  waiting.delete(card);
  if (result.error) card.fail(result.error);
  else card.show(result);
}

const teachable = () => [...cards].filter((card) => card.trainingCaptions.length);

const wouldLoseWork = () => hasUnsentCorrections && [...cards].some((card) => card.isCorrected);

function summarise() {
  const corrected = [...cards].filter((card) => card.isCorrected).length;
  byId("caption-view").classList.toggle("has-photos", cards.size > 0);
  byId("teach").hidden = teachable().length === 0;
  byId("teach-count").textContent = `${count(teachable().length, "photo")}, ${corrected} corrected.`;
}

async function sendDataset() {
  // Numbered, since two photos can share a name. The server goes by a file's bytes, not its ending.
  const photos = teachable().map((card, index) => {
    const ending = card.file.name.match(/\.(jpe?g|png|webp|avif|gif|bmp|tiff?|hei[cf])$/i)?.[0] ?? ".jpg";
    return { card, name: `${index + 1}${ending}` };
  });
  const rows = photos.map(
    ({ card, name }) => `${JSON.stringify({ file_name: name, text: card.trainingCaptions })}\n`,
  );
  const body = tar([
    ["metadata.jsonl", new Blob(rows)],
    ...photos.map(({ card, name }) => [name, card.file]),
  ]);
  const dataset = await post("datasets", { body });
  hasUnsentCorrections = false;
  location.hash = `#/train/${dataset.id}`;
}

addEventListener("beforeunload", (event) => wouldLoseWork() && event.preventDefault());
acceptFiles(byId("photo-zone"), add);
for (const id of ["caption-model", "distinct", "neutral"]) byId(id).onchange = captionAgain;
byId("clear-photos").onclick = () => {
  if (!wouldLoseWork() || confirm("Remove all photos, with your corrections?")) remove([...cards]);
};
byId("send-dataset").onclick = ({ target }) => attempt(target, byId("teach-error"), sendDataset);
