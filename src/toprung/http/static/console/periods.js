// A board's periods, and the winners of a closed one.

import { ask, form, h, select } from "../common/dom.js";
import { count, number, periodName, when } from "../common/format.js";
import {
  badge,
  button,
  client,
  get,
  heading,
  href,
  link,
  paged,
  playerLink,
  refresh,
  save,
  send,
  table,
} from "./api.js";

export async function periods({ board, period }) {
  const { leaderboards } = await get(["overview"]);
  board ??= leaderboards[0];
  if (!board) return [heading("Periods"), h("p.card.empty", "There are no boards.")];
  if (period) return winners(board, period);
  const choose = (next) => (location.hash = href("periods", { board: next }));
  const columns = {
    Period: (it) =>
      it.state === "closed"
        ? link("periods", { board, period: it.period }, periodName(it.period))
        : periodName(it.period),
    State: (it) =>
      it.state === "open" ? badge("Open", "good") : badge(it.revision > 1 ? `Revision ${it.revision}` : "Final"),
    Players: (it) => (it.total === undefined ? "–" : number(it.total)),
    Closing: (it) => when(it.issued_at ?? it.closes_at),
    "": (it) => h("div.buttons", it.kind !== "all" && change(board, it), exporter(board, it.period)),
  };
  const list = await paged(["leaderboards", board, "periods"], {}, "periods", (found) =>
    table(columns, found, "No periods."),
  );
  const boards = [...new Set([board, ...leaderboards])].sort().map((id) => [id, id]);
  return [heading("Periods", select("Leaderboard", boards, board, choose)), h("section.card", list)];
}

function change(board, { period, state }) {
  const [verb, effect] =
    state === "open"
      ? ["Close", "Its standings become final now. Later results count only in a reissue."]
      : ["Reissue", "It is counted again with late results, voids and bans, as a new revision."];
  const submit = () => send("POST", ["leaderboards", board, "periods", period, verb.toLowerCase()]).then(refresh);
  return button(verb, () => ask(`${verb} ${periodName(period)}`, verb, submit, h("p", effect)));
}

function exporter(board, period) {
  const download = async () =>
    save(`${board}-${period}.csv`, await (await client.ranking(board, { period }).export()).blob());
  return form("form", download, h("button", "CSV"));
}

async function winners(board, period) {
  const target = ["leaderboards", board, "periods", period];
  const final = await get(target);
  const columns = {
    Rank: (it) => number(it.rank),
    Player: (it) => playerLink(it.player_id),
    Score: (it) => number(it.score),
    Tier: (it) => badge(it.tier, "accent"),
    "Payout id": (it) => h("code.faint", it.payout_id),
  };
  const list = async (name, tail, whenEmpty) =>
    h(
      "section.card",
      h("h2", name),
      await paged([...target, tail], {}, "winners", (found) => table(columns, found, whenEmpty)),
    );
  const changes =
    final.changes &&
    `; ${final.changes.added} added, ${final.changes.removed} removed, ${final.changes.changed} changed`;
  return [
    heading(periodName(period), change(board, final), exporter(board, period)),
    h(
      "p.faint",
      link("periods", { board }, board),
      `, ${count(final.total, "player")}, revision ${final.revision}`,
      changes,
    ),
    final.revision > 1 && (await list("Withdrawn by this revision", "withdrawn", "No payout was withdrawn.")),
    await list("Winners", "winners", "Nobody reached a tier. Tiers are a setting of the board."),
  ];
}
