// The page of `berth plan -o html`, which holds its answer and asks nothing.
import { el, redraw } from "berth/dom";
import { planOf } from "berth/plan";
import { follow, link, route } from "berth/route";

/** @type {(plan: PlanSheet, failures: Record<string, PlanSheet>, main: HTMLElement) => void} */
export function saved(plan, failures, main) {
  /** @type {{sheet: PlanSheet, view: View} | undefined} */
  let shown;
  follow(() => {
    const { params } = route();
    const sheet = params.failure && Object.hasOwn(failures, params.failure) ? failures[params.failure] : plan;
    if (shown?.sheet !== sheet) {
      shown = { sheet, view: planOf(sheet, ({ step }) => (Object.hasOwn(failures, step) ? link("plan", { failure: step }) : undefined)) };
      redraw(
        main,
        sheet !== plan && el("p", { class: "tries" }, el("a", { class: "button", href: link("plan") }, "← All failures")),
        shown.view.element,
      );
      scrollTo(0, 0);
    }
    shown.view.show(params);
  });
}
