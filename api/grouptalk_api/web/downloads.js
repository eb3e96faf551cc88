// The caption view's results as a file: one caption for each photo, and why a photo has none.

import { saveFile } from "./dom.js";
import { folded, freePath, isSource, stemOf } from "./photo-files.js";
import { zip } from "./zip.js";

const STARTS_A_FORMULA = /^[\s=+\-@＝＋－＠]/;
const FAILURES = "grouptalk-failures.log"; // not .txt or .csv, which a trainer would take for captions

export function download(photos, format) {
  const [name, write] = {
    csv: ["captions.csv", csv],
    json: ["captions.json", json],
    captions: ["captions.zip", (records) => sidecars(records, ({ caption }) => caption)],
    keywords: ["keywords.zip", (records) => sidecars(records, tagLine)],
  }[format];
  saveFile(write(photos.map(record)), name);
}

function record(photo) {
  const { caption } = photo;
  const isCorrected = caption && photo.isCorrected(caption);
  const choice = caption && photo.isChosen(caption) ? "chosen" : "top";
  return {
    file_name: photo.path,
    caption: caption && photo.finalText(caption),
    keywords: caption || photo.edits.keywords ? photo.keywords : [],
    status: caption ? (isCorrected ? "corrected" : choice) : "failed",
    confidence: caption && !isCorrected ? caption.confidence : null,
    region: caption?.region ?? null,
    model: caption?.model ?? null,
    warnings: photo.answer?.warnings.map(({ code }) => code) ?? [],
    error: photo.failure?.message ?? (caption ? null : whyNoCaption(photo)),
  };
}

function whyNoCaption(photo) {
  if (!photo.answer) return "It was still waiting for its captions.";
  return photo.doubt?.message ?? "All its captions were left out.";
}

const json = (records) => new Blob([JSON.stringify(records, null, 2), "\n"], { type: "application/json" });

/** With the byte order mark that Excel needs. No cell starts like a formula, which a spreadsheet would run. */
function csv(records) {
  const guarded = (text, guard) => (STARTS_A_FORMULA.test(text) ? guard + text : text);
  const cell = (value) => `"${guarded(String(value ?? ""), "'").replaceAll('"', '""')}"`;
  const rows = records.map(({ model, warnings, ...photo }) => ({
    ...photo,
    file_name: guarded(photo.file_name, "./"), // still the same path
    keywords: photo.keywords.join(", "),
    confidence: photo.confidence?.toFixed(3),
    grouptalk_model: model,
    grouptalk_warnings: warnings.join(" "),
  }));
  const lines = [Object.keys(rows[0]), ...rows.map((row) => Object.values(row).map(cell))];
  return new Blob(["\ufeff", ...lines.map((cells) => `${cells.join(",")}\r\n`)], { type: "text/csv" });
}

// As in `grouptalk caption`, a photo without keywords has its caption as the one tag.
const tagLine = ({ keywords, caption }) => keywords.join(", ") || caption;

function sidecars(records, textOf) {
  const names = sidecarNames(records.map(({ file_name }) => file_name));
  const entries = records.map((photo, index) => [names[index], textOf(photo)]).filter(([, text]) => text);
  const failures = records.flatMap(({ file_name, error }) => (error ? `${file_name}: ${error}\n` : []));
  return zip(failures.length ? [...entries, [FAILURES, failures.join("")]] : entries);
}

/** `a.txt`, or `a.png.txt` where `a.jpg` has a claim to that too. A raw file leaves `a.txt` to its export. */
function sidecarNames(paths) {
  const namesakes = Map.groupBy(paths, (path) => folded(stemOf(path)));
  const taken = new Set();
  return paths.map((path) => {
    const rivals = namesakes.get(folded(stemOf(path))).filter((other) => other !== path);
    const isOwner = rivals.every((other) => isSource(other) && !isSource(path));
    // To Windows, a backslash or a drive in a name leads into another folder.
    const wanted = `${isOwner ? stemOf(path) : path}.txt`.replace(/\\|(?<=^[a-z]):/gi, "_");
    const name = freePath(wanted, (candidate) => taken.has(folded(candidate)));
    taken.add(folded(name));
    return name;
  });
}
