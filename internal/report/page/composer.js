import { button, el, redraw } from "berth/dom";
import { canScale, EXAMPLE_TAINT, NODE_STEPS, ofNodes, ofPool, ofZone, scale } from "berth/steps";

/** @import {Layout} from "berth/layout" */

/** @type {(name: string, control: HTMLElement) => HTMLLabelElement} */
export const field = (name, control) => el("label", {}, el("span", {}, name), control);

/** @type {(values: string[]) => Child} */
const options = (values) => values.map((value) => el("option", { value }, value));

/**
 * A form that writes one step.
 * @param {Layout} layout
 * @param {{play: (step: string) => void, add: (step: string) => void}} use
 */
export function composer(layout, use) {
  const verb = el("select", { name: "verb", onchange: () => adapt() }, options([...Object.keys(NODE_STEPS), "scale"]));
  const scope = el("select", { name: "scope", onchange: () => adapt() }, options(["node", "pool", "zone"]));
  const target = el("select", { name: "target", required: true });
  const taint = el("input", { name: "taint", value: EXAMPLE_TAINT, spellcheck: "false", autocapitalize: "off" });
  const replicas = el("input", { name: "replicas", type: "number", min: 0, value: 10 });
  const fields = { scope: field("Of a", scope), taint: field("Taint", taint), replicas: field("Replicas", replicas) };
  let offered = "";

  function adapt() {
    const { nodes = [], pools = [], workloads = [] } = layout.sheet ?? {};
    const scales = verb.value === "scale";
    [fields.scope.hidden, fields.taint.hidden, fields.replicas.hidden] = [scales, verb.value !== "taint", !scales];
    const names = {
      workload: () => workloads.map((w) => w.workload).filter(canScale),
      node: () => nodes.map((node) => node.name),
      pool: () => pools.map((pool) => pool.name),
      zone: () => [...new Set(nodes.map((node) => node.zone))].sort(),
    }
      [/** @type {"workload"} */ (scales ? "workload" : scope.value)]()
      .filter(Boolean);
    if (names.join("\n") === offered) return; // or an open list would close
    const chosen = target.value;
    redraw(target, options(names));
    if (names.includes(chosen)) target.value = chosen;
    offered = names.join("\n");
  }

  function step() {
    if (verb.value === "scale") return scale(target.value, replicas.value);
    if (scope.value === "pool" && layout.sheet) return NODE_STEPS[verb.value](ofPool(layout.sheet, target.value), taint.value);
    return NODE_STEPS[verb.value](scope.value === "zone" ? ofZone(target.value) : ofNodes([target.value]), taint.value);
  }

  /** @param {Event} event */
  const onsubmit = (event) => {
    event.preventDefault();
    use.play(step());
  };
  const form = el(
    "form",
    { class: "composer", onsubmit },
    [field("Step", verb), fields.scope, field("Which", target), fields.taint, fields.replicas],
    el("button", { class: "primary" }, "Try it"),
    button("Add to the runbook", () => form.reportValidity() && use.add(step())),
  );
  layout.addEventListener("change", () => form.isConnected && adapt());
  return { form, adapt };
}
