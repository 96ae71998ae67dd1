import { badge, blocks, command, toneOf } from "berth/blocks";
import { el, paged, redraw } from "berth/dom";
import { playback } from "berth/playback";
import { Question } from "berth/question";
import { link, route } from "berth/route";

const FAILURES_AT_ONCE = 25;

/**
 * Draws a plan's answer.
 * @param {PlanSheet} sheet
 * @param {(failure: FailureSheet) => string | undefined} linkTo leads to a failure's own plan, if there is one
 * @returns {View}
 */
export function planOf(sheet, linkTo) {
  const [worst, rest] = sheet.summary.replace(/^(Harmful|Harmless|Unknown)[:.] /, "").split(/(?<=\.) (.*)/s);
  const verdict = el(
    "header",
    { class: `card verdict ${toneOf(sheet.verdict)}` },
    el("h2", {}, badge(sheet.verdict), " ", worst),
    el("p", {}, rest),
    command(sheet.command),
    el("small", { class: "faint" }, `The cluster as of ${sheet.asOf}.`),
  );
  const sections = sheet.sections.map((s) => el("details", { class: "card section", open: !s.aside }, el("summary", {}, s.title), blocks(s.blocks)));
  if (sheet.failures) {
    const ranked = paged(el("ol", { class: "failures" }), sheet.failures, FAILURES_AT_ONCE, (f) => failure(f, linkTo(f)));
    return { element: el("div", { class: "plan column" }, verdict, ranked, sections), show() {} };
  }
  const played = playback(sheet, sections);
  return { element: el("div", { class: "plan" }, verdict, played.element), show: played.show };
}

/** @type {(failure: FailureSheet, href?: string) => Child} */
const failure = (f, href) =>
  el(
    "li",
    { class: "card failure" },
    badge(f.verdict),
    el(
      "div",
      {},
      el("h3", {}, href ? el("a", { href }, f.name) : f.name),
      el("p", {}, f.summary.replace(`${f.verdict}: `, "")),
      !href && command(f.command),
    ),
  );

/** A plan that the server works out. It stays as it is while the cluster changes, and says so. */
export function askedPlan() {
  const content = el("div");
  /** @type {View | undefined} */
  let drawn;
  /** @type {Question<PlanSheet>} */
  const question = new Question((reply) => {
    drawn = reply && planOf(reply.answer, ({ steps }) => link("what-if", { steps }));
    redraw(content, drawn?.element);
    if (content.isConnected) drawn?.show(route().params);
  });
  question.onOutdated = () => question.offerAgain();
  return {
    element: el("div", {}, question.notice, content),
    changed: question.onOutdated,
    /** @type {(steps?: string, params?: Params) => void} */
    ask(steps, params = {}) {
      if (!question.ask(steps ? "plan" : "", { steps })) drawn?.show(params);
    },
  };
}
