// The scores that the page shows, out of all that a model has.

import { h, table } from "./dom.js";

const SCORES = [
  { key: "cider", name: "CIDEr", hint: "agreement with people", digits: 1 },
  { key: "bleu_4", name: "BLEU-4", hint: "exact phrases", digits: 1 },
  { key: "rouge_l", name: "ROUGE-L", hint: "word order", digits: 1 },
  { key: "mbleu_4", name: "mBLEU-4", hint: "lower is more varied", digits: 2, lowerIsBetter: true },
];

const among = (scores) => SCORES.filter(({ key }) => key in scores);

/** Large numbers over their names; `pairs` is a list of `[name, value]`. */
export const figures = (pairs) =>
  h(
    "dl",
    { class: "figures" },
    pairs.map(([name, value]) => h("div", {}, h("dt", {}, name), h("dd", {}, value))),
  );

export function scoreFigures(scores) {
  const pairs = among(scores).map(({ key, name, digits }) => [name, scores[key].toFixed(digits)]);
  return pairs.length > 0 && figures(pairs);
}

/** `before` is null for a model that was trained from scratch. */
export function scoreTable(before, after) {
  const rows = among(after).map(({ key, name, hint, digits, lowerIsBetter = false }) => {
    const label = [name, h("small", { class: "hint" }, hint)];
    if (!before) return [label, after[key].toFixed(digits)];
    if (!(key in before)) return [label, "", after[key].toFixed(digits), ""];
    const change = Number((after[key] - before[key]).toFixed(digits));
    const verdict = change > 0 === lowerIsBetter ? "worse" : "better";
    const shown = change
      ? h("span", { class: verdict }, `${Math.abs(change).toFixed(digits)} ${verdict}`)
      : "same";
    return [label, before[key].toFixed(digits), after[key].toFixed(digits), shown];
  });
  return table("Scores", before ? ["Score", "Before", "After", "Change"] : ["Score", "Value"], rows);
}
