// One photo with its captions, which can be copied and corrected.

import { confidence, describerLabel, photoFigure, colourClass, warningNotes } from "./captions.js";
import { announce, badge, errorNote, fill, h } from "./dom.js";

export class PhotoCard {
  #result = null;
  #corrections = new Map(); // by describer; they outlast a change of model or options
  #figure;
  #body = h("div", { class: "card-body" });
  #onCorrect;

  constructor(file, { onCorrect, onRemove }) {
    this.file = file;
    this.#onCorrect = onCorrect;
    this.#figure = photoFigure(file, onRemove);
    const attributes = { class: "card photo", "aria-label": file.name };
    this.element = h("article", attributes, this.#figure.element, this.#body);
    this.wait();
  }

  get isCorrected() {
    return this.#corrected.length > 0;
  }

  /** What a model should learn for this photo: the corrections, or else the best caption that was not emptied. */
  get trainingCaptions() {
    if (this.isCorrected) return this.#corrected;
    if (this.#result?.warnings.some(({ code }) => code === "not_a_photo")) return [];
    const untouched = this.#result?.captions.find(({ describer }) => !this.#corrections.has(describer));
    return untouched ? [untouched.text] : [];
  }

  get #corrected() {
    return [...this.#corrections.values()].filter(Boolean);
  }

  wait() {
    this.element.ariaBusy = "true";
    if (!this.#result)
      fill(
        this.#body,
        [0, 1, 2].map(() => h("div", { class: "skeleton" })),
      );
  }

  show(result) {
    this.#result = result;
    this.#figure.image.alt = result.captions[0]?.text ?? "";
    this.#render(warningNotes(result));
  }

  fail(error) {
    this.#result = null;
    this.#render(errorNote(error));
  }

  #render(notes) {
    const captions = this.#result?.captions ?? [];
    const orphans = [...this.#corrections.keys()]
      .filter((describer) => !captions.some((caption) => caption.describer === describer))
      .map((describer) => ({ describer, text: "" }));
    const rows = [...captions, ...orphans].map((caption) => this.#row(caption));
    fill(this.#body, rows.length > 0 && h("ul", { class: "captions" }, rows), notes);
    this.element.ariaBusy = null;
  }

  #row(caption) {
    const { describer } = caption;
    const name = `describer ${describer}'s caption of ${this.file.name}`;
    const text = h("textarea", {
      rows: 1,
      dir: "auto",
      lang: this.#result?.model.language,
      "aria-label": name,
    });
    const mirror = h("div", { class: "growing" }, text);
    const status = h("span");
    const copy = h("button", { class: "quiet", "aria-label": `Copy as alt text: ${name}` }, copyLabel());
    const refresh = () => {
      mirror.dataset.text = text.value;
      const isOwn = this.#corrections.has(describer) || !caption.text;
      fill(status, isOwn ? badge(text.value.trim() ? "corrected" : "left out") : confidence(caption));
    };

    text.value = this.#corrections.get(describer) ?? caption.text;
    text.onkeydown = (event) => {
      if (event.key === "Enter" && !event.isComposing) event.preventDefault();
    };
    text.oninput = () => {
      const corrected = text.value.replace(/\s+/g, " ").trim();
      if (corrected === caption.text) this.#corrections.delete(describer);
      else this.#corrections.set(describer, corrected);
      refresh();
      this.#onCorrect();
    };
    copy.onclick = () => copyText(text, copy);
    refresh();
    const details = h("div", { class: "details" }, describerLabel(caption), status, copy);
    return h("li", { class: colourClass(caption) }, mirror, details);
  }
}

const copyLabel = () => ["Copy", h("span", { class: "wide-only" }, " as alt text")];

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
  setTimeout(() => fill(button, copyLabel()), 1500);
}
