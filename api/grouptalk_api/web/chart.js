// A small line chart of one training measure, from zero up.

import { h, svg } from "./dom.js";

const WIDTH = 320;
const HEIGHT = 130;
const MARGIN = 8;
const AXIS = 40;
const MOST_DOTS = 30;

const short = (value) => Number(value.toPrecision(3)).toString();

/**
 * `measured` is a list of `{value, stage}`. Stages measure different things, so no line joins them, and one
 * with a single point shows no trend. Null when nothing is left to draw.
 */
export function chart(title, hint, measured) {
  const points = measured.filter(({ stage }, index) =>
    [measured[index - 1], measured[index + 1]].some((neighbour) => neighbour?.stage === stage),
  );
  if (points.length === 0) return null;
  const low = points.reduce((least, { value }) => Math.min(least, value), 0);
  const high = Math.ceil(points.reduce((most, { value }) => Math.max(most, value), 1));
  const x = (index) => AXIS + ((WIDTH - AXIS - MARGIN) * index) / (points.length - 1);
  const y = (value) => MARGIN + ((HEIGHT - 2 * MARGIN) * (high - value)) / (high - low);
  const last = short(points.at(-1).value);

  const rules = [low, (low + high) / 2, high].map((level) => [
    svg("path", { class: "rule", d: `M${AXIS} ${y(level)}H${WIDTH}` }),
    svg("text", { x: AXIS - MARGIN, y: y(level) }, short(level)),
  ]);
  const line = points.map(
    ({ value, stage }, index) => `${stage === points[index - 1]?.stage ? "L" : "M"}${x(index)} ${y(value)}`,
  );
  const dots = points.map(
    ({ value }, index) =>
      (points.length <= MOST_DOTS || index === points.length - 1) &&
      svg("circle", { cx: x(index), cy: y(value), r: 3.5 }),
  );
  const summary = `${title}: from ${short(points[0].value)} to ${last}`;
  return h(
    "figure",
    { class: "chart" },
    h("figcaption", {}, h("span", {}, title, h("small", { class: "hint" }, hint)), h("strong", {}, last)),
    svg(
      "svg",
      { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": summary },
      rules,
      svg("path", { class: "line", d: line.join("") }),
      dots,
    ),
  );
}
