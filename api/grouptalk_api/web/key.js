// The key that the server may ask for. It is kept for this tab alone and travels only in a header.

import { byId } from "./dom.js";

const STORAGE_NAME = `grouptalk-key:${location.pathname}`;
const dialog = byId("key-dialog");
const input = byId("key-input");
let question = null;

export const currentKey = () => sessionStorage.getItem(STORAGE_NAME);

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
