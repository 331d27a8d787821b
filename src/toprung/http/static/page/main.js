// The live leaderboard. What it shows is in the address: ?board=&period=&segment=&player=&teams=

import { $, ask, field, form, h, put, select, tabs } from "../common/dom.js";
import { count, duration, kindName, periodName, segmentName, title } from "../common/format.js";
import { clientWith, signIn, signOut, storedKey } from "../common/session.js";
import { PlayerPanel } from "./player.js";
import { nameOf, Rows } from "./rows.js";
import { showWinners } from "./winners.js";

const FIRST_ROWS = 25;
const TEAMS = "teams"; // among the segments, which all have a colon

const key = storedKey("page");
const client = clientWith(key);
const choosePlayer = (player) => go({ player }).then(() => $("player").scrollIntoView({ block: "nearest" }));
const rows = new Rows(choosePlayer);
let visitor, panel, board, page, shown, skew;
let watching = new AbortController();
let showsAll = false;

const wanted = () => Object.fromEntries(new URLSearchParams(location.search));
const player = () => wanted().player ?? (view().teams ? null : visitor.player_id);
const view = () => ({ period: wanted().period ?? board.kinds[0], segment: wanted().segment, teams: wanted().teams });

function go(changes) {
  const entries = Object.entries({ ...wanted(), ...changes }).filter(([, value]) => value);
  history.pushState(null, "", `?${new URLSearchParams(entries)}`);
  return render().catch(fail);
}

function fail(error) {
  rows.clear();
  put($("notice"), error.message);
  setLive(false);
}

async function render() {
  const id = wanted().board ?? (visitor.leaderboards.includes("global") ? "global" : visitor.leaderboards[0]);
  if (!id) throw new Error("There is no public leaderboard yet.");
  if (id !== board?.id) {
    board = await client.request("GET", ["leaderboards", id, "overview"]);
    showControls();
  }
  if (shown !== (shown = JSON.stringify([id, view()]))) {
    watching.abort();
    const { signal } = (watching = new AbortController());
    follow(signal).catch((error) => signal.aborted || fail(error));
    showWinners(client, board, view(), (period) => go({ period }).then(showControls), signal).catch(() => {});
  }
  showTop();
  panel.show(board, view(), player());
}

/** A browser opens six connections to a server at most, so a tab that is out of sight gives up its streams. */
function pauseOrResume() {
  shown = null;
  watching.abort();
  panel.stop();
  if (!document.hidden) render().catch(fail);
}

function showControls() {
  const boards = [...new Set([board.id, ...visitor.leaderboards])].sort().map((id) => [id, title(id)]);
  const chooseBoard = (id) =>
    go({ board: id, period: null, segment: null, teams: null, player: view().teams ? null : wanted().player });
  const periods = [...new Set([...board.kinds, view().period])].filter(Boolean);
  const segments = Object.entries(board.segments)
    .filter(([name]) => name !== board.teams)
    .flatMap(([name, values]) =>
      values.map((value) => [
        `${name}:${value}`,
        name === "country" ? segmentName(name, value) : `${title(name)}: ${value}`,
      ]),
    );
  segments.sort(([, one], [, other]) => one.localeCompare(other));
  const choices = [["", "Everyone"], ...(board.teams ? [[TEAMS, "Teams"]] : []), ...segments];
  const chooseSegment = (chosen) => {
    const teams = chosen === TEAMS;
    go({ teams, segment: !teams && chosen, player: teams === Boolean(view().teams) && wanted().player });
  };
  const label = (period) => (board.kinds.includes(period) ? kindName(period) : periodName(period));
  document.title = `${title(board.id)} · Toprung`;
  put($("title"), title(board.id));
  put($("boards"), boards.length > 1 && select("Leaderboard", boards, board.id, chooseBoard));
  put(
    $("controls"),
    tabs(
      "Period",
      periods.map((period) => [period, label(period)]),
      view().period,
      (period) => go({ period }),
    ),
    choices.length > 1 && select("Segment", choices, view().teams ? TEAMS : view().segment, chooseSegment),
  );
}

async function follow(signal) {
  page = null;
  rows.clear();
  for await (page of client.ranking(board.id, view()).watchTop(100, { signal, onLive: setLive })) showTop();
}

function showTop() {
  if (!page) return;
  rows.show(page.entries.slice(0, showsAll ? undefined : FIRST_ROWS), player());
  put($("total"), count(page.total, view().teams ? "team" : "player"));
  put($("notice"), !page.total && "No scores yet. The first will appear here by itself.");
  $("more").hidden = showsAll || page.entries.length <= FIRST_ROWS;
  put($("more"), `Show the top ${page.entries.length}`);
  setLive(true);
  showCountdown();
}

function setLive(isLive) {
  const state = !isLive ? "Offline" : page?.state === "closed" ? "Final" : "Live";
  $("state").className = `state ${state.toLowerCase()}`;
  put($("state"), state);
}

function showCountdown() {
  const until = (time) => (new Date(time) - Date.now() - skew) / 1000;
  const isRunning = page?.ends_at && page.state === "open";
  const [verb, time] = until(page?.starts_at) > 0 ? ["Starts in ", page.starts_at] : ["Ends in ", page?.ends_at];
  put(
    $("countdown"),
    isRunning && (until(time) > 0 ? [verb, h("b", duration(until(time)))] : "Counting the last results"),
  );
}

/** By name among those in sight, or else by exact id. */
async function search({ text }) {
  const entries = page?.entries ?? [];
  const isPartOf = (entry) => nameOf(entry).toLowerCase().includes(text.trim().toLowerCase());
  const hasId = visitor.role !== "anyone" && (await client.ranking(board.id, view()).standing(text)).rank;
  const id = hasId ? text : (entries.find((entry) => entry.player_id === text) ?? entries.find(isPartOf))?.player_id;
  if (!id)
    throw new Error(visitor.role === "anyone" ? "Nobody in the top 100 has that name." : "Nobody here has that id.");
  showsAll ||= entries.findIndex((entry) => entry.player_id === id) >= FIRST_ROWS;
  await go({ player: id });
  if (visitor.role === "anyone") rows.element.querySelector(".marked button").focus();
}

function askForKey() {
  const check = async (values) => {
    await clientWith(values.key.trim()).request("GET", ["overview"]);
    signIn("page", values.key.trim());
  };
  const input = h("input", { name: "key", type: "password", required: true, autocomplete: "off" });
  ask("Sign in", "Sign in", check, field("Player token or API key", input, "It stays in this tab."));
}

async function start() {
  const input = h("input", {
    name: "text",
    type: "search",
    required: true,
    placeholder: "Find a player",
    "aria-label": "Find a player",
  });
  put($("search"), form("form.search", search, input, h("button", "Find")));
  put($("session"), h("button", { onclick: key ? () => signOut("page") : askForKey }, key ? "Sign out" : "Sign in"));
  put($("top"), rows.element);
  $("more").onclick = () => ((showsAll = true), showTop(), rows.element.children[FIRST_ROWS].firstChild.focus());
  addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target.matches("input")) return;
    event.preventDefault();
    input.focus();
  });
  visitor = await client.request("GET", ["overview"]);
  skew = new Date(visitor.now) - Date.now();
  panel = new PlayerPanel(client, visitor, choosePlayer, (member) =>
    go({ player: member, teams: null }).then(showControls),
  );
  addEventListener("popstate", () => render().then(showControls, fail));
  document.addEventListener("visibilitychange", pauseOrResume);
  setInterval(showCountdown, 1000);
  await render();
}

start().catch(fail);
