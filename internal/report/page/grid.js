import { el, measured } from "berth/dom";
import { breakable, count } from "berth/names";
import { KEY, squares } from "berth/squares";
import { fullTile, isThere, markText } from "berth/tile";

/** @import {Tile} from "berth/tile" */

/**
 * @typedef {object} Legends
 * @property {(pool: string) => Child} [pool] heads a pool
 * @property {(taint: string, node: NodeSheet) => Child} taint
 */

const FULL_TILES_UP_TO = 150;
const NAMED_PODS_UP_TO = 20;
const TAINTS_OF_A_LARGE_POOL = 6;

/** @type {(a: string, b: string) => number} */
const byName = new Intl.Collator("en", { numeric: true }).compare;

/**
 * Lays out nodes by pool and zone.
 * @param {Tile[]} tiles
 * @param {Legends} legends
 */
export function grid(tiles, legends) {
  const zones = [...new Set(tiles.map((t) => t.node.zone))].sort(byName);
  const pools = [...Map.groupBy(tiles, (t) => t.node.pool)].sort(([a], [b]) => byName(a, b));
  const large = tiles.length > FULL_TILES_UP_TO;
  const columns = large ? (tiles.length > 1000 ? 34 : 20) : 0;
  const drawn = pools.map(([name, members]) => pool(name, members, zones, columns, legends));
  const key = large && el("p", { class: "faint key" }, KEY);
  return measured(el("div", { class: `grid ${tiles.length > NAMED_PODS_UP_TO ? "dense" : ""}` }, drawn, key), { zones: Math.min(zones.length, 4) });
}

/**
 * Says once, in its heading, what all of its nodes share. With no columns of squares, it has full tiles.
 * @type {(name: string, members: Tile[], zones: string[], columns: number, legends: Legends) => Child}
 */
function pool(name, members, zones, columns, legends) {
  const large = columns > 0;
  const there = members.filter((t) => isThere(t.state));
  const carried = there.flatMap(({ node, state }) => state.taints?.map((taint) => ({ taint, node })) ?? []);
  const carriers = Map.groupBy(carried, (c) => c.taint);
  const shared = (/** @type {string} */ taint) => carriers.get(taint)?.length === there.length;
  const heading = [...carriers].filter(([taint]) => large || shared(taint)).sort((a, b) => b[1].length - a[1].length);
  const shown = large ? heading.slice(0, TAINTS_OF_A_LARGE_POOL) : heading;
  const refuses = members.every((t) => t.mark?.kind === "no");
  const said = (refuses && members[0].mark?.lines?.filter((line) => members.every((t) => t.mark?.lines?.includes(line)))) || [];

  /** @param {Tile} t */
  const ownTaints = (t) => t.state.taints?.filter((taint) => !shared(taint)).map((taint) => legends.taint(taint, t.node));
  /** @param {Tile[]} some */
  const draw = (some) =>
    large
      ? squares(some, columns)
      : el(
          "ul",
          { class: "tiles" },
          some.map((t) => fullTile(t, ownTaints(t), said)),
        );
  const byZone = Map.groupBy(members, (t) => t.node.zone);
  return el(
    "section",
    { class: "pool" },
    el(
      "header",
      {},
      legends.pool?.(name) ?? el("h3", {}, name || "No pool"),
      shown.map(([taint, on]) => el("span", {}, legends.taint(taint, on[0].node), !shared(taint) && ` on ${on.length}`)),
      heading.length > shown.length && `and ${count(heading.length - shown.length, "other taint")}`,
    ),
    said.length > 0 && markText(members.length > 1 ? "✕ On every node" : "✕", said),
    el(
      "div",
      { class: "zones" },
      zones.map((name) => zone(name, byZone.get(name) ?? [], large, draw)),
    ),
  );
}

/** @type {(name: string, members: Tile[], large: boolean, draw: (members: Tile[]) => Child) => Child} */
function zone(name, members, large, draw) {
  if (members.length === 0) return el("div", { class: "zone empty" });
  const tallies = large ? [(/** @type {Tile} */ t) => t.state.status, (/** @type {Tile} */ t) => t.mark?.label] : [];
  const sums = tallies.flatMap((keyOf) =>
    [...Map.groupBy(members, (t) => keyOf(t) ?? "")].filter(([key]) => key).map(([key, some]) => `${key}: ${some.length}`),
  );
  const about = large && el("span", {}, ` · ${[count(members.length, "node"), ...sums].join(" · ")}`);
  return el("div", { class: "zone" }, el("h4", {}, breakable(name || "no zone"), about), draw(members));
}
