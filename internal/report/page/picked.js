// The map's panel around the server's answer: a title, steps to try, and links to what is near.
import { el, paged } from "berth/dom";
import { breakable, count, partsOf, workloadName } from "berth/names";
import { link } from "berth/route";
import { canScale, EXAMPLE_TAINT, NODE_STEPS, ofNodes, ofPool, scale } from "berth/steps";

/** @import {Layout} from "berth/layout" */

const AT_ONCE = 100;
const PENDING = -1;

/** @type {(layout: Layout, sheet: MapSheet, picked: Params) => {head: Child, rest?: Child}} */
export function panelFor(layout, sheet, { workload, pod, node, taint, pool }) {
  if (workload) {
    const placed = sheet.workloads.find((w) => w.workload === workload);
    const twice = Math.max(1, 2 * (placed?.pods.length ?? 0));
    const owner = pod && el("p", {}, "Of ", el("a", { href: link("map", { workload }) }, workloadName(workload)));
    return {
      head: [
        title(pod ? "pod" : partsOf(workload).kind, pod ?? workloadName(workload), link("map")),
        owner,
        canScale(workload) && tries({ [`scale to ${twice}`]: scale(workload, twice) }),
      ],
      rest: placed && podList(sheet, placed),
    };
  }
  if (node) {
    const tenants = layout.tenants[sheet.nodes.findIndex((n) => n.name === node)] ?? [];
    return {
      head: [title("node", breakable(node), link("map")), nodeTries(ofNodes([node]))],
      rest: tenants.length > 0 && [el("h3", {}, "Its workloads"), list(tenants, (t) => workloadRow(t.placed, count(t.pods.length, "pod")))],
    };
  }
  if (taint) return { head: title("taint", breakable(taint), link("map")) };
  if (pool) return { head: [title("pool", pool, link("map")), nodeTries(ofPool(sheet, pool))] };
  const unplaced = (/** @type {Placed} */ w) => w.on.filter((node) => node === PENDING).length;
  return {
    head: [
      el("h2", {}, count(sheet.workloads.length, "workload")),
      el("p", { class: "faint" }, "Pick one to see where it may go. Pick a node, a pool or a taint on the map."),
    ],
    rest: list(
      sheet.workloads.toSorted((a, b) => Math.sign(unplaced(b)) - Math.sign(unplaced(a))),
      (w) => workloadRow(w, unplaced(w) ? el("span", { class: "bad" }, `${unplaced(w)} Pending`) : `${w.ready}/${w.pods.length} ready`),
    ),
  };
}

/** @type {(kind: string, name: Child, closing: string) => Child} */
export const title = (kind, name, closing) =>
  el(
    "header",
    {},
    el("h2", {}, el("small", {}, kind), name),
    el("a", { class: "close", href: closing, "aria-label": "Close", "data-key": "close" }, "✕"),
  );

/** @type {<T>(items: T[], draw: (item: T) => Child) => Child} */
export const list = (items, draw) => paged(el("ul", { class: "rows" }), items, AT_ONCE, (item) => el("li", {}, draw(item)));

/** @type {(placed: Placed, aside: Child) => Child} */
const workloadRow = ({ workload }, aside) => [
  el("a", { href: link("map", { workload }), title: workload, "data-key": workload }, workloadName(workload)),
  el("small", {}, aside),
];

/** @type {(sheet: MapSheet, placed: Placed) => Child} */
function podList(sheet, { workload, pods, on }) {
  /** @param {number} i */
  const row = (i) => {
    const node = sheet.nodes[on[i]];
    return [
      el("a", { href: link("map", { workload, pod: pods[i] }), "data-key": pods[i] }, pods[i]),
      el(
        "small",
        {},
        node
          ? el("a", { href: link("map", { node: node.name }) }, node.short)
          : el("span", { class: "bad" }, on[i] === PENDING ? "Pending" : "its node is not seen"),
      ),
    ];
  };
  return pods.length > 0 && [el("h3", {}, count(pods.length, "pod")), list([...pods.keys()], row)];
}

/** @param {Record<string, string>} steps by their labels */
const tries = (steps) =>
  el(
    "p",
    { class: "tries" },
    "What if: ",
    Object.entries(steps).map(([label, steps]) => el("a", { class: "button", href: link("what-if", { steps }), "data-key": label }, label)),
  );

/** @param {string} nodes */
const nodeTries = (nodes) => tries(Object.fromEntries(Object.entries(NODE_STEPS).map(([verb, line]) => [verb, line(nodes, EXAMPLE_TAINT)])));

/**
 * Brings what was picked into sight: its node, and on a narrow screen, where it stands in line, the panel.
 * @type {(panel: HTMLElement, drawing: HTMLElement, any: boolean) => void}
 */
export function reveal(panel, drawing, any) {
  panel.scrollTop = 0;
  if (!any) return;
  if (getComputedStyle(panel).position === "sticky") drawing.querySelector(".node.picked, figure.picked")?.scrollIntoView({ block: "nearest" });
  else panel.scrollIntoView();
  if (document.activeElement === document.body) panel.querySelector("a")?.focus({ preventScroll: true });
}
