// The other trips that moved with one. They are searched for only when asked, since that is a look-up of other vehicles.

import { path } from "../core/api.js";
import { h } from "../core/dom.js";
import { held, use } from "../core/resources.js";
import { link } from "../core/router.js";
import { redraw } from "../core/screen.js";
import { loaded } from "../ui/states.js";
import { chance, plate, section, table } from "../ui/widgets.js";
import { number } from "../words/format.js";
import { t } from "../words/text.js";

const LEAST_CHANCE = 0.01;

export function companions(trip) {
  const state = held(`companions of ${trip}`);
  const onclick = () => ((state.isAsked = true), redraw());
  const body = state.isAsked
    ? loaded(use(path`v1/trips/${trip}/companions`), listed)
    : h("button", { onclick }, t("company.ask"));
  return section(t("company.title"), h(".companions", { key: trip }, body));
}

function listed({ trips, passages }) {
  const likely = trips.filter((one) => one.probability >= LEAST_CHANCE);
  const vehicle = (one) => h("a", { href: link("vehicles", { trip: one.trip_id }) }, plate(one.vehicle_id));
  const columns = [
    [t("word.vehicle"), vehicle, "wide"],
    [t("word.chance"), (one) => chance(one.probability, "warn")],
    [t("company.shared"), (one) => `${one.shared} / ${passages}`, "number"],
    [t("company.offset"), (one) => number(one.offset_s), "number"],
  ];
  return likely.length ? table(columns, likely) : h("p.muted", t("company.none"));
}
