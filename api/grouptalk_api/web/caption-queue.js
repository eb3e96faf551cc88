// Brings every photo's answer in line with the options, a few requests at a time.

import { checkReadable } from "./api.js";
import { captionApart, captionOne } from "./captions.js";
import { isSame } from "./photo.js";

const AT_ONCE = 3;

export class CaptionQueue {
  #tasks = new Set(); // each is one request: a photo, or a set to tell apart
  #onSetTooLarge;

  constructor({ onSetTooLarge }) {
    this.#onSetTooLarge = onSetTooLarge;
  }

  /** Stop what is no longer wanted, and ask for what is missing. A failure stands until it is cleared. */
  update(photos, options) {
    const wanted = new Map(photos.map((photo) => [photo, optionsFor(photo, options)]));
    for (const task of this.#tasks)
      if (!task.photos.every((photo) => isSame(wanted.get(photo), task.options))) this.#end(task);
    for (const photo of photos)
      if (photo.failure && !photo.hasBadFile && !isSame(photo.failure.options, wanted.get(photo)))
        photo.clearFailure();

    const due = photos.filter(
      (photo) => !photo.isWaiting && !photo.failure && !isSame(photo.answer?.options, wanted.get(photo)),
    );
    const isInSet = (photo) => wanted.get(photo).distinct && !photo.hasBadFile;
    if (due.some(isInSet)) {
      for (const task of this.#tasks) if (task.options.distinct) this.#end(task);
      this.#add(photos.filter(isInSet), options);
    }
    for (const photo of due) if (!isInSet(photo)) this.#add([photo], wanted.get(photo));
    this.#startNext();
  }

  #add(photos, options) {
    this.#tasks.add({ photos, options, controller: new AbortController(), isRunning: false });
    for (const photo of photos) photo.setWaiting(true);
  }

  #end(task) {
    task.controller.abort();
    this.#tasks.delete(task);
    for (const photo of task.photos) photo.setWaiting(false);
  }

  #startNext() {
    for (const task of [...this.#tasks].slice(0, AT_ONCE)) if (!task.isRunning) this.#run(task);
  }

  async #run(task) {
    task.isRunning = true;
    const { options, controller } = task;
    try {
      const results = await ask(task);
      if (controller.signal.aborted) return;
      for (const [photo, result] of results)
        if (result.error) photo.fail(result.error, options);
        else photo.succeed(result, options);
      this.#end(task);
    } catch (error) {
      if (!controller.signal.aborted) this.#fail(task, error);
    }
    this.#startNext();
  }

  #fail(task, error) {
    if (task.options.distinct && error.status === 413) {
      this.#end(task);
      return this.#onSetTooLarge(error);
    }
    // The others would be uploaded only to hear the same, or to ask for a key again.
    const isRefused = error.code === "invalid_options" && !task.options.region;
    const alike = (other) => error.neededKey || (isRefused && isSame(other.options, task.options));
    for (const other of this.#tasks) {
      if (other !== task && !alike(other)) continue;
      for (const photo of other.photos) photo.fail(error, other.options);
      this.#end(other);
    }
  }
}

/** One request has one region, so a photo with a region is not told apart from the others. */
function optionsFor(photo, options) {
  const { region } = photo.edits;
  return region ? { ...options, distinct: false, region: region.box.join(",") } : options;
}

/** Pairs of a photo and its result, which may hold `error`. A file that cannot be read fails alone. */
async function ask({ photos, options, controller: { signal } }) {
  const results = new Map();
  for (const photo of photos)
    await checkReadable(photo.file).catch((error) => results.set(photo, { error }));
  const sent = photos.filter((photo) => !results.has(photo));
  if (!sent.length) return results;
  const files = sent.map((photo) => photo.file);
  const answers = options.distinct
    ? await captionApart(files, options, signal)
    : [await captionOne(files[0], options, signal)];
  sent.forEach((photo, index) => results.set(photo, answers[index]));
  return results;
}
