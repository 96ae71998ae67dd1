import { el } from "berth/dom";

/** @type {(n: number, noun: string) => string} */
export const count = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;

/** Takes "namespace/kind/name" apart. @param {string} path */
export function partsOf(path) {
  const [namespace, kind, ...name] = path.split("/");
  return { namespace, kind, name: name.join("/") };
}

/** Lets a long name break where it has a joint, so that it need not be cut. @type {(name: string) => Child} */
export const breakable = (name) => name.split(/(?<=[/=:])/).map((part, i) => [i > 0 && el("wbr"), part]);

/** @type {(path: string) => Child} */
export function workloadName(path) {
  const { namespace, name } = partsOf(path);
  return [el("span", { class: "faint" }, `${namespace}/`), el("wbr"), name];
}

/** Leaves out the prefix of the taints that Kubernetes sets. @param {string} taint */
export const taintName = (taint) => breakable(taint.replace(/^node\.kubernetes\.io\//, ""));

/** Makes one word of a runbook's line. @param {string} word */
export const quoted = (word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'"'"'`)}'`);
