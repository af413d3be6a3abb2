// What is shown in place of data: loading, failed and empty.

import { h } from "../core/dom.js";
import { prose } from "../words/prose.js";
import { errorText, t } from "../words/text.js";

// The service's own sentence says which point, or what to install.
const EXPLAINED = [
  "unknown_point",
  "ambiguous_point",
  "no_route",
  "not_installed",
  "bad_input",
  "too_large",
  "too_many_jobs",
];

/** `draw(data)` once there is some. Data that could not be refreshed stays, under a note that says so. */
export function loaded(resource, draw, noModelHint = t("state.no_model.hint")) {
  if (resource.data === undefined) return resource.error ? failure(resource, noModelHint) : loading();
  return [resource.error && h("p.outdated", t("state.outdated")), draw(resource.data)];
}

export function loading() {
  return h(".loading", { role: "status", "aria-label": t("state.loading") }, h("i"), h("i"), h("i"));
}

export function empty(title, ...hints) {
  return h(
    ".empty",
    h("strong", title),
    hints.map((hint) => h("p", hint && withCode(hint))),
  );
}

/** What the service says to bear in mind. */
export function notices(sentences) {
  const line = (sentence) => h("p", withCode(plainTimes(prose(sentence))));
  return sentences.length > 0 && h(".notice.warn", sentences.map(line));
}

const plainTimes = (text) => text.replace(/(\d{4}-\d\d-\d\d)T([\d:]{8})[+-]\d\d:\d\d/g, "$1 $2");

const withCode = (text) => text.split("`").map((part, at) => (at % 2 ? h("code", part) : part));

function failure(resource, noModelHint) {
  const { error } = resource;
  if (error.code === "no_model") return empty(t("error.no_model"), noModelHint);
  const again = error.isPassing && resource.load && h("button", { onclick: () => resource.load() }, t("state.retry"));
  const words = EXPLAINED.includes(error.code)
    ? [h("strong", t(`refusal.${error.code}`)), h("p", withCode(prose(error.message)))]
    : h("strong", errorText(error));
  return h(".empty.failed", { role: "alert", title: error.message }, words, again);
}
