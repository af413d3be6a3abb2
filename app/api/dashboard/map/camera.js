// Which part of the network is in view, and where a point falls on the canvas.

const MARGIN = 56; // pixels
const FARTHEST = 0.25; // of the scale at which the whole network fits
const NEAREST = 600; // pixels for a usual segment

export class Camera {
  x = 0;
  y = 0;
  scale = 1;
  width = 0;
  height = 0;
  network = null;

  /** The length of a usual segment on the canvas. */
  get spacing() {
    return this.network.spacing * this.scale;
  }

  /** How much there is room for, on the scale of `spacing`. A single road has more. */
  get detail() {
    return this.spacing * (this.network.isLine ? 2 : 1);
  }

  /** A gantry is moved to its driver's right, which parts the two carriageways at any scale. */
  place({ x, y, east = 0, north = 0 }) {
    const aside = Math.min(1.3 + this.spacing / 16, 7);
    return [
      this.width / 2 + (x - this.x) * this.scale + north * aside,
      this.height / 2 - (y - this.y) * this.scale + east * aside,
    ];
  }

  /** What is in view between two pixels, as [west, south, east, north]. */
  box([x1, y1], [x2, y2]) {
    const degrees = (x, y) =>
      this.network.degrees({
        x: this.x + (x - this.width / 2) / this.scale,
        y: this.y - (y - this.height / 2) / this.scale,
      });
    return [...degrees(Math.min(x1, x2), Math.max(y1, y2)), ...degrees(Math.max(x1, x2), Math.min(y1, y2))];
  }

  sees([x, y], margin = 0) {
    return x >= -margin && y >= -margin && x <= this.width + margin && y <= this.height + margin;
  }

  /** Keeps some road in view around even a single point, but never shows more than the whole network. */
  fit(points) {
    const [whole, part] = [this.#frame(this.network.extent, 1), this.#frame(points, 9)];
    Object.assign(this, part.scale > whole.scale || !this.network.points.length ? part : whole);
  }

  pan(dx, dy) {
    this.x -= dx / this.scale;
    this.y += dy / this.scale;
  }

  zoom(factor, x = this.width / 2, y = this.height / 2) {
    const least = FARTHEST * this.#frame(this.network.extent, 1).scale;
    this.pan(this.width / 2 - x, this.height / 2 - y);
    this.scale = Math.max(Math.min(least, this.scale), Math.min(this.scale * factor, NEAREST / this.network.spacing));
    this.pan(x - this.width / 2, y - this.height / 2);
  }

  #frame(points, leastSegments) {
    const [xs, ys] = [points.map((point) => point.x), points.map((point) => point.y)];
    const [left, right, bottom, top] = [Math.min(...xs), Math.max(...xs), Math.min(...ys), Math.max(...ys)];
    const least = leastSegments * this.network.spacing;
    const scale = Math.min(
      Math.max(this.width - 2 * MARGIN, MARGIN) / Math.max(right - left, least),
      Math.max(this.height - 1.8 * MARGIN, MARGIN) / Math.max(top - bottom, least / 2),
    );
    return { x: (left + right) / 2, y: (bottom + top) / 2, scale };
  }
}
