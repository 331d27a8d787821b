// The list of boards, and one board's settings. The form comes from the API's own description of them.

import { ask, field, form, h, put } from "../common/dom.js";
import { title } from "../common/format.js";
import { badge, button, get, heading, href, link, paged, send, table } from "./api.js";

const GROUPS = {
  Ranking: ["order", "operator", "decimals", "ties", "numbering", "segments", "public"],
  "Periods and rewards": [
    "periods",
    "timezone",
    "grace_seconds",
    "keep_results_days",
    "seasons",
    "tiers",
    "keep_periods",
  ],
  Contests: ["league", "teams", "subscore"],
};
const OTHERS = "Fair play";

export async function boards({ id, isNew }) {
  if (id || isNew) return editor(id);
  const columns = {
    Board: (it) => link("boards", { id: it.id }, h("b", it.id)),
    Keeps: (it) => `${title(it.operator)}, ${it.order === "desc" ? "highest" : "lowest"} first`,
    Periods: (it) => [...it.periods, ...it.seasons.map((season) => season.name)].join(", "),
    Segments: (it) => it.segments.join(", ") || "–",
    Access: (it) => (it.public ? badge("Public", "good") : badge("Private")),
  };
  const list = await paged(["leaderboards"], {}, "leaderboards", (found) =>
    table(columns, found, "There are no boards."),
  );
  const create = button("New board", () => (location.hash = href("boards", { isNew: true })), "primary");
  return [heading("Boards", create), h("section.card", list)];
}

async function editor(id) {
  const { id: _, ...schemas } = (await get(["openapi.json"])).components.schemas.Board.properties;
  const stored = id ? await get(["leaderboards", id]) : {};
  const controls = Object.entries(schemas).map(([name, schema]) =>
    control(name, schema, id ? stored[name] : schema.default),
  );
  const [groupOf, saved] = [
    (it) => Object.keys(GROUPS).find((group) => GROUPS[group].includes(it.name)) ?? OTHERS,
    h("p.saved", { role: "status" }),
  ];
  const cards = [...Object.keys(GROUPS), OTHERS].map((group) =>
    h(
      "section.card",
      h("h2", group),
      h(
        "div.fields",
        controls.filter((it) => groupOf(it) === group).map((it) => it.element),
      ),
    ),
  );
  const submit = async (values) => {
    put(saved);
    if (!id && (await get(["leaderboards", values.id]).catch(() => null)))
      throw new Error(`There is already a board ${values.id}.`);
    const changed = controls.filter((it) => it.isChanged());
    await send("PUT", ["leaderboards", id ?? values.id], Object.fromEntries(changed.map((it) => [it.name, it.read()])));
    changed.forEach((it) => it.settle());
    put(saved, "Saved.");
    if (!id) location.hash = href("boards", { id: values.id });
  };
  const name =
    !id &&
    h("section.card", field("Id", h("input", { name: "id", required: true }), "Lower-case letters, digits, _ and -."));
  const buttons = h(
    "div.buttons",
    saved,
    id && button("Delete", () => remove(id), "danger"),
    h("button.primary", id ? "Save" : "Create"),
  );
  return [heading(id ?? "New board"), form("form.stack", submit, name, cards, buttons)];
}

/** An input for one setting. Numbers go as text where they are scores, which keeps them exact. */
function control(name, schema, value) {
  const kinds = schema.anyOf ?? [schema];
  const has = (type) => kinds.some((kind) => kind.type === type);
  const isJson = has("object") || kinds.some((kind) => kind.$ref) || Boolean(schema.items?.$ref);
  const choices = has("boolean") ? [true, false] : schema.enum;
  let input = h("input", { value: Array.isArray(value) ? value.join(", ") : value, placeholder: "None" });
  if (isJson)
    input = h(
      "textarea",
      { rows: 5, placeholder: "None, or JSON" },
      Object.keys(value ?? {}).length > 0 && compactJson(value),
    );
  if (choices)
    input = h(
      "select",
      choices.map((it) => h("option", { selected: it === value }, { true: "yes", false: "no" }[it] ?? it)),
    );
  const read = () => {
    const text = input.value.trim();
    if (choices) return choices[input.selectedIndex];
    if (isJson && text) return parsed(name, text);
    if (has("array")) return text.split(/[\s,]+/).filter(Boolean);
    if (!text) return null;
    const isCount = has("integer") && !kinds.some((kind) => kind.format === "decimal");
    return isCount && Number.isFinite(Number(text)) ? Number(text) : text;
  };
  let first = input.value;
  const element = field(title(name), input, schema.description?.replaceAll("`", ""));
  element.classList.toggle("wide", isJson);
  return { name, element, read, isChanged: () => input.value !== first, settle: () => (first = input.value) };
}

function compactJson(value) {
  return Array.isArray(value) ? `[${value.map((it) => JSON.stringify(it)).join(",\n ")}]` : JSON.stringify(value);
}

function parsed(name, text) {
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new Error(`${title(name)} must be JSON: ${error.message}`);
  }
}

function remove(id) {
  const submit = async ({ typed }) => {
    if (typed.trim() !== id) throw new Error(`Type ${id} to go on.`);
    await send("DELETE", ["leaderboards", id]);
    location.hash = href("boards");
  };
  const typed = field(`Type ${id}`, h("input", { name: "typed", required: true, autocomplete: "off" }));
  ask("Delete a board", "Delete", submit, h("p", "Its rankings and final standings go for good."), typed);
}
