// Entries of legends.

import { el } from "../lib/dom.js";
import { fill, shade } from "./colours.js";

const SHARPNESS = 2;

function sketch(width, height, properties) {
  const canvas = el("canvas", { width: SHARPNESS * width, height: SHARPNESS * height, ...properties });
  const context = canvas.getContext("2d");
  context.scale(SHARPNESS, SHARPNESS);
  return context;
}

/** A class's swatch, number and name. */
export function classLabel({ id, name }) {
  const context = sketch(13, 13, { className: "swatch" });
  Object.assign(context, { fillStyle: fill(context, id), strokeStyle: shade(id) });
  context.rect(0, 0, 13, 13);
  context.fill();
  context.stroke();
  return el("span", {}, context.canvas, `${id} · ${name}`);
}

export function lineLabel(label, pen) {
  const context = sketch(20, 10);
  stroke(context, pen, () => {
    context.moveTo(0, 5);
    context.lineTo(20, 5);
  });
  return el("span", {}, context.canvas, label);
}

/** Stroke the path that `trace` makes. */
export function stroke(context, { colour, width = 1.3, dash = [] }, trace) {
  Object.assign(context, { strokeStyle: colour, lineWidth: width, lineJoin: "round" });
  context.setLineDash(dash);
  context.beginPath();
  trace();
  context.stroke();
}
