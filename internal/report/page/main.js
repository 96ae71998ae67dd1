import { button, el } from "berth/dom";
import { live } from "berth/live";
import { saved } from "berth/saved";

/** @type {Start} */
const start = JSON.parse(document.getElementById("start")?.textContent ?? "");
const currency = el("span", { class: "currency" }, start.plan && `as of ${start.plan.asOf}`);
const header = el(
  "header",
  { class: "top" },
  el("div", { class: "about" }, el("h1", {}, el("span", { class: "brand" }, "Berth "), start.cluster), currency),
);
const main = el("main", { tabindex: -1 });
document.body.append(
  button("Skip to the content", () => main.focus(), { class: "skip" }),
  header,
  main,
);

if (start.plan) saved(start.plan, start.failures ?? {}, main);
else live(start, { header, currency, main });

addEventListener("keydown", (event) => {
  if (event.key !== "/" || document.activeElement?.matches("input:not([type=range]), textarea, select")) return;
  event.preventDefault();
  [...document.querySelectorAll("input")].find((input) => input.role === "combobox")?.focus();
});

// Paper cannot be unfolded.
addEventListener("beforeprint", () => {
  const closed = [...document.querySelectorAll("details")].filter((details) => !details.open);
  for (const details of closed) details.open = true;
  for (const more of document.querySelectorAll("button")) while (more.matches(".plan .more") && !more.hidden) more.click();
  addEventListener("afterprint", () => closed.forEach((details) => void details.removeAttribute("open")), { once: true });
});
