// A caption, or the keywords, as a field to correct.

import { colourClass, confidence, describerLabel } from "./captions.js";
import { announce, badge, fill, h } from "./dom.js";

/** `update(caption)` brings it up to date and leaves the field alone, since someone may be typing in it. */
export function captionRow(photo, caption) {
  const field = growingField((typed) => photo.type(caption, typed));
  const status = h("span", { class: "status" });
  const copy = h("button", { class: "quiet", onclick: () => copyText(field.input, copy) }, "Copy");
  const choose = h("button", { class: "quiet choose", onclick: () => photo.toggleChoice(caption) });
  const details = h("div", { class: "details" }, status, h("span", { class: "buttons" }, copy, choose));
  const element = h("li", {}, field.element, details);

  const update = (latest = caption) => {
    caption = latest;
    const name = `describer ${caption.describer}'s caption of ${photo.path}`;
    const isChosen = photo.isChosen(caption);
    field.show(photo.textOf(caption));
    Object.assign(field.input, { ariaLabel: name, lang: caption.language, placeholder: caption.text });
    element.className = `${colourClass(caption)} ${isChosen ? "chosen" : ""}`;
    copy.ariaLabel = `Copy as alt text: ${name}`;
    choose.textContent = isChosen ? "Chosen" : "Choose";
    choose.ariaLabel = `${choose.textContent}: ${name}`;
    choose.ariaPressed = String(isChosen);
    fill(status, describerLabel(caption), marks(photo, caption));
  };
  return { element, update };
}

function marks(photo, caption) {
  if (photo.isLeftOut(caption)) return badge("left out");
  const { options, captions, warnings } = photo.answer ?? {};
  const isToldApart =
    options?.distinct &&
    captions[0]?.text === caption.text &&
    !warnings.some(({ code }) => code === "not_distinct");
  return [
    photo.isCorrected(caption) ? badge("corrected") : confidence(caption),
    caption.region && badge("a part"),
    isToldApart && badge("told apart"),
  ];
}

export function keywordsRow(photo) {
  const field = growingField((typed) => {
    photo.edit({ keywords: typed === photo.answer?.keywords?.join(", ") ? null : typed });
  });
  const status = h("div", { class: "details" });
  const element = h("div", { class: "keywords" }, status, field.element);
  const update = () => {
    const isInUse = element.contains(document.activeElement);
    element.hidden = photo.keywordLine === null && !isInUse;
    field.input.ariaLabel = `Keywords of ${photo.path}`;
    if (photo.keywordLine !== null) field.show(photo.keywordLine);
    fill(status, h("strong", {}, "Keywords"), photo.edits.keywords !== null && badge("corrected"));
  };
  return { element, update };
}

function growingField(onType) {
  const input = h("textarea", {
    rows: 1,
    dir: "auto",
    oninput: () => onType(input.value),
    onkeydown: (event) => event.key === "Enter" && !event.isComposing && event.preventDefault(),
  });
  const element = h("div", { class: "growing" }, input);
  const show = (text) => {
    if (input.value !== text) input.value = text;
    element.dataset.text = text || input.placeholder;
  };
  return { element, input, show };
}

async function copyText(field, button) {
  try {
    await navigator.clipboard.writeText(field.value);
  } catch {
    // Browsers offer no clipboard API over plain HTTP, which is how a home server is often reached.
    field.select();
    document.execCommand("copy");
    button.focus();
  }
  button.textContent = "Copied";
  announce("The caption is on the clipboard.");
  setTimeout(() => (button.textContent = "Copy"), 1500);
}
