import { across, chart } from "berth/chart";
import { el, measured, paged, redraw } from "berth/dom";
import { grid } from "berth/grid";
import { breakable, count, taintName } from "berth/names";
import { reveal } from "berth/picked";
import { remember, route } from "berth/route";
import { search } from "berth/search";
import { findables, lineage, pick, story } from "berth/story";
import { timebar } from "berth/timebar";

const CHARTS_AT_ONCE = 12;
const MOMENTS_AT_ONCE = 8;

/**
 * A plan over time: its workloads and nodes at one moment, and what is picked among them.
 * @type {(sheet: PlanSheet, sections: Child) => View}
 */
export function playback(sheet, sections) {
  let now = sheet.moments[0];
  /** @type {ReturnType<typeof chart>[]} */
  const charts = [];
  const [nodes, happening, told] = [el("div"), el("div", { class: "happening" }), el("div", { class: "story" })];
  const time = timebar(sheet.moments, (moment) => {
    remember({ at: String(moment.at) });
    draw(moment);
  });
  const figures = paged(el("div", { class: "charts" }), sheet.workloads, CHARTS_AT_ONCE, (w) => {
    charts.push(chart(sheet, w, pick({ workload: w.workload })));
    charts.at(-1)?.at(now.at);
    return charts.at(-1)?.element;
  });
  const workloads = el(
    "section",
    { class: "workloads" },
    sheet.workloads.length > 0 && [el("h2", {}, `Ready pods of ${count(sheet.workloads.length, "workload")}`), figures],
  );
  const panel = el("aside", { class: "panel", "aria-label": "What has happened, the latest first" }, told, happening);
  const rest = el("div", { class: "rest" }, sections, el("section", {}, el("h2", {}, "Nodes"), nodes));
  const bar = el(
    "div",
    { class: "timebar" },
    time.controls,
    search("Find in this plan", () => findables(sheet)),
  );
  const element = el("div", {}, bar, el("div", { class: "split played" }, workloads, panel, rest));

  /** @param {Moment} moment */
  function draw(moment) {
    now = moment;
    measured(figures, { now: across(sheet, now.at) });
    for (const [i, c] of charts.entries()) {
      c.at(now.at);
      c.element.querySelector("a")?.setAttribute("href", pick({ workload: sheet.workloads[i].workload }));
      c.element.classList.toggle("picked", sheet.workloads[i].workload === route().params.workload);
    }
    redraw(happening, paged(el("ol"), sheet.moments.filter((m) => m.at <= now.at).reverse(), MOMENTS_AT_ONCE, logged));
    redraw(told, story(sheet, route().params));
    redraw(nodes, grid(tilesAt(sheet, now.at, route().params), { taint: taintChip }));
  }

  let picked = "";
  return {
    element,
    show({ at, workload, pod, node }) {
      draw(time.seek(Number(at ?? Number.POSITIVE_INFINITY)));
      if (picked !== String([workload, pod, node])) reveal(panel, element, Boolean(workload ?? pod ?? node));
      picked = String([workload, pod, node]);
    },
  };
}

/** @param {Moment} moment */
const logged = ({ at, label, lines = [] }) =>
  el(
    "li",
    {},
    el("h3", {}, at < 0 ? "Before" : `At ${label}`),
    lines.map((line) => el("p", {}, breakable(line))),
  );

/** @type {(taint: string, node: NodeSheet) => Child} */
function taintChip(taint, node) {
  const fresh = node.states[0].atSeconds < 0 && !node.states[0].taints?.includes(taint);
  return el("span", { class: fresh ? "taint fresh" : "taint", title: taint }, taintName(taint), fresh && " (new)");
}

/** Marks the pods that have left and come so far: all, or those of what is picked. @type {(sheet: PlanSheet, now: number, picked: Params) => import("berth/tile").Tile[]} */
function tilesAt(sheet, now, { workload, pod, node: name }) {
  const followed = pod ? lineage(sheet, pod) : sheet.journeys.filter((j) => !workload || j.workload === workload);
  const moves = new Map(sheet.nodes.map((node) => [node.name, { leaves: 0, arrives: 0 }]));
  for (const j of followed) {
    for (const { move, at } of j.stops) {
      const tally = move && at <= now && moves.get((move === "leaves" ? j.from : j.to) ?? "");
      if (tally) tally[move]++;
    }
  }
  return sheet.nodes.map((node) => {
    const { leaves = 0, arrives = 0 } = moves.get(node.name) ?? {};
    const detail = [leaves && `${count(leaves, "pod")} out`, arrives && `${count(arrives, "pod")} in`].filter(Boolean).join(", ");
    const kind = name === node.name || (detail && (pod ?? workload)) ? "picked" : "moved";
    return {
      node,
      state: node.states.findLast((s) => s.atSeconds <= now) ?? { atSeconds: now, status: "not there yet", pods: 0, cpu: 0, memory: 0 },
      href: () => pick({ node: node.name }),
      mark: detail || kind === "picked" ? { kind, lines: detail ? [detail] : [] } : undefined,
    };
  });
}
