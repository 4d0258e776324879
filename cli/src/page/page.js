// Asks for the status again and again, and shows it.

import { graph } from "./graph.js";
import { bytes, count, html, span, svg } from "./text.js";

// The worker takes a second to answer, which sets the pace.
const PAUSE_MS = 250;
const RETRY_MS = 2000;
const PATIENCE_MS = 20000;
const MOST_ROWS = 8;
const HISTORY = 60;

// Each pipeline's recent rates.
const histories = new Map();

function bar(part, whole) {
  const filled = html("i");
  filled.style.width = `${Math.min(100, (100 * part) / Math.max(whole, 1))}%`;
  return html("span", "bar", filled);
}

function machine({ process }) {
  const meter = (label, part, whole, text) => html("div", "meter", label, bar(part, whole), html("b", "", text));
  const { resident, memory_limit: limit, cores_busy: busy, cores } = process;
  if (resident === null || busy === null) return [];
  return [
    meter("CPU", busy, cores, `${busy.toFixed(1)} of ${cores} cores`),
    meter("Memory", resident, limit, `${bytes(resident)} of ${bytes(limit)}`),
  ];
}

function sparkline({ name, activity }) {
  const history = [...(histories.get(name) ?? []), activity.records_per_second].slice(-HISTORY);
  histories.set(name, history);
  const highest = Math.max(...history, 1);
  const points = history.map((rate, index) => `${index},${21 - (20 * rate) / highest}`);
  const viewBox = `0 0 ${Math.max(history.length - 1, 1)} 22`;
  return svg("svg", { class: "spark", viewBox, preserveAspectRatio: "none" }, svg("polyline", { points: points.join(" ") }));
}

function tiles(pipeline) {
  const { activity, totals, partitions, queue_age_seconds: age, backlog } = pipeline;
  const tile = (label, value, kind = "", extra = null) =>
    html("div", `tile ${kind}`, html("span", "", label), html("div", "", html("b", "", value), extra));
  const lag = partitions.reduce((sum, partition) => sum + partition.lag, 0);
  const stuck = pipeline.seconds_since_progress;
  return html(
    "div",
    "tiles",
    tile("Records a second", count(activity.records_per_second), "wide", sparkline(pipeline)),
    tile("Bytes a second", bytes(activity.bytes_per_second)),
    tile("Delivered", count(totals.records_delivered)),
    tile("Objects", count(totals.objects)),
    tile("Dead letters", count(totals.dead_letters), totals.dead_letters > 0 ? "alarm" : ""),
    age !== null && tile("Queue age", span(age)),
    backlog !== null && tile("Backlog", count(backlog)),
    partitions.length > 0 && tile("Lag", count(lag)),
    stuck >= 5 && tile("No progress for", span(stuck), "alarm"),
  );
}

function problem({ name, essential, problem, failing_seconds: seconds }) {
  const heading = html("b", "", `${name} failing for ${span(seconds)}`);
  return problem && html("p", essential ? "problem" : "problem minor", heading, html("span", "", problem));
}

function table(title, total, rows) {
  if (rows.length === 0) return null;
  const shown = rows.slice(0, MOST_ROWS);
  const note = shown.length < total ? `${shown.length} of ${count(total)}` : count(total);
  const body = html("tbody", "", ...shown.map((cells) => html("tr", "", ...cells)));
  return html("div", "list", html("h3", "", title, html("span", "", note)), html("table", "", body));
}

function objectRow({ object, seconds, fetched, size }) {
  return [
    html("td", "key", object),
    html("td", "progress", bar(fetched, size ?? 0)),
    html("td", "figure", size === null ? "no answer yet" : `${bytes(fetched)} of ${bytes(size)}`),
    html("td", "figure short", span(seconds)),
  ];
}

function partitionRow({ topic, partition, lag, uncommitted }) {
  return [
    html("td", "key", `${topic}-${partition}`),
    html("td", "figure", `lag ${count(lag)}`),
    html("td", "figure", `${count(uncommitted)} uncommitted`),
  ];
}

function shardRow({ shard, seconds_behind: seconds }) {
  return [html("td", "key", shard), html("td", "figure", `${span(seconds)} behind`)];
}

function card(pipeline) {
  const { name, condition, activity, services, partitions, shards } = pipeline;
  const badge = html("span", `badge ${condition}`, condition);
  const mostBehind = [...partitions].sort((left, right) => right.lag - left.lag);
  return html(
    "section",
    condition,
    html("div", "title", html("h2", "", name), badge, html("p", "", activity.summary)),
    ...services.map(problem),
    tiles(pipeline),
    html("div", "scroll", graph(activity, partitions.length > 0 ? "partition" : shards.length > 0 ? "shard" : "object")),
    table("Objects in flight", pipeline.objects_in_flight, pipeline.oldest_objects.map(objectRow)),
    table("Partitions", partitions.length, mostBehind.map(partitionRow)),
    table("Shards", shards.length, shards.map(shardRow)),
  );
}

function errors(status) {
  const field = ([name, value]) => html("span", "field", html("i", "", name), value);
  const line = ({ time, message, fields }) =>
    html(
      "li",
      "",
      html("time", "", `${span(secondsBetween(time, status.time))} ago`),
      html("div", "", html("b", "", message), ...Object.entries(fields).map(field)),
    );
  const list = status.errors.length > 0 ? html("ul", "errors", ...status.errors.map(line)) : html("p", "none", "None");
  return html("section", "", html("div", "title", html("h2", "", "Recent errors")), list);
}

function secondsBetween(earlier, later) {
  return Math.max(0, (Date.parse(later) - Date.parse(earlier)) / 1000);
}

function showState(text, kind) {
  Object.assign(document.getElementById("state"), { textContent: text, className: `badge ${kind}` });
  document.title = `Sluicebox: ${text}`;
}

function show(status) {
  showState(status.ready ? "ready" : "not ready", status.ready ? "working" : "failing");
  document.getElementById("machine").replaceChildren(...machine(status));
  const up = span(secondsBetween(status.started, status.time));
  document.getElementById("version").textContent = `Sluicebox ${status.version}, up ${up}`;
  const main = document.getElementById("main");
  const scrolled = [...main.querySelectorAll(".scroll")].map((element) => element.scrollLeft);
  main.replaceChildren(...status.pipelines.map(card), errors(status));
  main.querySelectorAll(".scroll").forEach((element, index) => (element.scrollLeft = scrolled[index] ?? 0));
}

async function refresh() {
  try {
    const reply = await fetch("status", { signal: AbortSignal.timeout(PATIENCE_MS) });
    const status = await reply.json();
    // Redrawing would drop the selection of somebody who is copying a key.
    if (getSelection().isCollapsed) show(status);
    else showState("paused while text is selected", "idle");
    document.body.className = "";
    return PAUSE_MS;
  } catch (error) {
    console.error(error);
    showState("no answer", "failing");
    document.body.className = "stale";
    return RETRY_MS;
  }
}

for (;;) {
  const pause = document.hidden ? PAUSE_MS : await refresh();
  await new Promise((resolve) => setTimeout(resolve, pause));
}
