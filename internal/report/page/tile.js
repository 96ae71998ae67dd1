import { el, measured } from "berth/dom";
import { breakable, count } from "berth/names";

/**
 * What is drawn of one node.
 * @typedef {{node: NodeSheet, state: NodeState, href: string, mark?: Mark, pods?: () => Child}} Tile
 */

/** @type {Record<string, string>} */
const LOOKS = { silent: "dead", "not ready": "dead", cordoned: "closed", gone: "absent", "not there yet": "absent" };

/** @param {NodeState} state */
export const isThere = (state) => LOOKS[state.status ?? ""] !== "absent";

/** @type {(tile: Tile) => string} */
const classes = ({ state, mark }) => `${LOOKS[state.status ?? ""] ?? ""} ${mark?.kind ?? ""}`;

/** @type {(name: string, percent: number) => Child} */
const bar = (name, percent) => el("span", { class: "fill" }, `${name} ${percent}%`, measured(el("i"), { fill: Math.min(percent, 100) }));

/** @type {(label: string | undefined, lines: string[]) => Child} */
export const markText = (label, lines) =>
  el(
    "div",
    { class: "mark" },
    label && el("b", {}, label),
    lines.map((line) => el("p", {}, breakable(line))),
  );

/**
 * @param {Tile} tile
 * @param {Child} taints those that its pool's heading does not show
 * @param {string[]} said the lines of its mark that the heading shows
 */
export function fullTile(tile, taints, said) {
  const { node, state, href, mark } = tile;
  const lines = mark?.lines?.filter((line) => !said.includes(line)) ?? [];
  return el(
    "li",
    { class: `node tile ${classes(tile)}`, "data-node": node.name },
    el("a", { class: "name", href, title: node.name, "data-key": `node ${node.name}` }, breakable(node.short)),
    state.status && el("span", { class: "status" }, state.status),
    isThere(state) && [
      el("div", { class: "fills" }, bar("CPU", state.cpu), bar("mem", state.memory)),
      tile.pods?.() ?? el("span", { class: "faint" }, count(state.pods, "pod")),
      taints,
    ],
    (mark?.label || lines.length > 0) && markText(mark?.label, lines),
  );
}

/**
 * Stands for a tile in a large cluster. The keyboard passes over these, and reaches a node by search.
 * @param {Tile} tile
 */
export function smallTile(tile) {
  const { node, state, href, mark } = tile;
  const fill = isThere(state) && `CPU ${state.cpu}%, memory ${state.memory}%, ${count(state.pods, "pod")}`;
  const title = [node.name, state.status, fill, mark?.label, ...(mark?.lines ?? [])].filter(Boolean).join("\n");
  const cell = el("a", { class: `node cell ${classes(tile)}`, href, title, tabindex: -1, "data-node": node.name });
  return measured(cell, { fill: Math.min(Math.max(state.cpu, state.memory), 100) });
}
