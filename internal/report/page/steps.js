// Turns a choice into a line of a runbook, as `berth plan` takes it.
import { partsOf, quoted } from "berth/names";

/** @param {string[]} names */
export const ofNodes = (names) => names.map(quoted).join(" ");

/** A pool that no label makes is given by its nodes. @type {(sheet: MapSheet, name: string) => string} */
export function ofPool(sheet, name) {
  const label = sheet.pools.find((pool) => pool.name === name)?.label;
  return label ? `-l ${quoted(`${label}=${name}`)}` : ofNodes(sheet.nodes.filter((node) => node.pool === name).map((node) => node.name));
}

/** @param {string} zone */
export const ofZone = (zone) => `-l ${quoted(`topology.kubernetes.io/zone=${zone}`)}`;

/** @type {Record<string, (nodes: string, taint: string) => string>} */
export const NODE_STEPS = {
  drain: (nodes) => `drain ${nodes} --ignore-daemonsets --delete-emptydir-data`,
  fail: (nodes) => `fail nodes ${nodes}`,
  taint: (nodes, taint) => `taint nodes ${nodes} ${quoted(taint)}`,
  replace: (nodes) => `replace nodes ${nodes}`,
};

export const EXAMPLE_TAINT = "maintenance=true:NoExecute";

/** @param {string} workload */
export const canScale = (workload) => ["deployment", "statefulset", "replicaset"].includes(partsOf(workload).kind);

/** @type {(workload: string, replicas: number | string) => string} */
export function scale(workload, replicas) {
  const { namespace, kind, name } = partsOf(workload);
  return `scale ${quoted(`${kind}/${name}`)} -n ${quoted(namespace)} --replicas=${quoted(String(replicas))}`;
}
