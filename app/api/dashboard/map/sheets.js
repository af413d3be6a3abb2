// What is too much to draw in every frame: a city's roads, GPS points, thousands of runs. It is drawn once to an image,
// which slides and stretches while the map moves, and is drawn again when the map comes to rest.
//
// scene.sheets: [{lines, tone, width, opacity, dotted, filled}]    a line is a list of [lon, lat]; `dotted` draws these

const SPARE = 0.25; // of the view, on each side
const GRAIN = 1.2; // pixels: a vertex nearer than this to the last is passed over
const BATCH = 200; // vertices in one stroke; a canvas is slow with many more, and with one line at a time

export class Sheets {
  #image = document.createElement("canvas");
  #drawn = { sheets: [] };

  /** `look` changes with the colours and the size of the canvas. */
  paint(context, camera, sheets, colour, look, isMoving) {
    if (!sheets.length) return;
    const drawn = this.#drawn;
    const isSame = look === drawn.look && camera.network === drawn.network && areAlike(sheets, drawn.sheets);
    const hasMoved = ["x", "y", "scale"].some((name) => camera[name] !== drawn[name]);
    if (!isSame || (hasMoved && !isMoving)) this.#draw(camera, sheets, colour, look);
    const { x, y, scale } = this.#drawn;
    const [width, height] = [this.#image.width, this.#image.height].map(
      (size) => (size / devicePixelRatio) * (camera.scale / scale),
    );
    const [left, top] = camera.place({ x, y });
    context.drawImage(this.#image, left - width / 2, top - height / 2, width, height);
  }

  #draw(camera, sheets, colour, look) {
    const { network, x, y, scale } = camera;
    const [spareX, spareY] = [camera.width, camera.height].map((size) => Math.round(size * SPARE));
    const [width, height] = [camera.width + 2 * spareX, camera.height + 2 * spareY];
    Object.assign(this.#image, { width: width * devicePixelRatio, height: height * devicePixelRatio });
    const context = this.#image.getContext("2d");
    context.scale(devicePixelRatio, devicePixelRatio);
    const [[x0, y0], [x1, y1]] = [0, 1].map((degrees) => camera.place(network.project([degrees, degrees])));
    const view = { left: x0 + spareX, top: y0 + spareY, across: x1 - x0, down: y1 - y0, width, height };
    for (const sheet of sheets) drawSheet(context, view, sheet, colour);
    this.#drawn = { sheets, look, network, x, y, scale };
  }
}

function areAlike(sheets, others) {
  const isAlike = (one, other) => Object.keys({ ...one, ...other }).every((name) => one[name] === other[name]);
  return sheets.length === others.length && sheets.every((one, at) => isAlike(one, others[at]));
}

function drawSheet(context, view, { lines, tone, width = 1, opacity = 1, dotted, filled }, colour) {
  const ends = width > 2 ? "round" : "butt";
  Object.assign(context, {
    strokeStyle: colour(tone),
    fillStyle: colour(tone),
    globalAlpha: opacity,
    lineWidth: width,
  });
  Object.assign(context, { lineCap: ends, lineJoin: width > 2 ? "round" : "bevel" });
  if (dotted) return drawDots(context, view, lines.flat(), width / 2, colour("map"));
  let count = 0;
  context.beginPath();
  for (const line of lines) {
    count += trace(context, view, line, filled);
    if (filled || (count < BATCH && opacity === 1)) continue; // faint lines add up only if they are drawn apart
    context.stroke();
    context.beginPath();
    count = 0;
  }
  context.stroke();
  context.globalAlpha = 0.12;
  if (filled) context.fill("evenodd");
}

/** Adds the line's parts that may be in view to the path, and counts their vertices. */
function trace(context, { left, top, across, down, width, height }, line, isWhole) {
  let [lastX, lastY, isJoined, count] = [NaN, NaN, false, 0];
  for (let at = 0; at < line.length; at++) {
    const x = left + across * line[at][0];
    const y = top + down * line[at][1];
    if (at < line.length - 1 && Math.abs(x - lastX) + Math.abs(y - lastY) < GRAIN) continue;
    const isOut =
      Math.max(x, lastX) < 0 || Math.max(y, lastY) < 0 || Math.min(x, lastX) > width || Math.min(y, lastY) > height;
    if (at && (isWhole || !isOut)) {
      if (!isJoined) context.moveTo(lastX, lastY);
      context.lineTo(x, y);
      isJoined = true;
      count++;
    } else isJoined = false;
    lastX = x;
    lastY = y;
  }
  return count;
}

function drawDots(context, { left, top, across, down, width, height }, places, radius, edge) {
  let [lastX, lastY] = [NaN, NaN];
  Object.assign(context, { strokeStyle: edge, lineWidth: 1 });
  for (const [lon, lat] of places) {
    const [x, y] = [left + across * lon, top + down * lat];
    if (x < 0 || y < 0 || x > width || y > height || Math.hypot(x - lastX, y - lastY) < 2 * radius) continue;
    [lastX, lastY] = [x, y];
    context.beginPath();
    context.arc(x, y, radius, 0, 2 * Math.PI);
    context.fill();
    context.stroke();
  }
}
