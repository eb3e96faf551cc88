// What the page knows of one photo: the server's answer, and the user's edits, which outlast every answer.

import { savePart, saveRecord } from "./photo-store.js";
import { reference } from "./versions.js";

const REFUSALS = ["unreadable_image", "unsupported_format", "too_large"]; // of a file, whatever the options

const tidy = (text) => text.replace(/\s+/g, " ").trim();

export const isSame = (a, b) => JSON.stringify(a) === JSON.stringify(b);

let added = 0;
const newId = () => `${Date.now()}-${String(added++).padStart(7, "0")}-${Math.random().toString(36).slice(2)}`;

export class Photo {
  isWaiting = false;
  onChange = () => {};

  /**
   * `answer` and `failure` each hold the `options` that they are for. `edits.captions` holds the captions that
   * were chosen or typed in, each with its `typed` text. A caption is known by the model's `text`.
   */
  constructor({ id = newId(), path, file = null, preview = null, answer = null, failure = null, edits }) {
    Object.assign(this, { id, path, file, preview, answer, failure });
    this.edits = edits ?? { captions: [], chosen: null, keywords: null, region: null };
  }

  save() {
    this.#saveEdits();
    for (const part of ["file", "preview", "answer"]) if (this[part]) savePart(this.id, part, this[part]);
  }

  keep(part, value) {
    this[part] = value;
    savePart(this.id, part, value);
  }

  replaceFile(file) {
    this.keep("file", file);
    this.keep("preview", null);
    this.keep("answer", null);
    this.clearFailure();
  }

  // The server's side

  get hasBadFile() {
    return [...REFUSALS, "unreadable_file"].includes(this.failure?.code);
  }

  setWaiting(isWaiting) {
    this.isWaiting = isWaiting;
    this.onChange();
  }

  succeed(result, options) {
    const { language } = result.model;
    const origin = { model: reference(result.model), language, region: options.region ?? null };
    const captions = result.captions.map((caption) => ({ ...caption, ...origin }));
    this.keep("answer", { ...result, captions, options });
    this.clearFailure();
  }

  /** The earlier answer stays. Only a file that the server refused is not tried again after a reload. */
  fail({ code, message, neededKey }, options) {
    this.failure = { code, message, neededKey, options };
    if (REFUSALS.includes(code)) savePart(this.id, "failure", this.failure);
    this.onChange();
  }

  clearFailure() {
    if (this.hasBadFile) savePart(this.id, "failure", null);
    this.failure = null;
    this.onChange();
  }

  // The user's side

  textOf(caption) {
    return this.#own(caption)?.typed ?? caption.text;
  }

  isChosen(caption) {
    return caption.text === this.edits.chosen;
  }

  isCorrected(caption) {
    return tidy(this.textOf(caption)) !== tidy(caption.text);
  }

  isLeftOut(caption) {
    return !tidy(this.textOf(caption));
  }

  /** Typing in a caption chooses it, and emptying it leaves it out. */
  type(caption, typed) {
    const others = this.edits.captions.filter(({ text }) => text !== caption.text);
    const otherChoice = this.isChosen(caption) ? null : this.edits.chosen;
    this.edit({
      captions: [{ ...caption, typed }, ...others],
      chosen: tidy(typed) ? caption.text : otherChoice,
    });
  }

  toggleChoice(caption) {
    if (this.isChosen(caption)) this.edit({ chosen: null });
    else this.type(caption, this.isLeftOut(caption) ? caption.text : this.textOf(caption));
  }

  edit(changes) {
    this.edits = { ...this.edits, ...changes };
    this.edits.captions = this.edits.captions.filter((own) => this.isChosen(own) || this.isCorrected(own));
    this.#saveEdits();
    this.onChange();
  }

  // Both together

  /** What the user chose or corrected, the choice first. */
  get ownCaptions() {
    const own = this.edits.captions.filter((caption) => !this.isLeftOut(caption));
    return own.toSorted((a, b) => this.isChosen(b) - this.isChosen(a));
  }

  get hasOwnWork() {
    return this.ownCaptions.length > 0 || this.edits.keywords !== null;
  }

  /** The user's captions, then the model's others. */
  get captions() {
    const own = this.ownCaptions;
    const shown = own.flatMap((caption) => [caption.text, this.finalText(caption)]);
    return [...own, ...(this.answer?.captions ?? []).filter(({ text }) => !shown.includes(text))];
  }

  /** The one caption that is downloaded. One that the model takes for nonsense has to be chosen first. */
  get caption() {
    const candidates = this.doubt ? this.ownCaptions : this.captions;
    return candidates.find((caption) => !this.isLeftOut(caption)) ?? null;
  }

  get doubt() {
    return this.answer?.warnings.find(({ code }) => code === "not_a_photo");
  }

  finalText(caption) {
    return tidy(this.textOf(caption));
  }

  /** As typed or as answered, with commas between them; null if there are none. */
  get keywordLine() {
    return this.edits.keywords ?? this.answer?.keywords?.join(", ") ?? null;
  }

  get keywords() {
    return [...new Set((this.keywordLine ?? "").split(",").map(tidy).filter(Boolean))];
  }

  #own(caption) {
    return this.edits.captions.find(({ text }) => text === caption.text);
  }

  #saveEdits() {
    saveRecord(this.id, { path: this.path, edits: this.edits });
  }
}
