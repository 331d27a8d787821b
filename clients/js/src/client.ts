import { Connection, type Options, path, type Query, ToprungError } from "./connection.js";
import { Ranking } from "./ranking.js";
import type {
  Entrant,
  Group,
  Id,
  Outcome,
  PastResult,
  Period,
  Placing,
  Result,
  Standing,
  Team,
  View,
  Winner,
} from "./types.js";

const RESULTS_A_CALL = 5000;

export class Client {
  readonly #connection: Connection;

  constructor(url: string | URL, options: Options = {}) {
    this.#connection = new Connection(url, options);
  }

  /** Report one result. With `wait`, the outcome has the player's standings. After a retry it can be `duplicate`. */
  submit(result: Result, options: { wait?: boolean } = {}): Promise<Outcome> {
    return this.#connection.ask("POST", "/scores", options, result);
  }

  /** Report any number of results, in batches and in order. A bad one is reported in its place. */
  async submitMany(results: Result[], options: { wait?: boolean } = {}): Promise<Outcome[]> {
    const outcomes = [];
    for (let start = 0; start < results.length; start += RESULTS_A_CALL) {
      outcomes.push(...(await this.#submitBatch(results.slice(start, start + RESULTS_A_CALL), options)));
    }
    return outcomes;
  }

  /** Replays can make a batch too large, and it then goes in halves. */
  async #submitBatch(results: Result[], query: Query): Promise<Outcome[]> {
    const half = results.length >> 1;
    const replayBytes = results.reduce((sum, result) => sum + (result.replay?.length ?? 0), 0);
    try {
      if (!half || replayBytes < 2 ** 24) {
        return (await this.#connection.ask<{ results: Outcome[] }>("POST", "/scores/batch", query, { results }))
          .results;
      }
    } catch (error) {
      if (!(half && error instanceof ToprungError && error.status === 413)) throw error;
    }
    const first = await this.#submitBatch(results.slice(0, half), query);
    return [...first, ...(await this.#submitBatch(results.slice(half), query))];
  }

  async registerMatch(leaderboard: string, match: Id, players: Id[]): Promise<void> {
    await this.#connection.ask("POST", path("leaderboards", leaderboard, "matches"), {}, { match_id: match, players });
  }

  /** A view to read from. `period` is a kind, a season or a key; `segment` is like `country:DE`. */
  ranking(leaderboard = "global", view: View = {}): Ranking {
    return new Ranking(this.#connection, leaderboard, view);
  }

  /** Where the player is ranked, on every board. */
  standings(player: Id, options: { period?: string } = {}): AsyncGenerator<Standing> {
    return this.#connection.every("standings", path("standings", player), options);
  }

  /** The player's results, last received first. */
  history(player: Id, leaderboard = "global"): AsyncGenerator<PastResult> {
    return this.#connection.every("results", path("leaderboards", leaderboard, "history", player), {});
  }

  periods(leaderboard = "global", options: { kind?: string } = {}): AsyncGenerator<Period> {
    return this.#connection.every("periods", path("leaderboards", leaderboard, "periods"), options);
  }

  winners(leaderboard: string, period: string, options: { revision?: number } = {}): AsyncGenerator<Winner> {
    const target = path("leaderboards", leaderboard, "periods", period, "winners");
    return this.#connection.every("winners", target, { ...options, n: 1000 });
  }

  placings(player: Id, leaderboard = "global"): AsyncGenerator<Placing> {
    return this.#connection.every("placings", path("leaderboards", leaderboard, "placings", player), {});
  }

  /** The player's group in the board's league. */
  group(player: Id, leaderboard = "global", options: { period?: string } = {}): Promise<Group> {
    return this.#connection.ask("GET", path("leaderboards", leaderboard, "league", player), options);
  }

  team(
    team: Id,
    leaderboard = "global",
    options: { period?: string; n?: number; offset?: number } = {},
  ): Promise<Team> {
    return this.#connection.ask("GET", path("leaderboards", leaderboard, "teams", team), options);
  }

  join(leaderboard: string, tournament: string, player: Id): Promise<Entrant> {
    return this.request("PUT", ["leaderboards", leaderboard, "periods", tournament, "entrants", player]);
  }

  entrant(leaderboard: string, tournament: string, player: Id): Promise<Entrant> {
    return this.request("GET", ["leaderboards", leaderboard, "periods", tournament, "entrants", player]);
  }

  async friends(player: Id): Promise<string[]> {
    return (await this.#connection.ask<{ friends: string[] }>("GET", path("friends", player), {})).friends;
  }

  async setFriends(player: Id, friends: Id[]): Promise<void> {
    await this.#connection.ask("PUT", path("friends", player), {}, { friends });
  }

  async setName(player: Id, name: string | null): Promise<void> {
    await this.#connection.ask("PUT", path("players", player), {}, { name });
  }

  /** Any call, with its path as segments. Only a GET or a PUT is repeated once the server may have acted on it. */
  request<T = unknown>(method: string, segments: Id[], options: { query?: Query; body?: unknown } = {}): Promise<T> {
    const isSafe = method === "GET" || method === "PUT";
    return this.#connection.ask(method, path(...segments), options.query ?? {}, options.body, isSafe);
  }
}
