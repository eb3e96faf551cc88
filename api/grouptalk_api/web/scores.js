// The scores that the page shows, out of all that a model has.

import { h, table } from "./dom.js";

const SCORES = [
  { key: "cider", name: "CIDEr", hint: "agreement with your captions", digits: 1 },
  { key: "bleu_4", name: "BLEU-4", hint: "exact phrases", digits: 1 },
  { key: "rouge_l", name: "ROUGE-L", hint: "word order", digits: 1 },
  { key: "mbleu_4", name: "mBLEU-4", hint: "lower is more varied", digits: 2 },
  { key: "right_name", name: "Right name", hint: "of your photos", digits: 0, unit: "%" },
  { key: "wrong_name", name: "Wrong name", hint: "of your photos", digits: 0, unit: "%" },
  { key: "stray_name", name: "Stray name", hint: "of unrelated pictures", digits: 1, unit: "%" },
];

const among = (scores) => SCORES.filter(({ key }) => key in scores);

/** Large numbers over their names; `pairs` is a list of `[name, value]`. */
export const figures = (pairs) =>
  h(
    "dl",
    { class: "figures" },
    pairs.map(([name, value]) => h("div", {}, h("dt", {}, name), h("dd", {}, value))),
  );

/** Only the verdict says whether a change is more than chance. `before` is null if nothing was compared. */
export function scoreTable(before, after) {
  const rows = among(after).map(({ key, name, hint, digits, unit = "" }) => [
    [name, h("small", { class: "hint" }, hint)],
    ...[before, after].filter(Boolean).map((scores) => scores[key]?.toFixed(digits).concat(unit) ?? ""),
  ]);
  return rows.length > 0 && table("Scores", before ? ["Score", "Before", "After"] : ["Score", "Value"], rows);
}
