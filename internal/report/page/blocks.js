import { button, el } from "berth/dom";
import { breakable } from "berth/names";

/** Shows an answer in the words that a terminal gets. @type {(list: Block[]) => HTMLElement} */
export const blocks = (list) => el("div", { class: "blocks" }, list.map(block));

/** @param {Block} b */
function block({ kind, tone, text = "", rows = [] }) {
  switch (kind) {
    case "heading":
      return el("h3", { class: tone }, text);
    case "code":
      return command(text);
    case "table":
      return table(rows);
    default:
      return el("p", { class: tone }, text);
  }
}

/** Each cell names its column, as a narrow table becomes a list. @param {string[][]} rows */
function table([names, ...rows]) {
  /** @type {(text: string, i: number) => Child} */
  const cell = (text, i) => el("td", { "data-column": names[i], class: text.length < 16 && "short" }, breakable(text));
  const head = names.map((name) => el("th", { scope: "col" }, name));
  const body = rows.map((row) => el("tr", {}, row.map(cell)));
  return el("table", {}, el("thead", {}, el("tr", {}, head)), el("tbody", {}, body));
}

/** @param {string} text */
export function command(text) {
  const code = el("code", {}, text);
  const copy = async () => {
    try {
      await navigator.clipboard.writeText(text);
      copier.textContent = "Copied";
    } catch {
      getSelection()?.selectAllChildren(code);
      copier.textContent = "Selected";
    }
    setTimeout(() => copier.replaceChildren("Copy"), 1500);
  };
  const copier = button("Copy", copy, { "aria-live": "polite" });
  return el("div", { class: "command" }, el("pre", {}, code), copier);
}

/** @type {Record<string, [tone: string, sign: string]>} */
const BADGES = {
  Harmful: ["bad", "✕"],
  Down: ["bad", "✕"],
  Unknown: ["careful", "?"],
  Degraded: ["careful", "▼"],
  Stuck: ["careful", "■"],
  Harmless: ["good", "✓"],
};

/** @type {(verdict: string) => string} */
export const toneOf = (verdict) => BADGES[verdict]?.[0] ?? "faint";

/** Shows a verdict or a severity. @param {string} word */
export const badge = (word) => el("span", { class: `badge ${toneOf(word)}` }, el("span", { "aria-hidden": "true" }, BADGES[word]?.[1] ?? "…"), word);

/** @type {(texts: string[]) => Child} */
export const warnings = (texts) => texts.map((text) => el("p", { class: "warning" }, el("b", {}, "Warning: "), text));
