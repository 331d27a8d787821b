// What a moderator can do to a player. Each asks first, and takes a reason for the audit log.

import { ask, field, h } from "../common/dom.js";
import { refresh, send } from "./api.js";

export const reasonField = () =>
  field("Reason", h("input", { name: "reason", autocomplete: "off" }), "For the audit log.");
const about = (player, text) => h("p", h("b", h("bdi", player)), text);

export function ban(player) {
  const submit = ({ reason, shadow }) =>
    send("PUT", ["bans", player], { reason, shadow: Boolean(shadow) }).then(refresh);
  const shadow = h(
    "label",
    h("input", { type: "checkbox", name: "shadow" }),
    " Shadow ban: they go on seeing their own rank",
  );
  ask(
    "Ban a player",
    "Ban",
    submit,
    about(player, " leaves every open ranking. Their results are kept."),
    reasonField(),
    shadow,
  );
}

export function unban(player, leaderboard) {
  const submit = ({ reason }) => send("DELETE", ["bans", player], { reason, leaderboard }).then(refresh);
  const what = leaderboard ? ` returns to ${leaderboard}.` : " has every ban lifted.";
  ask("Lift a ban", "Lift", submit, about(player, what), reasonField());
}

export function voidResult(board, player, match) {
  const target = ["leaderboards", board, "voids"];
  const submit = ({ reason }) => send("POST", target, { player_id: player, match_id: match, reason }).then(refresh);
  ask(
    "Void a result",
    "Void",
    submit,
    about(player, ` loses the result of match ${match}. The audit log can undo that.`),
    reasonField(),
  );
}

export function erase(player) {
  const submit = async ({ reason, word }) => {
    if (word.trim().toLowerCase() !== "erase") throw new Error("Type erase to go on.");
    await send("DELETE", ["players", player], { reason });
    refresh();
  };
  const warning = about(player, " is removed with their results, name and friends. It cannot be undone.");
  const word = field("Type erase", h("input", { name: "word", required: true, autocomplete: "off" }));
  ask("Erase a player", "Erase", submit, warning, reasonField(), word);
}
