// One trip: its prediction if it is in transit, its path so far and its reads.

import { path, request } from "../core/api.js";
import { h } from "../core/dom.js";
import { refresh, use } from "../core/resources.js";
import { go, here, link } from "../core/router.js";
import { isOperator } from "../core/session.js";
import { attempt } from "../ui/actions.js";
import { loaded } from "../ui/states.js";
import { badge, card, chance, facts, place, plate, section, table } from "../ui/widgets.js";
import { brief, daySecond, minute, percent, second } from "../words/format.js";
import { prose } from "../words/prose.js";
import { t } from "../words/text.js";
import { alertRow, exitTable, readTable } from "./alert-parts.js";
import { companions } from "./companions.js";

const FOLLOW_SECONDS = 10;

/** The resources `trip` and, while it is in transit, `prediction`. */
export function useTrip(id, follow) {
  const every = follow ? FOLLOW_SECONDS : undefined;
  const trip = use(path`v1/trips/${id}`, {}, { every });
  return { trip, prediction: trip.data?.in_transit && use(path`v1/trips/${id}/prediction`, {}, { every }) };
}

export const passagesOf = (trip) =>
  trip.path ??
  trip.reads.filter((read) => read.kind === "gantry").map((read) => ({ gantry: read.point_id, time: read.time }));

export function tripCard(context, { trip, prediction }) {
  const { data } = trip;
  const { follow } = context.params;
  const onchange = (event) => go(here({ follow: event.target.checked ? 1 : null }), { replace: true });
  const tools = (data?.in_transit || follow) && [
    h(
      "label.check",
      { title: t("trip.follow.hint", { n: FOLLOW_SECONDS }) },
      h("input", { type: "checkbox", checked: Boolean(follow), onchange }),
      t("trip.follow"),
    ),
    h("button", { onclick: () => refresh("v1/trips") }, t("action.refresh")),
  ];
  const title = data
    ? [plate(data.vehicle_id), data.in_transit ? badge(t("trip.in_transit"), "good") : badge(t("trip.ended"))]
    : t("word.trip");
  const body = () => [
    h(
      ".flush",
      use("v1/alerts", { trip: data.trip_id }).data?.alerts.map((alert) => alertRow(context, alert)),
    ),
    prediction &&
      h(
        ".prediction",
        loaded(prediction, (answer) => predicted(context, answer)),
      ),
    section(t(data.in_transit ? "trip.path_so_far" : "trip.path"), timeline(context, data)),
    section(t("trip.details"), details(data)),
    companions(data.trip_id),
    h("details", h("summary", t("trip.reads", { n: data.reads.length })), readTable(context, data.reads)),
  ];
  return card("trip", title, loaded(trip, body), tools);
}

function predicted(context, answer) {
  const { network, params } = context;
  const step = [
    [t("word.gantry"), (one) => (one.gantry ? place(network, one.gantry) : h("span.muted", t("trip.leaves"))), "wide"],
    [t("word.chance"), (one) => chance(one.probability, "ahead")],
    [t("word.eta"), (one) => h("b", minute(one.eta)), "number"],
  ];
  const describe = ({ gantries }) =>
    gantries.length ? t("trip.route", { n: gantries.length, last: network.name(gantries.at(-1)) }) : t("trip.leaves");
  const route = [
    [
      t("word.route"),
      ([at, one]) =>
        h(
          "a.cover",
          { href: here({ route: at }), title: one.gantries.map((id) => network.name(id)).join(" → ") },
          describe(one),
        ),
      "wide",
    ],
    [t("word.chance"), ([, one]) => chance(one.probability, "ahead")],
  ];
  return [
    section(t("trip.exits"), exitTable(context, answer.exits)),
    h(
      "p.faint",
      t("trip.as_of", { time: second(answer.as_of), chance: percent(answer.probability_on_road) }),
      answer.basis && [" ", t("trip.basis", { basis: prose(answer.basis) })],
    ),
    section(t("trip.next"), table(step, answer.next)),
    section(
      t("trip.routes"),
      table(route, [...answer.routes.entries()], ([at]) => ({ "aria-current": at === Number(params.route ?? 0) })),
    ),
  ];
}

function timeline({ network }, trip) {
  const stop = (kind, time, name, note) =>
    h("li", { class: kind }, h("time", time), h("span.grow", name), note && badge(note));
  const when = (time) => brief(time, trip.started);
  const entered = trip.reads.find((read) => read.kind === "entry");
  return h(
    "ol.timeline",
    entered && stop("station", when(entered.time), place(network, trip.entry, "station"), t("read.entry")),
    passagesOf(trip).map(({ gantry, time, inferred }) =>
      stop(
        inferred && "inferred",
        (inferred ? "≈" : "") + when(time),
        place(network, gantry),
        inferred && t("trip.inferred"),
      ),
    ),
    trip.exited && stop("station", when(trip.exited), place(network, trip.exit, "station"), t("read.exit")),
  );
}

function details(trip) {
  const vehicle = trip.vehicle_id;
  const watch = () =>
    attempt("watch", async () => {
      await request("PUT", path`v1/lists/watch/${vehicle}`);
      return { text: t("lists.added_watch") };
    });
  return [
    facts(
      [t("trip.started"), daySecond(trip.started)],
      [t("word.class"), trip.vehicle_class],
      [t("trip.medium"), trip.medium],
      [t("trip.tag"), trip.tag_id && h("a", { href: link("vehicles", { q: trip.tag_id }) }, h("code", trip.tag_id))],
      [t("word.trip"), h("code", trip.trip_id)],
    ),
    vehicle &&
      h(
        "p.buttons",
        h("a.button", { href: link("alerts", { view: "all", vehicle }) }, t("trip.its_alerts")),
        isOperator() && h("button", { onclick: watch }, t("trip.watch")),
      ),
  ];
}
