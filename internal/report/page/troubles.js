import { badge, blocks, command, warnings } from "berth/blocks";
import { el, redraw } from "berth/dom";
import { Question } from "berth/question";
import { link, remember } from "berth/route";

/** What `berth why -A` finds, the worst first. @returns {View} */
export function troublesView() {
  const content = el("div");
  /** @type {Set<string>} */
  let open = new Set();
  /** @type {TroublesSheet | undefined} */
  let sheet;
  /** @type {Question<TroublesSheet>} */
  const question = new Question((reply) => {
    sheet = reply?.answer;
    draw();
  });

  /** @param {TroubleSheet} t */
  function entry(t) {
    const [subject, predicate] = t.text.split(/( \(.*|: .*)/s);
    const ontoggle = () => {
      if (details.open === open.has(t.id) || !details.isConnected || matchMedia("print").matches) return;
      if (!open.delete(t.id)) open.add(t.id);
      remember({ open: [...open].join("\n") || undefined });
    };
    const details = el(
      "details",
      { class: "card trouble", open: open.has(t.id), ontoggle },
      el(
        "summary",
        { "data-key": t.id },
        badge(t.severity),
        el("span", {}, el("b", {}, subject), predicate, t.next && el("span", { class: "next" }, t.next)),
      ),
      blocks(t.blocks),
      !t.workload.includes("/node/") &&
        el("p", { class: "tries" }, el("a", { class: "button", href: link("map", { workload: t.workload }) }, "See it on the map")),
    );
    return details;
  }

  const draw = () =>
    redraw(
      content,
      sheet && [el("h2", { class: "headline" }, sheet.summary), warnings(sheet.warnings), sheet.entries.map(entry), command(sheet.command)],
    );
  return {
    element: el("div", { class: "column troubles" }, question.notice, content),
    changed: () => question.refresh(),
    show(params) {
      open = new Set(params.open?.split("\n"));
      if (!question.ask("troubles")) draw();
      content.querySelector("details[open]")?.scrollIntoView({ block: "nearest" });
    },
  };
}
