// Boxes, as [west, south, east, north], and lines, as lists of [lon, lat].

export function boundsOf(lines) {
  const box = [Infinity, Infinity, -Infinity, -Infinity];
  for (const line of lines) {
    for (const place of line) {
      for (const axis of [0, 1]) {
        box[axis] = Math.min(box[axis], place[axis]);
        box[axis + 2] = Math.max(box[axis + 2], place[axis]);
      }
    }
  }
  return box.every(Number.isFinite) ? box : null;
}

export const cornersOf = (box) => (box ? [box.slice(0, 2), box.slice(2)] : []);

export const overlaps = (a, b) => a[0] <= b[2] && b[0] <= a[2] && a[1] <= b[3] && b[1] <= a[3];

export const covers = (a, b) => a[0] <= b[0] && a[1] <= b[1] && a[2] >= b[2] && a[3] >= b[3];

/** The GeoJSON of a text such as "117.1,31.7,117.3,31.9", if it is one. */
export function parseBox(text = "") {
  const numbers = text.split(/[,，]/).map(parseFloat);
  const [west, south, east, north] = numbers;
  if (numbers.length !== 4 || !(west < east && south < north)) return null;
  const ring = [west, east, east, west, west].map((lon, at) => [lon, at === 2 || at === 3 ? north : south]);
  return { type: "Polygon", coordinates: [ring] };
}

/** The outlines of the polygons in any GeoJSON. */
export function ringsOf(geo) {
  if (geo?.type === "Polygon") return geo.coordinates;
  if (geo?.type === "MultiPolygon") return geo.coordinates.flat();
  const parts = Array.isArray(geo) ? geo : (geo?.features ?? geo?.geometries ?? (geo?.geometry ? [geo.geometry] : []));
  return parts.flatMap(ringsOf);
}
