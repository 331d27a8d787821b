// Numbers, times and names as people read them.

const KINDS = { all: "All time", daily: "Today", weekly: "This week", monthly: "This month" };
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const moment = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

/** A score is text, and stays exact. */
export function number(value) {
  const [whole, fraction] = String(value).split(".");
  return whole.replace(/\B(?=(\d{3})+$)/g, ",") + (fraction ? `.${fraction}` : "");
}

export const short = (value) => compact.format(Number(value));
export const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;
export const when = (time) => (time ? moment.format(new Date(time)) : "–");
export const title = (id) => id.replace(/[_-]+/g, " ").replace(/^./, (letter) => letter.toUpperCase());
export const kindName = (kind) => (Object.hasOwn(KINDS, kind) ? KINDS[kind] : title(kind));
export const percent = (share) => `${number(share < 0.01 ? "0.01" : Number(share.toPrecision(share < 10 ? 2 : 3)))}%`;

export function periodName(key) {
  const utc = (options) => new Date(key).toLocaleDateString(undefined, { ...options, timeZone: "UTC" });
  if (/^\d{4}-\d\d-\d\d$/.test(key)) return utc({ day: "numeric", month: "short", year: "numeric" });
  if (/^\d{4}-\d\d$/.test(key)) return utc({ month: "long", year: "numeric" });
  if (/^\d{4}-W\d\d$/.test(key)) return `Week ${Number(key.slice(6))}, ${key.slice(0, 4)}`;
  const [name, start] = key.split("@");
  return kindName(name) + (start ? `, ${start.replace("T", " ")}` : "");
}

export function duration(seconds) {
  const whole = Math.max(Math.floor(seconds), 0);
  const clock = new Date((whole % 86400) * 1000).toISOString().slice(11, 19);
  return whole < 86400 ? clock : `${Math.floor(whole / 86400)}d ${clock}`;
}

export function segmentName(attribute, value) {
  const isCountry = attribute === "country" && /^[A-Z]{2}$/.test(value);
  return isCountry ? new Intl.DisplayNames("en", { type: "region" }).of(value) : value;
}
