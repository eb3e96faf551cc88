// One photo with its captions, which can be chosen, corrected and copied.

import { captionRow, keywordsRow } from "./caption-row.js";
import { fill, h, warningNotes } from "./dom.js";
import { photoFigure, photoFrame, previewInTurn } from "./preview.js";
import { regionOverlay } from "./region.js";

export class PhotoCard {
  #frame = photoFrame();
  #overlay = h("div", { class: "overlay" });
  #list = h("ul", { class: "captions" });
  #notes = h("div", { class: "stack" });
  #rows = new Map(); // by the model's text
  #keywords;
  #regionButton;
  #shownAnswer = null;
  #uploads = new AbortController();

  constructor(photo, { onRemove, onRegion }) {
    this.photo = photo;
    this.#keywords = keywordsRow(photo);
    const button = (label, onclick) =>
      h("button", { class: "quiet", "aria-label": `${label}: ${photo.path}`, onclick }, label);
    this.#regionButton = button("Describe a part", onRegion);
    this.#frame.element.append(this.#overlay);
    this.element = h(
      "article",
      { class: "card photo", "aria-label": photo.path, tabindex: -1 },
      photoFigure(this.#frame, photo.path, this.#regionButton, button("Remove", onRemove)),
      h("div", { class: "card-body" }, this.#list, this.#keywords.element, this.#notes),
    );
    this.showPhoto();
    this.update();
  }

  showPhoto() {
    const { photo } = this;
    const { signal } = this.#uploads;
    this.#frame.show(photo.preview ?? photo.file, async () => {
      if (photo.hasBadFile) return null;
      photo.keep("preview", await previewInTurn(photo.file, signal));
      return photo.preview;
    });
  }

  remove() {
    this.#uploads.abort();
    this.element.remove();
  }

  update() {
    const { photo } = this;
    const hasNewAnswer = photo.answer !== this.#shownAnswer;
    this.#shownAnswer = photo.answer;
    if (hasNewAnswer && this.#frame.hasFailed()) this.showPhoto(); // the server is within reach again
    // Rows move only when there are new ones, and never while someone chooses among them.
    if (hasNewAnswer || photo.captions.some(({ text }) => !this.#rows.has(text))) this.#arrange();
    else for (const row of this.#rows.values()) row.update();
    this.#keywords.update();

    this.element.ariaBusy = photo.isWaiting ? "true" : null;
    this.#frame.image.alt = photo.caption ? photo.finalText(photo.caption) : "";
    this.#list.hidden = this.#rows.size === 0;
    this.#regionButton.hidden = photo.hasBadFile;
    fill(this.#overlay, photo.edits.region && regionOverlay(photo.edits.region));
    fill(this.#notes, this.#notices());
  }

  #notices() {
    const { answer, failure } = this.photo;
    if (!answer && !failure) return this.#rows.size === 0 && [0, 1, 2].map(() => h("div", { class: "skeleton" }));
    const lead = answer ? "These captions were not updated. " : "";
    return [
      failure && h("p", { class: `note ${answer ? "" : "error"}` }, lead, failure.message),
      answer && warningNotes(answer),
    ];
  }

  /** The row with the focus stays in the document, so that the caret and a half-typed word stay too. */
  #arrange() {
    const { captions } = this.photo;
    const [focusedText, focused] =
      [...this.#rows].find(([, row]) => row.element.contains(document.activeElement)) ?? [];
    const rows = new Map();
    if (focused && !captions.some(({ text }) => text === focusedText)) rows.set(focusedText, focused);
    for (const caption of captions) {
      const row = this.#rows.get(caption.text) ?? captionRow(this.photo, caption);
      row.update(caption);
      rows.set(caption.text, row);
    }
    for (const row of this.#rows.values()) if (row !== focused) row.element.remove();
    this.#rows = rows;

    const elements = [...rows.values()].map((row) => row.element);
    if (!focused) return this.#list.append(...elements);
    const at = elements.indexOf(focused.element);
    focused.update();
    focused.element.before(...elements.slice(0, at));
    focused.element.after(...elements.slice(at + 1));
  }
}
