// The distinct routes that traffic takes between two stations or regions, from stored trips or a file of GPS tracks.

import { h } from "../core/dom.js";
import { derived } from "../core/resources.js";
import { go, here } from "../core/router.js";
import { boundsOf, cornersOf } from "../data/geometry.js";
import { chosenMap, useGround, useMaps } from "../data/ground.js";
import { useWork } from "../data/work.js";
import { mapPanel } from "../map/panel.js";
import { endMarks, ENDS, pickingHint, pickingPoint } from "../ui/ends.js";
import { empty, notices } from "../ui/states.js";
import { chance, place, section, swatch, table } from "../ui/widgets.js";
import { kilometres, number, percent, travelTime } from "../words/format.js";
import { t } from "../words/text.js";
import { questionCard, useRegions } from "./families-question.js";
import { downloadButton, outcomeCard } from "./work-parts.js";

const TONES = ["accent", "hot", "good", "fault", "busy", "ahead", "flow2", "bad"];
const LISTED = 100;
const toneOf = (rank) => TONES[rank] ?? "usual";

export function familiesPage(context) {
  const { params } = context;
  const ofTracks = params.source === "tracks";
  const kinds = [ofTracks ? "track_corridors" : "trip_corridors"];
  const [work, regions] = [useWork(context, kinds), useRegions(params)];
  const families = work.data ? derived(work.data, shapesOf) : [];
  const chosen = families.find((one) => String(one.corridor) === params.family);
  const found = boundsOf(families.flatMap((one) => one.typical));
  const area = boundsOf([cornersOf(found), ...regions.map((one) => cornersOf(one?.bounds))]);
  const maps = ofTracks && useMaps();
  const map = maps && chosenMap(context, maps, area);
  const ground = maps ? useGround(context, maps, map, area) : { context, sheets: [] };
  const { network } = ground.context;
  const ends = ENDS.map((end) => network.point(params[end], "station"));
  const drawn = ofTracks ? onGround(network, families, chosen) : onNetwork(network, families, chosen, ends);
  const outlined = network.origin ? regions : [];
  const region = (one, at) => one && { point: network.project(one.top), size: 0, label: t(`journeys.${ENDS[at]}`) };
  const isLoaded = regions.some((one) => one?.name) && network.origin;
  const framed = drawn.points.length || isLoaded ? cornersOf(ofTracks || !drawn.points.length ? area : null) : [];
  const scene = {
    sheets: [
      ...ground.sheets,
      ...outlined.filter(Boolean).map((one) => ({ lines: one.rings, tone: "muted", width: 1.5, filled: true })),
      ...drawn.sheets,
    ],
    paths: drawn.paths,
    marks: [...drawn.marks, ...endMarks(ends), ...outlined.map(region).filter(Boolean)],
    focus: {
      key: `${found} ${families.length} ${regions.map((one) => one?.name)}`,
      points: [...drawn.points, ...framed.map((corner) => network.project(corner))],
    },
    rested: ground.rested,
    picks: "nothing",
    ...(ofTracks ? null : pickingPoint(params)),
    ...pickingBox(params, network),
  };
  const legend = [
    map && ["line", "street", t("work.roads")],
    families.length > 0 && ["line", "accent", t("families.typical")],
    ofTracks && families.length > 0 && ["thin", "accent", t("families.runs")],
  ];
  const outcome = {
    title: t("page.families"),
    hint: t(ofTracks ? "families.hint_tracks" : "families.hint_trips"),
    kinds,
    draw: ({ warnings }) => [
      notices(warnings),
      families.length ? familyTables(context, families, chosen) : empty(t("families.none")),
    ],
    tools: families.length > 0 && [
      downloadButton(work, "CSV", "csv", "families.csv"),
      downloadButton(work, "GeoJSON", "geojson", "families.geojson"),
      downloadButton(work, t("families.runs"), "runs-csv", "runs.csv"),
    ],
  };
  const nothing = ofTracks ? empty(t("families.no_ground"), t("families.no_ground.hint")) : undefined;
  return [
    mapPanel(ground.context, scene, { legend, nothing, problem: ground.error, tools: pickingHint(params) }),
    h(
      "aside.side",
      questionCard(context, work, regions, { maps, map, canDraw: Boolean(network.origin) }),
      outcomeCard(context, work, outcome),
    ),
  ];
}

function pickingBox(params, network) {
  const end = ENDS.find((one) => params.pick === `${one}_box`);
  if (!end || !network.origin) return null;
  const next = ENDS.find((other) => other !== end && !params[other]);
  const pick = (box) => go(here({ [end]: box.map((side) => side.toFixed(4)).join(), pick: next && `${next}_box` }));
  return { picks: "box", pick };
}

function shapesOf({ families, lines = [] }) {
  const runs = Map.groupBy(lines, (run) => run.corridor);
  return families.slice(0, LISTED).map((family, rank) => ({
    ...family,
    rank,
    of: families.length,
    typical: [family.route],
    lines: runs.get(family.corridor)?.map((run) => run.route) ?? [],
  }));
}

/** The smallest lie lowest. Of those without a colour of their own, only a chosen one is drawn. */
function styled(families, chosen) {
  const shown = families.filter((one) => one.rank < TONES.length && one !== chosen).reverse();
  return [...shown, chosen].filter(Boolean).map((family) => ({
    family,
    tone: family === chosen && family.rank >= TONES.length ? "text" : toneOf(family.rank),
    width: 2.5 + 5 * Math.sqrt(family.share),
    opacity: chosen && family !== chosen ? 0.25 : 1,
  }));
}

/** Each family's label goes where its route is farthest from the others. */
function labels(routes, chosen) {
  const sparse = routes.map(({ points }) => points.filter((_, at) => at % Math.ceil(points.length / 40) === 0));
  const apart = (point, own) =>
    Math.min(
      ...sparse.flatMap((its, at) => (at === own ? [] : its.map(({ x, y }) => Math.hypot(x - point.x, y - point.y)))),
    );
  const marks = routes.map(({ family, tone, points }, own) => {
    const gaps = sparse[own].map((point) => apart(point, own));
    return {
      point: routes.length > 1 ? sparse[own][gaps.indexOf(Math.max(...gaps))] : points[points.length >> 1],
      tone,
      size: 4,
      label: `#${family.corridor} · ${percent(family.share)}`,
    };
  });
  return chosen ? marks.slice(-1) : marks.reverse();
}

function onGround(network, families, chosen) {
  const routes = styled(families, chosen).map((one) => ({ ...one, points: one.family.route.map(network.project) }));
  const runs = (chosen ? [chosen] : families.toReversed()).map(({ lines, rank }) => ({
    lines,
    tone: toneOf(rank),
    opacity: chosen && lines.length < 100 ? 0.5 : 0.25,
  }));
  const typical = routes.flatMap(({ family, tone, width, opacity }) => [
    { lines: family.typical, tone: "map", width: width + 2, opacity },
    { lines: family.typical, tone, width, opacity },
  ]);
  const points = cornersOf(boundsOf(families.slice(0, TONES.length).map((one) => one.route))).map(network.project);
  return { sheets: [...runs, ...typical], paths: [], marks: labels(routes, chosen), points };
}

/** Families share most of their way, so the largest is the widest here, and lies lowest. */
function onNetwork(network, families, chosen, [from, to]) {
  // The ends may have been changed since.
  const joined = (station, gantry) =>
    network.ramps.some((ramp) => ramp.from === gantry && ramp.to === station) && station;
  const pointsOf = (gantries) => [joined(from, gantries[0]), ...gantries, joined(to, gantries.at(-1))].filter(Boolean);
  const paths = styled(families, chosen).map((one) => ({
    ...one,
    points: pointsOf(one.family.gantries.map((id) => network.gantries.get(id))),
    width: 2 + 10 * Math.sqrt(one.family.share),
  }));
  const marks = labels(paths, chosen);
  return { sheets: [], paths: chosen ? paths : paths.reverse(), marks, points: paths.flatMap((one) => one.points) };
}

function familyTables({ network }, families, chosen) {
  const takes = [
    [t("families.runs"), (one) => number(one.runs), "number"],
    [t("families.median"), (one) => h("b", travelTime(60 * one.minutes)), "number"],
  ];
  const name = (one) =>
    h(
      "a.cover",
      { href: here({ family: one === chosen ? null : one.corridor }) },
      swatch(toneOf(one.rank)),
      t("families.name", { n: one.corridor }),
    );
  const columns = [
    ["", name, "nowrap"],
    [t("families.share"), (one) => chance(one.share, toneOf(one.rank))],
    ...takes,
    [t("word.length"), (one) => kilometres(one.km), "number"],
  ];
  const family = chosen ?? families[0];
  const byClass = [
    [t("word.class"), (one) => one.vehicle_class ?? t("families.no_class"), "wide"],
    ...takes,
    [
      t("families.spread"),
      (one) => `${travelTime(60 * one.minutes_low)} – ${travelTime(60 * one.minutes_high)}`,
      "number",
    ],
  ];
  const title = (key) => t(key, { name: t("families.name", { n: family.corridor }) });
  return [
    h(
      ".scroll.few",
      table(columns, families, (one) => ({ "aria-current": one === chosen })),
      family.of > LISTED && h("p.faint", t("state.first_only", { n: LISTED })),
    ),
    section(title("families.by_class"), table(byClass, family.classes)),
    family.gantries?.length > 0 &&
      section(
        title("families.gantries"),
        h(
          "p.badges.chain",
          family.gantries.map((id) => h("span", place(network, id))),
        ),
      ),
  ];
}
