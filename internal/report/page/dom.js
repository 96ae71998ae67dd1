// Text comes from a cluster, so it only ever goes into text nodes and attributes. The page's policy forbids the rest.

/** @typedef {Record<string, string | number | boolean | undefined | ((event: any) => void)>} Attributes */

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice("on".length), value);
    else if (value !== undefined && value !== false) element.setAttribute(name, value === true ? "" : String(value));
  }
  append(element, children);
  return element;
}

/** @type {(parent: ParentNode, child: Child) => void} */
function append(parent, child) {
  if (Array.isArray(child)) for (const each of child) append(parent, each);
  else if (child) parent.append(child);
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export const el = (tag, attributes = {}, ...children) => build(document.createElement(tag), attributes, children);

/** @type {(tag: string, attributes: Attributes, ...children: Child[]) => SVGElement} */
export const shape = (tag, attributes, ...children) => build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** @type {(label: Child, onclick: () => void, attributes?: Attributes) => HTMLButtonElement} */
export const button = (label, onclick, attributes) => el("button", { type: "button", onclick, ...attributes }, label);

/**
 * Replaces an element's content. The focus stays with whatever has the same `data-key`.
 * @type {(parent: Element, ...children: Child[]) => void}
 */
export function redraw(parent, ...children) {
  const key = parent.contains(document.activeElement) && document.activeElement?.getAttribute("data-key");
  parent.replaceChildren();
  append(parent, children);
  const twin = key && parent.querySelector(`[data-key="${CSS.escape(key)}"]`);
  if (twin instanceof HTMLElement) twin.focus({ preventScroll: true });
}

/**
 * Gives the style sheet some numbers.
 * @type {<E extends HTMLElement>(element: E, numbers: Record<string, number>) => E}
 */
export function measured(element, numbers) {
  for (const [name, value] of Object.entries(numbers)) element.style.setProperty(`--${name}`, String(value));
  return element;
}

/**
 * Draws the first items of a long list, and more when they are asked for.
 * @type {<T>(parent: HTMLElement, items: T[], atOnce: number, draw: (item: T) => Child) => HTMLElement}
 */
export function paged(parent, items, atOnce, draw) {
  let shown = 0;
  const next = () => {
    append(parent, items.slice(shown, shown ? shown * 4 : atOnce).map(draw));
    shown = shown ? shown * 4 : atOnce;
    more.hidden = shown >= items.length;
    more.textContent = `Show more (${(items.length - shown).toLocaleString("en")} left)`;
  };
  const more = button("", next, { class: "more" });
  next();
  return el("div", {}, parent, more);
}
