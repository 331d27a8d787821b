// The panel of one player: their standing, their neighbours, friends or league, and where they are among all scores.

import { histogram } from "../common/charts.js";
import { $, h, put, tabs } from "../common/dom.js";
import { count, number, percent, periodName, title } from "../common/format.js";
import { avatar, nameOf, Rows } from "./rows.js";

const CHART_SECONDS = 10;
const FRIENDS_SHOWN = 50;

export class PlayerPanel {
  #rows;
  #circle = null;
  #watching = new AbortController();
  #buckets = [];
  #me = null;
  #showsMembers = false;

  constructor(client, visitor, choose, chooseMember) {
    Object.assign(this, { client, visitor });
    this.#rows = new Rows((id) => (this.#showsMembers ? chooseMember(id) : choose(id)));
  }

  stop() {
    this.#watching.abort();
  }

  /** Follows a player, or with none, only the chart. */
  show(board, view, player) {
    this.stop();
    const { signal } = (this.#watching = new AbortController());
    const ranking = this.client.ranking(board.id, view);
    const orSay = (work) => work.catch((error) => signal.aborted || put($("standing"), h("p.problem", error.message)));
    this.board = board;
    this.#me = null;
    this.#rows.clear();
    put($("standing"), !player && h("p.faint", "Pick a row, or search by id."));
    put($("circle"));
    if (this.visitor.role === "anyone") {
      put($("standing"), h("p.faint", "Sign in to look past the top 100, with neighbours and friends."));
      return;
    }
    const drawBuckets = ({ buckets }) => ((this.#buckets = buckets), this.#draw());
    poll(() => ranking.distribution(36), drawBuckets, signal, CHART_SECONDS);
    if (!player) return;
    const isOwn = this.visitor.role !== "player" || this.visitor.player_id === player;
    const circles = view.teams
      ? ["members", "neighbours"]
      : ["neighbours", isOwn && "friends", board.league && "league"].filter(Boolean);
    const circle = circles.includes(this.#circle) ? this.#circle : circles[0];
    const choose = (chosen) => {
      this.#circle = chosen;
      this.show(board, view, player);
      $("circle").querySelector("[aria-selected=true]").focus();
    };
    this.#showsMembers = circle === "members";
    const [note, attempts] = [h("p.faint"), h("p.faint")];
    const choices =
      circles.length > 1 &&
      tabs(
        "Compare with",
        circles.map((it) => [it, title(it)]),
        circle,
        choose,
      );
    put($("circle"), attempts, choices, note, this.#rows.element);
    orSay(this.#follow(ranking, player, circle === "neighbours", signal));
    if (circle === "friends")
      orSay(this.#followFriends(this.client.ranking(board.id, { ...view, friends_of: player }), player, signal));
    if (circle === "league")
      poll(
        () => this.#league(view, player),
        (group) => this.#showGroup(group, note),
        signal,
      );
    if (circle === "members")
      poll(
        () => this.client.team(player, board.id, { period: view.period, n: 30 }),
        (team) => this.#showTeam(team, note),
        signal,
      );
    if (isOwn && !view.teams && board.tournaments.includes(view.period)) {
      poll(
        () => this.client.entrant(board.id, view.period, player),
        (entrant) => put(attempts, entryOf(entrant)),
        signal,
      );
    }
  }

  #league(view, player) {
    const isPast = !this.board.kinds.includes(view.period);
    return this.client.group(player, this.board.id, { period: isPast ? view.period : undefined });
  }

  #showGroup({ division, group, period, entries, player_id }, note) {
    put(
      note,
      division && h("b", h("bdi", title(division)), " division, "),
      periodName(period),
      group === null && ": no seat yet",
    );
    this.#rows.show(entries, player_id);
  }

  #showTeam({ members, size }, note) {
    put(note, count(size, "member"));
    this.#rows.show(members.map((it) => ({ ...it, note: it.share ? percent(Math.abs(it.share)) : "–" })));
  }

  async #follow(ranking, player, withNeighbours, signal) {
    for await (const me of ranking.watch(player, { around: withNeighbours ? 3 : 1, signal })) {
      const hasMoved = me.score !== this.#me?.score;
      this.#me = me;
      put($("standing"), summary(me));
      if (withNeighbours) this.#rows.show(me.around_me, player);
      if (hasMoved) this.#draw();
    }
  }

  async #followFriends(ranking, player, signal) {
    for await (const page of ranking.watchTop(FRIENDS_SHOWN, { signal })) this.#rows.show(page.entries, player);
  }

  #draw() {
    const mark = this.#me?.rank ? { score: this.#me.score, label: nameOf(this.#me) } : null;
    $("distribution").hidden = !this.#buckets.length;
    put($("chart"), this.#buckets.length > 0 && histogram(this.#buckets, mark, this.board.order === "desc"));
  }
}

/** For what has no stream. After a failure, the last answer stays in sight. */
async function poll(read, show, signal, seconds = 2) {
  while (!signal.aborted) {
    const answer = await read().catch(() => null);
    if (answer && !signal.aborted) show(answer);
    await new Promise((resolve) => setTimeout(resolve, seconds * 1000));
  }
}

function entryOf({ has_entered, attempts_left, entrants, places_left }) {
  const own = !has_entered
    ? "Not entered"
    : attempts_left === null
      ? "Entered"
      : `${count(attempts_left, "attempt")} left`;
  return `${own}. ${count(entrants, "entrant")}${places_left === null ? "" : `, ${count(places_left, "place")} free`}.`;
}

function summary(me) {
  const who = h("div.who", avatar(me), h("bdi", nameOf(me)), me.tier && h("span.badge.accent", title(me.tier)));
  if (me.rank === null) return [who, h("p.faint", "Not ranked here.")];
  const facts = { Rank: `#${number(me.rank)}`, Score: number(me.score), Top: percent(me.top_percent) };
  const { next_tier: goal, next_rank: rival } = me;
  const ahead = me.around_me.find((entry) => entry.player_id === rival?.player_id);
  const places = goal?.rank_gap ? `, ${count(goal.rank_gap, "place")} up` : "";
  return [
    who,
    h(
      "dl.facts",
      Object.entries(facts).map(([name, value]) => h("div", h("dt", name), h("dd", value))),
    ),
    rival && h("p.faint", h("b", number(rival.score_gap)), " to pass ", h("bdi", nameOf(ahead ?? rival))),
    goal && h("p.faint", h("bdi", title(goal.name)), " is ", h("b", number(goal.score_gap)), ` away${places}`),
  ];
}
