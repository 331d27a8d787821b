export { Client } from "./client.js";
export { ToprungError } from "./connection.js";
