"use strict";
// Names come from the cluster, so they only ever go into text nodes.
const data = JSON.parse(document.getElementById("data").textContent);
const byId = id => document.getElementById(id);
const CHARTS_AT_ONCE = 12, FOLD_ABOVE = 60, TILES_IN_A_FOLD = 100;
let now = -1;

function element(tag, className, ...children) {
  const e = document.createElement(tag);
  e.className = className;
  e.append(...children);
  return e;
}

function shape(tag, attributes) {
  const e = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) e.setAttribute(name, value);
  return e;
}

const count = (n, noun) => `${n} ${noun}${n === 1 ? "" : "s"}`;

// Charts. The time before the first step takes a margin on the left, and the time after the last event one on the right.

const x = seconds => seconds < 0 ? 3 : 6 + 88 * seconds / (data.seconds || 1);
const charts = [];

function addChart(w) {
  const top = w.ready.reduce((most, [, n]) => Math.max(most, n), Math.max(1, w.wanted));
  const y = n => 100 - 96 * n / top;
  const path = `M0 ${y(w.readyBefore)}` + w.ready.map(([at, n]) => `H${x(at)}V${y(n)}`).join("") + "H100";
  const cursor = shape("line", {class: "cursor", y1: 0, y2: 100});
  const numbers = `${w.readyBefore} before, ${w.readyAtWorst} at worst, ${w.readyAfter} after`;
  const svg = shape("svg", {viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": `${w.workload}: ${numbers}`});
  svg.append(
    shape("path", {class: "area", d: path + "V100H0Z"}),
    shape("line", {class: "wanted", x1: 0, x2: 100, y1: y(w.wanted), y2: y(w.wanted)}),
    shape("path", {class: "edge", d: path}), cursor);
  const ready = element("span", "count"), [namespace, kind, ...rest] = w.workload.split("/");
  const name = Object.assign(element("b", "", [namespace, ...rest].join("/")), {title: w.workload});
  byId("charts").append(element("figure", w.badNews ? "bad" : "",
    element("figcaption", "", name, ready), svg,
    element("p", "", `${kind}: ${w.readyBefore} → ${w.readyAtWorst} → ${w.readyAfter}`), element("p", "outcome", w.outcome)));
  charts.push(() => {
    ready.textContent = `${now < 0 ? w.readyBefore : w.ready.findLast(([at]) => at <= now)[1]} ready`;
    cursor.setAttribute("x1", x(now));
    cursor.setAttribute("x2", x(now));
  });
}

function addCharts(n) {
  data.workloads.slice(charts.length, charts.length + n).forEach(addChart);
  const left = data.workloads.length - charts.length;
  byId("more").hidden = left === 0;
  byId("more").textContent = `Show more of the ${count(left, "other workload")}`;
}

// Nodes

const stateOf = node => node.states.findLast(s => s.atSeconds <= now) ?? {status: "not there yet"};
const absent = state => state.status === "gone" || state.status === "not there yet";
const tone = state => absent(state) ? "absent" : {"silent": "dead", "not ready": "dead", "cordoned": "closed"}[state.status] ?? "";
const isFresh = (node, taint) => !node.states[0].taints?.includes(taint);

function fill(cpu, memory) {
  const bar = percent => {
    const full = element("i", "");
    full.style.width = `${Math.min(percent, 100)}%`;
    return element("span", "bar", full);
  };
  return element("div", "fill", `CPU ${cpu}%`, bar(cpu), `memory ${memory}%`, bar(memory));
}

function taintLine(taint, fresh, prefix = "") {
  const line = element("div", fresh ? "taint fresh" : "taint", prefix + taint.replace(/^[^=:]*\//, "") + (fresh ? " (new)" : ""));
  line.title = taint;
  return line;
}

function nodeTile(node) {
  const state = stateOf(node);
  const words = absent(state) ? state.status : [state.status, count(state.pods, "pod")].filter(Boolean).join(", ");
  const tile = element("div", `tile node ${tone(state)}`, element("div", "spread", element("b", "", node.name), element("span", "state", words)));
  if (!absent(state)) tile.append(fill(state.cpu, state.memory), ...(state.taints ?? []).map(taint => taintLine(taint, isFresh(node, taint))));
  return tile;
}

// poolTile sums up many nodes. The nodes themselves are drawn when asked for, those in trouble first.
function poolTile(nodes) {
  const sums = element("div", ""), list = element("div", "");
  const details = element("details", "", element("summary", "", "Nodes"), list);
  const tile = element("div", "", sums, details);
  const draw = () => {
    const statuses = new Map(), taints = new Map(), there = [];
    const tally = (map, key) => map.set(key, (map.get(key) ?? 0) + 1);
    for (const node of nodes) {
      const state = stateOf(node);
      if (!absent(state)) there.push(state);
      if (state.status) tally(statuses, state.status);
      for (const taint of state.taints ?? []) tally(taints, taint);
    }
    const sum = field => there.reduce((total, state) => total + state[field], 0);
    const mean = field => Math.round(sum(field) / (there.length || 1));
    tile.className = `tile pool ${["dead", "closed"].find(t => there.some(state => tone(state) === t)) ?? ""}`;
    sums.replaceChildren(
      element("div", "spread", element("b", "", count(there.length, "node")), count(sum("pods"), "pod")),
      element("div", "state", [...statuses].map(([status, n]) => `${n} ${status}`).join(", ")),
      fill(mean("cpu"), mean("memory")),
      ...[...taints].sort((a, b) => b[1] - a[1]).slice(0, 5).map(([taint, n]) => taintLine(taint, nodes.every(node => isFresh(node, taint)), `${n} × `)));
    if (!details.open) return;
    const changed = node => node.states.findLastIndex(s => s.atSeconds <= now) !== 0;
    const shown = nodes.toSorted((a, b) => !stateOf(a).status - !stateOf(b).status || changed(b) - changed(a)).slice(0, TILES_IN_A_FOLD);
    list.replaceChildren(...shown.map(nodeTile), nodes.length > shown.length ? `and ${nodes.length - shown.length} more` : "");
  };
  details.addEventListener("toggle", draw);
  return [tile, draw];
}

const cells = [];

function addNodes() {
  const heading = (scope, text) => Object.assign(element("th", "", text), {scope});
  const zones = [...new Set(data.nodes.map(node => node.zone))].sort();
  byId("nodes").append(element("tr", "", element("th", ""), ...zones.map(zone => heading("col", zone || "no zone"))));
  for (const [pool, members] of [...Map.groupBy(data.nodes, node => node.pool)].sort(([a], [b]) => a.localeCompare(b))) {
    const row = element("tr", "", heading("row", pool || "no pool"));
    const byZone = Map.groupBy(members, node => node.zone);
    for (const zone of zones) {
      const nodes = byZone.get(zone) ?? [], cell = row.appendChild(element("td", ""));
      if (data.nodes.length > FOLD_ABOVE && nodes.length > 1) {
        const [tile, draw] = poolTile(nodes);
        cell.append(tile);
        cells.push(draw);
      } else {
        cells.push(() => cell.replaceChildren(...nodes.map(nodeTile)));
      }
    }
    byId("nodes").append(row);
  }
}

// The slider stops at each moment in which something happens.

function show() {
  const moment = data.moments[byId("time").value];
  now = moment.at;
  byId("now").textContent = moment.label;
  byId("time").setAttribute("aria-valuetext", moment.label);
  byId("happening").replaceChildren(...moment.lines.map(line => Object.assign(element("li", "", line), {title: line})));
  for (const draw of [...charts, ...cells]) draw();
}

addCharts(CHARTS_AT_ONCE);
addNodes();
byId("more").addEventListener("click", () => { addCharts(4 * CHARTS_AT_ONCE); show(); });
byId("time").max = data.moments.length - 1;
byId("time").value = byId("time").max;
byId("time").addEventListener("input", show);
byId("workloads").hidden = data.workloads.length === 0;
byId("replicas")?.setAttribute("hidden", "");
byId("replay").hidden = false;
show();
