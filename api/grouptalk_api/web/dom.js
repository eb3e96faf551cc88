// Building elements. Text only ever enters the page as text nodes, so markup in a caption or a name stays text.

/** `h("p", {class: "note", onclick}, "text", child)`. An attribute or child that is null or false is left out. */
export function h(tag, attributes = {}, ...children) {
  return build(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes = {}, ...children) {
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (isPresent(value)) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(isPresent));
  return element;
}

/** `fill`, but the keyboard's focus stays on the control with the same `data-key`. */
export function refill(element, ...children) {
  const key = element.contains(document.activeElement) && document.activeElement.dataset.key;
  fill(element, ...children);
  if (key) element.querySelector(`[data-key="${CSS.escape(key)}"]`)?.focus({ preventScroll: true });
}

/** Show the view again as the server has it now. */
export const refreshView = () => dispatchEvent(new Event("refresh"));

const isPresent = (value) => value !== null && value !== undefined && value !== false;

export const byId = (id) => document.getElementById(id);

/** Tell a screen reader what has just happened. */
export function announce(message) {
  byId("announcer").textContent = message;
}

export const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

export const percent = (fraction) => `${Math.round(fraction * 100)}%`;

export const when = (timestamp) =>
  new Date(timestamp).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

export const badge = (text, kind = text) => h("span", { class: `badge ${kind}` }, text);

export const warningNotes = ({ warnings }) => warnings.map(({ message }) => h("p", { class: "note" }, message));

export const successNote = (...parts) => h("p", { class: "note good", role: "status" }, parts);

/** A refusal for lack of a key offers the key dialog, and goes once a key is given. */
export function errorNote({ message, neededKey }) {
  if (!neededKey) return h("p", { class: "note error", role: "alert" }, message);
  const onclick = () => dispatchEvent(new CustomEvent("keywanted", { detail: neededKey }));
  const button = h("button", { type: "button", class: "quiet", onclick }, "Enter the key");
  return h("p", { class: "note error needs-key", role: "alert" }, message, " ", button);
}

/** A table that scrolls by itself, and by keyboard, where the screen is too narrow for it. */
export function table(label, headings, rows) {
  const head = h(
    "tr",
    {},
    headings.map((heading) => h("th", { scope: "col" }, heading)),
  );
  const body = rows.map(([first, ...rest]) =>
    h(
      "tr",
      {},
      h("th", { scope: "row" }, first),
      rest.map((cell) => h("td", {}, cell)),
    ),
  );
  const grid = h("table", {}, h("thead", {}, head), h("tbody", {}, body));
  return h("div", { class: "scroller", role: "group", "aria-label": label, tabindex: 0 }, grid);
}

/** Run what a button does: once at a time, with any failure shown in `slot`. */
export async function attempt(button, slot, action) {
  // Not `disabled`, which would throw the keyboard's focus back to the top of the page.
  if (button.ariaDisabled === "true") return;
  button.ariaDisabled = "true";
  fill(slot);
  try {
    await action();
  } catch (error) {
    fill(slot, errorNote(error));
  } finally {
    button.ariaDisabled = null;
  }
}

export const actionButton = (text, slot, action, attributes = {}) =>
  h("button", { type: "button", ...attributes, onclick: ({ target }) => attempt(target, slot, action) }, text);

export function saveFile(blob, name) {
  const url = URL.createObjectURL(blob);
  h("a", { href: url, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(url), 60_000);
}

export const pause = (seconds) => new Promise((resolve) => setTimeout(resolve, seconds * 1000));
