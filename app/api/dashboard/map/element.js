// <road-map>: a canvas that shows a scene (see paint.js and sheets.js), and answers the pointer. A scene also has:
//
// scene.focus: {key, points}    the view moves to these points whenever the key changes
// scene.picks                   what a click chooses: a "gantry", any "point", a "segment", a dragged "box" or "nothing"
// scene.tip(thing) -> [lines]   what to say of the point or segment under the pointer
// scene.pick(thing)             called with what was chosen
// scene.rested(box)             told what is in view, in degrees, when the map comes to rest

import { h, patch } from "../core/dom.js";
import { preferences } from "../core/preferences.js";
import { t } from "../words/text.js";
import { Camera } from "./camera.js";
import { listen } from "./gestures.js";
import { isDrawn, paint } from "./paint.js";
import { Sheets } from "./sheets.js";

const REACH = 14; // pixels
const LEAST_BOX = 6;
const REST_MS = 150;

class RoadMap extends HTMLElement {
  #camera = new Camera();
  #canvas = document.createElement("canvas");
  #tip = document.createElement("div");
  #box = document.createElement("div");
  #sheets = new Sheets();
  #resizes = new ResizeObserver(() => this.#draw());
  #colours = new Map();
  #scene;
  #framed;
  #resting;
  #isMoved = false;
  #isDue = false;

  connectedCallback() {
    Object.assign(this.#canvas, { tabIndex: 0, role: "img" });
    Object.assign(this.#tip, { className: "map-tip", hidden: true });
    Object.assign(this.#box, { className: "map-box", hidden: true });
    this.replaceChildren(this.#canvas, this.#tip, this.#box);
    listen(this.#canvas, this);
    this.#resizes.observe(this);
  }

  disconnectedCallback() {
    this.#resizes.disconnect();
    clearTimeout(this.#resting);
  }

  get scene() {
    return this.#scene;
  }

  set scene(scene) {
    this.#scene = scene;
    this.#isMoved &&= String(scene.network.origin) === String(this.#camera.network?.origin); // else x and y mean other places
    this.#camera.network = scene.network;
    this.#canvas.classList.toggle("boxing", this.isBoxing);
    this.#canvas.ariaLabel = t("map.label");
    const framed = `${scene.network.layout} ${scene.focus?.key}`;
    if (framed !== this.#framed) {
      const [point, another] = scene.focus?.points ?? [];
      this.#framed = framed;
      this.#isMoved &&= !another && (!point || this.#camera.sees(this.place(point))); // keeps the user's own view
    }
    this.#invalidate();
  }

  pan(dx, dy) {
    this.#move(() => this.#camera.pan(dx, dy));
  }

  zoom(factor, x, y) {
    this.#move(() => this.#camera.zoom(factor, x, y));
  }

  showAll() {
    this.#move(() => this.#camera.fit(this.#scene.network.extent));
  }

  /** Where on the canvas a point is drawn. */
  place(point) {
    return this.#camera.place(point);
  }

  hover(place) {
    const thing = place && this.#nearest(place);
    this.#tip.hidden = !thing;
    this.#canvas.style.cursor = this.#canPick(thing) ? "pointer" : "";
    if (!thing) return;
    const { network, tip } = this.#scene;
    const [title, ...lines] = (
      thing.tip ?? [thing.label ?? network.segmentName(thing), thing.name && thing.id, ...(tip?.(thing) ?? [])]
    ).filter(Boolean);
    patch(this.#tip, [h("strong", title), lines.map((line) => h("div", line))]);
    const [x, y] = place;
    const [isLeft, isUp] = [x > this.clientWidth / 2, y > this.clientHeight / 2];
    this.#tip.style.cssText = `left: ${x}px; top: ${y}px; translate: ${away(isLeft)} ${away(isUp)}`;
  }

  pick(place) {
    const thing = this.#nearest(place);
    if (this.#canPick(thing)) this.#scene.pick(thing);
  }

  get isBoxing() {
    return this.#scene.picks === "box";
  }

  /** Shows the box that is being dragged, or none. */
  outline(from, to) {
    this.#box.hidden = !from;
    if (!from) return;
    const [left, top] = from.map((one, axis) => Math.min(one, to[axis]));
    const [width, height] = from.map((one, axis) => Math.abs(one - to[axis]));
    this.#box.style.cssText = `left: ${left}px; top: ${top}px; width: ${width}px; height: ${height}px`;
  }

  pickBox(from, to) {
    if (from.every((one, axis) => Math.abs(one - to[axis]) >= LEAST_BOX)) this.#scene.pick(this.#camera.box(from, to));
  }

  #canPick(thing) {
    return thing && ["point", thing.kind].includes(this.#scene.picks);
  }

  #nearest(place) {
    const { network, picks, marks } = this.#scene;
    const tipped = marks.flatMap(({ point, tip }) => (tip ? { ...point, tip } : []));
    const things =
      picks === "segment" ? network.segments : network.points.filter((one) => isDrawn(one, this.#camera, this.#scene));
    let [best, least] = [null, REACH];
    for (const thing of [...tipped, ...things]) {
      const distance = distanceTo(place, this.place(thing.from ?? thing), this.place(thing.to ?? thing));
      if (distance < least) [best, least] = [thing, distance];
    }
    return best;
  }

  #move(change) {
    change();
    this.#isMoved = this.#tip.hidden = true;
    clearTimeout(this.#resting);
    this.#resting = setTimeout(() => {
      this.#resting = null;
      this.#invalidate();
    }, REST_MS);
    this.#invalidate();
  }

  #invalidate() {
    if (this.#isDue) return;
    this.#isDue = true;
    requestAnimationFrame(() => {
      this.#isDue = false;
      this.#draw();
    });
  }

  #draw() {
    const [camera, canvas, scene] = [this.#camera, this.#canvas, this.#scene];
    if (!this.clientWidth) return;
    Object.assign(camera, { width: this.clientWidth, height: this.clientHeight });
    if (!this.#isMoved) camera.fit(scene.focus?.points.length ? scene.focus.points : scene.network.extent);
    const [width, height] = [camera.width, camera.height].map((size) => Math.round(size * devicePixelRatio));
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    const context = canvas.getContext("2d");
    context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    context.clearRect(0, 0, camera.width, camera.height);
    const [colour, look] = [(tone) => this.#colour(tone), `${preferences.theme} ${width} ${height}`];
    this.#sheets.paint(context, camera, scene.sheets ?? [], colour, look, Boolean(this.#resting));
    paint(context, camera, scene, colour);
    if (!this.#resting) scene.rested?.(camera.box([0, 0], [camera.width, camera.height]));
  }

  #colour(tone) {
    const name = `${preferences.theme} ${tone}`;
    if (!this.#colours.has(name)) this.#colours.set(name, getComputedStyle(this).getPropertyValue(`--${tone}`));
    return this.#colours.get(name);
  }
}

function distanceTo([x, y], [x1, y1], [x2, y2]) {
  const [dx, dy] = [x2 - x1, y2 - y1];
  const along = Math.max(0, Math.min(((x - x1) * dx + (y - y1) * dy) / (dx * dx + dy * dy) || 0, 1));
  return Math.hypot(x1 + along * dx - x, y1 + along * dy - y);
}

const away = (isBack) => (isBack ? "calc(-100% - 12px)" : "12px");

customElements.define("road-map", RoadMap);
