// How classes and curves look, as in the service's figures (separatrix_core/figure.py). The painter loads this too.

const PALETTE = ["#0072B2", "#D55E00", "#F0E442", "#009E73", "#CC79A7", "#555555"];
/** Strokes in a tile, for the classes that share a colour in a study with more classes than colours. */
const HATCHES = [null, "M0 8L8 0", "M0 0L8 8", "M0 8L8 0M0 0L8 8", "M0 4h8", "M4 0v8"];
const HATCH_SIZE = 8;
const TINT = 0.5;
const HATCHED_TINT = 0.16;
const SHADE = 0.7;
const LATER_INKS = ["#332288", "#AA3377", "#117733", "#888888"];

export const INK = "#1a1a1a";

/** For an island's boundary. */
export const pen = ({ manifold, order }) => ({
  colour: order === 1 ? INK : LATER_INKS[(order - 2) % LATER_INKS.length],
  width: order === 1 ? 1.3 : 0.7,
  dash: manifold === "unstable" ? [5, 3] : [],
});

const hatchOf = (id) => HATCHES[Math.floor((id - 1) / PALETTE.length) % HATCHES.length];

function colour(id, adjust) {
  const channels = PALETTE[(id - 1) % PALETTE.length].match(/\w\w/g);
  return `rgb(${channels.map((channel) => Math.round(adjust(parseInt(channel, 16))))})`;
}

/** For a class's outline and samples. */
export const shade = (id) => colour(id, (channel) => SHADE * channel);

export const tint = (id) => colour(id, (channel) => 255 - (hatchOf(id) ? HATCHED_TINT : TINT) * (255 - channel));

/** For a class's region. */
export function fill(context, id) {
  if (!hatchOf(id)) return tint(id);
  const tile = new OffscreenCanvas(HATCH_SIZE, HATCH_SIZE).getContext("2d");
  Object.assign(tile, { fillStyle: tint(id), strokeStyle: shade(id), lineWidth: 0.6 });
  tile.fillRect(0, 0, HATCH_SIZE, HATCH_SIZE);
  tile.stroke(new Path2D(hatchOf(id)));
  return context.createPattern(tile.canvas, "repeat");
}
