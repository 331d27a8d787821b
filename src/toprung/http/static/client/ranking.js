import { path } from "./connection.js";
const RANKS_A_CALL = 10_000;
export class Ranking {
    #connection;
    #path;
    #view;
    constructor(connection, leaderboard, view) {
        this.#connection = connection;
        this.#path = path("leaderboards", leaderboard);
        this.#view = view;
    }
    top(n = 100, options = {}) {
        return this.#ask("/top", { n, ...options });
    }
    entries(pageSize = 1000) {
        return this.#connection.every("entries", `${this.#path}/top`, { ...this.#view, n: pageSize });
    }
    standing(player, options = {}) {
        return this.#ask(path("players", player), options);
    }
    me(options = {}) {
        return this.#ask("/me", options);
    }
    async ranks(players) {
        const found = { total: 0, ranks: [], scores: [], exact: true };
        for (let start = 0; start < (players.length || 1); start += RANKS_A_CALL) {
            const more = await this.#ask("/ranks", {}, { player_ids: players.slice(start, start + RANKS_A_CALL) });
            found.ranks.push(...more.ranks);
            found.scores.push(...more.scores);
            found.total = more.total;
            found.exact &&= more.exact;
        }
        return found;
    }
    among(players, n = 100, options = {}) {
        return this.#ask("/among", { n, ...options }, { player_ids: players });
    }
    at(where) {
        return this.#ask("/at", where);
    }
    distribution(buckets = 20) {
        return this.#ask("/distribution", { buckets });
    }
    watchTop(n = 100, { signal, onLive } = {}) {
        return this.#connection.watch(`${this.#path}/stream`, { ...this.#view, n }, signal, onLive);
    }
    watch(player, { around, signal, onLive } = {}) {
        return this.#connection.watch(`${this.#path}/stream`, { ...this.#view, player, around }, signal, onLive);
    }
    export(format = "csv") {
        return this.#connection.open("GET", `${this.#path}/export`, { ...this.#view, format });
    }
    #ask(tail, query, body) {
        return this.#connection.ask(body ? "POST" : "GET", this.#path + tail, { ...this.#view, ...query }, body);
    }
}
