// Moving about the map with a pointer, a wheel or the keyboard.

const CLICK = 4; // pixels: a shorter drag is a click
const STEP = 80;
const KEYS = {
  ArrowLeft: (map) => map.pan(STEP, 0),
  ArrowRight: (map) => map.pan(-STEP, 0),
  ArrowUp: (map) => map.pan(0, STEP),
  ArrowDown: (map) => map.pan(0, -STEP),
  "+": (map) => map.zoom(1.5),
  "=": (map) => map.zoom(1.5),
  "-": (map) => map.zoom(1 / 1.5),
  0: (map) => map.showAll(),
};

export function listen(canvas, map) {
  let drag = null;
  canvas.onpointerdown = (event) => {
    if (event.button) return;
    drag = { x: event.clientX, y: event.clientY, moved: 0, start: [event.offsetX, event.offsetY] };
    canvas.setPointerCapture(event.pointerId);
  };
  canvas.onpointermove = (event) => {
    if (!drag) return map.hover([event.offsetX, event.offsetY]);
    const [dx, dy] = [event.clientX - drag.x, event.clientY - drag.y];
    drag = { ...drag, x: event.clientX, y: event.clientY, moved: drag.moved + Math.hypot(dx, dy) };
    if (map.isBoxing) map.outline(drag.start, [event.offsetX, event.offsetY]);
    else if (drag.moved >= CLICK) map.pan(dx, dy);
  };
  canvas.onpointerup = (event) => {
    const place = [event.offsetX, event.offsetY];
    if (drag?.moved < CLICK) map.pick(place);
    else if (drag && map.isBoxing) map.pickBox(drag.start, place);
    canvas.onpointercancel();
  };
  canvas.onpointercancel = () => {
    drag = null;
    map.outline(null);
  };
  canvas.onpointerleave = () => map.hover(null);
  canvas.ondblclick = (event) => map.zoom(2, event.offsetX, event.offsetY);
  canvas.onwheel = (event) => {
    event.preventDefault();
    map.zoom(Math.exp(-event.deltaY * (event.deltaMode ? 0.06 : 0.002)), event.offsetX, event.offsetY);
  };
  canvas.onkeydown = (event) => {
    if (!KEYS[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    KEYS[event.key](map);
  };
}
