// Live traffic and the outlook, indexed, and the levels that pages colour them by.

import { derived, use } from "../core/resources.js";
import { segmentKey } from "./network.js";

const EVERY_SECONDS = 5;
export const SLOW_PACE = 1.35;
const JAMMED_PACE = 2;

export const useTraffic = () => use("v1/traffic", {}, { every: EVERY_SECONDS });
export const useOutlook = () => use("v1/outlook", {}, { every: EVERY_SECONDS });

export const atGantry = (snapshot, id) => (snapshot ? derived(snapshot, byGantry).get(id) : undefined);
export const onSegment = (traffic, segment) => (traffic ? derived(traffic, bySegment).get(segment.key) : undefined);

/** A tone of theme.css; null where too few vehicles have passed to tell. */
export function paceTone(pace) {
  return pace == null ? null : pace >= JAMMED_PACE ? "bad" : pace >= SLOW_PACE ? "warn" : "good";
}

const byGantry = ({ gantries }) => new Map(gantries.map((one) => [one.gantry, one]));
const bySegment = ({ segments }) => new Map(segments.map((one) => [segmentKey(one), one]));
