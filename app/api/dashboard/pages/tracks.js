// Matching a file of GPS tracks to a stored road map: the roads and gantries taken, and those that were not charged.

import { h } from "../core/dom.js";
import { derived } from "../core/resources.js";
import { go, here, route } from "../core/router.js";
import { boundsOf, cornersOf, overlaps } from "../data/geometry.js";
import { chosenMap, useGround, useMaps } from "../data/ground.js";
import { readable, useWork } from "../data/work.js";
import { mapPanel } from "../map/panel.js";
import { fieldRow } from "../ui/ends.js";
import { empty, loaded, notices } from "../ui/states.js";
import { card, textFilter } from "../ui/widgets.js";
import { minute, second } from "../words/format.js";
import { t } from "../words/text.js";
import { evaded, isUncharged, matchCard, matchTable } from "./track.js";
import { downloadButton, mapRow, outcomeCard, useTrackFile } from "./work-parts.js";

const KINDS = ["match"];
const MOST_NAMED = 6; // gantries; more have their names under the pointer

export function tracksPage(context) {
  const { params } = context;
  const [maps, work] = [useMaps(), useWork(context, KINDS)];
  const matches = work.data?.matches ?? [];
  const all = derived(matches, shapesOf);
  const map = chosenMap(context, maps, all.area);
  const ground = useGround(context, maps, map, all.area);
  const { network } = ground.context;
  const chosen = matches.length === 1 ? matches[0] : matches.find((one) => one.track_id === params.track);
  const { legend, sheets, marks, area } = chosen ? oneScene(chosen, network) : allScene(all, network);
  const scene = {
    sheets: [...ground.sheets, ...sheets],
    marks,
    rested: ground.rested,
    picks: "nothing",
    focus: { key: String(area), points: cornersOf(area).map(network.project) },
  };
  const outcome = {
    title: t("tracks.matches"),
    hint: t("tracks.hint"),
    kinds: KINDS,
    draw: ({ warnings }) => [notices(warnings), matchTable(context, matches)],
    tools: downloadButton(work, "GeoJSON", "geojson", "matches.geojson"),
  };
  if (chosen) Object.assign(outcome, matchCard(context, chosen, matches.length > 1, outcome.tools));
  return [
    mapPanel(ground.context, scene, { legend, problem: ground.error, nothing: empty(t("tracks.no_map")) }),
    h("aside.side", questionCard(context, maps, map ?? maps.data?.[0], work), outcomeCard(context, work, outcome)),
  ];
}

function questionCard(context, maps, map, work) {
  const { params, network } = context;
  const { file, row } = useTrackFile(context);
  const hasGantries = [...network.gantries.values()].some(
    ({ lon, lat }) => map && lon != null && overlaps(map.bounds, [lon, lat, lon, lat]),
  );
  const charges = hasGantries && params.charges !== "no";
  const match = () => {
    const { datum, vehicle } = route.params; // typing may be ahead of the screen
    const query = { map: map.name, filename: file.name, datum, gantries: hasGantries, charges, lines: true };
    if (charges) query.vehicle = vehicle;
    work.start(async () => ({ url: "v1/match", query, body: await readable(file) }), {
      map: map.name,
      track: null,
      cursor: null,
    });
  };
  const onchange = ({ target }) => go(here({ charges: target.checked ? null : "no" }), { replace: true });
  const compare = [
    h("label.check", h("input", { type: "checkbox", checked: charges, onchange }), t("tracks.compare")),
    charges && textFilter("vehicle", t("tracks.plate"), params.vehicle),
  ];
  const fields = () =>
    map
      ? h(
          ".fields",
          mapRow(maps, map),
          row,
          fieldRow("charges", t("tracks.charges"), hasGantries ? compare : h("small", t("tracks.no_gantries"))),
        )
      : empty(t("tracks.no_map"), t("tracks.no_map.hint"), t("tracks.install"));
  const button = h("button.primary", { onclick: match, disabled: !file || work.isSending }, t("tracks.match"));
  return card("asked", t("tracks.ask"), loaded(maps, fields), map && button);
}

/** A track that fits no road may lie anywhere, so it counts for the area only if none does. */
function shapesOf(matches) {
  const [routes, points] = [matches.flatMap((one) => one.lines ?? []), matches.map((one) => one.positions ?? [])];
  const missed = matches.flatMap((one) => (evaded(one) ? one.charges.not_charged : []));
  const places = [...new Map(missed.map((one) => [one.gantry, [one.lon, one.lat]])).values()];
  return { routes, places, area: boundsOf(routes) ?? boundsOf(points) };
}

function allScene({ routes, places, area }, network) {
  return {
    area,
    sheets: [{ lines: routes, tone: "accent", width: routes.length > 200 ? 1 : 2, opacity: 0.45 }],
    marks: places.map((place) => ({ point: network.project(place), tone: "bad", size: 4.5 })),
    legend: [
      ["line", "street", t("work.roads")],
      routes.length > 0 && ["line", "accent", t("tracks.route")],
      places.length > 0 && ["dot", "bad", t("tracks.with_uncharged")],
    ],
  };
}

function ownShapes({ lines = [], positions = [] }) {
  return { routes: lines, points: [positions], area: boundsOf(lines) ?? boundsOf([positions]) };
}

function oneScene(match, network) {
  const { routes, points, area } = derived(match, ownShapes);
  const gantries = (match.gantries ?? []).filter((one) => !one.virtual);
  const uncharged = gantries.filter((one) => isUncharged(match, one));
  const gantry = (one) => {
    const isMissed = uncharged.includes(one);
    const isNamed = (isMissed ? uncharged : gantries).length <= MOST_NAMED;
    return {
      point: network.project([one.lon, one.lat]),
      label: isNamed && `${one.name ?? one.gantry} ${minute(one.time)}`,
      tip: [one.name ?? one.gantry, second(one.time)],
      ...(isMissed ? { tone: "bad", shape: "fault", size: 8 } : { tone: "good", size: 5.5 }),
    };
  };
  const end = (place, shape, label) => ({
    point: place && network.project(place),
    tone: "accent",
    shape,
    size: 7,
    label,
  });
  return {
    area,
    sheets: [
      { lines: routes, tone: "accent", width: 4.5 },
      { lines: points, tone: "warn", width: 7, dotted: true },
    ],
    marks: [
      end(routes[0]?.[0], "ring", t("journeys.from")),
      end(routes.at(-1)?.at(-1), "dot", t("journeys.to")),
      ...gantries.map(gantry).sort((a, b) => b.size - a.size),
    ],
    legend: [
      ["line", "street", t("work.roads")],
      ["dot", "warn", t("tracks.points")],
      ["line", "accent", t("tracks.route")],
      gantries.length > 0 && ["dot", "good", t("tracks.passed")],
      uncharged.length > 0 && ["dot", "bad", t("tracks.uncharged")],
    ],
  };
}
