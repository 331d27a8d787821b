// The visitor's key. It can come in the address after #key=, which no server sees, and lasts as long as the tab.

import { Client } from "../client/index.js";

const ROOT = new URL("../..", import.meta.url);

export const keyInAddress = () => new URLSearchParams(location.hash.slice(1)).get("key") ?? undefined;
export const clientWith = (key, options) => new Client(ROOT, { key, retries: 2, ...options });

export function storedKey(page) {
  if (keyInAddress()) {
    sessionStorage.setItem(page, keyInAddress());
    history.replaceState(null, "", location.pathname + location.search);
  }
  return sessionStorage.getItem(page) ?? undefined;
}

export function signIn(page, key) {
  sessionStorage.setItem(page, key);
  location.reload();
}

export function signOut(page) {
  sessionStorage.removeItem(page);
  location.reload();
}

addEventListener("hashchange", () => keyInAddress() && location.reload());
