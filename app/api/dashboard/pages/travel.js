// Congestion and travel times, now and for the next hour, and the fastest route.

import { h } from "../core/dom.js";
import { held } from "../core/resources.js";
import { go, here } from "../core/router.js";
import { segmentKey } from "../data/network.js";
import { onSegment } from "../data/traffic.js";
import { closedIn, LEVEL_TONES, segmentCode, toggled, useRoutes, useTimes } from "../data/travel.js";
import { mapPanel } from "../map/panel.js";
import { endMarks, pickingHint, pickingPoint } from "../ui/ends.js";
import { choices } from "../ui/widgets.js";
import { minute, travelTime } from "../words/format.js";
import { t } from "../words/text.js";
import { questionCard, routeName, routesCard, routeTone } from "./travel-routes.js";
import { delaysCard, segmentCard } from "./travel-segments.js";

const AHEAD = [0, 15, 30, 45, 60];

export function travelPage(context) {
  const { params, network } = context;
  const [times, found] = [useTimes(params, AHEAD), useRoutes(params)];
  const at = Math.max(AHEAD.indexOf(Number(params.minutes)), 0);
  const routes = found?.data?.routes ?? [];
  const route = routes[Number(params.route)] ?? routes[0];
  const segment = network.segments.find((one) => segmentCode(one) === params.segment);
  const closed = network.segments.filter((one) => closedIn(params).includes(segmentCode(one)));
  const pointsOf = (one) => one.points.map((id) => network.point(id));
  const driven = route && pointsOf(route);
  const ends = driven ? [driven[0], driven.at(-1)] : [params.from, params.to].map((id) => network.point(id));
  const taken = new Set(routes.flatMap((one) => one.legs.map(segmentKey)));
  const band = (one, order) => ({
    points: pointsOf(one),
    tone: routeTone(order),
    width: one === route ? 14 : 10,
    opacity: one === route ? 0.75 : 0.45,
    under: true,
  });
  const scene = {
    road: (one) => look(onSegment(times.data, one), at, route && (taken.has(one.key) ? "on" : "off")),
    paths: [
      ...routes.map(band).sort((a, b) => a.width - b.width),
      segment && { points: [segment.from, segment.to], tone: "text", width: 12, under: true },
      ...closed.map((one) => ({ points: [one.from, one.to], tone: "map", width: 5, dashed: true })),
    ].filter(Boolean),
    marks: [
      ...routes.map((one, order) => ({
        point: network.point(ownPoint(one, routes)),
        tone: routeTone(order),
        size: 4,
        label: `${routeName(params, order)} · ${travelTime(one.seconds)}`,
      })),
      ...endMarks(ends),
      ...closed.map((one) => ({ point: middle(one), tone: "bad", shape: "fault", size: 8 })),
    ],
    focus: focusOf(params, segment, routes.flatMap(pointsOf)),
    tip: (thing) => tip(thing.kind === "segment" && onSegment(times.data, thing), at),
    picks: "segment",
    pick(one) {
      const code = segmentCode(one);
      go(here(params.pick === "closed" ? { closed: toggled(params, code), route: null } : { segment: code }));
    },
    ...pickingPoint(params),
  };
  const start = params.at ? minute(times.data?.time ?? params.at) : t("travel.now");
  const tools = [
    choices(
      "minutes",
      AHEAD.map((n) => [n, n ? t("travel.later", { n }) : start]),
      AHEAD[at],
    ),
    pickingHint(params),
  ];
  const legend = [
    ...Object.entries(LEVEL_TONES).map(([level, tone]) => ["line", tone, t(`congestion.${level}`)]),
    ["dashes", "good", t("basis.usual")],
    ["line", "road", t("basis.assumed")],
  ];
  return [
    mapPanel(context, scene, { legend, tools, note: params.method === "paper" && t("travel.relative") }),
    h(
      "aside.side",
      questionCard(context, times),
      params.segment
        ? segmentCard(context, segment)
        : found
          ? routesCard(context, found, route)
          : delaysCard(context, times, at),
    ),
  ];
}

/** Beside routes, a free road that is `off` them is faint. */
function look(times, at, side) {
  if (!times || times.basis[at] === "assumed") return null;
  const rank = 1 + Object.keys(LEVEL_TONES).indexOf(times.level[at]);
  if (rank === 1 && side === "off") return { tone: "quiet" };
  return {
    tone: LEVEL_TONES[times.level[at]],
    rank,
    weight: rank === 1 ? 1 : side ? 2 : 3,
    dashed: times.basis[at] === "usual",
    text: travelTime(times.seconds[at]),
  };
}

function tip(times, at) {
  if (!times) return [];
  if (times.basis[at] === "assumed") return [t("basis.assumed")];
  const speed = times.speed_kmh && t("unit.kmh", { n: times.speed_kmh[at] });
  const said = [t(`congestion.${times.level[at]}`), travelTime(times.seconds[at]), speed];
  return [said.filter(Boolean).join(" · "), t(`basis.${times.basis[at]}`)];
}

/** The view stays while routes are loading, and while the user is picking on it. */
function focusOf(params, segment, routePoints) {
  const last = held("focus");
  if (params.pick) return last.focus;
  if (routePoints.length) last.focus = { key: `${params.from}\n${params.to}`, points: routePoints };
  else if (!params.from || !params.to) last.focus = segment && { key: segment.key, points: [segment.from] };
  return last.focus;
}

/** Halfway along the part of a route that no other takes. */
function ownPoint(route, routes) {
  const others = new Set(routes.flatMap((one) => (one === route ? [] : one.points)));
  const own = route.points.filter((id) => !others.has(id));
  const among = own.length ? own : route.points;
  return among[among.length >> 1];
}

function middle({ from, to }) {
  return Object.fromEntries(["x", "y", "east", "north"].map((name) => [name, (from[name] + to[name]) / 2]));
}
