// One alert: why it was raised, where to meet the vehicle, and what has been done.

import { h } from "../core/dom.js";
import { link } from "../core/router.js";
import { isOperator } from "../core/session.js";
import { loaded } from "../ui/states.js";
import { badge, card, closeLink, facts, place, section, vehicleLink } from "../ui/widgets.js";
import { dayMinute, daySecond, number } from "../words/format.js";
import { named, t } from "../words/text.js";
import { exitTable, readTable, reasonOf, standing } from "./alert-parts.js";
import { companions } from "./companions.js";
import { otherTripOf, suspectPoints } from "./alert-scene.js";

export function alertCard(context, resource, handle) {
  const alert = resource.data;
  const title = alert
    ? [named("kind", alert.kind), badge(t(`severity.${alert.severity}`), alert.severity), standing(alert)]
    : t("word.alert");
  const close = closeLink({ id: null });
  return card(
    "detail",
    title,
    loaded(resource, () => h("div", { key: alert.id }, body(context, alert, handle))),
    close,
  );
}

function body(context, alert, handle) {
  const { network } = context;
  const { findings = [], reads = [] } = alert.evidence;
  const tripLink = (trip, text) => trip && h("a", { href: link("vehicles", { trip }) }, text);
  const finding = (one) => h("p", h("strong", named("kind", one.kind)), " ", reasonOf(one));
  return [
    h("p.reason", reasonOf(alert)),
    isOperator() && actions(handle),
    facts(
      [t("word.vehicle"), alert.vehicle_id && vehicleLink(alert.vehicle_id)],
      [t("word.place"), alert.point_id && place(network, alert.point_id)],
      [
        t("word.time"),
        [
          daySecond(alert.time),
          alert.stale && [" ", badge(t("alerts.late"), "warn")],
          alert.source === "scan" && [" ", badge(t("alerts.scan"))],
        ],
      ],
      [t("alerts.since"), alert.subject === "gantry" && daySecond(alert.since)],
      [t("alerts.ended"), alert.ended && daySecond(alert.ended)],
      [t("alerts.uncharged"), alert.uncharged_km > 0 && t("unit.km", { n: number(alert.uncharged_km, 1) })],
      [t("word.trip"), tripLink(alert.trip_id, t("alerts.open_trip"))],
      [t("alerts.other_trip"), tripLink(otherTripOf(alert), t("alerts.open_trip"))],
      [t("alerts.meaning"), h("span.muted", named("means", alert.kind))],
    ),
    alert.meet.length > 0 && section(t("alerts.meet"), exitTable(context, alert.meet)),
    alert.trip_id && companions(alert.trip_id),
    findings.length > 1 && section(t("alerts.also"), findings.slice(1).map(finding)),
    alert.notes.length > 0 && section(t("alerts.notes"), alert.notes.map(note)),
    reads.length > 0 && section(t("alerts.reads"), readTable(context, reads, suspectPoints(alert))),
  ];
}

function actions(handle) {
  const button = (selector, action) =>
    h(
      selector,
      { onclick: () => handle(action), "aria-keyshortcuts": action[0] },
      t(`handle.${action}`),
      h("kbd", { "aria-hidden": true }, action[0].toUpperCase()),
    );
  return h(
    ".handling",
    h("input", {
      id: "note",
      maxlength: 2000,
      autocomplete: "off",
      placeholder: t("word.optional_note"),
      "aria-label": t("word.note"),
    }),
    button("button", "acknowledge"),
    button("button.primary", "confirm"),
    button("button", "dismiss"),
  );
}

function note({ handling, note: text, by, time }) {
  return h(
    "p.note",
    badge(t(`handling.${handling}`), handling),
    h("small", ` ${by} · ${dayMinute(time)}`),
    text && h("span", text),
  );
}
