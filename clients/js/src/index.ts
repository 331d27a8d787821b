export { Client } from "./client.js";
export { type Options, ToprungError } from "./connection.js";
export type { Ranking, WatchOptions } from "./ranking.js";
export type * from "./types.js";
