// The admin console. The address after # names a view and what it shows.

import { $, field, form, h, put } from "../common/dom.js";
import { title } from "../common/format.js";
import { clientWith, signIn, signOut } from "../common/session.js";
import { button, href, key } from "./api.js";
import { audit } from "./audit.js";
import { boards } from "./boards.js";
import { health } from "./health.js";
import { keys } from "./keys.js";
import { periods } from "./periods.js";
import { players } from "./players.js";
import { review } from "./review.js";

const VIEWS = { health, review, players, boards, periods, keys, audit };
let showing = new AbortController();

async function render() {
  const [asked, search] = location.hash.slice(1).split("?");
  const name = Object.hasOwn(VIEWS, asked) ? asked : "health";
  showing.abort();
  const { signal } = (showing = new AbortController());
  for (const item of $("menu").children) item.ariaCurrent = item.hash === href(name) ? "page" : null;
  const query = Object.fromEntries(new URLSearchParams(search));
  const content = await VIEWS[name](query, signal).catch((error) => h("p.card.problem", error.message));
  if (!signal.aborted) put($("view"), content);
}

async function check(candidate) {
  const { role } = await clientWith(candidate).request("GET", ["overview"]);
  if (role !== "admin") throw new Error("The console needs an admin key.");
}

function showSignIn(problem) {
  const submit = (values) => check(values.key.trim()).then(() => signIn("console", values.key.trim()));
  const input = h("input", { name: "key", type: "password", required: true, autocomplete: "off" });
  const hint = "TOPRUNG_ADMIN_KEY, or the file admin.key in the data directory. It stays in this tab.";
  const fields = [field("Admin key", input, hint), h("p.problem", problem), h("button.primary", "Sign in")];
  put($("view"), form("form.card.gate", submit, h("h1", "Console"), fields));
  input.focus();
}

function start() {
  put(
    $("menu"),
    Object.keys(VIEWS).map((name) => h("a", { href: href(name) }, title(name))),
  );
  put(
    $("session"),
    h("a", { href: "./" }, "Live page"),
    h("a", { href: "docs" }, "API"),
    button("Sign out", () => signOut("console")),
  );
  addEventListener("hashchange", render);
  render();
}

if (key) check(key).then(start, (error) => showSignIn(error.message));
else showSignIn();
