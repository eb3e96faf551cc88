// Buttons that change something on the server, and the redrawing that follows.

import { attempt, fill, h } from "./dom.js";
import { reword } from "./plain-words.js";

/** Run the asynchronous `action` for `button`, with a failure shown in `slot`. */
export const act = (button, slot, action) => attempt(button, slot, () => action().catch(reword));

export const actionButton = (text, slot, action, attributes = {}) =>
  h("button", { type: "button", ...attributes, onclick: ({ target }) => act(target, slot, action) }, text);

/** `fill`, but the keyboard's focus stays on the control with the same `data-key`. */
export function refill(element, ...children) {
  const key = element.contains(document.activeElement) && document.activeElement.dataset.key;
  fill(element, ...children);
  if (key) element.querySelector(`[data-key="${CSS.escape(key)}"]`)?.focus({ preventScroll: true });
}

/** Show the view again as the server has it now. */
export const refreshView = () => dispatchEvent(new Event("refresh"));
