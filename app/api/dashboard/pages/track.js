// The list of matched tracks, and one of them with its gantries.

import { h } from "../core/dom.js";
import { derived } from "../core/resources.js";
import { here, link } from "../core/router.js";
import { notices } from "../ui/states.js";
import { badge, chance, closeLink, figure, pager, place, plate, section, table } from "../ui/widgets.js";
import { day, kilometres, NONE, number, percent, second } from "../words/format.js";
import { t } from "../words/text.js";

const PAGE = 100;
const TONES = { matched: "good", partial: "warn", unmatched: "bad" };

export const isUncharged = ({ charges }, { gantry, time }) =>
  charges?.not_charged.some((one) => one.gantry === gantry && one.time === time);

const standing = (match) => badge(t(`matching.${match.status}`), TONES[match.status]);

/** With no stored trip, nothing is known to have been evaded: the plate may be wrong. */
export const evaded = ({ charges }) => (charges?.trips.length ? charges.not_charged.length : 0);

const mostEvadedFirst = (matches) => matches.toSorted((a, b) => evaded(b) - evaded(a));

export function matchTable({ params }, matches) {
  const sorted = derived(matches, mostEvadedFirst);
  const first = Math.max(Number(params.cursor) || 0, 0);
  const uncharged = (one) => {
    if (evaded(one)) return badge(evaded(one), "bad");
    return one.charges.not_charged.length ? h("span.faint", t("tracks.no_trip")) : 0;
  };
  const columns = [
    [t("tracks.track"), (one) => h("a.cover", { href: here({ track: one.track_id }) }, one.track_id), "wide"],
    [t("word.length"), (one) => (one.edges.length ? kilometres(one.length_m / 1000) : NONE), "number"],
    [t("tracks.confidence"), (one) => (one.edges.length ? chance(one.confidence) : NONE)],
    matches[0]?.charges && [t("tracks.uncharged"), uncharged, "number"],
    ["", standing, "number"],
  ];
  return [
    table(columns, sorted.slice(first, first + PAGE)),
    pager(params.cursor, first + PAGE < sorted.length ? first + PAGE : null),
  ];
}

/** What outcomeCard() shows of one track. */
export function matchCard({ network }, match, isOneOfMany, tools) {
  const { charges } = match;
  const gantries = match.gantries?.filter((one) => !one.virtual);
  const state = (one) =>
    isUncharged(match, one) ? badge(t("tracks.uncharged"), "bad") : badge(t("tracks.charged"), "good");
  const name = (one) => [
    place(network, one.gantry),
    !one.direction_known && h("small.block", t("tracks.either_direction")),
  ];
  const columns = [
    [t("word.time"), (one) => `≈${second(one.time)}`, "muted"],
    [t("word.gantry"), name, "wide"],
    [t("tracks.confidence"), (one) => percent(one.confidence), "number"],
    charges && ["", state, "number"],
  ];
  const trip = ({ trip_id: id }) => h("a", { href: link("vehicles", { trip: id }), target: "_blank" }, id);
  const compared = () =>
    charges.trips.length
      ? h("p.badges.muted", t("tracks.compared"), plate(charges.trips[0].vehicle_id), charges.trips.map(trip))
      : h("p.notice.warn", t("tracks.no_trip.hint", { vehicle: charges.vehicle_id }));
  const draw = ({ warnings }) => [
    notices([...match.notes, ...(isOneOfMany ? [] : warnings)]),
    h(
      ".figures",
      figure(t("tracks.confidence"), match.edges.length ? percent(match.confidence) : NONE),
      figure(t("word.length"), kilometres(match.length_m / 1000)),
      figure(t("tracks.points"), number(match.points)),
      figure(t("tracks.edges"), number(match.edges.length)),
    ),
    gantries?.length === 0 && match.edges.length > 0 && h("p.muted", t("tracks.none_passed")),
    gantries?.length > 0 &&
      section(
        `${t("tracks.passed")} · ${day(gantries[0].time)}`,
        charges && compared(),
        table(columns, gantries, (one) => ({ class: isUncharged(match, one) && "suspect" })),
      ),
  ];
  return { title: [match.track_id, standing(match)], draw, tools: [tools, isOneOfMany && closeLink({ track: null })] };
}
