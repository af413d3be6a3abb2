// What is on screen is in the URL's fragment, as #/page?name=value. It can be shared, and no server logs it.

import { redraw } from "./screen.js";

export const route = { page: "", params: {} };

export function link(page, params = {}) {
  return `#/${page}${queryString(params)}`;
}

/** A link to this page with some parameters changed. */
export function here(changes) {
  return link(route.page, { ...route.params, ...changes });
}

export function go(href, { replace = false } = {}) {
  history[replace ? "replaceState" : "pushState"](null, "", href);
  read();
}

/** A list gives its name once for each value. */
export function queryString(params) {
  const pairs = Object.entries(params).flatMap(([name, values]) => [values].flat().map((value) => [name, value]));
  const text = String(new URLSearchParams(pairs.filter(([, value]) => value != null && value !== "")));
  return text && `?${text}`;
}

function read() {
  const [, page, query] = location.hash.match(/^#?\/?([^?]*)\??(.*)/);
  Object.assign(route, { page: page || "live", params: Object.fromEntries(new URLSearchParams(query)) });
  redraw();
}

addEventListener("hashchange", read);
read();
