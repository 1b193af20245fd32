// A worker that parses and paints regions, samples and manifolds, so that the page never waits on a large study.

import { recent } from "../lib/pace.js";
import { fill, pen, shade } from "./colours.js";

const MAX_DOTS = 4000;
/** Vertices nearer than this many pixels to the last one drawn are passed over. */
const GRAIN = 0.6;
const BLEED = 4;

const parsed = recent(40);
const read = (file, convert) => file && parsed(file.key, async () => convert(JSON.parse(await file.blob.text())));

function packed(points) {
  const flat = new Float64Array(2 * points.length);
  points.forEach((point, index) => flat.set(point, 2 * index));
  return flat;
}

const readRegions = ({ features }) =>
  features.map(({ properties, geometry }) => ({
    id: properties.class,
    rings: geometry.coordinates.flat().map(packed),
  }));

const readSamples = ({ total, points, classes }) => ({ total, points: packed(points), classes });

const readIslands = ({ features, notes }) => ({
  notes,
  firsts: features.map(({ properties }) => properties).filter(({ order }) => order === 1),
  curves: features
    .filter(({ properties }) => properties.source === "exact")
    .map(({ properties, geometry }) => ({ ...properties, lines: geometry.coordinates.map(packed) })),
});

/** From data to pixels. `side` has a bit for each edge of the picture that a pixel lies beyond. */
function viewOf({ width, height, box: [[left, right], [bottom, top]] }) {
  const [across, down] = [width / (right - left), height / (bottom - top)];
  return {
    x: (q) => (q - left) * across,
    y: (p) => (p - top) * down,
    side: (x, y) => (x < -BLEED) | ((x > width + BLEED) << 1) | ((y < -BLEED) << 2) | ((y > height + BLEED) << 3),
  };
}

/** Add a line to the path. A run of vertices beyond one edge is cut short, which changes nothing inside the picture. */
function trace(context, view, line) {
  let [lastX, lastY] = [view.x(line[0]), view.y(line[1])];
  let lastSide = view.side(lastX, lastY);
  context.moveTo(lastX, lastY);
  for (let at = 2; at < line.length; at += 2) {
    const x = view.x(line[at]);
    const y = view.y(line[at + 1]);
    const side = view.side(x, y);
    if (at + 2 < line.length) {
      if (Math.abs(x - lastX) + Math.abs(y - lastY) < GRAIN) continue;
      if (side & lastSide && side & lastSide & view.side(view.x(line[at + 2]), view.y(line[at + 3]))) continue;
    }
    context.lineTo((lastX = x), (lastY = y));
    lastSide = side;
  }
}

function paintRegions(context, view, regions, outline) {
  for (const { id, rings } of regions) {
    Object.assign(context, { fillStyle: fill(context, id), strokeStyle: shade(id), lineWidth: outline });
    context.beginPath();
    for (const ring of rings) trace(context, view, ring);
    context.fill("evenodd");
    context.stroke();
  }
}

/** Paint the samples in view, or an even part of them, and give their number. */
function paintSamples(context, view, { points, classes }) {
  const dots = classes
    .map((id, row) => ({ id, x: view.x(points[2 * row]), y: view.y(points[2 * row + 1]) }))
    .filter(({ x, y }) => !view.side(x, y))
    .filter((_, row, all) => row % Math.ceil(all.length / MAX_DOTS) === 0);
  const radius = Math.min(Math.max(55 / Math.sqrt(dots.length), 0.9), 2.4);
  for (const [id, members] of Map.groupBy(dots, (dot) => dot.id)) {
    context.fillStyle = shade(id);
    for (const { x, y } of members) {
      context.beginPath();
      context.arc(x, y, radius, 0, 2 * Math.PI);
      context.fill();
    }
  }
  return dots.length;
}

/** Paint the curves, with the first islands on top, and give their legend. */
function paintCurves(context, view, curves) {
  for (const curve of curves.toReversed()) {
    const { colour, width, dash } = pen(curve);
    Object.assign(context, { strokeStyle: colour, lineWidth: width });
    context.setLineDash(dash);
    context.beginPath();
    for (const line of curve.lines) trace(context, view, line);
    context.stroke();
  }
  return [...new Map(curves.map((curve) => [curve.label, pen(curve)]))];
}

async function paint(scene) {
  const [regions, samples, islands] = await Promise.all([
    read(scene.regions, readRegions),
    read(scene.samples, readSamples),
    read(scene.islands, readIslands),
  ]);
  const canvas = new OffscreenCanvas(Math.round(scene.width * scene.ratio), Math.round(scene.height * scene.ratio));
  // This keeps intricate paths off the graphics card, where they would hold up the page's own frames.
  const context = canvas.getContext("2d", { willReadFrequently: true });
  const view = viewOf(scene);
  context.scale(scene.ratio, scene.ratio);
  context.lineJoin = "round";
  paintRegions(context, view, regions, (scene.outline ?? 0.9) / scene.ratio);
  return {
    dots: samples && { drawn: paintSamples(context, view, samples), total: samples.total },
    curves: paintCurves(context, view, islands?.curves.filter(({ order }) => order <= scene.order) ?? []),
    firsts: islands?.firsts ?? [],
    notes: islands?.notes ?? [],
    bitmap: canvas.transferToImageBitmap(),
  };
}

self.onmessage = ({ data: scene, ports: [reply] }) =>
  paint(scene).then(
    (picture) => reply.postMessage(picture, [picture.bitmap]),
    (error) => reply.postMessage({ error }),
  );
