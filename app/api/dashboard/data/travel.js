// Travel times and routes, as the address asks for them, and the levels that they are coloured by.

import { use } from "../core/resources.js";

const EVERY_SECONDS = 30;
export const LEVEL_TONES = { free: "good", busy: "busy", slow: "hot", congested: "bad", jammed: "jam" };

/** As the API names a segment. */
export const segmentCode = (segment) => `${segment.from_id}>${segment.to_id}`;

export const closedIn = (params) => params.closed?.split("\n").filter(Boolean) ?? [];

/** The parameter `closed` with this segment put in or taken out. */
export function toggled(params, code) {
  const closed = closedIn(params);
  return (closed.includes(code) ? closed.filter((one) => one !== code) : [...closed, code]).join("\n");
}

export function useTimes(params, minutes, point) {
  return useTravel("v1/travel/times", params, { time: params.at, minutes, point });
}

export function useRoutes(params) {
  const { from: origin, to: destination, at: departure, remove } = params;
  const query = { origin, destination, departure, remove, closed: closedIn(params) };
  return origin && destination ? useTravel("v1/travel/route", params, query) : null;
}

function useTravel(url, params, query) {
  return use(url, { ...query, vehicle_class: params.class, method: params.method }, { every: EVERY_SECONDS });
}
