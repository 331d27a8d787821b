// Who did what and why.

import { ask, h } from "../common/dom.js";
import { count, title, when } from "../common/format.js";
import { reasonField } from "./actions.js";
import { badge, button, heading, paged, playerLink, refresh, send, table } from "./api.js";

export async function audit() {
  const show = (entries) => {
    const undone = new Set(entries.filter((it) => it.action === "undo_void").map((it) => it.void_id));
    const columns = {
      When: (it) => when(it.at),
      Action: (it) => [badge(title(it.action)), it.results > 1 && ` ${count(it.results, "result")}`],
      Player: (it) => playerLink(it.player_id),
      Board: (it) => it.leaderboard ?? "All",
      By: (it) => h("bdi", it.by),
      Reason: (it) => h("bdi", it.reason || "–"),
      "": (it) => it.void_id && !undone.has(it.void_id) && button("Undo", () => undo(it)),
    };
    return table(columns, entries, "No moderator has done anything yet.");
  };
  return [heading("Audit"), h("section.card", await paged(["audit"], {}, "entries", show))];
}

function undo({ leaderboard, void_id }) {
  const submit = ({ reason }) =>
    send("DELETE", ["leaderboards", leaderboard, "voids", void_id], { reason }).then(refresh);
  ask("Undo a void", "Undo", submit, h("p", "Its results count again."), reasonField());
}
