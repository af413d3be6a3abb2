// One gantry: its traffic and outlook, where vehicles go from it, and who is coming.

import { path } from "../core/api.js";
import { h } from "../core/dom.js";
import { use } from "../core/resources.js";
import { link } from "../core/router.js";
import { atGantry, onSegment, paceTone } from "../data/traffic.js";
import { empty, loaded } from "../ui/states.js";
import { badge, card, choices, closeLink, facts, figure, place, plate, section, table } from "../ui/widgets.js";
import { amount, duration, minute, NONE, number, percent } from "../words/format.js";
import { prose } from "../words/prose.js";
import { named, t } from "../words/text.js";

const WITHIN = [5, 15, 30, 60];
const LEAST_CHANCE = 0.3;
const LISTED = 100;

export function gantryCard(context, id, traffic, outlook) {
  const { network, networkLoad, model } = context;
  const close = closeLink({ gantry: null, within: null });
  const body = () => {
    const gantry = network.gantries.get(id);
    if (!gantry) return empty(t("gantry.unknown"));
    const now = atGantry(traffic.data, id);
    return [
      now?.fault && h("a.notice.fault", { href: link("alerts", { id: now.alert }) }, named("kind", now.fault), " →"),
      loaded(traffic, () =>
        h(
          ".figures",
          figure(t("gantry.flow"), number(now?.flow), { note: t("gantry.hourly") }),
          figure(t("word.usual"), number(now?.usual_flow), { note: t("gantry.hourly") }),
        ),
      ),
      onward(network, gantry, traffic.data),
      expected(outlook.data, id),
      model && now && [approaching(context, id), branches(context, id)],
      facts(
        [t("gantry.id"), h("code", id)],
        [t("gantry.opposite"), gantry.opposite && place(network, gantry.opposite)],
      ),
      h("p", h("a", { href: link("alerts", { view: "all", point: id }) }, t("gantry.alerts"))),
    ];
  };
  return card("gantry", network.name(id), loaded(networkLoad, body), close);
}

function onward(network, gantry, traffic) {
  const segments = network.segments
    .filter((one) => one.from === gantry)
    .map((one) => ({ ...one, ...onSegment(traffic, one) }));
  const time = (one) => (one.pace == null ? NONE : badge(duration(one.seconds * one.pace), paceTone(one.pace)));
  const columns = [
    [t("gantry.to"), (one) => place(network, one.to_id)],
    [t("gantry.speed"), (one) => number(one.speed_kmh), "number"],
    [t("gantry.takes"), time, "number"],
    [t("word.usual"), (one) => duration(one.seconds), "number"],
  ];
  return segments.length > 0 && section(t("gantry.onward"), table(columns, segments));
}

function expected(outlook, id) {
  const ahead = atGantry(outlook, id);
  if (!ahead) return null;
  const columns = [
    [t("outlook.within"), (at) => t("unit.minutes", { n: outlook.minutes[at] })],
    [t("outlook.expected"), (at) => h("b", amount(ahead.expected[at])), "number"],
    [t("outlook.on_road"), (at) => amount(ahead.on_road[at]), "number"],
    [t("word.usual"), (at) => amount(ahead.usual[at]), "number"],
  ];
  return section(t("gantry.expected"), table(columns, [...outlook.minutes.keys()]));
}

/** It names vehicles, so it is fetched only when asked for. */
function approaching({ params }, id) {
  const options = WITHIN.map((minutes) => [minutes, t("unit.minutes", { n: minutes })]);
  const coming =
    params.within &&
    use(path`v1/gantries/${id}/approaching`, { minutes: params.within, min_probability: LEAST_CHANCE, limit: LISTED });
  const columns = [
    [t("word.vehicle"), (one) => h("a", { href: link("vehicles", { trip: one.trip_id }) }, plate(one.vehicle_id))],
    [t("word.class"), (one) => one.vehicle_class ?? NONE],
    [t("word.chance"), (one) => percent(one.probability), "number"],
    [t("word.eta"), (one) => minute(one.eta), "number"],
  ];
  const list = ({ as_of: time, expected: n, matched, vehicles }) => [
    h(
      "p.between.muted",
      t("gantry.coming_summary", {
        time: minute(time),
        n: amount(n),
        matched: number(matched),
        chance: percent(LEAST_CHANCE),
      }),
      h("button", { onclick: () => coming.load() }, t("action.refresh")),
    ),
    vehicles.length > 0 && h(".scroll", table(columns, vehicles)),
    matched > vehicles.length && h("p.faint", t("state.first_only", { n: vehicles.length })),
  ];
  return section(t("gantry.coming"), choices("within", options, params.within), coming && loaded(coming, list));
}

function branches({ network, model }, id) {
  const draw = (fork) => {
    if (fork.branches.length < 2) return h("p.muted", t("gantry.no_fork"));
    const share = (branch, at) => [
      branch.gantry ? network.name(branch.gantry) : t("trip.leaves"),
      (row) => percent(row.shares[at]),
      "number",
    ];
    const group = ({ vehicle_class: its, band }) =>
      [its && t("gantry.of_class", { class: its }), prose(band)].filter(Boolean).join(" · ") || h("b", t("word.all"));
    const columns = [
      ["", group],
      ...fork.branches.map(share),
      [t("word.trips"), (row) => number(row.trips), "number faint"],
    ];
    const depth = (row) => Boolean(row.vehicle_class) + Boolean(row.band);
    const [broad, fine] = [fork.shares.filter((row) => depth(row) < 2), fork.shares.filter((row) => depth(row) === 2)];
    return [
      table(columns, broad),
      fine.length > 0 && h("details", h("summary", t("gantry.by_both")), table(columns, fine)),
    ];
  };
  return section(
    t("gantry.branches"),
    loaded(use(path`v1/gantries/${id}/branches`, {}, { revision: model.version }), draw),
  );
}
