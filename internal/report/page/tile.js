import { el, measured } from "berth/dom";
import { breakable, count } from "berth/names";

/**
 * What is drawn of one node.
 * @typedef {{node: NodeSheet, state: NodeState, href: () => string, mark?: Mark, pods?: () => Child}} Tile
 */

/** @type {Record<string, string>} */
const LOOKS = { silent: "dead", "not ready": "dead", cordoned: "closed", gone: "absent", "not there yet": "absent" };

/** @param {NodeState} state */
export const isThere = (state) => LOOKS[state.status ?? ""] !== "absent";

/** @type {(tile: Tile) => string} */
export const looks = ({ state, mark }) => `${LOOKS[state.status ?? ""] ?? ""} ${mark?.kind ?? ""}`;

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
    { class: `node tile ${looks(tile)}`, "data-node": node.name },
    el("a", { class: "name", href: href(), title: node.name, "data-key": `node ${node.name}` }, breakable(node.short)),
    state.status && el("span", { class: "status" }, state.status),
    isThere(state) && [
      el("div", { class: "fills" }, bar("CPU", state.cpu), bar("mem", state.memory)),
      tile.pods?.() ?? el("span", { class: "faint" }, count(state.pods, "pod")),
      taints,
    ],
    (mark?.label || lines.length > 0) && markText(mark?.label, lines),
  );
}
