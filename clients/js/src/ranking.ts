import { type Connection, path, type Query } from "./connection.js";
import type { Distribution, Entry, Id, Page, Place, Ranks, ScoreInput, Standing, View } from "./types.js";

const RANKS_A_CALL = 10_000;

export interface WatchOptions {
  /** Ends the watch. So does leaving its loop. */
  signal?: AbortSignal;
  /** Told when the connection is lost, and when answers come again. */
  onLive?: (isLive: boolean) => void;
}

/** One board in one period and segment, or among friends. Each call sees the latest results. */
export class Ranking {
  readonly #connection: Connection;
  readonly #path: string;
  readonly #view: View;

  constructor(connection: Connection, leaderboard: string, view: View) {
    this.#connection = connection;
    this.#path = path("leaderboards", leaderboard);
    this.#view = view;
  }

  top(n = 100, options: { offset?: number; cursor?: string; metadata?: boolean } = {}): Promise<Page> {
    return this.#ask("/top", { n, ...options });
  }

  /** From the top down, fetching a page at a time. */
  entries(pageSize = 1000): AsyncGenerator<Entry> {
    return this.#connection.every("entries", `${this.#path}/top`, { ...this.#view, n: pageSize });
  }

  standing(player: Id, options: { around?: number; metadata?: boolean } = {}): Promise<Standing> {
    return this.#ask(path("players", player), options);
  }

  /** The standing of the player whose token the client has. */
  me(options: { around?: number } = {}): Promise<Standing> {
    return this.#ask("/me", options);
  }

  /** Any number of players' ranks and scores. Each 10,000 are from one moment. */
  async ranks(players: Id[]): Promise<Ranks> {
    const found: Ranks = { total: 0, ranks: [], scores: [], exact: true };
    for (let start = 0; start < (players.length || 1); start += RANKS_A_CALL) {
      const more = await this.#ask<Ranks>("/ranks", {}, { player_ids: players.slice(start, start + RANKS_A_CALL) });
      found.ranks.push(...more.ranks);
      found.scores.push(...more.scores);
      found.total = more.total;
      found.exact &&= more.exact;
    }
    return found;
  }

  among(players: Id[], n = 100, options: { cursor?: string } = {}): Promise<Page> {
    return this.#ask("/among", { n, ...options }, { player_ids: players });
  }

  at(where: ({ score: ScoreInput } | { percentile: number }) & { around?: number }): Promise<Place> {
    return this.#ask("/at", where);
  }

  distribution(buckets = 20): Promise<Distribution> {
    return this.#ask("/distribution", { buckets });
  }

  /** The top page now and after each change, through any outage. */
  watchTop(n = 100, { signal, onLive }: WatchOptions = {}): AsyncGenerator<Page> {
    return this.#connection.watch(`${this.#path}/stream`, { ...this.#view, n }, signal, onLive);
  }

  /** A player's standing now and after each change, through any outage. */
  watch(player: Id, { around, signal, onLive }: WatchOptions & { around?: number } = {}): AsyncGenerator<Standing> {
    return this.#connection.watch(`${this.#path}/stream`, { ...this.#view, player, around }, signal, onLive);
  }

  /** The whole ranking at one moment. The reply's body is a file. */
  export(format: "csv" | "jsonl" = "csv"): Promise<Response> {
    return this.#connection.open("GET", `${this.#path}/export`, { ...this.#view, format });
  }

  #ask<T>(tail: string, query: Query, body?: unknown): Promise<T> {
    return this.#connection.ask(body ? "POST" : "GET", this.#path + tail, { ...this.#view, ...query }, body);
  }
}
