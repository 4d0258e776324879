// Draws a pipeline: its own stages in one row, and below them those of its objects or partitions.

import { bytes, count, svg } from "./text.js";

const BOX = { width: 124, height: 52 };
const GAP = 72;
const LEAST_WIDTH = 900;
const MARGIN = 20;
const OUTER_TOP = 26;
const INNER_TOP = 160;

export function graph(activity, innerNoun) {
  const { outer, inner } = activity;
  if (outer.stages.length === 0) return null;
  const columns = Math.max(outer.stages.length, inner.stages.length);
  const width = Math.max(columns * (BOX.width + GAP) - GAP + 2 * MARGIN, LEAST_WIDTH);
  const hasInner = inner.stages.length > 0;
  const height = (hasInner ? INNER_TOP + 30 : OUTER_TOP) + BOX.height + 6;
  const drawing = svg(
    "svg",
    { class: "graph", viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": activity.summary },
    hasInner && frame(activity, innerNoun, width),
    ...row(outer, OUTER_TOP, width, activity.waiting_for),
    ...row(inner, INNER_TOP, width, activity.waiting_for),
  );
  drawing.style.minWidth = `${width * 0.7}px`;
  return drawing;
}

// The left side of each stage's box, by name.
function places({ stages }, width) {
  const step = (width - 2 * MARGIN - BOX.width) / Math.max(stages.length - 1, 1);
  return new Map(stages.map((stage, index) => [stage.name, MARGIN + index * step]));
}

function frame({ outer, inner }, noun, width) {
  const top = INNER_TOP - 48;
  const host = outer.stages.find((stage) => stage.runs_inner);
  const x = host && places(outer, width).get(host.name) + BOX.width / 2;
  return svg(
    "g",
    { class: "frame" },
    svg("rect", { x: 1, y: top, width: width - 2, height: BOX.height + 80, rx: 12 }),
    host && svg("path", { d: `M${x} ${OUTER_TOP + BOX.height}V${top}` }),
    svg("text", { x: MARGIN, y: top + 19 }, `For each ${noun} · ${count(inner.runs)} running`),
  );
}

function row(picture, top, width, waitingFor) {
  const left = places(picture, width);
  const order = [...left.keys()];
  const arrows = picture.edges.map((edge) => {
    const isNext = order.indexOf(edge.to) === order.indexOf(edge.from) + 1;
    return arrow(edge, left.get(edge.from), left.get(edge.to), top, isNext);
  });
  return [...arrows, ...picture.stages.map((stage) => box(stage, left.get(stage.name), top, waitingFor))];
}

// An edge that skips a stage goes below the row.
function arrow(edge, from, to, top, isNext) {
  const [middle, bottom, half] = [top + BOX.height / 2, top + BOX.height, BOX.width / 2];
  const x = (from + to) / 2 + half;
  const [rate, unit] =
    edge.unit === "bytes" ? bytes(edge.per_second).split(" ") : [count(edge.per_second), edge.unit];
  const parts = isNext
    ? [
        svg("path", { class: "line", d: `M${from + BOX.width + 4} ${middle}H${to - 10}` }),
        svg("path", { class: "head", d: `M${to - 3} ${middle}l-9 -5v10z` }),
        svg("text", { class: "rate", x, y: middle - 9 }, rate),
        svg("text", { x, y: middle + 18 }, `${unit}/s`),
      ]
    : [
        svg("path", { class: "line", d: `M${from + half} ${bottom + 3}v11H${to + half}v-5` }),
        svg("path", { class: "head", d: `M${to + half} ${bottom + 2}l-5 8h10z` }),
        svg("text", { x, y: bottom + 27 }, `${rate} ${unit}/s`),
      ];
  const total = edge.unit === "bytes" ? bytes(edge.total) : `${count(edge.total)} ${edge.unit}`;
  const kind = edge.per_second > 0 ? "edge flowing" : "edge";
  return svg("g", { class: kind }, svg("title", {}, `${total} in all`), ...parts);
}

function box(stage, x, y, waitingFor) {
  const isAwaited = stage.name === waitingFor;
  const kind = ["stage", isAwaited && "awaited", stage.failing && "failing"].filter(Boolean).join(" ");
  const middle = x + BOX.width / 2;
  const bar = { x: x + 14, y: y + BOX.height - 14, height: 4, rx: 2 };
  return svg(
    "g",
    { class: kind, "data-stage": stage.name },
    svg("title", {}, `waited for ${Math.round(stage.share * 100)}% of the time`),
    svg("rect", { class: "body", x, y, ...BOX, rx: 9 }),
    svg("text", { class: "name", x: middle, y: y + 26 }, stage.name),
    svg("rect", { class: "track", ...bar, width: BOX.width - 28 }),
    svg("rect", { class: "share", ...bar, width: (BOX.width - 28) * stage.share }),
    (isAwaited || stage.failing) &&
      svg("text", { class: "flag", x: middle, y: y - 7 }, stage.failing ? "failing" : "waiting here"),
  );
}
