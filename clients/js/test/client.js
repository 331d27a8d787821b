// Needs a server: TOPRUNG_URL, and an admin key in TOPRUNG_KEY.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { test } from "node:test";

import { Client } from "../dist/index.js";

const client = new Client(process.env.TOPRUNG_URL, { key: async () => process.env.TOPRUNG_KEY });

async function newBoard(settings = {}) {
  const id = `js-${crypto.randomUUID()}`;
  await client.request("PUT", ["leaderboards", id], { body: settings });
  return id;
}

async function all(items) {
  const found = [];
  for await (const item of items) found.push(item);
  return found;
}

test("64-bit scores stay exact, and other numbers stay numbers", async () => {
  const leaderboard = await newBoard();
  const player_id = 'a/"score":5\\ ?#\u2028';
  const metadata = { score: 1.5, name: "n1", list: [{ low: 2 }] };
  const outcome = await client.submit(
    { leaderboard, player_id, match_id: 1, score: 2n ** 63n - 1n, metadata },
    { wait: true },
  );
  assert.deepEqual([outcome.standings[0].rank, outcome.standings[0].score], [1, "9223372036854775807"]);
  const me = await client.ranking(leaderboard).standing(player_id, { metadata: true });
  assert.deepEqual(
    [me.player_id, me.score, me.top_percent, me.metadata],
    [player_id, "9223372036854775807", 100, metadata],
  );
  await assert.rejects(client.submit({ leaderboard, player_id, match_id: 2, score: 2 ** 60 }), /give a bigint/);
  await assert.rejects(client.submit({ leaderboard, player_id, match_id: 1, score: 1 }), { status: 409 });

  const tiny = await newBoard({ decimals: 9 });
  await client.submitMany(
    ["-0.000000015", 0].map((score) => ({ leaderboard: tiny, player_id: score, match_id: 1, score })),
  );
  assert.deepEqual(
    (await all(client.ranking(tiny).entries())).map((it) => it.score),
    ["0.000000000", "-0.000000015"],
  );
});

test("batches and pages", async () => {
  const leaderboard = await newBoard({ tiers: [{ name: "gold", top: 1200 }] });
  const players = Array.from({ length: 12_000 }, (_, i) => `p${i}`);
  const results = players.map((player_id, score) => ({ leaderboard, player_id, match_id: "m", score }));
  const outcomes = await client.submitMany([...results, { player_id: "bad" }], { wait: true });
  assert.deepEqual([outcomes.length, outcomes.at(-2).status, outcomes.at(-1).status], [12_001, "accepted", "rejected"]);
  const ranking = client.ranking(leaderboard, { period: "daily" });
  assert.deepEqual(
    (await all(ranking.entries())).map((it) => it.player_id),
    players.toReversed(),
  );
  const { ranks, scores } = await ranking.ranks([...players, "nobody"]);
  assert.deepEqual(
    [ranks.slice(-2), scores.slice(-2)],
    [
      [1, null],
      ["11999", null],
    ],
  );
  await client.setFriends("p1", ["p2"]);
  await client.setName("p2", "Two");
  assert.deepEqual(await client.friends("p1"), ["p2"]);
  assert.equal((await client.ranking(leaderboard, { friends_of: "p1" }).top()).entries[0].name, "Two");
  assert.equal((await ranking.among(["p5", "p6"])).total, 2);
  assert.equal((await ranking.at({ score: 11_998n })).rank, 2);
  assert.equal((await ranking.distribution(2)).buckets[1].high, "11999");
  assert.equal((await all(client.history("p7", leaderboard)))[0].score, "7");
  const { period } = await client.request("POST", ["leaderboards", leaderboard, "periods", "daily", "close"]);
  assert.equal((await all(client.winners(leaderboard, period))).length, 1200);
  assert.equal((await all(client.placings("p11999", leaderboard)))[0].tier, "gold");
  const replay = "A".repeat(160_000);
  const heavy = await client.submitMany(results.slice(0, 110).map((it) => ({ ...it, match_id: "r", replay })));
  assert.equal(heavy.filter((it) => it.status === "accepted").length, 110);
});

test("leagues, teams, tournaments and subscores", async () => {
  const seasons = [{ name: "cup", cron: "0 0 1 1 *", tournament: { max_attempts: 3 } }];
  const leaderboard = await newBoard({ seasons, league: { divisions: ["tin", "gold"] }, teams: {}, subscore: {} });
  assert.equal((await client.join(leaderboard, "cup", "ada")).attempts_left, 3);
  const result = { leaderboard, player_id: "ada", match_id: 1, score: 5, subscore: 7, attributes: { team: "a/b" } };
  await client.submit(result, { wait: true });
  assert.equal((await client.entrant(leaderboard, "cup", "ada")).attempts_left, 2);
  const [seat] = (await client.group("ada", leaderboard)).entries;
  assert.deepEqual([seat.zone, seat.subscore], ["promotion", "7"]);
  assert.equal((await client.ranking(leaderboard, { teams: true }).top()).entries[0].score, "5");
  assert.equal((await client.team("a/b", leaderboard)).members[0].share, 100);
});

test("live updates, until the board is gone or the signal says so", async () => {
  const leaderboard = await newBoard();
  const stop = new AbortController();
  const pages = client.ranking(leaderboard).watchTop(3);
  const standings = client.ranking(leaderboard).watch("ada", { signal: stop.signal });
  assert.deepEqual([(await pages.next()).value.total, (await standings.next()).value.rank], [0, null]);
  await client.submit({ leaderboard, player_id: "ada", match_id: 1, score: 5 });
  assert.deepEqual([(await pages.next()).value.total, (await standings.next()).value.score], [1, "5"]);
  setTimeout(() => stop.abort(), 50);
  assert.equal((await standings.next()).done, true);
  await client.request("DELETE", ["leaderboards", leaderboard]);
  await assert.rejects(pages.next(), { status: 404 });
});

test("only what is safe is sent again", async (t) => {
  let requests = 0;
  const flaky = createServer((request, reply) => {
    requests++;
    if (requests === 1) request.destroy();
    else reply.writeHead(requests === 3 ? 202 : 503).end('{"status": "duplicate", "detail": "busy"}');
  });
  await once(flaky.listen(0, "127.0.0.1"), "listening");
  t.after(() => flaky.close().closeAllConnections());
  const patient = new Client(`http://127.0.0.1:${flaky.address().port}`);
  assert.equal((await patient.submit({ player_id: "a", match_id: 1, score: 1 })).status, "duplicate");
  await assert.rejects(patient.request("POST", ["keys"]), { status: 503, message: "busy" });
  assert.equal(requests, 4);
});
