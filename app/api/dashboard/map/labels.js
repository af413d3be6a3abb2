// Text on the map. A label takes the first free spot around its point, and is left out if there is none.

const HEIGHT = 18;
const MOST = 120;
const [ABOVE, BELOW, RIGHT, LEFT] = [
  [0, -1],
  [0, 1],
  [1, 0],
  [-1, 0],
];

export class Labels {
  #taken = [];
  #written = 0;

  constructor(context, camera, colour) {
    Object.assign(this, { context, camera, colour, family: getComputedStyle(document.body).fontFamily });
    context.textBaseline = "middle";
  }

  avoid([x, y]) {
    this.#taken.push([x - 4, y - 4, 8, 8]);
  }

  /** In a box, on a line from its point. */
  strong(text, point, place) {
    const { context, colour } = this;
    context.font = `600 12px ${this.family}`;
    const sides = new Set([...sidesOf(point), RIGHT, LEFT, ABOVE, BELOW]);
    const box = this.#find(text, place, [...sides], [16, 38, 60]);
    if (!box) return;
    Object.assign(context, { fillStyle: colour("raised"), strokeStyle: colour("usual"), lineWidth: 1 });
    context.beginPath();
    context.moveTo(...place);
    context.lineTo(clamp(place[0], box[0], box[0] + box[2]), clamp(place[1], box[1], box[1] + HEIGHT));
    context.roundRect(...box, 4);
    context.fill();
    context.stroke();
    this.#write(text, box, "text", "raised");
  }

  plain(point, place) {
    if (this.#written > MOST) return;
    this.context.font = `${point.kind === "gantry" ? 12 : 11}px ${this.family}`;
    const box = this.#find(point.label, place, sidesOf(point), [7]);
    if (box) this.#write(point.label, box, point.kind === "gantry" ? "muted" : "faint");
  }

  /** A figure at the middle of a segment: on its driver's right, or on its left if no road lies there. */
  beside(text, tone, [x1, y1], [x2, y2], isOneWay) {
    const [length, way] = [Math.hypot(x2 - x1, y2 - y1) || 1, isOneWay ? -1 : 1];
    const [side] = sidesOf({ east: (way * (x2 - x1)) / length, north: (way * (y1 - y2)) / length });
    this.context.font = `600 11px ${this.family}`;
    const box = this.#find(text, [(x1 + x2) / 2, (y1 + y2) / 2], [side], [4]);
    if (box) this.#write(text, box, tone);
  }

  #find(text, [x, y], sides, gaps) {
    const { camera } = this;
    if (!camera.sees([x, y])) return null;
    const width = this.context.measureText(text).width + 10;
    const boxAt = ([dx, dy], gap) => [
      dx ? x + dx * (gap + width / 2) - width / 2 : clamp(x - width / 2, 2, camera.width - width - 2),
      y + dy * (gap + HEIGHT / 2) - HEIGHT / 2,
      width,
      HEIGHT,
    ];
    const isFree = (box) =>
      camera.sees(box) &&
      camera.sees([box[0] + width, box[1] + HEIGHT]) &&
      !this.#taken.some((other) => overlap(box, other));
    const box = gaps.flatMap((gap) => sides.map((side) => boxAt(side, gap))).find(isFree);
    if (box) this.#taken.push(box);
    return box;
  }

  #write(text, [x, y], tone, halo = "map") {
    Object.assign(this.context, { fillStyle: this.colour(tone), strokeStyle: this.colour(halo), lineWidth: 3 });
    this.context.strokeText(text, x + 5, y + HEIGHT / 2 + 1);
    this.context.fillText(text, x + 5, y + HEIGHT / 2 + 1);
    this.#written += 1;
  }
}

/** Across the road, and for a gantry its own side first. */
function sidesOf({ east = 0, north = 0, opposite }) {
  const sides =
    Math.abs(north) > 0.45 ? (north > 0 ? [RIGHT, LEFT] : [LEFT, RIGHT]) : east > 0 ? [BELOW, ABOVE] : [ABOVE, BELOW];
  return opposite ? sides.slice(0, 1) : sides;
}

const clamp = (value, low, high) => Math.max(low, Math.min(value, high));

function overlap([x1, y1, w1, h1], [x2, y2, w2, h2]) {
  return x1 < x2 + w2 && x2 < x1 + w1 && y1 < y2 + h2 && y2 < y1 + h1;
}
