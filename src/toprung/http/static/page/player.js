// The panel of one player: their standing, their neighbours or friends, and where they are among all scores.

import { histogram } from "../common/charts.js";
import { $, h, put, tabs } from "../common/dom.js";
import { count, number, percent, title } from "../common/format.js";
import { avatar, nameOf, Rows } from "./rows.js";

const CHART_SECONDS = 10;
const FRIENDS_SHOWN = 50;

export class PlayerPanel {
  #rows;
  #circle = "neighbours";
  #watching = new AbortController();
  #buckets = [];
  #me = null;

  constructor(client, visitor, choose) {
    Object.assign(this, { client, visitor });
    this.#rows = new Rows(choose);
  }

  /** Follows a player, or with none, only the chart. */
  show(board, view, player) {
    this.#watching.abort();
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
    this.#chart(ranking, signal);
    if (!player) return;
    const maySeeFriends = this.visitor.role !== "player" || this.visitor.player_id === player;
    const showsFriends = maySeeFriends && this.#circle === "friends";
    const choose = (circle) => {
      this.#circle = circle;
      this.show(board, view, player);
      $("circle").querySelector("[aria-selected=true]").focus();
    };
    const circles = [["neighbours", "Neighbours"], ["friends", "Friends"]];
    put($("circle"), maySeeFriends && tabs("Compare with", circles, this.#circle, choose), this.#rows.element);
    orSay(this.#follow(ranking, player, !showsFriends, signal));
    if (showsFriends) orSay(this.#followFriends(this.client.ranking(board.id, { ...view, friends_of: player }), player, signal));
  }

  async #follow(ranking, player, withNeighbours, signal) {
    for await (const me of ranking.watch(player, { around: withNeighbours ? 3 : 0, signal })) {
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

  async #chart(ranking, signal) {
    while (!signal.aborted) {
      const found = await ranking.distribution(36).catch(() => null);
      if (signal.aborted) return;
      this.#buckets = found?.buckets ?? [];
      this.#draw();
      await new Promise((resolve) => setTimeout(resolve, CHART_SECONDS * 1000));
    }
  }

  #draw() {
    const mark = this.#me?.rank ? { score: this.#me.score, label: nameOf(this.#me) } : null;
    $("distribution").hidden = !this.#buckets.length;
    put($("chart"), this.#buckets.length > 0 && histogram(this.#buckets, mark, this.board.order === "desc"));
  }
}

function summary(me) {
  const who = h("div.who", avatar(me), h("bdi", nameOf(me)), me.tier && h("span.badge.accent", title(me.tier)));
  if (me.rank === null) return [who, h("p.faint", "Not ranked here.")];
  const facts = { Rank: `#${number(me.rank)}`, Score: number(me.score), Top: percent(me.top_percent) };
  const goal = me.next_tier;
  const places = goal?.rank_gap ? `, ${count(goal.rank_gap, "place")} up` : "";
  return [
    who,
    h("dl.facts", Object.entries(facts).map(([name, value]) => h("div", h("dt", name), h("dd", value)))),
    goal && h("p.faint", h("bdi", title(goal.name)), " is ", h("b", number(goal.score_gap)), ` away${places}`),
  ];
}
