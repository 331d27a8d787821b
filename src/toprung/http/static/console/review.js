// The review queue: each flag beside its player's history.

import { form, h, tabs } from "../common/dom.js";
import { number, title, when } from "../common/format.js";
import { ban, reasonField } from "./actions.js";
import { badge, button, get, heading, href, paged, playerLink, refresh, send } from "./api.js";
import { historyChart } from "./history.js";

const TONES = { refused: "bad", held: "warm", counted: "accent" };
const STATES = ["open", "approved", "rejected"].map((state) => [state, title(state)]);

export async function review({ state = "open", id }) {
  let chosen;
  const queue = await paged(["flags"], { state }, "flags", (flags) => {
    chosen ??= flags.find((flag) => flag.id === id) ?? flags[0];
    return h(
      "div.queue",
      flags.map((flag) => item(flag, flag === chosen)),
    );
  });
  const filter = tabs("State", STATES, state, (next) => (location.hash = href("review", { state: next })));
  const nothing = h("p.card.empty", state === "open" ? "Nothing is waiting for review." : `No flag has been ${state}.`);
  return [heading("Review", filter), chosen ? h("div.split", h("section.card", queue), await detail(chosen)) : nothing];
}

function item(flag, isChosen) {
  const attributes = { href: href("review", { state: flag.state, id: flag.id }), "aria-current": isChosen && "true" };
  const cells = [h("bdi", flag.player_id), h("b", number(flag.score))];
  return h(
    "a",
    attributes,
    cells,
    h("small", `${title(flag.kind)} on ${flag.leaderboard}`),
    h("small", flag.treatment),
  );
}

async function detail(flag) {
  const { results } = await get(["leaderboards", flag.leaderboard, "history", flag.player_id], { n: 100 });
  const evidence = JSON.stringify({ stats: flag.stats, metadata: flag.metadata, replay_url: flag.replay_url });
  const decide = ({ verdict, reason }) =>
    verdict && send("POST", ["flags", flag.id, verdict], { reason }).then(refresh);
  const buttons = h(
    "div.buttons",
    h("button", { hidden: true }), // Enter presses the first button, and must decide nothing
    button("Ban player", () => ban(flag.player_id), "danger"),
    h("button", { name: "verdict", value: "approve" }, "Approve"),
    h("button.primary", { name: "verdict", value: "reject" }, "Reject"),
  );
  return h(
    "section.card",
    h(
      "div.row",
      h("h2", playerLink(flag.player_id)),
      badge(title(flag.kind)),
      badge(title(flag.treatment), TONES[flag.treatment]),
    ),
    h("p", flag.reason),
    historyChart(results, flag),
    h("p.faint", "Match ", h("code", flag.match_id), ` on ${flag.leaderboard}, ${when(flag.finished_at)}`),
    evidence !== "{}" && h("code", evidence),
    flag.state === "open" && form("form.stack", decide, reasonField(), buttons),
  );
}
