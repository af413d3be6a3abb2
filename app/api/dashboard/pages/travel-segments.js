// The segments that are held up most, and one segment's forecast.

import { h } from "../core/dom.js";
import { here } from "../core/router.js";
import { closedIn, LEVEL_TONES, segmentCode, toggled, useTimes } from "../data/travel.js";
import { chart } from "../ui/chart.js";
import { empty, loaded, notices } from "../ui/states.js";
import { badge, card, closeLink, facts, table } from "../ui/widgets.js";
import { amount, brief, kilometres, minute, number, shifted, travelTime } from "../words/format.js";
import { t } from "../words/text.js";

const LISTED = 40;
const STEPS = Array.from({ length: 13 }, (_, step) => 5 * step);

export function levelBadge(level, basis) {
  return basis === "assumed" ? badge(t("basis.assumed")) : badge(t(`congestion.${level}`), LEVEL_TONES[level]);
}

const clockAt = (answer, at) => minute(shifted(answer.time, answer.minutes[at]));

export function delaysCard({ network }, times, at) {
  const delay = (one) => one.seconds[at] - one.free_seconds;
  const columns = [
    [
      t("word.segment"),
      (one) => h("a.cover", { href: here({ segment: segmentCode(one) }) }, network.segmentName(one)),
      "wide",
    ],
    [t("travel.takes"), (one) => travelTime(one.seconds[at]), "number"],
    [t("travel.delay"), (one) => h("b", travelTime(delay(one))), "number"],
    ["", (one) => levelBadge(one.level[at], one.basis[at]), "number"],
  ];
  const draw = ({ segments, notes }) => {
    const worst = segments.filter((one) => one.level[at] !== "free" && one.basis[at] !== "assumed" && delay(one) > 0);
    worst.sort((a, b) => delay(b) - delay(a));
    return [
      notices(notes),
      worst.length ? table(columns, worst.slice(0, LISTED)) : empty(t("travel.calm"), t("travel.hint")),
    ];
  };
  const { data } = times;
  return card(
    "delays",
    data ? t("travel.worst", { time: clockAt(data, at) }) : t("page.travel"),
    loaded(times, draw, t("travel.no_model")),
    data && h("small", t("travel.as_of", { time: brief(data.as_of, data.time) })),
  );
}

export function segmentCard({ params, network }, segment) {
  const draw = (answer) => {
    const [times] = answer.segments;
    if (!times) return empty(t("refusal.unknown_point"));
    const series = [
      { name: t("travel.minutes"), tone: "accent", values: times.seconds.map((seconds) => seconds / 60) },
      { name: t("travel.clear"), tone: "usual", values: STEPS.map(() => times.free_seconds / 60) },
    ];
    const labels = STEPS.map((_, at) => clockAt(answer, at));
    const columns = [
      [t("travel.entered"), (at) => labels[at]],
      ["", (at) => levelBadge(times.level[at], times.basis[at])],
      [t("travel.takes"), (at) => h("b", travelTime(times.seconds[at])), "number"],
      [t("gantry.speed"), (at) => number(times.speed_kmh?.[at]), "number"],
      ["", (at) => t(`basis.${times.basis[at]}`), "muted"],
    ];
    const button = (text, changes) => h("a.button", { href: here({ ...changes, segment: null, route: null }) }, text);
    const code = segmentCode(times);
    return [
      h(
        "p.buttons",
        button(t("travel.start_here"), { from: times.from_id }),
        button(t("travel.end_here"), { to: times.to_id }),
        button(t(closedIn(params).includes(code) ? "travel.reopen" : "travel.close"), {
          closed: toggled(params, code),
        }),
      ),
      notices(answer.notes),
      chart({ title: t("travel.minutes"), labels, series, form: "lines", format: amount }),
      table(
        columns,
        [...STEPS.keys()].filter((at) => at % 3 === 0),
      ),
      facts(
        [t("travel.clear"), travelTime(times.free_seconds)],
        [t("word.length"), times.length_m && kilometres(times.length_m / 1000)],
      ),
    ];
  };
  return card(
    "segment",
    segment ? network.segmentName(segment) : params.segment,
    loaded(useTimes(params, STEPS, params.segment), draw, t("travel.no_model")),
    closeLink({ segment: null }),
  );
}
