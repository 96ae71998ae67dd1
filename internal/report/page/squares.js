// The nodes of a large cluster. A few paths draw thousands of them many times faster than an element each would.
import { shape } from "berth/dom";
import { count } from "berth/names";
import { isThere, looks } from "berth/tile";

/** @import {Tile} from "berth/tile" */

const PITCH = 12;
const SIDE = 10;

/** @type {Record<string, string>} */
const SIGNS = { no: "m2.5 2.5l5 5m0-5l-5 5", dead: "m5 1.5v4.5m0 1v1.5", closed: "m2 5h6", moved: "m2.5 5h5m-2.5-2.5v5" };

export const KEY =
  "A square is a node, filled as far as its CPU or memory is requested. ✕ refuses, ! has failed, – is cordoned, + has lost or got pods, and a dashed one is not there.";

/** @param {Tile} tile */
function describe({ node, state, mark }) {
  const fill = isThere(state) && `CPU ${state.cpu}%, memory ${state.memory}%, ${count(state.pods, "pod")}`;
  return [node.name, state.status, fill, mark?.label, ...(mark?.lines ?? [])].filter(Boolean).join("\n");
}

/**
 * The keyboard reaches these nodes by search.
 * @type {(tiles: Tile[], columns: number) => SVGElement}
 */
export function squares(tiles, columns) {
  /** @param {number} i */
  const corner = (i) => `M${(i % columns) * PITCH + 1} ${Math.floor(i / columns) * PITCH + 1}`;
  /** @param {number} i */
  const level = (i) => (Math.min(Math.max(tiles[i].state.cpu, tiles[i].state.memory), 100) * SIDE) / 100;
  const groups = [...Map.groupBy(tiles.keys(), (i) => looks(tiles[i]))].map(([look, some]) => {
    /** @type {(name: string, trace: (i: number) => string) => SVGElement} */
    const path = (name, trace) => shape("path", { class: name, d: some.map((i) => corner(i) + trace(i)).join("") });
    const sign = Object.keys(SIGNS).find((name) => look.split(" ").includes(name));
    return shape(
      "g",
      { class: `node ${look}` },
      path("box", () => `h${SIDE}v${SIDE}h-${SIDE}z`),
      sign ? path("sign", () => SIGNS[sign]) : path("level", (i) => `m0 ${SIDE}h${SIDE}v-${level(i)}h-${SIDE}z`),
    );
  });

  const title = shape("title", {});
  const link = shape("a", { tabindex: -1 }, title, shape("rect", { width: "100%", height: "100%" }));
  /** @param {PointerEvent} event */
  const aim = ({ clientX, clientY }) => {
    const { x, y, width } = picture.getBoundingClientRect();
    const [column, row] = [clientX - x, clientY - y].map((offset) => Math.floor((offset * columns) / width));
    const tile = tiles[row * columns + column];
    title.textContent = tile ? describe(tile) : "";
    if (tile) link.setAttribute("href", tile.href());
    else link.removeAttribute("href");
  };
  const viewBox = `0 0 ${columns * PITCH} ${Math.ceil(tiles.length / columns) * PITCH}`;
  const picture = shape("svg", { class: "squares", viewBox, "aria-hidden": "true", onpointermove: aim, onpointerdown: aim }, groups, link);
  return picture;
}
