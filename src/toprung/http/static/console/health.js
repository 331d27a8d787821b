// Rates, latency, lag and memory, from the differences between readings of one node.

import { sparkline } from "../common/charts.js";
import { h, put } from "../common/dom.js";
import { count, duration, number, when } from "../common/format.js";
import { badge, get, heading } from "./api.js";

const SECONDS = 2;
const READINGS = 30;

const sum = (values) => values.reduce((total, value) => total + value, 0);
const since = (old, now, kind) => now[kind].counts.map((n, i) => n - old[kind].counts[i]);
const whole = (value) => number(Math.round(value));
const milliseconds = (value) =>
  value === 0 ? "–" : value === Infinity ? "> 5 s" : `< ${Number((value * 1000).toPrecision(1))} ms`;
const failures = (it) => it.reads.failures + it.writes.failures;
const elapsed = (old, now) => now.uptime_seconds - old.uptime_seconds;

// For each tile: its value from two readings, and how to write that.
const TILES = {
  "Results a second": [(old, now) => (now.position - old.position) / elapsed(old, now), whole],
  "Reads a second": [(old, now) => sum(since(old, now, "reads")) / elapsed(old, now), whole],
  "Live streams": [(_, now) => now.streams, whole],
  "Write latency, p99": [(old, now) => p99(since(old, now, "writes"), now.bounds_seconds), milliseconds],
  "Read latency, p99": [(old, now) => p99(since(old, now, "reads"), now.bounds_seconds), milliseconds],
  "Failures a second": [(old, now) => (failures(now) - failures(old)) / elapsed(old, now), whole],
  "Index lag, results": [(_, now) => Math.max(now.position - now.index.position, 0), whole],
  "Kafka lag, records": [(_, now) => now.kafka?.lag ?? NaN, (lag) => (Number.isNaN(lag) ? "–" : whole(lag))],
  Memory: [(_, now) => now.memory_bytes, (bytes) => `${whole(bytes / 1e6)} MB`],
};

function p99(counts, bounds) {
  let left = sum(counts) * 0.99;
  return left ? (bounds[counts.findIndex((n) => (left -= n) <= 0)] ?? Infinity) : 0;
}

export async function health(_, signal) {
  const [state, tiles, facts] = [h("span", { role: "status" }), h("div.tiles"), h("section.card")];
  let readings = [];
  const read = async () => {
    try {
      const now = Object.assign(...(await Promise.all([get(["vitals"]), get(["status"])])));
      readings = [...readings.filter((old) => elapsed(old, now) > 0).slice(-READINGS), now];
      put(
        tiles,
        Object.entries(TILES).map(([name, how]) => tile(name, ...how, readings)),
      );
      put(facts, summary(now));
      put(state, now.kafka?.problem ? badge(now.kafka.problem, "warm") : badge("Answering", "good"));
    } catch (error) {
      put(state, h("span.problem", error.message));
    }
    setTimeout(() => signal.aborted || read(), readings.length < 3 ? 500 : SECONDS * 1000);
  };
  await read();
  return [heading("Health", state), tiles, facts];
}

function tile(name, valueOf, write, readings) {
  const values = readings.slice(1).map((now, i) => valueOf(readings[i], now));
  const chart = sparkline(values.filter(Number.isFinite));
  return h("section.card.tile", h("h2", name), h("b", values.length ? write(values.at(-1)) : "…"), h("div", chart));
}

function summary({ log, position, index, kafka, set_aside, holds, uptime_seconds }) {
  const facts = {
    Log: `${log === "sqlite" ? "SQLite" : "PostgreSQL"}, at position ${number(position)}`,
    Index:
      (index.kind === "redis" ? `Redis, ${count(index.shards, "shard")}` : "In memory") +
      (index.rebuild ? ", being rebuilt" : ""),
    Kafka: kafka ? `${kafka.topic}, ${number(set_aside)} set aside` : "Not used",
    "Running for": duration(uptime_seconds),
    ...Object.fromEntries(Object.entries(holds).map(([name, time]) => [`Closing waits for ${name}`, when(time)])),
  };
  return h(
    "dl.fields",
    Object.entries(facts).map(([name, value]) => h("div", h("dt.faint", name), h("dd", value))),
  );
}
