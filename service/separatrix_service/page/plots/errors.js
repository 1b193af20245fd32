// The error of each surface against the trajectories spent.

import { percent } from "../lib/format.js";
import { Axes } from "./axes.js";

const HEADROOM = 1.3;

export class ErrorPlot {
  #shown = null;

  /** `onRound` takes the round nearest to a click. */
  constructor(element, onRound) {
    this.axes = new Axes(element, () => this.#draw(), { right: 14 });
    this.axes.label(["trajectories", ""]);
    this.band = this.axes.area.append("path").attr("class", "band");
    this.lines = this.axes.area.append("g");
    this.dot = this.axes.area.append("circle");
    this.axes.svg.on("click", (event) => {
      const [at] = d3.pointer(event, this.axes.area.node());
      const nearest = d3.least(this.#shown?.series.flat() ?? [], (point) => Math.abs(this.x(point.trajectories) - at));
      if (nearest) onRound(nearest.round);
    });
  }

  /** `series` has a list of `{round, trajectories, estimate, low, high}` for each surface. */
  show(series, surface, round) {
    this.#shown = { series, surface, round };
    this.#draw();
  }

  #draw() {
    const points = this.#shown?.series.flat().filter((point) => point.high > 0) ?? [];
    if (!points.length || !this.axes.width) return;
    const { series, surface, round } = this.#shown;
    const [first, last] = d3.extent(points, (point) => point.trajectories);
    // An estimate of zero has no place on this scale, and rests on its floor.
    const floor = d3.min(points, (point) => point.estimate || point.high / 2) / HEADROOM ** 2;
    const ceiling = Math.min(1, HEADROOM * d3.max(points, (point) => point.high));
    this.x = d3.scaleLog([first, Math.max(last, 2 * first)], [0, this.axes.width]);
    const y = d3.scaleLog([floor, ceiling], [this.axes.height, 0]).clamp(true);
    const [across, up] = [(point) => this.x(point.trajectories), (name) => (point) => y(point[name])];
    this.axes.draw(this.x, y, (bottom, left) => {
      bottom.tickValues(roundTicks(this.x)).tickFormat(d3.format("~s"));
      left.tickValues(roundTicks(y)).tickFormat(percent);
    });
    this.band.attr("d", d3.area(across, up("low"), up("high"))(series[surface]));
    this.lines
      .selectAll("path")
      .data([...series.filter((_, index) => index !== surface), series[surface]])
      .join("path")
      .attr("class", (line) => (line === series[surface] ? "series chosen" : "series"))
      .attr("d", d3.line(across, up("estimate")));
    const now = series[surface].find((point) => point.round === round);
    this.dot.attr("r", now ? 4.5 : 0);
    if (now) this.dot.attr("cx", across(now)).attr("cy", y(now.estimate));
  }
}

/** Powers of ten, with their doubles and halves where there is room. */
function roundTicks(scale) {
  const [low, high] = scale.domain();
  const steps = high / low > 300 ? [1] : high / low > 30 ? [1, 3] : [1, 2, 5];
  const powers = d3.range(Math.floor(Math.log10(low)), Math.log10(high) + 1);
  return d3
    .cross(powers, steps, (power, step) => Number(`${step}e${power}`))
    .filter((tick) => low <= tick && tick <= high);
}
