import { Connection, path, ToprungError } from "./connection.js";
import { Ranking } from "./ranking.js";
const RESULTS_A_CALL = 5000;
export class Client {
    #connection;
    constructor(url, options = {}) {
        this.#connection = new Connection(url, options);
    }
    submit(result, options = {}) {
        return this.#connection.ask("POST", "/scores", options, result);
    }
    async submitMany(results, options = {}) {
        const outcomes = [];
        for (let start = 0; start < results.length; start += RESULTS_A_CALL) {
            outcomes.push(...(await this.#submitBatch(results.slice(start, start + RESULTS_A_CALL), options)));
        }
        return outcomes;
    }
    async #submitBatch(results, query) {
        const half = results.length >> 1;
        const replayBytes = results.reduce((sum, result) => sum + (result.replay?.length ?? 0), 0);
        try {
            if (!half || replayBytes < 2 ** 24) {
                return (await this.#connection.ask("POST", "/scores/batch", query, { results }))
                    .results;
            }
        }
        catch (error) {
            if (!(half && error instanceof ToprungError && error.status === 413))
                throw error;
        }
        const first = await this.#submitBatch(results.slice(0, half), query);
        return [...first, ...(await this.#submitBatch(results.slice(half), query))];
    }
    async registerMatch(leaderboard, match, players) {
        await this.#connection.ask("POST", path("leaderboards", leaderboard, "matches"), {}, { match_id: match, players });
    }
    ranking(leaderboard = "global", view = {}) {
        return new Ranking(this.#connection, leaderboard, view);
    }
    standings(player, options = {}) {
        return this.#connection.every("standings", path("standings", player), options);
    }
    history(player, leaderboard = "global") {
        return this.#connection.every("results", path("leaderboards", leaderboard, "history", player), {});
    }
    periods(leaderboard = "global", options = {}) {
        return this.#connection.every("periods", path("leaderboards", leaderboard, "periods"), options);
    }
    winners(leaderboard, period, options = {}) {
        const target = path("leaderboards", leaderboard, "periods", period, "winners");
        return this.#connection.every("winners", target, { ...options, n: 1000 });
    }
    placings(player, leaderboard = "global") {
        return this.#connection.every("placings", path("leaderboards", leaderboard, "placings", player), {});
    }
    group(player, leaderboard = "global", options = {}) {
        return this.#connection.ask("GET", path("leaderboards", leaderboard, "league", player), options);
    }
    team(team, leaderboard = "global", options = {}) {
        return this.#connection.ask("GET", path("leaderboards", leaderboard, "teams", team), options);
    }
    join(leaderboard, tournament, player) {
        return this.request("PUT", ["leaderboards", leaderboard, "periods", tournament, "entrants", player]);
    }
    entrant(leaderboard, tournament, player) {
        return this.request("GET", ["leaderboards", leaderboard, "periods", tournament, "entrants", player]);
    }
    async friends(player) {
        return (await this.#connection.ask("GET", path("friends", player), {})).friends;
    }
    async setFriends(player, friends) {
        await this.#connection.ask("PUT", path("friends", player), {}, { friends });
    }
    async setName(player, name) {
        await this.#connection.ask("PUT", path("players", player), {}, { name });
    }
    request(method, segments, options = {}) {
        const isSafe = method === "GET" || method === "PUT";
        return this.#connection.ask(method, path(...segments), options.query ?? {}, options.body, isSafe);
    }
}
