// Asking for captions and showing one; shared by the caption view and the comparison.

import { post } from "./api.js";
import { h, percent } from "./dom.js";

const COLOURS = 6; // in the style sheet

export const captionOne = (file, options, signal) =>
  post("caption", { body: file, query: options, signal });

/** The photos' results in order, each worded to tell its photo from the others; an entry may hold `error`. */
export async function captionApart(files, options, signal) {
  const body = new FormData();
  for (const file of files) body.append("images", file);
  return (await post("caption/batch", { body, query: options, signal })).results;
}

export const colourClass = (caption) => `coloured colour-${caption.describer % COLOURS}`;

export const describerLabel = (caption) =>
  h("span", { class: "describer" }, `Describer ${caption.describer}`);

export function confidence(caption) {
  const bar = h("span", { class: "meter" });
  bar.style.setProperty("--value", percent(caption.confidence));
  const word = h("span", { class: "word" }, " confidence");
  return h("span", { class: "confidence" }, bar, h("span", {}, percent(caption.confidence), word));
}
