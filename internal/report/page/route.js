// All that a view shows follows from the address after "#", so that a link, Back and reload lead to the same.

export function route() {
  const [view, query] = location.hash.replace(/^#\/?/, "").split(/\?(.*)/s);
  return { view, params: /** @type {Params} */ (Object.fromEntries(new URLSearchParams(query))) };
}

/** @type {(view: string, params?: Params) => string} */
export function link(view, params = {}) {
  const query = new URLSearchParams();
  for (const [name, value] of Object.entries(params)) if (value !== undefined) query.set(name, value);
  return `#/${view}${query.size ? `?${query}` : ""}`;
}

/** Leads to this view, with some of its parameters changed. @param {Params} changes */
export function amended(changes) {
  const { view, params } = route();
  return link(view, { ...params, ...changes });
}

/** Notes what the view already shows, and adds no step for Back. @param {Params} changes */
export const remember = (changes) => history.replaceState(history.state, "", amended(changes));

/** @param {() => void} show */
export function follow(show) {
  addEventListener("hashchange", show);
  show();
}
