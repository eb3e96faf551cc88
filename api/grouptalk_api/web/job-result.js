// A finished job: the verdict, whether its version is live, and captions before and after.

import { get, getAll, route, saveAnswer } from "./api.js";
import { actionButton, announce, badge, byId, count, fill, h, warningNotes } from "./dom.js";
import { showBlob } from "./preview.js";
import { scoreTable } from "./scores.js";
import { promoteButton, reference, versionOf } from "./versions.js";

const VERDICTS = { better: "Better", worse: "Worse", unclear: "Unclear" };
const FEWEST_TO_JUDGE = 8; // as in grouptalk/training.py: on fewer photos, scores are mostly luck
const SAMPLES_SHOWN = 4;
const WORDS_SHOWN = 40;

export async function showResult(job, signal) {
  const [models, samples] = await Promise.all([
    getAll("models", { signal }),
    get(route`jobs/${job.id}/samples`, { signal }),
  ]);
  const { verdict, explanation } = job.metrics;
  const state = h("div", { class: "stack", tabindex: -1 });
  showVersion(state, job, models);
  fill(
    byId("job-result"),
    h(
      "div",
      { class: `card stack verdict ${verdict}` },
      h("h2", {}, `Verdict: ${VERDICTS[verdict]}`),
      h("p", {}, explanation),
      warningNotes(job),
      state,
    ),
    samples.length > 0 && samplesCard(job, inTurns(samples)),
    detailsCard(job),
  );
  announce(`The job is done. ${explanation}`);
}

const isOfNames = (job) => "right_name" in job.metrics.after;

const earlierOf = (job) => job.metrics.compared_with ?? job.base_model;

function showVersion(element, job, models) {
  const name = reference(job.model);
  const version = versionOf(job, models);
  if (!version) return fill(element, h("p", {}, badge("deleted"), ` ${name} has been deleted.`));

  const model = models.find((candidate) => candidate.name === version.name);
  const slot = h("div");
  const redraw = (changed) => showVersion(element, job, [changed]).focus({ preventScroll: true });
  const answers = `Requests for “${model.name}” get version ${model.live}.`;
  return fill(
    element,
    version.live
      ? h("p", {}, badge("live"), ` ${name} is live. ${answers}`)
      : h("p", {}, badge("not live", "idle"), ` ${name} is not live. ${answers}`),
    h(
      "div",
      { class: "actions" },
      version.live
        ? h("a", { class: "button primary", href: route`#/caption/${model.name}` }, "Caption with it")
        : promoteButton(model, version, slot, redraw),
      h("a", { class: "button", href: route`#/compare/${name}/${earlierOf(job) ?? ""}` }, "Compare side by side"),
    ),
    slot,
  );
}

/** A sample of each name or caption, before the second of any. */
function inTurns(samples) {
  const groups = [...Map.groupBy(samples, ({ references }) => references[0]).values()];
  return samples.flatMap((_, turn) => groups.flatMap((group) => group[turn] ?? []));
}

function samplesCard(job, samples) {
  const row = (sample) => sampleRow(sample, isOfNames(job) ? "Folder" : "Yours");
  const list = (some) => h("ul", { class: "samples" }, some.map(row));
  const more = samples.slice(SAMPLES_SHOWN);
  const isCompared = samples.some(({ before }) => before.length);
  return h(
    "div",
    { class: "card stack" },
    h("h2", {}, isCompared ? "Before and after" : "Sample captions"),
    isCompared && h("p", { class: "muted" }, `The best captions of ${earlierOf(job)}, and of ${reference(job.model)}.`),
    list(samples.slice(0, SAMPLES_SHOWN)),
    more.length > 0 && h("details", {}, h("summary", {}, count(more.length, "more photo")), list(more)),
  );
}

function sampleRow({ image, thumbnail, before, after, references }, ownLabel) {
  const picture = h("img", { alt: image });
  const jpeg = Uint8Array.from(atob(thumbnail), (byte) => byte.charCodeAt(0));
  showBlob(picture, new Blob([jpeg], { type: "image/jpeg" }));
  const line = (label, [text], kind) =>
    text && [h("dt", {}, label), h("dd", { class: kind, dir: "auto" }, text)];
  const lines = [line("Before", before), line("After", after, "after"), line(ownLabel, references)];
  return h("li", {}, picture, h("dl", {}, lines));
}

function detailsCard(job) {
  const { training_images, held_out_images, new_words, before, after } = job.metrics;
  const slot = h("div");
  const saveReport = () => saveAnswer(route`jobs/${job.id}/report`, `${job.model.name}-report.html`);
  const words = new_words.slice(0, WORDS_SHOWN).join(", ") + (new_words.length > WORDS_SHOWN ? ", …" : "");
  const heldOut = held_out_images ? `, and was scored on ${held_out_images} more` : "";
  const [noun, method] = isOfNames(job)
    ? ["name", " To score it, each of its own photos was recognised from the others alone."]
    : ["new word", ""];
  return h(
    "div",
    { class: "card stack" },
    h("div", { class: "spread" }, h("h2", {}, "Details"), actionButton("Download the report", slot, saveReport)),
    slot,
    h("p", {}, `It learned from ${count(training_images, "photo")}${heldOut}.${method}`),
    words && h("p", {}, h("strong", {}, `${count(new_words.length, noun)}: `), words),
    (isOfNames(job) || held_out_images >= FEWEST_TO_JUDGE) && scoreTable(before, after),
  );
}
