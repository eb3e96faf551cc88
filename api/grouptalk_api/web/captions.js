// Asking for captions and showing one; shared by the caption view and the comparison.

import { post } from "./api.js";
import { h, percent } from "./dom.js";
import { photoFrame, previewInTurn } from "./preview.js";

const COLOURS = 6; // in the style sheet

export const captionOne = (file, options, signal) =>
  post("caption", { body: file, query: { diverse: true, ...options }, signal });

/** The photos' results in order, each worded to tell its photo from the others; an entry may hold `error`. */
export async function captionApart(files, options, signal) {
  const body = new FormData();
  for (const file of files) body.append("images", file);
  const query = { diverse: true, distinct: true, ...options };
  return (await post("caption/batch", { body, query, signal })).results;
}

export const colourClass = (caption) => `coloured colour-${caption.describer % COLOURS}`;

export const describerLabel = (caption) =>
  h("span", { class: "describer" }, `Describer ${caption.describer}`);

export function confidence(caption) {
  const bar = h("span", { class: "meter" });
  bar.style.setProperty("--value", percent(caption.confidence));
  return h("span", { class: "confidence" }, bar, `${percent(caption.confidence)} confidence`);
}

export const warningNotes = (result) =>
  result.warnings.map(({ message }) => h("p", { class: "note" }, message));

export function photoFigure(file, onRemove) {
  const frame = photoFrame();
  frame.show(file, () => previewInTurn(file));
  const remove = h(
    "button",
    { class: "quiet", "aria-label": `Remove ${file.name}`, onclick: onRemove },
    "Remove",
  );
  return { element: h("figure", {}, frame.element, h("figcaption", {}, h("bdi", {}, file.name), remove)) };
}
