// Sending the captions that the user chose or corrected as a dataset.

import { checkReadable, route } from "./api.js";
import { uploadInParts } from "./dataset-upload.js";
import { attempt, byId, count, fill, h, successNote } from "./dom.js";
import { endingOf, hasPictureEnding } from "./photo-files.js";
import { isSame } from "./photo.js";

const outdated = h("span", {}, " What you have changed since is not in it.");
let photos = [];
let sent = null;

/** A caption of a part would teach a model to overlook the rest of the photo. */
const labelsOf = (photo) => [
  ...new Set(photo.ownCaptions.filter(({ region }) => !region).map((caption) => photo.finalText(caption))),
];

const labelled = () => photos.filter((photo) => labelsOf(photo).length);

const allLabels = () => labelled().map((photo) => [photo.id, labelsOf(photo)]);

export function showTeaching(current) {
  photos = current;
  const ready = labelled().length;
  const hasParts = photos.some((photo) => photo.ownCaptions.some(({ region }) => region));
  byId("teach").hidden = !photos.some((photo) => photo.captions.length);
  byId("send-dataset").hidden = ready === 0;
  byId("teach-count").textContent = ready ? `${count(ready, "photo")} to send.` : "Choose or correct captions first.";
  byId("teach-parts").hidden = !hasParts;
  outdated.hidden = isSame(sent, allLabels());
}

async function send() {
  const [chosen, labels] = [labelled(), allLabels()];
  const progress = h("progress", { "aria-label": "Upload" });
  fill(byId("teach-result"), progress);
  // Numbered, so that no folder passes for a split. The server goes by a file's bytes, not its ending.
  const names = chosen.map(({ path }, index) => index + 1 + (hasPictureEnding(path) ? endingOf(path) : ".jpg"));
  const rows = labels.map(([, text], index) => `${JSON.stringify({ file_name: names[index], text })}\n`);
  for (const { file, path } of chosen) await checkReadable(file, path);
  const files = chosen.map(({ file }, index) => [names[index], file]);
  const id = await uploadInParts([["metadata.jsonl", new Blob(rows)], ...files], {
    query: { name: "Corrected captions" },
    onProgress: (share) => (progress.value = share),
  });

  // A link and no jump to it, since the user may be typing.
  const link = h("a", { href: route`#/train/${id}` }, "Train on it");
  const message = `The dataset of ${count(chosen.length, "photo")} is on the server.`;
  fill(byId("teach-result"), successNote(message, outdated, " ", link));
  sent = labels;
  showTeaching(photos);
}

byId("send-dataset").onclick = ({ target }) => attempt(target, byId("teach-result"), send);
