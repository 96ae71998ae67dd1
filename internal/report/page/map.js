import { blocks, warnings } from "berth/blocks";
import { el, measured, redraw } from "berth/dom";
import { grid } from "berth/grid";
import { partsOf, taintName } from "berth/names";
import { panelFor, reveal } from "berth/picked";
import { Question } from "berth/question";
import { link } from "berth/route";

/** @import {Layout} from "berth/layout" */

/** The cluster by pool and zone, beside whatever is picked on it. @type {(layout: Layout) => View} */
export function mapView(layout) {
  const drawing = el("div", { class: "drawing" });
  const [above, answer, below] = [el("div"), el("div", { class: "answer" }), el("div")];
  /** @type {Params} */
  let picked = {};
  /** @type {DetailSheet | undefined} */
  let detail;
  /** @type {Question<DetailSheet>} */
  const question = new Question((reply) => {
    detail = reply?.answer;
    redraw(answer, detail && blocks(detail.blocks));
    if (detail?.blocked || detail === undefined) drawNodes();
  });
  const panel = el("aside", { class: "panel", "aria-label": "What is picked" }, above, question.notice, answer, below);
  const element = el("div", { class: "split map" }, el("div", {}, layout.question.notice, drawing), panel);

  function drawNodes() {
    const { sheet } = layout;
    if (!sheet || !element.isConnected) return;
    const tiles = sheet.nodes.map((node, i) => ({
      node,
      state: node.states[0],
      href: () => link("map", { node: node.name }),
      mark: markOf(node, layout.tenants[i], picked, detail),
      pods: () => podsOn(layout.tenants[i], picked),
    }));
    const empty = tiles.length === 0 && el("p", {}, "The cluster has no nodes.");
    redraw(
      drawing,
      warnings(sheet.warnings),
      empty,
      grid(tiles, { pool: (name) => poolHeading(sheet, name), taint: (taint) => taintLink(taint, picked) }),
    );
  }

  function drawPanel() {
    if (!layout.sheet || !element.isConnected) return;
    const { head, rest } = panelFor(layout, layout.sheet, picked);
    redraw(above, head);
    redraw(below, rest);
  }

  layout.addEventListener("change", () => {
    drawNodes();
    drawPanel();
  });
  return {
    element,
    changed: () => question.refresh(),
    show(params) {
      picked = params;
      const about = ["workload", "node", "taint", "pool"].find((name) => params[name]);
      element.classList.toggle("has-pick", Boolean(about));
      if (!question.ask(about === "workload" ? "fit" : (about ?? ""), params)) drawNodes();
      drawPanel();
      reveal(panel, drawing, Boolean(about));
    },
  };
}

/** @type {(node: NodeSheet, tenants: Layout["tenants"][0], picked: Params, detail?: DetailSheet) => Mark | undefined} */
function markOf(node, tenants, { workload, pod, taint, pool, node: name }, detail) {
  if (name) return name === node.name ? { kind: "picked" } : undefined;
  if (taint) return { kind: node.states[0].taints?.includes(taint) ? "picked" : "aside" };
  if (pool) return pool === node.pool ? undefined : { kind: "aside" };
  if (!detail?.blocked) return undefined;
  const own = tenants.find((t) => t.placed.workload === workload)?.pods.filter((name) => !pod || name === pod).length;
  const here = own ? [`has ${own} of its pods`] : [];
  if (Object.hasOwn(detail.blocked, node.name)) return { kind: "no", label: "✕ Refuses", lines: [...detail.blocked[node.name].split("\n"), ...here] };
  return { kind: "yes", label: detail.chosen === node.name ? "✓ Fits best" : "✓ Fits", lines: here };
}

/** A workload keeps its hue, which only helps the eye. @param {string} text */
const hueOf = (text) => [...text].reduce((hash, letter) => (hash * 31 + letter.charCodeAt(0)) % 359, 7);

/** The keyboard passes over these, and finds them in the node's panel. @type {(tenants: Layout["tenants"][0], picked: Params) => Child} */
function podsOn(tenants, picked) {
  const chips = tenants
    .toSorted((a, b) => Number(a.placed.daemon ?? 0) - Number(b.placed.daemon ?? 0))
    .map(({ placed: { workload, daemon }, pods }) => {
      const times = pods.length > 1 ? ` ×${pods.length}` : "";
      const look = `pods ${daemon ? "daemon" : ""} ${workload === picked.workload ? "picked" : ""}`;
      const chip = el("a", { class: look, href: link("map", { workload }), title: workload + times, tabindex: -1 }, partsOf(workload).name + times);
      return measured(chip, { hue: hueOf(workload), pods: Math.min(pods.length, 12) });
    });
  return el("div", { class: "tenants" }, chips);
}

/** @type {(sheet: MapSheet, name: string) => Child} */
const poolHeading = (sheet, name) => [
  el("h2", {}, name ? el("a", { href: link("map", { pool: name }), "data-key": `pool ${name}` }, name) : "No pool"),
  el("span", { class: "faint" }, sheet.pools.find((pool) => pool.name === name)?.about),
];

/** @type {(taint: string, picked: Params) => Child} */
const taintLink = (taint, picked) =>
  el(
    "a",
    { class: `taint ${taint === picked.taint ? "picked" : ""}`, href: link("map", { taint }), title: taint, "data-key": `taint ${taint}` },
    taintName(taint),
  );
