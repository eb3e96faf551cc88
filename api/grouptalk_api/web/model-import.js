// Importing a model that was downloaded, here or on another server.

import { act, refreshView } from "./actions.js";
import { post, route } from "./api.js";
import { byId, fill, h } from "./dom.js";
import { acceptFiles } from "./dropzone.js";
import { reference } from "./model-choice.js";

// A download is called pets-2.zip, and a second one pets-2 (1).zip.
const AFTER_THE_NAME = /(-\d+)?( ?\(\d+\))?\.(zip|tgz|tar(\.\w+)?)$/i;
const form = byId("import-form");
const result = byId("import-result");
let archive = null;

function offer(files) {
  [archive] = files;
  fill(result);
  if (files.length > 1) {
    form.hidden = true;
    fill(result, h("p", { class: "note error", role: "alert" }, "Choose one model's zip, as it was downloaded."));
    return;
  }
  form.hidden = false;
  byId("import-file").textContent = archive.name;
  form.elements.name.value = archive.name.replace(AFTER_THE_NAME, "");
  form.elements.name.focus();
}

async function send() {
  const body = archive;
  fill(result, h("p", { role: "status" }, "Sending the model, and trying it out…"), h("progress", { "aria-label": "Import" }));
  const version = await post(route`models/${form.elements.name.value}/versions`, { body });
  const state = version.live ? "and live" : "but is not live yet";
  fill(result, h("p", { class: "note good", role: "status" }, `${reference(version)} is imported, ${state}.`));
  if (archive === body) close();
  if (!byId("models-view").hidden) refreshView();
}

function close() {
  form.hidden = true;
  byId("import-zone").querySelector("input").focus({ preventScroll: true });
}

acceptFiles(byId("import-zone"), offer);
addEventListener("hashchange", () => form.hidden && fill(result));
byId("import-cancel").onclick = close;
form.onsubmit = (event) => {
  event.preventDefault();
  act(byId("import-model"), result, send);
};
