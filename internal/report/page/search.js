import { el, redraw } from "berth/dom";
import { breakable } from "berth/names";

const SHOWN = 12;
let made = 0;

/** Ranks a whole last part of a name first, then its start. @type {(things: Findable[], text: string) => Findable[]} */
function matches(things, text) {
  const words = text.toLowerCase().split(/\s+/).filter(Boolean);
  /** @type {Findable[][]} */
  const ranks = [[], [], []];
  for (const thing of words.length ? things : []) {
    const name = thing.name.toLowerCase();
    if (!words.every((word) => name.includes(word) || thing.kind === word)) continue;
    const last = name.slice(name.lastIndexOf("/") + 1);
    ranks[words.includes(last) ? 0 : words.some((word) => last.startsWith(word)) ? 1 : 2].push(thing);
  }
  return ranks.flat();
}

/**
 * A box that finds things by any part of their names, and leads to them.
 * @type {(label: string, things: () => Findable[]) => HTMLElement}
 */
export function search(label, things) {
  const id = `found-${made++}`;
  const list = el("ul", { id, role: "listbox", "aria-label": label });
  const tally = el("p", { class: "faint", role: "status" });
  const popup = el("div", { class: "popup", hidden: true, onmousedown: (event) => event.preventDefault() }, list, tally);
  /** @type {Findable[]} */
  let found = [];
  let active = 0;

  const draw = () => {
    /** @type {(thing: Findable, i: number) => Child} */
    const option = (thing, i) =>
      el(
        "li",
        { id: `${id}-${i}`, role: "option", "aria-selected": String(i === active), onclick: () => go(thing) },
        el("span", {}, breakable(thing.name)),
        el("small", {}, thing.kind),
      );
    redraw(list, found.slice(0, SHOWN).map(option));
    redraw(tally, found.length === 0 ? "Nothing has that name." : found.length > SHOWN && `and ${(found.length - SHOWN).toLocaleString("en")} more`);
    popup.hidden = !input.value.trim() || document.activeElement !== input;
    input.setAttribute("aria-expanded", String(!popup.hidden));
    input.setAttribute("aria-activedescendant", found.length ? `${id}-${active}` : "");
  };
  const find = () => {
    [found, active] = [matches(things(), input.value), 0];
    draw();
  };
  /** @param {Findable} [thing] */
  const go = (thing) => {
    if (thing) location.hash = thing.href();
    input.value = "";
    find();
  };
  /** @param {KeyboardEvent} event */
  const onkeydown = (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.key === "Escape") go();
    else if (event.key === "Enter" && found.length) go(found[active]);
    else if (step && found.length) {
      const shown = Math.min(found.length, SHOWN);
      active = (active + step + shown) % shown;
      event.preventDefault();
      draw();
    }
  };
  const input = el("input", {
    type: "text",
    role: "combobox",
    placeholder: label,
    "aria-label": label,
    "aria-controls": id,
    "aria-expanded": "false",
    "aria-autocomplete": "list",
    autocomplete: "off",
    spellcheck: "false",
    oninput: find,
    onfocus: find,
    onblur: draw,
    onkeydown,
  });
  return el("div", { class: "search", role: "search" }, input, popup);
}
