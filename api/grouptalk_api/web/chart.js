// A small line chart of one training measure.

import { h, svg } from "./dom.js";

const WIDTH = 320;
const HEIGHT = 120;
const MARGIN = 8;

const short = (value) => Number(value.toPrecision(3)).toString();

/** `points` is a list of `{value, stage}`. Stages measure different things, so no line joins them. */
export function chart(title, hint, points) {
  const values = points.map(({ value }) => value);
  const low = values.reduce((a, b) => Math.min(a, b));
  const high = values.reduce((a, b) => Math.max(a, b));
  const x = (index) => MARGIN + (WIDTH - 2 * MARGIN) * (values.length > 1 ? index / (values.length - 1) : 0.5);
  const y = (value) => MARGIN + (HEIGHT - 2 * MARGIN) * (high > low ? (high - value) / (high - low) : 0.5);
  const last = values.at(-1);
  // "h0" leaves a dot where a stage has a single point.
  const line = points.map(({ value, stage }, index) => `${stage === points[index - 1]?.stage ? "L" : "M"}${x(index)} ${y(value)}h0`);
  const summary = `${title}: from ${short(values[0])} to ${short(last)}`;
  return h(
    "figure",
    { class: "chart" },
    h("figcaption", {}, h("span", {}, title, h("small", { class: "hint" }, hint)), h("strong", {}, short(last))),
    svg(
      "svg",
      { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": summary },
      [MARGIN, HEIGHT / 2, HEIGHT - MARGIN].map((level) => svg("path", { class: "rule", d: `M0 ${level}H${WIDTH}` })),
      svg("path", { class: "line", d: line.join("") }),
      svg("circle", { cx: x(values.length - 1), cy: y(last), r: 4 }),
    ),
    high > low && h("small", {}, `Between ${short(low)} and ${short(high)}`),
  );
}
