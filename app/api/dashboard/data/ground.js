// What GPS tracks are drawn on: a stored road map, or else the gantries' network, or else nothing but their own area.

import { path } from "../core/api.js";
import { held, use } from "../core/resources.js";
import { redraw } from "../core/screen.js";
import { covers, overlaps } from "./geometry.js";
import { emptyNetwork } from "./network.js";

const MOST_VERTICES = 100_000;
const CLOSE_UP = 4; // a view this many times smaller than the map gets roads of its own

export const useMaps = () => use("v1/maps", {}, { every: 60 });

/** The map that the address names, or else one that holds the `area` [west, south, east, north], or else the first. */
export function chosenMap({ params }, maps, area) {
  const all = maps.data ?? [];
  return all.find((one) => one.name === params.map) ?? all.find((one) => !area || overlaps(one.bounds, area));
}

/** Gives the `context` for mapPanel(), the `sheets` of roads, and the scene's `rested`. */
export function useGround(context, maps, map, area) {
  const { network } = context;
  if (!map && network.bounds && (!area || overlaps(network.bounds, area))) return { context, sheets: [] };
  const [kept, bounds] = [held("ground"), map?.bounds ?? area];
  if (String(bounds) !== kept.bounds) Object.assign(kept, { bounds: String(bounds), network: emptyNetwork(bounds) });
  const ground = { ...context, network: kept.network, networkLoad: maps };
  return map ? { context: ground, ...useRoads(map) } : { context: ground, sheets: [] };
}

function useRoads({ name, bounds, edges }) {
  const kept = held(`roads ${name}`);
  const roadsIn = (box) =>
    use(path`v1/maps/${name}/roads`, { box: box?.join(), limit: MOST_VERTICES }, { revision: `${edges} ${bounds}` });
  const whole = roadsIn(null);
  const box = kept.view && CLOSE_UP * side(kept.view) < side(bounds) && tilesAround(kept.view);
  const close = box && roadsIn(box).data;
  if (close) kept.close = { box, roads: close };
  const roads = box && kept.close && covers(kept.close.box, kept.view) ? kept.close.roads : whole.data;
  return {
    sheets: roads ? [{ lines: roads.geometry.coordinates, tone: "street" }] : [],
    error: whole.error,
    rested(view) {
      if (String(view) === String(kept.view)) return;
      kept.view = view;
      redraw();
    },
  };
}

const side = ([west, south, east, north]) => Math.max(east - west, north - south);

/** On a grid, so that a small move asks for nothing new. */
function tilesAround(view) {
  const tile = 2 ** Math.floor(Math.log2(side(view) / 2));
  return view.map((degrees, at) => tile * (Math.floor(degrees / tile) + (at < 2 ? -1 : 2)));
}
