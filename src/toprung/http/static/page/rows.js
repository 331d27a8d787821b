// A list of entries whose rows slide to their new places.

import { h, put } from "../common/dom.js";
import { number } from "../common/format.js";

const STILL = matchMedia("(prefers-reduced-motion: reduce)");
const SLIDE = { duration: 550, easing: "cubic-bezier(0.2, 0.8, 0.2, 1)" };

export const nameOf = (entry) => entry.name ?? entry.player_id;

export function avatar(entry) {
  const initials = nameOf(entry).match(/^\p{L}|\p{Lu}|(?<= )\p{L}/gu) ?? ["#"];
  const element = h("span.avatar", { "aria-hidden": "true" }, initials.slice(0, 2).join("").toUpperCase());
  element.style.setProperty(
    "--hue",
    [...entry.player_id].reduce((sum, it) => (sum * 31 + it.codePointAt(0)) % 359, 7),
  );
  return element;
}

export class Rows {
  element = h("ol.rows");
  #rows = new Map();
  #choose;

  /** With `choose`, each row is a button that calls it with its player. */
  constructor(choose) {
    this.#choose = choose;
  }

  clear() {
    this.#rows.clear();
    put(this.element);
  }

  show(entries, marked) {
    const [before, focused] = [this.#rows, document.activeElement];
    const tops = new Map([...before.values()].map(({ item }) => [item, item.offsetTop]));
    this.#rows = new Map(entries.map((entry) => [entry.player_id, before.get(entry.player_id) ?? this.#newRow(entry)]));
    for (const [player, { item }] of before) if (!this.#rows.has(player)) item.remove();
    entries.forEach((entry, i) => {
      const row = this.#rows.get(entry.player_id);
      if (this.element.children[i] !== row.item) this.element.insertBefore(row.item, this.element.children[i] ?? null);
      row.item.classList.toggle("marked", entry.player_id === marked);
      this.#fill(row, entry);
    });
    if (focused !== document.activeElement) focused.focus({ preventScroll: true });
    if (!before.size || STILL.matches) return;
    const shifts = [...this.#rows.values()].map(({ item }) => [item, tops.get(item) - item.offsetTop]);
    for (const [item, shift] of shifts) {
      if (!tops.has(item)) item.animate({ opacity: [0, 1] }, SLIDE);
      else if (shift) item.animate({ translate: [`0 ${shift}px`, "0 0"] }, { ...SLIDE, composite: "add" });
      if (shift > 0) item.animate({ zIndex: [1, 1] }, SLIDE);
    }
  }

  #newRow(entry) {
    const [rank, name, move, score] = [h("span.rank"), h("bdi.name"), h("span.move"), h("span.score")];
    const cells = [rank, avatar(entry), name, move, score];
    const onclick = () => this.#choose(entry.player_id);
    const item = h("li", this.#choose ? h("button.entry", { onclick }, cells) : h("div.entry", cells));
    return { item, rank, name, move, score };
  }

  #fill(row, entry) {
    const old = row.entry ?? entry;
    row.entry = entry;
    row.item.dataset.rank = entry.rank;
    put(row.rank, number(entry.rank));
    put(row.name, nameOf(entry));
    row.item.dataset.zone = entry.zone ?? "";
    put(
      row.score,
      number(entry.score),
      entry.subscore && h("small", number(entry.subscore)),
      entry.note && h("small", entry.note),
    );
    if (old.score === entry.score) return;
    const gain = old.rank - entry.rank;
    row.move.className = gain > 0 ? "move up" : "move down";
    put(row.move, gain ? number(Math.abs(gain)) : "");
    row.move.animate({ opacity: [1, 1, 1, 0] }, 5000);
    row.item.animate({ backgroundColor: ["var(--tint)", "var(--card)"] }, 1500);
  }
}
