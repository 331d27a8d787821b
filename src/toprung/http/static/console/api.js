// The admin's connection, and the pieces that every view is made of.

import { h, put } from "../common/dom.js";
import { clientWith, storedKey } from "../common/session.js";

export const key = storedKey("console");
export const client = clientWith(key, { timeoutSeconds: 3600 }); // refilling or reissuing a large board takes long
export const get = (segments, query) => client.request("GET", segments, { query });
export const send = (method, segments, body) => client.request(method, segments, { body });

export const href = (view, query = {}) => `#${view}?${new URLSearchParams(query)}`;
export const link = (view, query, ...children) => h("a", { href: href(view, query) }, children);
export const playerLink = (id) => (id ? link("players", { id }, h("bdi", id)) : "–");
export const refresh = () => dispatchEvent(new Event("hashchange"));
export const heading = (text, ...controls) => h("div.row.apart", h("h1", text), h("div.row", controls));
export const badge = (text, tone = "plain") => h(`span.badge.${tone}`, text);
export const button = (label, onclick, tone = "plain") => h(`button.${tone}`, { type: "button", onclick }, label);

/** `columns` maps each title to what gives an item's cell. */
export function table(columns, items, whenEmpty) {
  if (!items.length) return h("p.empty", whenEmpty);
  const cells = (item) => Object.entries(columns).map(([name, cell]) => h("td", { "data-title": name }, cell(item)));
  const head = h(
    "thead",
    h(
      "tr",
      Object.keys(columns).map((name) => h("th", name)),
    ),
  );
  return h(
    "table",
    head,
    h(
      "tbody",
      items.map((item) => h("tr", cells(item))),
    ),
  );
}

/** The items of a call that comes in pages, as `show` lays them out, with a button for more. */
export async function paged(segments, query, field, show) {
  const [box, items] = [h("div.stack"), []];
  const load = async (cursor) => {
    const page = await get(segments, { ...query, cursor });
    const more = () => load(page.next_cursor).catch((error) => box.append(h("p.problem", error.message)));
    items.push(...page[field]);
    put(box, show(items), page.next_cursor && button("Show more", more));
  };
  await load();
  return box;
}

export function save(name, blob) {
  const anchor = h("a", { href: URL.createObjectURL(blob), download: name });
  anchor.click();
  setTimeout(() => URL.revokeObjectURL(anchor.href), 60_000);
}
