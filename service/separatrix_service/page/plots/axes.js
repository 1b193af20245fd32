// A pair of labelled axes that follow the size of their element.

import { symbolParts } from "../lib/format.js";

const TICK_SPACING = { x: 80, y: 45 };
const MARGIN = { top: 6, right: 8, bottom: 34, left: 58 };

export class Axes {
  width = 0;
  height = 0;

  /** `onResize` is called once `width` and `height`, those of the area inside the axes, have changed. */
  constructor(element, onResize, margin) {
    this.margin = { ...MARGIN, ...margin };
    const { top, right, bottom, left } = this.margin;
    this.svg = d3.select(element).append("svg").attr("aria-hidden", true);
    this.area = this.svg.append("g").attr("transform", `translate(${left},${top})`);
    this.groups = [this.area.append("g"), this.area.append("g")];
    this.labels = this.groups.map(() => this.area.append("text").attr("class", "label"));
    new ResizeObserver(([{ contentRect }]) => {
      if (!contentRect.width) return;
      this.width = Math.max(1, Math.floor(contentRect.width) - left - right);
      this.height = Math.max(1, Math.floor(contentRect.height) - top - bottom);
      this.groups[0].attr("transform", `translate(0,${this.height})`);
      this.labels[0].attr("transform", `translate(${this.width / 2},${this.height + bottom - 4})`);
      this.labels[1].attr("transform", `translate(${12 - left},${this.height / 2}) rotate(-90)`);
      onResize();
    }).observe(element);
  }

  label(labels) {
    labels.forEach((label, axis) => {
      this.labels[axis]
        .selectAll("tspan")
        .data(symbolParts(label))
        .join("tspan")
        .attr("dy", (_, part) => [0, 3, -3][part])
        .attr("font-size", (_, part) => (part === 1 ? "80%" : null))
        .text((text) => text);
    });
  }

  /** `adjust` may change the two D3 axes before they are drawn. */
  draw(x, y, adjust) {
    const axes = [
      d3.axisBottom(x).ticks(Math.max(2, this.width / TICK_SPACING.x)),
      d3.axisLeft(y).ticks(Math.max(2, this.height / TICK_SPACING.y)),
    ];
    for (const axis of axes) axis.tickSizeOuter(0).tickSizeInner(4).tickFormat(d3.format(".9~g"));
    adjust?.(...axes);
    axes.forEach((axis, index) => this.groups[index].call(axis));
  }
}

/** Mark an angle that goes once round in quarter turns, as the service's figures do. */
export function tickInPi(axis) {
  const [low, high] = axis.scale().domain();
  const quarter = Math.PI / 2;
  if (Math.abs(high - low - 2 * Math.PI) > 1e-5) return;
  const step = axis.scale().range()[1] < 200 ? 2 : 1;
  const quarters = d3.range(Math.ceil(low / quarter - 1e-5), high / quarter + 1e-5).filter((each) => each % step === 0);
  axis.tickValues(quarters.map((each) => each * quarter));
  axis.tickFormat((_, index) => {
    const [times, unit] = quarters[index] % 2 ? [quarters[index], "π/2"] : [quarters[index] / 2, "π"];
    return times ? `${times < 0 ? "−" : ""}${Math.abs(times) > 1 ? Math.abs(times) : ""}${unit}` : "0";
  });
}
