import { composer, field } from "berth/composer";
import { el } from "berth/dom";
import { askedPlan } from "berth/plan";
import { link } from "berth/route";

/** @import {Layout} from "berth/layout" */

/** A step or a runbook, played on a copy of the cluster. @type {(layout: Layout) => View} */
export function whatIfView(layout) {
  const plan = askedPlan();
  const runbook = el("textarea", {
    name: "runbook",
    rows: 3,
    required: true,
    spellcheck: "false",
    autocapitalize: "off",
    placeholder: "cordon NODE\nwait 5m\ndrain NODE --ignore-daemonsets",
  });
  /** @param {string} steps */
  const play = (steps) => {
    chosenHere = steps;
    plan.ask();
    location.hash = link("what-if", { steps });
    plan.ask(steps);
  };
  /** @param {string} step */
  const add = (step) => {
    runbook.value = `${runbook.value.trimEnd()}\n${step}`.trimStart();
    typed.open = true;
  };
  /** @param {Event} event */
  const onsubmit = (event) => {
    event.preventDefault();
    play(runbook.value.trim());
  };
  const { form, adapt } = composer(layout, { play, add });
  const typed = el(
    "details",
    {},
    el("summary", {}, "Runbook"),
    el(
      "form",
      { class: "runbook", onsubmit },
      field("One step a line, as kubectl or berth plan takes it", runbook),
      el("button", { class: "primary" }, "Try the runbook"),
    ),
  );
  const intro = el("p", { class: "faint" }, "A change is played on a copy, on a virtual clock. The cluster itself is never written to.");
  const asking = el("details", { class: "card asking", open: true }, el("summary", {}, "Choose a change to try"), form, typed);
  /** @type {string | undefined} */
  let shown;
  let chosenHere = "";
  return {
    element: el("div", { class: "what-if" }, asking, intro, plan.element),
    changed: plan.changed,
    show(params) {
      adapt();
      if (params.steps !== shown) {
        runbook.value = params.steps ?? "";
        typed.open ||= runbook.value.includes("\n");
        asking.open = !params.steps || (params.steps === chosenHere && matchMedia("(min-width: 60rem)").matches);
      }
      shown = params.steps;
      intro.hidden = Boolean(shown);
      plan.ask(shown, params);
    },
  };
}
