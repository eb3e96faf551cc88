// The key that the server may ask for. It is kept for this tab alone and is sent only in a header.

import { attempt, byId, fill, refreshView } from "./dom.js";

const STORAGE_NAME = `grouptalk-key:${location.pathname}`;
const REASONS = {
  admin:
    "This needs the admin key. It is in the link that the server prints when it starts, " +
    "and in the file admin-key in its data folder.",
  api: "This server needs an API key. Ask whoever runs it for one.",
  any: "An API key opens captions. The admin key opens training too.",
};
const dialog = byId("key-dialog");
const input = byId("key-input");
let question = null;

export const currentKey = () => sessionStorage.getItem(STORAGE_NAME);

/** Takes the key out of the link that `grouptalk serve` prints, so that it is not bookmarked or shared. */
export async function takeKeyFromAddress() {
  const key = new URLSearchParams(location.hash.slice(1)).get("key");
  if (key === null) return;
  history.replaceState(null, "", "#/");
  // An outdated link is no error yet: the page asks when it needs a key.
  await kindOf(key).then(
    () => keep(key),
    () => {},
  );
}

/** Resolves to whether a key that the server knows was given. Requests refused together share one question. */
export function askForKey(needed = "any") {
  question ??= new Promise((resolve) => {
    let isGiven = false;
    const use = async () => {
      const key = input.value.trim();
      if ((await kindOf(key)) === "api" && needed === "admin")
        throw new Error("That key is for captions only.");
      keep(key);
      isGiven = true;
      dialog.close();
    };
    byId("key-reason").textContent = REASONS[needed];
    dialog.onsubmit = (event) => {
      event.preventDefault();
      input.select();
      attempt(byId("key-use"), byId("key-error"), use);
    };
    dialog.onclose = () => {
      input.value = "";
      question = null;
      resolve(isGiven);
      if (isGiven) clearRefusals();
    };
    fill(byId("key-error"));
    dialog.showModal();
  });
  return question;
}

/** "admin" or "api". A key is tried before it is kept, so that a wrong one never replaces a good one. */
async function kindOf(key) {
  const headers = { Authorization: `Bearer ${key}` };
  const response = await fetch(new URL("../jobs?limit=1", import.meta.url), { headers }).catch(() => null);
  if (response?.status === 401) throw new Error("That key is wrong.");
  if (response?.status === 403) return "api";
  // The server's own errors, such as a database that is down, come after the key has passed.
  if (response?.headers.has("X-Request-ID")) return "admin";
  throw new Error("The server did not answer, so the key could not be tried.");
}

function keep(key) {
  sessionStorage.setItem(STORAGE_NAME, key);
  showButtons();
}

function clearRefusals() {
  const notes = document.querySelectorAll(".needs-key");
  for (const note of notes) note.remove();
  dispatchEvent(new Event("keygiven"));
  if (notes.length) refreshView();
}

function showButtons() {
  byId("enter-key").textContent = currentKey() ? "Change the key" : "Enter a key";
  byId("forget-key").hidden = !currentKey();
}

showButtons();
input.oninput = () => fill(byId("key-error"));
byId("key-cancel").onclick = () => dialog.close();
byId("enter-key").onclick = () => askForKey();
byId("forget-key").onclick = () => {
  sessionStorage.removeItem(STORAGE_NAME);
  location.reload();
};
addEventListener("keywanted", ({ detail }) => askForKey(detail));
