// Asking for a route, and the routes that were found.

import { h } from "../core/dom.js";
import { held } from "../core/resources.js";
import { go, here, link } from "../core/router.js";
import { closedIn, segmentCode, toggled } from "../data/travel.js";
import { ENDS, fieldRow, pickButton, pointField } from "../ui/ends.js";
import { loaded, notices } from "../ui/states.js";
import { badge, card, choices, filter, swatch, table, timeInput } from "../ui/widgets.js";
import { brief, kilometres, minute, NONE, percent, travelTime } from "../words/format.js";
import { codesOf, t } from "../words/text.js";
import { levelBadge } from "./travel-segments.js";

const TONES = ["accent", "ahead", "muted"];
const REMOVED = [1, 2, 3, 4];

export const routeTone = (order) => TONES[order % TONES.length];

export function routeName({ method }, order) {
  return order ? t("travel.alternative", { n: order }) : t(method === "paper" ? "travel.pruned" : "travel.fastest");
}

export function questionCard(context, times) {
  const { params, network } = context;
  const known = held("classes"); // so that the list stays while a class is loading
  known.classes = times.data?.classes ?? known.classes ?? [];
  const classes = [...new Set([...known.classes, params.class])].filter(Boolean);
  const chip = (code) => {
    const segment = network.segments.find((one) => segmentCode(one) === code);
    const href = here({ closed: toggled(params, code), route: null });
    return h("a.badge.bad", { href, title: t("travel.reopen") }, segment ? network.segmentName(segment) : code, " ✕");
  };
  const fields = h(
    ".fields",
    ENDS.map((end) => pointField(context, end)),
    fieldRow(
      "at",
      t("travel.departure"),
      timeInput("at", t("travel.departure"), params.at ?? times.data?.time.slice(0, 16)),
      h("a.button", { href: here({ at: null }), "aria-current": !params.at }, t("travel.now")),
      filter(
        "class",
        t("word.class"),
        [["", t("word.all_classes")], ...classes.map((name) => [name, t("gantry.of_class", { class: name })])],
        params.class,
      ),
    ),
    fieldRow(
      "method",
      t("word.method"),
      choices(
        "method",
        codesOf("method").map((code) => [code, t(`method.${code}`)]),
        params.method ?? "best",
      ),
      params.method === "paper" &&
        filter(
          "remove",
          t("travel.removed"),
          REMOVED.map((n) => [n, t("travel.remove", { n })]),
          params.remove ?? 2,
        ),
    ),
    fieldRow("closed", t("travel.closed"), pickButton(params, "closed"), closedIn(params).map(chip)),
  );
  const clear = Object.keys(params).length > 0 && h("a", { href: link("travel") }, t("action.clear"));
  return card("asked", t("travel.ask"), fields, clear);
}

export function routesCard({ params, network }, found, chosen) {
  const draw = ({ routes, notes, departure, method }) => {
    const name = (one, order = routes.indexOf(one)) =>
      h("a.cover", { href: here({ route: order }) }, swatch(routeTone(order)), routeName(params, order));
    const summary = [
      [t("word.route"), name, "nowrap"],
      [t("travel.takes"), (one) => h("b", travelTime(one.seconds)), "number"],
      [t("travel.delay"), (one) => travelTime(Math.max(one.seconds - one.free_seconds, 0)), "number"],
      [t("travel.arrival"), (one) => brief(one.arrival, departure), "number"],
      [t("word.length"), (one) => kilometres(one.length_m && one.length_m / 1000), "number"],
      routes.length > 1 && [t("travel.shared"), (one) => (one === routes[0] ? NONE : percent(one.shared)), "number"],
    ];
    const isSegment = (leg) => network.gantries.has(leg.from_id) && network.gantries.has(leg.to_id);
    const stretch = (leg) => [
      h(isSegment(leg) ? "a" : "span", { href: here({ segment: segmentCode(leg) }) }, network.segmentName(leg)),
      leg.wait_seconds > 0 && [" ", badge(t("travel.waits", { time: travelTime(leg.wait_seconds) }), "bad")],
    ];
    const legs = [
      [t("travel.entered"), (leg) => minute(leg.entered), "muted"],
      [t("word.segment"), stretch, "wide"],
      [t("travel.takes"), (leg) => travelTime(leg.seconds), "number"],
      ["", (leg) => levelBadge(leg.level, leg.basis), "number"],
    ];
    return [
      notices(notes),
      table(summary, routes, (one) => ({ "aria-current": one === chosen })),
      routes.length === 1 && method !== "paper" && h("p.faint", t("travel.alone")),
      chosen.legs.length > 0 && h(".part.legs", table(legs, chosen.legs)),
    ];
  };
  const asOf = found.data && h("small", t("travel.as_of", { time: brief(found.data.as_of, found.data.departure) }));
  return card("routes", t("travel.routes"), loaded(found, draw, t("travel.no_model")), asOf);
}
