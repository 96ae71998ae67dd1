// The page of `berth ui`: its tabs, and how current they are.
import { el, redraw } from "berth/dom";
import { Layout } from "berth/layout";
import { mapView } from "berth/map";
import { resilienceView } from "berth/resilience";
import { follow, link, route } from "berth/route";
import { search } from "berth/search";
import { watch } from "berth/server";
import { troublesView } from "berth/troubles";
import { whatIfView } from "berth/whatif";

/** @type {(start: Start, frame: {header: HTMLElement, currency: HTMLElement, main: HTMLElement}) => void} */
export function live(start, { header, currency, main }) {
  const layout = new Layout();
  const tabs = Object.entries({
    map: { label: "Map", view: mapView(layout) },
    troubles: { label: "Troubles", view: troublesView() },
    "what-if": { label: "What if", view: whatIfView(layout) },
    resilience: { label: "Resilience", view: resilienceView() },
  }).map(([name, tab]) => ({ ...tab, name, outdated: false, anchor: el("a", { href: link(name) }, tab.label) }));
  const finder = search("Find a workload, pod or node", () => layout.findables());
  const alarm = el("div", { class: "alarm", role: "alert" });
  header.append(
    el(
      "nav",
      { "aria-label": "Views" },
      tabs.map((tab) => tab.anchor),
    ),
    finder,
  );
  header.after(alarm);

  // A view that is out of sight learns of a change when it is shown again.
  const catchUp = () => {
    for (const tab of tabs.filter((tab) => tab.outdated && tab.view.element.isConnected)) {
      tab.outdated = false;
      tab.view.changed?.();
    }
  };
  follow(() => {
    const { view, params } = route();
    const shown = tabs.find((tab) => tab.name === view) ?? tabs[0];
    for (const tab of tabs) tab.anchor.ariaCurrent = tab === shown ? "page" : null;
    if (!shown.view.element.isConnected) {
      main.replaceChildren(shown.view.element);
      scrollTo(0, 0);
    }
    document.title = `${shown.label} · ${start.cluster} · Berth`;
    catchUp();
    shown.view.show(params);
  });

  /** @type {Status | undefined} */
  let status;
  let cutOff = false;
  const tellCurrency = () => {
    const current = status?.live && !status.lost && !cutOff;
    currency.className = current ? "currency live" : "currency";
    redraw(currency, current && (status?.polled ? "polled, " : "live, "), layout.asOf && `${current ? "unchanged since" : "as of"} ${layout.asOf}`);
  };
  layout.addEventListener("change", tellCurrency);
  layout.question.ask("map");
  watch((news) => {
    const wasCutOff = cutOff;
    cutOff = news instanceof Error;
    if (news instanceof Error) {
      if (!wasCutOff) redraw(alarm, news.message);
    } else {
      redraw(alarm, news.lost && `The cluster has not answered since ${news.since}, so this is how it was then. Berth keeps trying. ${news.lost}`);
      if (news.live && (news.version !== (status?.version ?? layout.version) || wasCutOff)) {
        layout.question.refresh();
        for (const tab of tabs) tab.outdated = true;
        catchUp();
      }
      status = news;
    }
    tellCurrency();
  });
}
