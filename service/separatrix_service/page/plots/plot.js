// A canvas between axes, which pans and zooms by pointer or keyboard.

import { el } from "../lib/dom.js";
import { Axes, tickInPi } from "./axes.js";
import { INK } from "./colours.js";
import { stroke } from "./keys.js";

const MAX_ZOOM = 4096;
const ZOOM_STEP = 2;
const CURSOR_STEP = 12;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

export class Plot {
  /** The scales from data to the canvas, at the present zoom. Null until there is a box and a size. */
  x = null;
  y = null;
  #transform = d3.zoomIdentity;
  #box = null;
  #equal = false;
  #cursor = null;
  #frame = 0;

  /** `draw(context, x, y)` fills the canvas; `onView` follows a change of the scales; `onPick` takes a chosen point. */
  constructor(element, { name, draw, onView, onPick, margin }) {
    Object.assign(this, { element, draw, onView, onPick });
    this.axes = new Axes(element, () => this.#resize(), margin);
    const keys = `Arrow keys move, + and − zoom, 0 resets${onPick ? ", and Enter traces the point" : ""}.`;
    this.canvas = el("canvas", { tabIndex: 0, role: "application", ariaLabel: `${name}. ${keys}` });
    this.readout = el("div", { className: "readout" });
    this.message = el("div", { className: "message" });
    this.zoom = d3.zoom().scaleExtent([1, MAX_ZOOM]).clickDistance(3);
    this.zoom.on("zoom", ({ transform }) => this.#rescale(transform));
    this.selection = d3.select(this.canvas).call(this.zoom).on("dblclick.zoom", null);

    const button = (text, ariaLabel, onclick) =>
      el("button", { className: "quiet", ariaLabel, onclick, tabIndex: -1 }, text);
    const buttons = el(
      "div",
      { className: "zoom" },
      button("+", "Zoom in", () => this.#zoomBy(ZOOM_STEP)),
      button("−", "Zoom out", () => this.#zoomBy(1 / ZOOM_STEP)),
      button("Reset", "Reset the zoom", () => this.#reset()),
    );
    element.append(this.canvas, this.message, this.readout, buttons);
    Object.assign(this.canvas, {
      onclick: (event) => this.x && this.onPick?.(this.#pointAt(d3.pointer(event))),
      onpointermove: (event) => this.#read(d3.pointer(event)),
      onpointerleave: () => this.#read(null),
      onkeydown: (event) => this.#press(event),
      onblur: () => this.#moveCursor(null),
    });
  }

  get magnification() {
    return this.#transform.k;
  }

  /** Show the box [[x low, x high], [y low, y high]]. With `equal`, a unit is as long on both axes. */
  show(box, labels, { equal = false } = {}) {
    this.axes.label(labels);
    if (String([box, equal]) === String([this.#box, this.#equal])) return this.redraw();
    [this.#box, this.#equal] = [box, equal];
    this.#reset();
  }

  say(text) {
    this.message.textContent = text;
  }

  redraw() {
    if (this.#frame) return;
    this.#frame = requestAnimationFrame(() => {
      this.#frame = 0;
      if (!this.x) return;
      const context = this.canvas.getContext("2d");
      context.reset();
      context.scale(this.canvas.width / this.axes.width, this.canvas.height / this.axes.height);
      this.axes.draw(this.x, this.y, tickInPi);
      this.draw(context, this.x, this.y);
      if (this.#cursor) this.#drawCursor(context);
    });
  }

  #resize() {
    const { width, height, margin } = this.axes;
    const [oldWidth, oldHeight] = this.zoom.translateExtent()[1].map((side) => Math.min(side, Number.MAX_VALUE));
    Object.assign(this.canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
    const place = { left: margin.left + 1, top: margin.top, width, height };
    for (const [name, pixels] of Object.entries(place)) this.canvas.style[name] = `${pixels}px`;
    const extent = [
      [0, 0],
      [width, height],
    ];
    const { k, x, y } = this.#transform;
    this.zoom.extent(extent).translateExtent(extent);
    this.zoom.transform(this.selection, new d3.ZoomTransform(k, (x * width) / oldWidth, (y * height) / oldHeight));
  }

  #rescale(transform) {
    this.#transform = transform;
    const { width, height } = this.axes;
    if (!this.#box || !width) return;
    let box = this.#box;
    if (this.#equal) {
      const sides = [width, height];
      const unit = d3.max(box, ([low, high], axis) => (high - low) / sides[axis]);
      box = box.map((range, axis) => [-1, 1].map((sign) => d3.mean(range) + (sign * unit * sides[axis]) / 2));
    }
    this.x = transform.rescaleX(d3.scaleLinear(box[0], [0, width]));
    this.y = transform.rescaleY(d3.scaleLinear(box[1], [height, 0]));
    this.element.classList.toggle("zoomed", transform.k > 1);
    this.redraw();
    this.onView?.();
  }

  #reset() {
    this.zoom.transform(this.selection, d3.zoomIdentity);
  }

  #zoomBy(factor) {
    this.zoom.scaleBy(this.selection, factor, this.#cursor);
  }

  /** The data at a pixel, without the digits that a pixel cannot tell. */
  #pointAt(pixel) {
    return [this.x, this.y].map((scale, axis) => {
      const digits = Math.ceil(-Math.log10(Math.abs(scale.invert(1) - scale.invert(0))));
      return Number(scale.invert(pixel[axis]).toFixed(Math.min(Math.max(digits, 0), 100)));
    });
  }

  #read(pixel) {
    this.readout.textContent = pixel && this.x ? this.#pointAt(pixel).join(", ") : "";
  }

  #press(event) {
    if (event.ctrlKey || event.metaKey || event.altKey || !this.x) return;
    const sides = [this.axes.width, this.axes.height];
    const cursor = this.#cursor ?? sides.map((side) => side / 2);
    if (event.key in ARROWS) {
      const wanted = cursor.map((at, axis) => at + ARROWS[event.key][axis] * (event.shiftKey ? 1 : CURSOR_STEP));
      const inside = wanted.map((at, axis) => Math.min(Math.max(at, 0), sides[axis]));
      this.zoom.translateBy(this.selection, ...inside.map((at, axis) => (at - wanted[axis]) / this.#transform.k));
      this.#moveCursor(inside);
    } else if (event.key === "Enter") this.onPick?.(this.#pointAt(cursor));
    else if (event.key === "+" || event.key === "=") this.#zoomBy(ZOOM_STEP);
    else if (event.key === "-") this.#zoomBy(1 / ZOOM_STEP);
    else if (event.key === "0") this.#reset();
    else return;
    event.preventDefault();
  }

  #moveCursor(pixel) {
    this.#cursor = pixel;
    this.#read(pixel);
    this.redraw();
  }

  #drawCursor(context) {
    const [x, y] = this.#cursor;
    stroke(context, { colour: INK, width: 0.5 }, () => {
      context.rect(x, -1, 0, this.axes.height + 2);
      context.rect(-1, y, this.axes.width + 2, 0);
    });
  }
}

/** A ring round the chosen point, plain on any colour. */
export function mark(context, x, y) {
  for (const pen of [
    { colour: "white", width: 4.5 },
    { colour: INK, width: 1.8 },
  ]) {
    stroke(context, pen, () => context.arc(x, y, 5, 0, 2 * Math.PI));
  }
}
