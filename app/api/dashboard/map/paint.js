// Draws a scene on the canvas. A tone is the name of a colour in theme.css.
//
// scene.road(segment) -> {tone, weight, rank, text, dashed}    how to draw a segment; else it is grey
// scene.paths: [{points, tone, width, dashed, opacity, bowed, under}]    `under` puts it below the roads
// scene.marks: [{point, tone, shape, size, label, tip}], where shape is "dot", "ring", "halo" or "fault"; size 0 is a label alone

import { Labels } from "./labels.js";

// How long a usual segment must be on the canvas, in pixels, for each of these to be drawn.
const DOTS = 26;
const ARROWS = 44;
const STATIONS = 40;
const NAMES = 52;
const FIGURES = 60;
const ALL_NAMES = 130; // also of stations, and of gantries off the path that is shown
const FEW_POINTS = 60; // a network of so few has them all named

export function paint(context, camera, scene, colour) {
  const { network, paths = [], marks = [] } = scene;
  const places = new Map(network.points.map((point) => [point, camera.place(point)]));
  const pen = { context, camera, colour, at: (point) => places.get(point) ?? camera.place(point) };
  const seen = network.points.filter((point) => isDrawn(point, camera, scene) && camera.sees(pen.at(point), 10));
  context.lineJoin = "round";
  if (camera.detail >= STATIONS) ramps(pen, network);
  for (const one of paths) if (one.under) route(pen, one);
  const segments = roads(pen, scene);
  for (const one of paths) if (!one.under) route(pen, one);
  if (camera.detail >= DOTS) dots(pen, seen);
  else
    dots(
      pen,
      seen.filter((point) => !point.east && !point.north),
    ); // on no segment
  for (const one of marks) mark(pen, one);

  const labels = new Labels(context, camera, colour);
  for (const { point } of marks) labels.avoid(pen.at(point));
  for (const { point, label } of marks) if (label) labels.strong(label, point, pen.at(point));
  if (camera.detail < NAMES) return;
  for (const point of seen) labels.avoid(pen.at(point));
  const marked = new Set(marks.filter((one) => one.label).map((one) => one.point));
  const isSmall = network.isLine || network.points.length <= FEW_POINTS;
  const onPaths = new Set(paths.flatMap((one) => one.points));
  const isNamed = (point) =>
    isSmall || camera.detail >= ALL_NAMES || (paths.length ? onPaths.has(point) : point.kind === "gantry");
  for (const point of seen) if (!marked.has(point) && isNamed(point)) labels.plain(point, pen.at(point));
  if (camera.detail < FIGURES) return;
  for (const { segment, text, tone } of segments.reverse()) {
    if (text) labels.beside(text, tone, pen.at(segment.from), pen.at(segment.to), network.isOneWay);
  }
}

export const isDrawn = (point, camera, scene) =>
  point.kind === "gantry" || camera.detail >= STATIONS || scene.picks === "point";

function isOffCanvas([x1, y1], [x2, y2], { width, height }) {
  return Math.max(x1, x2) < 0 || Math.max(y1, y2) < 0 || Math.min(x1, x2) > width || Math.min(y1, y2) > height;
}

function line({ context, camera }, from, to) {
  if (isOffCanvas(from, to, camera)) return;
  context.beginPath();
  context.moveTo(...from);
  context.lineTo(...to);
  context.stroke();
}

function ramps(pen, network) {
  Object.assign(pen.context, { strokeStyle: pen.colour("ramp"), lineWidth: 1 });
  for (const { from, to } of network.ramps) {
    const isNear = Math.hypot(from.x - to.x, from.y - to.y) < 2 * network.spacing; // else the records are at fault
    if (isNear) line(pen, pen.at(from), pen.at(to));
  }
}

/** Segments are drawn in order of `rank`, so that trouble lies on top. Gives those that are in view. */
function roads(pen, { network, road }) {
  const { context, camera, colour, at } = pen;
  const base = Math.min(1.3 + camera.spacing / 26, network.isOneWay ? 7 : 4.5);
  const drawn = network.segments
    .filter((segment) => !isOffCanvas(at(segment.from), at(segment.to), camera))
    .map((segment) => ({ segment, tone: "road", weight: 0.8, rank: 0, ...road?.(segment) }))
    .sort((a, b) => a.rank - b.rank);
  for (const { segment, tone, weight, dashed } of drawn) {
    const width = Math.min(base * weight, base + 3.5);
    // On a thin line, round ends cannot be seen, and take most of the time.
    Object.assign(context, { strokeStyle: colour(tone), lineWidth: width, lineCap: width > 2.5 ? "round" : "butt" });
    context.setLineDash(dashed ? [width, width * 2] : []);
    line(pen, at(segment.from), at(segment.to));
    if (camera.detail >= ARROWS) arrow(pen, at(segment.from), at(segment.to), 3 + width * 0.7, tone);
  }
  context.setLineDash([]);
  return drawn;
}

function arrow({ context, colour }, [x1, y1], [x2, y2], size, tone) {
  const length = Math.hypot(x2 - x1, y2 - y1);
  if (length < 5 * size) return;
  const [x, y, dx, dy] = [(x1 + x2) / 2, (y1 + y2) / 2, ((x2 - x1) / length) * size, ((y2 - y1) / length) * size];
  context.fillStyle = colour(tone);
  context.beginPath();
  context.moveTo(x + dx, y + dy);
  context.lineTo(x - dx - dy, y - dy + dx);
  context.lineTo(x - dx + dy, y - dy - dx);
  context.fill();
}

function route(pen, { points, tone, width = 4, dashed, opacity = 1, bowed }) {
  const { context, colour } = pen;
  const places = points.map(pen.at);
  context.save();
  Object.assign(context, { strokeStyle: colour(tone), lineWidth: width, globalAlpha: opacity, lineCap: "round" });
  if (dashed) context.setLineDash([width / 2, width * 2]);
  context.beginPath();
  places.forEach(([x, y], step) => {
    const [px, py] = places[step - 1] ?? [];
    if (!step) context.moveTo(x, y);
    else if (bowed) context.quadraticCurveTo((px + x) / 2 + (y - py) * 0.4, (py + y) / 2 - (x - px) * 0.4, x, y);
    else context.lineTo(x, y);
  });
  context.stroke();
  context.restore();
}

function dots({ context, camera, colour, at }, points) {
  const radius = Math.min(1.4 + camera.spacing / 30, 4.5);
  Object.assign(context, { strokeStyle: colour("map"), lineWidth: 1.2 });
  for (const point of points) {
    const [x, y] = at(point);
    context.fillStyle = colour(point.kind === "gantry" ? "gantry" : "station");
    context.beginPath();
    if (point.kind === "gantry") context.arc(x, y, radius, 0, 2 * Math.PI);
    else context.rect(x - radius, y - radius, 2 * radius, 2 * radius);
    context.fill();
    context.stroke();
  }
}

function mark({ context, colour, at }, { point, tone, shape = "dot", size = 5 }) {
  if (!size) return;
  const [x, y] = at(point);
  const [inside, edge] = shape === "ring" ? ["map", tone] : shape === "halo" ? [tone, tone] : [tone, "map"];
  Object.assign(context, { fillStyle: colour(inside), strokeStyle: colour(edge), lineWidth: 2 });
  context.beginPath();
  context.arc(x, y, size, 0, 2 * Math.PI);
  context.globalAlpha = shape === "halo" ? 0.25 : 1;
  context.fill();
  context.globalAlpha = 1;
  context.stroke();
  if (shape !== "fault") return;
  context.beginPath();
  for (const side of [-0.36, 0.36]) {
    context.moveTo(x - size * 0.36, y + size * side);
    context.lineTo(x + size * 0.36, y - size * side);
  }
  context.stroke();
}
