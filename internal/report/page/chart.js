import { el, measured, shape } from "berth/dom";
import { breakable, workloadName } from "berth/names";

/** The time before the first step takes a margin on the left, and that after the last event one on the right. @type {(sheet: PlanSheet, seconds: number) => number} */
export const across = (sheet, seconds) => (seconds < 0 ? 3 : 6 + (88 * seconds) / (sheet.seconds || 1));

/**
 * Charts a workload's ready pods. The cursor takes its place from the `--now` of an element above.
 * @type {(sheet: PlanSheet, w: WorkloadSheet, href: string) => {element: HTMLElement, at: (seconds: number) => void}}
 */
export function chart(sheet, w, href) {
  const series = w.ready ?? [];
  const top = series.reduce((most, [, n]) => Math.max(most, n), Math.max(1, w.wanted, w.readyBefore));
  const y = (/** @type {number} */ n) => 98 - (94 * n) / top;
  const path = `M0 ${y(w.readyBefore)}${series.map(([at, n]) => `H${across(sheet, at)}V${y(n)}`).join("")}H100`;
  const numbers = `${w.readyBefore} ready before, ${w.readyAtWorst} at worst, ${w.readyAfter} after`;
  const ready = el("span", { class: "ready" });
  const element = el(
    "figure",
    { class: `card ${w.badNews ? "harmed" : ""}`, "data-workload": w.workload },
    el("figcaption", {}, el("a", { href, title: w.workload }, workloadName(w.workload)), ready),
    el("p", { class: w.badNews ? "outcome bad" : "outcome" }, w.badNews && "✕ ", w.outcome),
    el(
      "div",
      { class: "plot" },
      shape(
        "svg",
        { viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": numbers },
        shape("path", { class: "area", d: `${path}V100H0Z` }),
        shape("line", { class: "wanted", x1: 0, x2: 100, y1: y(w.wanted), y2: y(w.wanted) }),
        shape("path", { class: "edge", d: path }),
      ),
    ),
    el(
      "div",
      { class: "axis", "aria-hidden": "true" },
      sheet.ticks.map((tick) => measured(el("span", {}, tick.label), { at: across(sheet, tick.at) })),
    ),
    w.badNews &&
      el(
        "div",
        { class: "reasons" },
        el("p", { class: "faint" }, numbers),
        w.reasons.map((reason) => el("p", {}, breakable(reason))),
      ),
  );
  return {
    element,
    at(seconds) {
      ready.textContent = `${series.findLast(([at]) => at <= seconds)?.[1] ?? w.readyBefore} ready`;
    },
  };
}
