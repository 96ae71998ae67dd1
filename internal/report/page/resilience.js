import { el, redraw } from "berth/dom";
import { askedPlan } from "berth/plan";
import { link } from "berth/route";

const DOMAINS = ["zone", "pool", "node"];

/** Each failure of one kind, the worst first. @returns {View} */
export function resilienceView() {
  const plan = askedPlan();
  const choice = el("nav", { class: "tries", "aria-label": "What fails" });
  return {
    element: el("div", { class: "column resilience" }, choice, plan.element),
    changed: plan.changed,
    show({ each = "" }) {
      const chosen = DOMAINS.includes(each) ? each : DOMAINS[0];
      /** @param {string} each */
      const option = (each) =>
        el("a", { class: "button", href: link("resilience", { each }), "aria-current": each === chosen && "true", "data-key": each }, each);
      redraw(choice, "Lose each ", DOMAINS.map(option));
      plan.ask(`fail nodes --each ${chosen}`);
    },
  };
}
