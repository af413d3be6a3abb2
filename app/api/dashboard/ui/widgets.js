// The small parts that pages are made of.

import { h } from "../core/dom.js";
import { go, here, link } from "../core/router.js";
import { NONE, percent } from "../words/format.js";
import { t } from "../words/text.js";

const EARLIEST = { date: "2000-01-01", "datetime-local": "2000-01-01T00:00" }; // so that half a year is not sent

export function card(name, title, body, ...tools) {
  return h("section.card", { key: name, class: name }, h("header", h("h2", title), tools), h(".body", body));
}

export function section(title, ...body) {
  return h("section.part", { key: title }, h("h3", title), body);
}

export function figure(label, value, { note, tone, href } = {}) {
  return h(
    href ? "a.figure" : ".figure",
    { class: tone, href },
    h("span", label),
    h("strong", value),
    note && h("small", note),
  );
}

export function facts(...pairs) {
  const given = pairs.filter((pair) => pair?.[1] != null && pair[1] !== false);
  return h(
    "dl.facts",
    given.map(([name, value]) => [h("dt", name), h("dd", value)]),
  );
}

export const badge = (text, tone) => h("span.badge", { class: tone }, text);

export const bar = (share, tone = "accent") => h("span.bar", { style: `--share: ${share}; --tone: var(--${tone})` });

/** The colour of a line on the map. */
export const swatch = (tone) => h("i.swatch", { style: `--tone: var(--${tone})` });

export const chance = (share, tone) => h("span.chance", bar(share, tone), h("b", percent(share)));

/** A column is [title, cell(row), class]. */
export function table(columns, rows, rowProps = () => ({})) {
  const shown = columns.filter(Boolean);
  return h(
    "table",
    h(
      "thead",
      h(
        "tr",
        shown.map(([title, , kind]) => h("th", { class: kind, scope: "col" }, title)),
      ),
    ),
    h(
      "tbody",
      rows.map((row) =>
        h(
          "tr",
          rowProps(row),
          shown.map(([, cell, kind]) => h("td", { class: kind }, cell(row))),
        ),
      ),
    ),
  );
}

export const closeLink = (changes) => h("a.close", { href: here(changes), "aria-label": t("action.close") }, "✕");

/** Links that each set one parameter of this page. `options` are [value, text]. */
export function choices(name, options, current, href = (value) => here({ [name]: value })) {
  const choice = ([value, text]) =>
    h("a", { href: href(value), "aria-current": String(value) === String(current) }, text);
  return h(".choices", { key: name }, options.map(choice));
}

/** A list that sets one parameter of this page, which goes back to its first page of results. */
export function filter(name, label, options, current = "") {
  const onchange = (event) => go(here({ [name]: event.target.value, cursor: null }));
  const listed = options.map(([value, text]) => h("option", { value }, text));
  return h("select", { key: name, id: `field-${name}`, name, "aria-label": label, value: current, onchange }, listed);
}

export function textFilter(name, label, value, placeholder = label) {
  const onchange = (event) => go(here({ [name]: event.target.value.trim(), cursor: null }));
  return h("input.short", {
    key: name,
    id: `field-${name}`,
    name,
    value,
    placeholder,
    "aria-label": label,
    onchange,
  });
}

/** The same file can be chosen again, since it may have changed. */
export function fileButton(name, text, take) {
  const onchange = ({ target }) => {
    if (target.files[0]) take(target.files[0]);
    target.value = "";
  };
  return h("label.button.file", h("input", { id: `field-${name}`, type: "file", onchange }), text);
}

export function timeInput(name, label, value, type = "datetime-local") {
  const onchange = ({ target }) =>
    target.validity.valid && go(here({ [name]: target.value, cursor: null }), { replace: true });
  return h("input", {
    key: name,
    id: `field-${name}`,
    name,
    type,
    value,
    min: EARLIEST[type],
    "aria-label": label,
    title: label,
    onchange,
  });
}

export function period({ since, until }, type = "date") {
  const input = (name, value) => timeInput(name, t(`period.${name}`), value, type);
  return h(".period", input("since", since), NONE, input("until", until));
}

export function pager(current, next) {
  if (!current && !next) return null;
  return h(
    ".pager",
    current && h("a.button", { href: here({ cursor: null }) }, t("pager.first")),
    next && h("a.button", { href: here({ cursor: next }) }, t("pager.next")),
  );
}

/** Calls `act` with the fields by name, and empties them if it gives something back. */
export function form(selector, act, ...fields) {
  const onsubmit = async (event) => {
    event.preventDefault();
    if (await act(Object.fromEntries(new FormData(event.target)))) event.target.reset();
  };
  return h(`form${selector}`, { onsubmit }, fields);
}

/** A mainland plate ends in the code of its colour, and is drawn in that colour. */
export function plate(vehicle) {
  if (!vehicle) return h("span.faint", t("vehicle.unknown"));
  const [, text, colour] = vehicle.match(/^([\u4e00-\u9fff].+)_([0-6])$/) ?? [null, vehicle];
  return h("span.plate", { "data-colour": colour, title: vehicle }, text);
}

export const vehicleLink = (vehicle) => h("a", { href: link("vehicles", { q: vehicle }) }, plate(vehicle));

/** The name of a point: a link if it is a gantry on the map. */
export function place(network, id, kind) {
  const point = network.point(id, kind);
  if (point?.kind !== "gantry") return point?.label ?? id ?? t("place.elsewhere");
  return h("a", { href: link("live", { gantry: id }), title: id }, point.label);
}

/** An exit is named by its station if it has one, and else by the last gantry before it. */
export function exitName(network, { station, last_gantry: gantry }) {
  if (station) return network.name(station, "station");
  return gantry ? t("exit.after", { gantry: network.name(gantry) }) : t("exit.at_once");
}

export const exitPoint = (network, exit) =>
  network.stations.get(exit.station) ?? network.gantries.get(exit.last_gantry);
