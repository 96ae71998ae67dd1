// What a plan does to one pod, one workload or one node.
import { el } from "berth/dom";
import { breakable, partsOf, workloadName } from "berth/names";
import { list, title } from "berth/picked";
import { amended } from "berth/route";

/** Leads to one thing in this plan, or to none. @param {Params} what */
export const pick = (what) => amended({ workload: undefined, pod: undefined, node: undefined, ...what });

/** A pod with all that it replaces and is replaced by, in order. @type {(sheet: PlanSheet, pod?: string) => Journey[]} */
export function lineage({ journeys }, pod) {
  const line = [];
  let at = journeys.find((j) => j.pod === pod);
  while (at?.previous !== undefined) at = journeys[at.previous];
  for (; at; at = journeys[at.next ?? -1]) line.push(at);
  return line;
}

/** @type {(stops: Stop[]) => Child} */
const told = (stops) =>
  list(stops, (stop) => [
    el("a", { class: "when", href: amended({ at: String(stop.at) }), "data-key": `${stop.at} ${stop.text}` }, stop.label),
    el("span", {}, breakable(stop.text)),
  ]);

/** @type {(sheet: PlanSheet, heading: string, keep: (journey: Journey) => boolean) => Child} */
function pods(sheet, heading, keep) {
  const short = new Map(sheet.nodes.map((node) => [node.name, node.short]));
  const kept = sheet.journeys.filter(keep);
  /** @param {Journey} j */
  const row = (j) => {
    const heir = j.next === undefined ? undefined : sheet.journeys[j.next];
    const places = [j.from ?? j.to ?? "no node", heir && (heir.to ?? "Pending")].flatMap((name) => (name ? [short.get(name) ?? name] : []));
    return el(
      "div",
      {},
      el("a", { href: pick({ pod: j.pod }) }, j.pod),
      el("small", {}, j.stops.find((s) => s.move)?.label, " ", places.join(" → ")),
    );
  };
  return kept.length > 0 && [el("h3", {}, heading), list(kept, row)];
}

/** @type {(sheet: PlanSheet, picked: Params) => Child} */
export function story(sheet, { workload, pod, node }) {
  const line = lineage(sheet, pod);
  if (line.length) {
    const of = line[0].workload;
    return [
      title("pod", pod, pick({})),
      el("p", {}, "Of ", el("a", { href: pick({ workload: of }) }, workloadName(of))),
      line.map((j, i) => [el("h3", {}, i > 0 && "Replaced by ", j.pod), told(j.stops)]),
    ];
  }
  if (pod) return [title("pod", pod, pick({})), el("p", {}, "Nothing happens to it in this plan.")];
  if (workload) {
    const w = sheet.workloads.find((w) => w.workload === workload);
    return [
      title(partsOf(workload).kind, workloadName(workload), pick({})),
      w && [w.outcome, ...w.reasons].map((text) => el("p", {}, breakable(text))),
      pods(sheet, "Follow a pod", (j) => j.workload === workload && j.previous === undefined),
    ];
  }
  if (!node) return undefined;
  const parts = [
    Object.hasOwn(sheet.stories, node) && told(sheet.stories[node]),
    pods(sheet, "Pods that leave", (j) => j.from === node),
    pods(sheet, "Pods that arrive", (j) => j.to === node),
  ];
  return [title("node", breakable(node), pick({})), parts.some(Boolean) ? parts : el("p", {}, "Nothing happens to it.")];
}

/** @type {(sheet: PlanSheet) => Findable[]} */
export const findables = (sheet) => [
  ...[...new Set([...sheet.workloads, ...sheet.journeys].map((w) => w.workload))].map((workload) => {
    const { namespace, kind, name } = partsOf(workload);
    return { kind, name: `${namespace}/${name}`, href: () => pick({ workload }) };
  }),
  ...sheet.nodes.map(({ name }) => ({ kind: "node", name, href: () => pick({ node: name }) })),
  ...[...new Set(sheet.journeys.map((j) => j.pod))].map((pod) => ({ kind: "pod", name: pod, href: () => pick({ pod }) })),
];
