// Finding a vehicle, tag or trip. Each look-up is recorded, so nothing here is fetched again unless the user asks.

import { path } from "../core/api.js";
import { h } from "../core/dom.js";
import { held, use } from "../core/resources.js";
import { here, link } from "../core/router.js";
import { mapPanel } from "../map/panel.js";
import { empty, loaded } from "../ui/states.js";
import { badge, card, pager, plate, table } from "../ui/widgets.js";
import { brief, duration, NONE, secondsBetween, shifted } from "../words/format.js";
import { t } from "../words/text.js";
import { tripCard, useTrip } from "./trip.js";
import { tripLegend, tripScene } from "./trip-scene.js";

const PAGE = 30;
const UNDER_WAY_MINUTES = 20;

export function vehiclesPage(context) {
  const { params } = context;
  if (!params.q && !params.trip) return inTransit(context);
  const search = params.q && find(params.q, params.cursor);
  const trips = search?.data?.trips;
  const id = params.trip ?? (trips?.find((one) => one.in_transit) ?? trips?.[0])?.trip_id;
  if (!id) {
    const nothing = () => empty(t("vehicles.not_found", { q: params.q }), t("vehicles.hint"));
    return [card("trip", t("page.vehicles"), loaded(search, nothing)), mapPanel(context, {})];
  }
  const shown = useTrip(id, params.follow);
  const vehicle = shown.trip.data?.vehicle_id;
  const history =
    search?.isTrip || !search ? vehicle && use("v1/trips", { vehicle, limit: PAGE, cursor: params.cursor }) : search;
  const list = (page) => [tripTable(context, page.trips, id), pager(params.cursor, page.next_cursor)];
  return [
    tripCard(context, shown),
    mapPanel(context, tripScene(context, shown), { legend: tripLegend() }),
    history && card("history", t("vehicles.history"), loaded(history, list)),
  ];
}

/** As a plate, then as a tag, and then as a trip's id. */
function find(q, cursor) {
  for (const field of ["vehicle", "tag"]) {
    const found = use("v1/trips", { [field]: q, limit: PAGE, cursor });
    if (found.data?.trips.length !== 0) return found;
  }
  const trip = use(path`v1/trips/${q}`);
  if (trip.error?.code === "unknown_trip") return { data: { trips: [] } };
  return trip.data ? { isTrip: true, data: { trips: [trip.data] } } : trip;
}

/** With nothing asked for: some trips that are well under way. */
function inTransit(context) {
  const { network, now, pulse } = context;
  const sampled = held("sample");
  sampled.until ??= now ? shifted(now, -UNDER_WAY_MINUTES) : undefined;
  const sample = sampled.until && use("v1/trips", { in_transit: true, until: sampled.until, limit: PAGE });
  const trips = sample?.data?.trips.filter((trip) => trip.gantries.length) ?? [];
  const last = (trip) => trip.gantries.at(-1);
  const columns = [
    [
      t("word.vehicle"),
      (trip) => h("a.cover", { href: link("vehicles", { trip: trip.trip_id }) }, plate(trip.vehicle_id)),
    ],
    [t("trip.last_seen"), (trip) => network.name(last(trip)), "wide"],
    [t("word.time"), (trip) => brief(trip.last_seen, now), "number"],
  ];
  const list = () => (trips.length ? table(columns, trips) : empty(t("vehicles.none")));
  const marks = trips.map((trip) => ({ point: network.gantries.get(last(trip)), tone: "accent" }));
  const again = h("button", { onclick: () => ((sampled.until = undefined), sample?.load()) }, t("action.refresh"));
  return [
    card("trip", t("vehicles.sample"), [h("p.muted", t("vehicles.hint")), loaded(sample ?? pulse, list)], again),
    mapPanel(context, { marks }, { legend: [["dot", "accent", t("trip.last_seen")]] }),
  ];
}

function tripTable({ network, now }, trips, current) {
  const end = (station, gantry) =>
    station ? network.name(station, "station") : h("span.muted", gantry ? network.name(gantry) : NONE);
  const columns = [
    [
      t("trip.started"),
      (trip) => h("a.cover", { href: here({ trip: trip.trip_id, route: null }) }, brief(trip.started, now)),
    ],
    new Set(trips.map((trip) => trip.vehicle_id)).size > 1 && [t("word.vehicle"), (trip) => plate(trip.vehicle_id)],
    [t("journeys.from"), (trip) => end(trip.entry, trip.gantries[0])],
    [
      t("journeys.to"),
      (trip) => (trip.in_transit ? badge(t("trip.in_transit"), "good") : end(trip.exit, trip.gantries.at(-1))),
    ],
    [t("word.class"), (trip) => trip.vehicle_class ?? NONE],
    [t("word.gantries"), (trip) => trip.gantries.length, "number"],
    [t("trip.took"), (trip) => duration(secondsBetween(trip.started, trip.last_seen)), "number"],
  ];
  return table(columns, trips, (trip) => ({ key: trip.trip_id, "aria-current": trip.trip_id === current }));
}
