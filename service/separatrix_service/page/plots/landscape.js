// A potential's grid as filled contours, in the plane where it is best seen.

const BANDS = 12;
const POLAR_NODES = 181;
const RADIUS = /^(r|rho|ρ)$/i;

export const isPolar = ({ coordinates, periods }) =>
  RADIUS.test(coordinates[0]) && !periods[0] && Math.abs(periods[1] - 2 * Math.PI) < 1e-9;

/**
 * Each of `bands` is the rings round all that is above a level, from the lowest up; `forbidden` is above the energy.
 * `project` takes coordinates into the plane, and `turns` counts how often they have gone round periodic ones.
 */
export function landscape(potential, energy) {
  const { coordinates, periods, axes } = potential;
  const polar = isPolar(potential);
  const window = axes.map((axis) => [axis[0], axis.at(-1)]);
  const turns = (point) =>
    window.map(([low], axis) => periods[axis] && Math.floor((point[axis] - low) / periods[axis]));
  const wrap = (point) => turns(point).map((times, axis) => point[axis] - times * periods[axis]);
  const reach = [-window[0][1], window[0][1]];
  const plane = polar
    ? {
        box: [reach, reach],
        labels: ["cos", "sin"].map((name) => `${coordinates[0]} ${name} ${coordinates[1].replace(/^theta$/, "θ")}`),
        project: ([r, angle]) => [r * Math.cos(angle), r * Math.sin(angle)],
        turns: () => [],
      }
    : { box: window, labels: coordinates, project: wrap, turns };

  const size = polar ? [POLAR_NODES, POLAR_NODES] : axes.map((axis) => axis.length);
  const [x, y] = size.map((nodes, axis) => d3.scaleLinear([0.5, nodes - 0.5], plane.box[axis]));
  const heights = d3.cross(d3.range(size[1]), d3.range(size[0]), (j, i) => {
    const [u, v] = [x(i + 0.5), y(j + 0.5)];
    return polar ? interpolate(potential, wrap([Math.hypot(u, v), Math.atan2(v, u)])) : (potential.values[i][j] ?? NaN);
  });
  const above = (level) =>
    d3
      .contours()
      .size(size)
      .contour(heights, level)
      .coordinates.flat()
      .map((ring) => ring.map(([i, j]) => [x(i), y(j)]));

  // Levels by their share of the accessible area, since a singular well would take up all of an even scale.
  const accessible = Float64Array.from(heights.filter((height) => height < energy)).sort();
  const levels = accessible.length
    ? d3.range(BANDS).map((band) => d3.quantileSorted(accessible, (band / BANDS) ** 2))
    : [];
  // Contours are ragged within a cell's diagonal of where a polar grid ends.
  const cell = x(1) - x(0);
  const circle = (r) => d3.range(POLAR_NODES).map((node) => plane.project([r, (2 * Math.PI * node) / POLAR_NODES]));
  const rim = polar && [window[0][0] + 1.5 * cell, window[0][1] - 1.5 * cell].map(circle);
  return { ...plane, polar, rim, window, bands: levels.map(above), forbidden: above(energy) };
}

function interpolate({ axes, values }, point) {
  const [u, v] = axes.map((axis, index) => ((point[index] - axis[0]) / (axis.at(-1) - axis[0])) * (axis.length - 1));
  const [i, j] = [Math.floor(u), Math.min(Math.floor(v), axes[1].length - 2)];
  const along = (row) => (row?.[j] ?? NaN) * (j + 1 - v) + (row?.[j + 1] ?? NaN) * (v - j);
  return along(values[i]) * (i + 1 - u) + along(values[i + 1]) * (u - i);
}
