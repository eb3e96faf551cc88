// The key that the server may ask for. It is kept for this tab alone and is sent only in a header.

import { byId } from "./dom.js";

const STORAGE_NAME = `grouptalk-key:${location.pathname}`;
const dialog = byId("key-dialog");
const input = byId("key-input");
let question = null;

export const currentKey = () => sessionStorage.getItem(STORAGE_NAME);

/** Takes the key out of the link that `grouptalk serve` prints, so that it is not bookmarked or shared. */
export function takeKeyFromAddress() {
  const key = new URLSearchParams(location.hash.slice(1)).get("key");
  if (key === null) return;
  history.replaceState(null, "", "#/");
  if (/^[ -~]+$/.test(key)) sessionStorage.setItem(STORAGE_NAME, key);
  byId("forget-key").hidden = !currentKey();
}

/** Resolves to whether a key was given. Requests that are refused together share one question. */
export function askForKey(reason) {
  question ??= new Promise((resolve) => {
    byId("key-reason").textContent = reason;
    dialog.returnValue = "";
    dialog.onclose = () => {
      const given = dialog.returnValue === "use";
      if (given) sessionStorage.setItem(STORAGE_NAME, input.value.trim());
      byId("forget-key").hidden = !currentKey();
      input.value = "";
      question = null;
      resolve(given);
    };
    dialog.showModal();
  });
  return question;
}

byId("key-cancel").onclick = () => dialog.close();
byId("forget-key").hidden = !currentKey();
byId("forget-key").onclick = () => {
  sessionStorage.removeItem(STORAGE_NAME);
  location.reload();
};
