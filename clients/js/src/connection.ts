/** Requests to one server: retries, refusals, pages and events. */

import { parse, stringify } from "./json.js";
import type { Id } from "./types.js";

export interface Options {
  /** An API key or a player's token. A function is asked before each request, so it can renew one. */
  key?: string | (() => string | Promise<string>);
  /** After a failure that may pass. By default 6, over about ten seconds. */
  retries?: number;
  timeoutSeconds?: number;
}

export type Query = Record<string, Id | boolean | null | undefined>;

/** A refusal, with its cause as the message. The status is 0 if the server could not be reached. */
export class ToprungError extends Error {
  override name = "ToprungError";

  constructor(
    readonly status: number,
    detail: string,
    readonly retryAfterSeconds = 0,
  ) {
    super(detail);
  }

  get mayPass(): boolean {
    return [0, 429, 502, 503, 504].includes(this.status);
  }
}

const SILENT_SECONDS = 45; // a live stream is never quiet for this long

export function path(...segments: Id[]): string {
  if (segments.some((it) => /^\.{0,2}$/.test(String(it)))) throw new RangeError("an id cannot be empty, '.' or '..'");
  return segments.map((it) => `/${encodeURIComponent(String(it))}`).join("");
}

export class Connection {
  readonly #url: string;
  readonly #options: Options;

  constructor(url: string | URL, options: Options) {
    this.#url = String(url).replace(/\/+$/, "");
    this.#options = options;
  }

  /** A call that `isSafe` to repeat is retried even if the server may have acted on it. */
  async ask<T>(method: string, target: string, query: Query, body?: unknown, isSafe = true): Promise<T> {
    const { retries = 6, timeoutSeconds = 30 } = this.#options;
    const text = body === undefined ? undefined : stringify(body);
    for (let attempt = 0; ; attempt++) {
      try {
        const reply = await this.open(method, target, query, text, AbortSignal.timeout(timeoutSeconds * 1000));
        return parse<T>((await reply.text().catch(this.#unreachable)) || "null");
      } catch (error) {
        const mayRetry = error instanceof ToprungError && error.mayPass && (isSafe || error.status === 429);
        if (!mayRetry || attempt >= retries) throw error;
        await pause(attempt, error.retryAfterSeconds);
      }
    }
  }

  async *every<T>(field: string, target: string, query: Query): AsyncGenerator<T> {
    let cursor: string | null = null;
    do {
      const page: Record<string, T[]> & { next_cursor: string | null } = await this.ask("GET", target, {
        ...query,
        cursor,
      });
      yield* page[field] ?? [];
      cursor = page.next_cursor;
    } while (cursor);
  }

  /** Each new state of a view, until `signal` ends it. It connects again after any outage. */
  async *watch<T>(target: string, query: Query, signal?: AbortSignal, onLive?: (isLive: boolean) => void) {
    let last = "";
    for (let attempt = 0; !signal?.aborted; attempt++) {
      let advised = 0;
      try {
        for await (const event of this.#events(target, query, signal)) {
          const data = event.split("\ndata: ")[1];
          if (!data || signal?.aborted) continue;
          const isLive = !event.startsWith("event: problem");
          onLive?.(isLive);
          if (isLive && data !== last) yield parse<T>((last = data));
          attempt = 0;
        }
      } catch (error) {
        if (signal?.aborted) return;
        if (!(error instanceof ToprungError && error.mayPass)) throw error;
        onLive?.(false);
        advised = error.retryAfterSeconds;
      }
      await pause(attempt, advised);
    }
  }

  async *#events(target: string, query: Query, signal?: AbortSignal): AsyncGenerator<string> {
    const own = new AbortController();
    const end = () => own.abort();
    let watchdog = setTimeout(end, SILENT_SECONDS * 1000);
    signal?.addEventListener("abort", end);
    try {
      const reply = await this.open("GET", target, query, undefined, own.signal);
      const reader = reply.body!.pipeThrough(new TextDecoderStream()).getReader();
      for (let rest = ""; ;) {
        const { done, value } = await reader.read().catch(this.#unreachable);
        clearTimeout(watchdog);
        if (done) return;
        const events = (rest + value).split("\n\n");
        rest = events.pop() ?? "";
        yield* events;
        watchdog = setTimeout(end, SILENT_SECONDS * 1000);
      }
    } finally {
      clearTimeout(watchdog);
      signal?.removeEventListener("abort", end);
      end();
    }
  }

  /** One attempt, as far as the reply's headers. */
  async open(method: string, target: string, query: Query, body?: string, signal?: AbortSignal): Promise<Response> {
    const given = Object.entries(query).filter(([, value]) => value !== undefined && value !== null);
    const search = new URLSearchParams(given.map(([name, value]) => [name, String(value)]));
    const key = typeof this.#options.key === "function" ? await this.#options.key() : this.#options.key;
    const headers = new Headers(key ? { authorization: `Bearer ${key}` } : {});
    const reply = await fetch(`${this.#url}${target}?${search}`, { method, headers, body, signal }).catch(
      this.#unreachable,
    );
    if (reply.ok) return reply;
    const problem = await reply.json().catch(() => null);
    const detail = problem?.detail ?? `the server answered ${reply.status} without saying why`;
    throw new ToprungError(reply.status, detail, Number(reply.headers.get("retry-after")) || 0);
  }

  readonly #unreachable = (cause: Error): never => {
    throw new ToprungError(0, `cannot reach ${this.#url}: ${cause.message}`);
  };
}

function pause(attempt: number, advised: number): Promise<void> {
  const seconds = Math.max(Math.min(0.1 * 2 ** attempt, 5), Math.min(advised, 30)) * (1 + Math.random() / 2);
  return new Promise((resolve) => setTimeout(resolve, seconds * 1000));
}
