// A view asks for what it needs with use(), each time that it is drawn. What no view asks for any more is dropped.

import { request, withQuery } from "./api.js";
import { redraw } from "./screen.js";

const RETRY_SECONDS = 5;
const resources = new Map();
const states = new Map();
const derivations = new WeakMap();
let used = new Set();

/**
 * Gives {data, error, loadedAt, load()}. After a failed refresh it has both the error and the earlier data.
 * `every` is the seconds between refreshes, and it is also loaded again whenever `revision` changes.
 */
export function use(url, query, { every, revision } = {}) {
  const address = withQuery(url, query);
  if (!resources.has(address)) resources.set(address, new Resource(address));
  const resource = resources.get(address);
  used.add(address);
  resource.want(every, revision);
  return resource;
}

/** An object for what a page must remember outside the address. It `isDropped` with the page, or with the key. */
export function held(name) {
  if (!states.has(name)) states.set(name, {});
  used.add(name);
  return states.get(name);
}

/** `make(data)`, worked out once for the same data. `make` must be the same function each time. */
export function derived(data, make) {
  if (!derivations.has(data)) derivations.set(data, new WeakMap());
  const made = derivations.get(data);
  if (!made.has(make)) made.set(make, make(data));
  return made.get(make);
}

/** Draws a view, and then forgets what it did not use. */
export function tracking(view) {
  used = new Set();
  const drawn = view();
  for (const [address, resource] of resources) {
    if (!used.has(address)) {
      resource.stop();
      resources.delete(address);
    }
  }
  for (const [name, state] of states) if (!used.has(name)) state.isDropped = states.delete(name);
  return drawn;
}

/** After a change: loads again what is on screen from these paths. */
export function refresh(...prefixes) {
  for (const [address, resource] of resources) {
    if (prefixes.some((prefix) => address.startsWith(prefix))) resource.load();
  }
}

class Resource {
  #turn = 0;
  #timer;
  #every;
  #revision;
  isDue = false;

  constructor(address) {
    this.address = address;
  }

  want(every, revision) {
    const isNews = !this.#turn || revision !== this.#revision || every < (this.#every ?? Infinity);
    if (!every && this.#every) clearTimeout(this.#timer);
    [this.#every, this.#revision] = [every, revision];
    if (isNews) this.load();
  }

  load = async () => {
    const turn = this.stop();
    const outcome = await request("GET", this.address).then(
      (data) => ({ data, error: null, loadedAt: Date.now() }),
      (error) => ({ error, data: error.isPassing ? this.data : undefined }),
    );
    if (turn !== this.#turn) return;
    Object.assign(this, outcome);
    const seconds = this.error?.isPassing ? Math.min(RETRY_SECONDS, this.#every ?? Infinity) : this.#every;
    if (seconds) this.#timer = setTimeout(() => (document.hidden ? (this.isDue = true) : this.load()), seconds * 1000);
    redraw();
  };

  stop() {
    clearTimeout(this.#timer);
    this.isDue = false;
    return ++this.#turn;
  }
}

document.addEventListener("visibilitychange", () => {
  for (const resource of resources.values()) if (resource.isDue) resource.load();
});
