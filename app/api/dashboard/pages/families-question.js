// Asking for route families: the two ends, and the trips or tracks.

import { h } from "../core/dom.js";
import { held } from "../core/resources.js";
import { go, here, link, route } from "../core/router.js";
import { redraw } from "../core/screen.js";
import { boundsOf, parseBox, ringsOf } from "../data/geometry.js";
import { readable } from "../data/work.js";
import { notify } from "../ui/actions.js";
import { ENDS, fieldRow, pickButton, pointField } from "../ui/ends.js";
import { card, choices, fileButton, period, textFilter } from "../ui/widgets.js";
import { t } from "../words/text.js";
import { mapRow, useTrackFile } from "./work-parts.js";

const LONGEST_IN_ADDRESS = 1500; // characters, which escaping may treble

/** For each end, the box in the address or else a file's region, as {geo, rings, bounds, top, name}; or nothing. */
export function useRegions(params) {
  return ENDS.map((end) => {
    const kept = held(`region ${end}`);
    if (params[end] !== kept.text) Object.assign(kept, { text: params[end], region: regionOf(parseBox(params[end])) });
    return kept.region;
  });
}

function regionOf(geo, name) {
  const rings = ringsOf(geo);
  const bounds = boundsOf(rings);
  return bounds && { geo, name, rings, bounds, top: [(bounds[0] + bounds[2]) / 2, bounds[3]] };
}

export function questionCard(context, work, regions, { maps, map, canDraw }) {
  const { params } = context;
  const tracks = maps && useTrackFile(context);
  const endRow = (end, at) => {
    const kept = held(`region ${end}`);
    const tools = [
      canDraw && pickButton(params, `${end}_box`, t("families.box")),
      fileButton(`${end}-file`, "GeoJSON", (file) => loadRegion(end, kept, file)),
    ];
    const label = t(`journeys.${end}`);
    const onclick = () => ((kept.region = null), redraw());
    const { name } = regions[at] ?? {};
    if (name) return fieldRow(end, label, h("button.grow.chip", { onclick }, h("span.clipped", name), "✕"), tools);
    if (!tracks) return pointField(context, end, tools);
    return fieldRow(end, label, textFilter(end, label, params[end], t("families.box_hint")), tools);
  };
  const setting = (name, usual, least, most) =>
    h(
      "label.check.muted",
      { title: t(`setting.${name}.hint`) },
      t(`setting.${name}`),
      h("input.tiny", {
        type: "number",
        step: "any",
        min: least,
        max: most,
        value: params[name],
        placeholder: usual,
        onchange: ({ target }) => go(here({ [name]: target.value }), { replace: true }),
      }),
    );
  const fields = h(
    ".fields",
    ENDS.map(endRow),
    tracks
      ? [tracks.row, maps.data?.length > 0 && mapRow(maps, map)]
      : fieldRow("period", t("families.period"), period(params), textFilter("class", t("word.class"), params.class)),
    fieldRow(
      "settings",
      t("families.settings"),
      setting("vigilance", 0.94, 0, 1),
      tracks && setting("cell", 0.01, 0, 1),
    ),
  );
  const find = () => {
    const ends = ENDS.map((end, at) => regions[at]?.geo ?? (tracks ? null : route.params[end]));
    if (ends.some((end) => !end) || (tracks && !tracks.file))
      return notify({ text: t(tracks ? "families.hint_tracks" : "families.hint_trips"), tone: "warn" });
    work.start(tracks ? ofTracks(route.params, ends, tracks.file) : ofTrips(route.params, ends), { family: null });
  };
  const sources = [
    ["", t("families.of_trips")],
    ["tracks", t("families.of_tracks")],
  ];
  const boxes = Object.fromEntries(ENDS.map((end, at) => [end, regions[at] && params[end]]));
  return card(
    "asked",
    choices("source", sources, tracks ? "tracks" : "", (source) => link("families", { source, ...boxes })),
    fields,
    h("button.primary", { onclick: find, disabled: work.isSending }, t("families.find")),
  );
}

async function loadRegion(end, kept, file) {
  const region = await file
    .text()
    .then((text) => regionOf(JSON.parse(text), file.name))
    .catch(() => null);
  if (kept.isDropped) return;
  if (!region) return notify({ text: t("families.no_polygon", { name: file.name }), tone: "bad" });
  if (region.bounds.some((degrees, at) => Math.abs(degrees) > (at % 2 ? 90 : 180)))
    return notify({ text: t("families.not_degrees", { name: file.name }), tone: "bad" });
  Object.assign(kept, { text: undefined, region });
  go(here({ [end]: null, pick: null }));
}

/** A period's last day counts. */
function ofTrips({ since, until, class: name, vigilance }, [origin, destination]) {
  const body = { origin, destination, since, until: until && `${until}T23:59:59`, vehicle_class: name, vigilance };
  return async () => ({ url: "v1/corridors/trips", body });
}

/** Boxes go in the address, beside the file. A border can be too long for that, and goes with the file in JSON. */
function ofTracks({ datum, vigilance, cell }, ends, file) {
  const query = { filename: file.name, datum, regions_datum: "wgs84", vigilance, cell, lines: true };
  const [origin, destination] = ends.map((end) => JSON.stringify(end));
  const url = "v1/corridors/tracks";
  return async () => {
    if (origin.length + destination.length < LONGEST_IN_ADDRESS)
      return { url, query: { ...query, origin, destination }, body: await readable(file) };
    const parts = [
      `{"origin":${origin},"destination":${destination},"file":"`,
      await base64(await readable(file)),
      '"}',
    ];
    return { url, query, body: new Blob(parts) };
  };
}

function base64(file) {
  return new Promise((resolve, reject) => {
    const reader = Object.assign(new FileReader(), { onerror: () => reject(reader.error) });
    reader.onload = () => resolve(reader.result.slice(reader.result.indexOf(",") + 1));
    reader.readAsDataURL(file);
  });
}
