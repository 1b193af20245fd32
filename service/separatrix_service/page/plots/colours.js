// How classes and curves look, as in the service's figures (separatrix_core/figure.py). The painter loads this too.

// prettier-ignore
const PALETTE = [
  "#0072B2", "#D55E00", "#F0E442", "#009E73", "#CC79A7", "#555555", "#56B4E9", "#E69F00",
  "#332288", "#882255", "#44AA99", "#999933", "#AA4499", "#117733", "#CC6677", "#BBBBBB",
];
/** Strokes in a tile, for the classes that share a colour in a study with more classes than colours. */
const HATCHES = [null, "M0 8L8 0", "M3 4h2", "M0 8L8 0M0 0L8 8"];
const HATCH_SIZE = 8;
const TINT = 0.5;
const SHADE = 0.7;

export const INK = "#1a1a1a";
export const DASHES = [[], [5, 3], [1.5, 2], [6, 2, 1.5, 2]];

function colour(id, adjust) {
  const channels = PALETTE[(id - 1) % PALETTE.length].match(/\w\w/g);
  return `rgb(${channels.map((channel) => Math.round(adjust(parseInt(channel, 16))))})`;
}

/** For a class's outline and samples. */
export const shade = (id) => colour(id, (channel) => SHADE * channel);

/** For a class's region. */
export function fill(context, id) {
  const tint = colour(id, (channel) => 255 - TINT * (255 - channel));
  const hatch = HATCHES[Math.floor((id - 1) / PALETTE.length) % HATCHES.length];
  if (!hatch) return tint;
  const tile = new OffscreenCanvas(HATCH_SIZE, HATCH_SIZE).getContext("2d");
  Object.assign(tile, { fillStyle: tint, strokeStyle: shade(id) });
  tile.fillRect(0, 0, HATCH_SIZE, HATCH_SIZE);
  tile.stroke(new Path2D(hatch));
  return context.createPattern(tile.canvas, "repeat");
}
