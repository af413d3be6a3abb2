// The network of /v1/network, indexed for the map and for looking up names.

import { derived } from "../core/resources.js";
import { boundsOf, cornersOf } from "./geometry.js";

const KM_A_DEGREE = 111.2; // as in the service's layout
const STREET_KM = 0.12;
const NOTHING = { layout: "geographic", gantries: [], stations: [], segments: [], ramps: [] };
const index = (answer) => new Network(answer);

export const indexNetwork = (answer = NOTHING) => derived(answer, index);

/** One with no gantries, to draw streets and tracks on within these bounds. */
export function emptyNetwork(bounds) {
  const network = new Network(NOTHING);
  if (!bounds) return network;
  Object.assign(network, { origin: [bounds[0], (bounds[1] + bounds[3]) / 2], spacing: STREET_KM, bounds });
  return Object.assign(network, { extent: cornersOf(bounds).map(network.project) });
}

export const segmentKey = (segment) => `${segment.from_id}\n${segment.to_id}`;

class Network {
  constructor({ layout, gantries, stations, segments, ramps }) {
    /** A schematic of one straight road. It is drawn taller, since that room is spare. */
    this.isLine =
      layout === "schematic" && gantries.length > 1 && gantries.every((one) => Math.abs(one.y - gantries[0].y) < 0.01);
    const point = (one, kind) => ({
      ...one,
      kind,
      y: one.y * (this.isLine ? 2 : 1),
      label: one.name ?? one.id,
      east: 0,
      north: 0,
    });
    const byId = (points, kind) => new Map(points.map((one) => [one.id, point(one, kind)]));
    this.layout = layout;
    this.gantries = byId(gantries, "gantry");
    this.stations = byId(stations, "station");
    this.points = [...this.gantries.values(), ...this.stations.values()];
    this.segments = segments.map((one) => ({
      ...one,
      kind: "segment",
      key: segmentKey(one),
      from: this.gantries.get(one.from_id),
      to: this.gantries.get(one.to_id),
    }));
    this.ramps = ramps.map((one) => ({ from: this.gantries.get(one.gantry), to: this.stations.get(one.station) }));
    this.isOneWay = !gantries.some((one) => one.opposite);
    this.#findHeadings();
    const lengths = this.segments.map(({ from, to }) => Math.hypot(to.x - from.x, to.y - from.y));
    this.spacing = lengths.sort((a, b) => a - b)[lengths.length >> 1] || 1;
    /** The points that the whole map must show. */
    this.extent = this.points;
    const located = this.points.filter((one) => one.lon != null && one.lat != null);
    /** In degrees, as is the `origin` of x and y. A schematic has neither. */
    this.bounds = boundsOf([located.map((one) => [one.lon, one.lat])]);
    if (!this.bounds) return;
    const [{ x, y, lon, lat }] = located;
    this.origin = [0, lat - y / KM_A_DEGREE];
    this.origin[0] = lon - x / this.#kmAcross;
  }

  get #kmAcross() {
    return KM_A_DEGREE * Math.cos((this.origin[1] * Math.PI) / 180);
  }

  project = ([lon, lat]) => ({ x: (lon - this.origin[0]) * this.#kmAcross, y: (lat - this.origin[1]) * KM_A_DEGREE });

  degrees({ x, y }) {
    return [this.origin[0] + x / this.#kmAcross, this.origin[1] + y / KM_A_DEGREE];
  }

  /** A gantry and a station may share an id, so `kind`, which may be a read's, says which to prefer. */
  point(id, kind) {
    const isStation = ["station", "entry", "exit"].includes(kind);
    return (isStation && this.stations.get(id)) || this.gantries.get(id) || this.stations.get(id);
  }

  name(id, kind) {
    return this.point(id, kind)?.label ?? id;
  }

  pointsLike(text) {
    const wanted = text.toLowerCase();
    const found = this.points.filter((one) => `${one.label}\n${one.id}`.toLowerCase().includes(wanted));
    return found.sort((a, b) => a.label.length - b.label.length);
  }

  gantriesLike(text) {
    return this.pointsLike(text).filter((one) => one.kind === "gantry");
  }

  segmentName({ from_id: from, to_id: to }) {
    const names = [this.name(from), this.name(to)];
    return names.join(names.join().includes("→") ? " ⇒ " : " → "); // Taiwan's names hold arrows of their own
  }

  /** Each gantry's direction of travel, as a unit vector, so that it can be drawn on its own side of the road. */
  #findHeadings() {
    for (const { from, to } of this.segments) {
      const length = Math.hypot(to.x - from.x, to.y - from.y) || 1;
      for (const end of [from, to]) {
        end.east += (to.x - from.x) / length;
        end.north += (to.y - from.y) / length;
      }
    }
    for (const gantry of this.gantries.values()) {
      const length = Math.hypot(gantry.east, gantry.north) || 1;
      gantry.east /= length;
      gantry.north /= length;
    }
  }
}
