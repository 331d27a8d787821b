// Small charts. They stretch to their box, so their labels are HTML beside them.

import { h, svg } from "./dom.js";
import { count, number, short } from "./format.js";

const plot = (label, ...shapes) =>
  svg("svg.plot", { viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": label }, shapes);

function placed(element, x, y) {
  element.style.setProperty("--x", `${x}%`);
  if (y !== undefined) element.style.setProperty("--y", `${y}%`);
  return element;
}

/** How many players have each score. Those whom `mark` leads are coloured. */
export function histogram(buckets, mark, isDescending) {
  const [low, high] = [Number(buckets[0].low), Number(buckets.at(-1).high)];
  const most = Math.max(...buckets.map((bucket) => bucket.count));
  const width = 100 / buckets.length;
  const score = Number(mark?.score);
  const bars = buckets.map((bucket, i) => {
    const height = bucket.count && Math.max(1.5, 100 * Math.sqrt(bucket.count / most));
    const isLed = isDescending ? Number(bucket.low) <= score : Number(bucket.high) >= score;
    const hint = svg("title", `${number(bucket.low)} to ${number(bucket.high)}: ${count(bucket.count, "player")}`);
    return svg(isLed ? "rect.led" : "rect", { x: i * width, y: 100 - height, width: width * 0.82, height }, hint);
  });
  const x = high > low ? Math.min(Math.max((100 * (score - low)) / (high - low), 0), 100) : 41;
  const marker = mark && placed(h(x > 50 ? "div.marker.late" : "div.marker", h("bdi", mark.label)), x);
  const axis = h(
    "div.axis",
    [low, (low + high) / 2, high].map((value) => h("span", short(value))),
  );
  return h("figure.chart", h("div.canvas", plot("Players by score", bars), marker), axis);
}

/** Values in order, as dots on a line. Each point has a `value`, a `hint` and perhaps a `kind`. */
export function dots(points, ends) {
  const values = points.map((point) => point.value);
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const isLog = low > 0 && high / low > 20;
  const scale = isLog ? Math.log : (value) => value;
  const x = (i) => (points.length > 1 ? 2 + (96 * i) / (points.length - 1) : 50);
  const y = (value) => (high > low ? 94 - (88 * (scale(value) - scale(low))) / (scale(high) - scale(low)) : 50);
  const line = svg("polyline", { points: values.map((value, i) => `${x(i)},${y(value)}`).join(" ") });
  const marks = points.map((it, i) => placed(h(`i.dot.${it.kind ?? "plain"}`, { title: it.hint }), x(i), y(it.value)));
  const heights = h("div.heights", h("span", short(high)), isLog && h("span", "log"), h("span", short(low)));
  const canvas = h("div.canvas", plot("Scores in order of play", line), marks);
  return h(
    "figure.chart.scaled",
    heights,
    canvas,
    h(
      "div.axis",
      ends.map((end) => h("span", end)),
    ),
  );
}

/** Values in order, from zero up. */
export function sparkline(values) {
  if (values.length < 2) return null;
  const most = Math.max(...values) * 1.15 || 1;
  const points = values.map((value, i) => [(100 * i) / (values.length - 1), 98 - (96 * value) / most]).join(" ");
  const shapes = [svg("polygon", { points: `0,100 ${points} 100,100` }), svg("polyline", { points })];
  return plot("Up to the last minute", shapes);
}
