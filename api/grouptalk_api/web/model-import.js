// Importing a model that was downloaded, here or on another server.

import { post, route } from "./api.js";
import { attempt, byId, errorNote, fill, h, refreshView, successNote } from "./dom.js";
import { acceptFiles } from "./dropzone.js";
import { ARCHIVE } from "./photo-files.js";
import { reference } from "./versions.js";

// A download is called pets-2.zip, and a second one pets-2 (1).zip.
const AFTER_THE_NAME = /(-\d+)?( ?\(\d+\))?$/;
const form = byId("import-form");
const result = byId("import-result");
let archive = null;

function offer(files) {
  [archive] = files;
  fill(result);
  if (files.length > 1) {
    form.hidden = true;
    fill(result, errorNote(new Error("Choose one model's zip, as it was downloaded.")));
    return;
  }
  form.hidden = false;
  byId("import-file").textContent = archive.name;
  form.elements.name.value = archive.name.replace(ARCHIVE, "").replace(AFTER_THE_NAME, "");
  form.elements.name.focus();
}

async function send() {
  const body = archive;
  fill(result, h("p", { role: "status" }, "Sending the model, and trying it out…"), h("progress", { "aria-label": "Import" }));
  const version = await post(route`models/${form.elements.name.value.trim()}/versions`, { body });
  const state = version.live ? "and live" : "but is not live yet";
  fill(result, successNote(`${reference(version)} is imported, ${state}.`));
  if (archive === body) close();
  if (!byId("models-view").hidden) refreshView();
}

function close() {
  form.hidden = true;
  byId("import-zone").querySelector("input").focus({ preventScroll: true });
}

acceptFiles(byId("import-zone"), offer);
// What the note says of the import may not hold after a change to the models.
const dropNote = () => form.hidden && fill(result);
addEventListener("hashchange", dropNote);
byId("model-list").addEventListener("click", dropNote);
byId("import-cancel").onclick = close;
form.onsubmit = (event) => {
  event.preventDefault();
  attempt(byId("import-model"), result, send);
};
