// The podiums of the latest closed periods.

import { $, h, put } from "../common/dom.js";
import { number, periodName } from "../common/format.js";
import { nameOf } from "./rows.js";

const SHOWN = 4;

export async function showWinners(client, board, view, open, signal) {
  const query = { kind: view.period !== "all" && board.kinds.includes(view.period) ? view.period : null };
  const { closed } = await client.request("GET", ["leaderboards", board.id, "overview"], { query });
  const podiums = closed.slice(0, SHOWN).map(({ period }) => client.ranking(board.id, { ...view, period }).top(3));
  const pages = (await Promise.all(podiums)).filter((page) => page.entries.length);
  if (signal.aborted) return;
  $("past").hidden = !pages.length;
  put(
    $("winners"),
    pages.map((page) => podium(page, open)),
  );
}

function podium({ period, entries: [first, ...others] }, open) {
  const heading = [h("span.faint", periodName(period)), h("span.score", number(first.score))];
  const rest = others.map((entry) => h("span", `${entry.rank}. `, h("bdi", nameOf(entry))));
  return h("button.podium", { onclick: () => open(period) }, heading, h("bdi.first", nameOf(first)), h("small", rest));
}
