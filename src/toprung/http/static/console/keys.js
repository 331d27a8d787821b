// API keys.

import { ask, field, h, put } from "../common/dom.js";
import { when } from "../common/format.js";
import { badge, button, get, heading, refresh, send, table } from "./api.js";

export async function keys() {
  const [list, secret] = [h("section.card"), h("section.card.secret", { hidden: true, role: "status" })];
  const columns = {
    Name: (it) => h("b", h("bdi", it.name)),
    Role: (it) => badge(it.role, it.role === "admin" ? "warm" : "accent"),
    Boards: (it) => it.leaderboards?.join(", ") ?? "All",
    Made: (it) => when(it.created_at),
    "": (it) => button("Revoke", () => revoke(it), "danger"),
  };
  const load = async () =>
    put(list, table(columns, (await get(["keys"])).keys, "No keys yet. A game server needs a write key."));
  const made = ({ key }) => {
    put(secret, h("h2", "Copy this key now. It is not shown again."), h("code", key)).hidden = false;
    return load();
  };
  await load();
  return [
    heading(
      "Keys",
      button("New key", () => create(made), "primary"),
    ),
    secret,
    list,
  ];
}

function create(made) {
  const submit = ({ name, role, boards }) => {
    const leaderboards = boards.split(/[\s,]+/).filter(Boolean);
    return send("POST", ["keys"], { name, role, leaderboards: leaderboards.length ? leaderboards : null }).then(made);
  };
  ask(
    "New key",
    "Create",
    submit,
    field("Name", h("input", { name: "name", required: true, autocomplete: "off" })),
    field(
      "Role",
      h(
        "select",
        { name: "role" },
        ["write", "read", "admin"].map((role) => h("option", role)),
      ),
    ),
    field("Boards", h("input", { name: "boards", placeholder: "All" }), "Separated by commas."),
  );
}

function revoke({ id, name }) {
  const submit = () => send("DELETE", ["keys", id]).then(refresh);
  ask("Revoke a key", "Revoke", submit, h("p", h("b", h("bdi", name)), " stops working at once."));
}
