// One player with their standings and results, or the list of bans.

import { form, h, select } from "../common/dom.js";
import { number, periodName, when } from "../common/format.js";
import { ban, erase, unban, voidResult } from "./actions.js";
import { badge, button, get, heading, href, paged, playerLink, save, table } from "./api.js";
import { historyChart } from "./history.js";

export async function players({ id, board }) {
  const input = h("input", {
    name: "id",
    value: id,
    required: true,
    placeholder: "A player's id",
    "aria-label": "A player's id",
  });
  const search = form(
    "form.search",
    (query) => (location.hash = href("players", query)),
    input,
    h("button", "Look up"),
  );
  const bans = async () => h("section.card", h("h2", "Bans"), await paged(["bans"], {}, "bans", banTable));
  return [heading("Players"), search, id ? await profile(id, board) : await bans()];
}

function banTable(bans) {
  const columns = {
    Player: (it) => (it.player_id ? playerLink(it.player_id) : "Erased"),
    From: (it) => [it.leaderboard ?? "Every board", " ", it.shadow && badge("shadow")],
    Since: (it) => when(it.created_at),
    Reason: (it) => it.reason,
    "": (it) => it.player_id && button("Lift", () => unban(it.player_id, it.leaderboard)),
  };
  return table(columns, bans, "Nobody is banned.");
}

async function profile(id, chosenBoard) {
  const data = await get(["personal-data", id]);
  const boards = [...new Set([...data.results, ...data.standings].map((it) => it.leaderboard))].filter(
    (it) => it !== "(deleted)",
  );
  const board = chosenBoard ?? boards.sort()[0];
  const actions = h(
    "div.buttons",
    button("Export data", () => exportAll(data)),
    button("Ban", () => ban(id), "danger"),
    button("Erase", () => erase(id), "danger"),
  );
  const standings = {
    Board: (it) => it.leaderboard,
    Period: (it) => periodName(it.period),
    Rank: (it) => `${number(it.rank)} of ${number(it.total)}`,
    Score: (it) => number(it.score),
  };
  const who = h(
    "h2",
    h("bdi", data.name ?? id),
    " ",
    data.name && h("code.faint", id),
    " ",
    data.bans.length > 0 && badge("Banned", "bad"),
  );
  const choose = (next) => (location.hash = href("players", { id, board: next }));
  return [
    h(
      "section.card",
      h("div.row.apart", who, actions),
      table(standings, data.standings, "They are not ranked anywhere."),
    ),
    data.bans.length > 0 && h("section.card", h("h2", "Bans"), banTable(data.bans)),
    board &&
      h(
        "section.card",
        h(
          "div.row.apart",
          h("h2", "Results"),
          select(
            "Leaderboard",
            boards.map((it) => [it, it]),
            board,
            choose,
          ),
        ),
        await paged(["leaderboards", board, "history", id], { n: 50 }, "results", (found) => results(found, board, id)),
      ),
  ];
}

function results(found, board, id) {
  const columns = {
    Match: (it) => h("code", it.match_id),
    Score: (it) => [number(it.score), " ", it.flag && badge(it.flag, "warm")],
    Finished: (it) => (it.timeless ? "Timeless" : when(it.finished_at)),
    "": (it) => it.flag !== "void" && button("Void", () => voidResult(board, id, it.match_id)),
  };
  return [historyChart(found), table(columns, found, "No results are kept.")];
}

async function exportAll({ next_cursor: cursor, ...data }) {
  const results = [...data.results];
  while (cursor) {
    const page = await get(["personal-data", data.player_id], { cursor });
    results.push(...page.results);
    cursor = page.next_cursor;
  }
  save("player.json", new Blob([JSON.stringify({ ...data, results }, null, 2)]));
}
