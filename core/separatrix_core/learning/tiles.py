"""A decision function in pieces: a box, halved again and again, with a small SVC on each part."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Self

import numpy as np

from separatrix_core.arrays import Arrays, Floats, Ints

SMALLEST_TILE = 2.0**-22
"""No box is halved below this side, so that sums of the boxes' areas stay exact."""

CHUNK = 1 << 14
"""Kernel values computed at a time, so that they stay in the processor's cache."""


def matern(distances: Floats) -> Floats:
    """Matérn's kernel of order 3/2.

    At short range it makes a cubic spline, which has no width of its own: one fit follows a wide arc and a sharp tip
    alike. A Gaussian that is narrow enough for the tip makes false islands between the samples of the arc.
    """
    return np.asarray((1 + distances) * np.exp(-distances))


def halves(box: Floats) -> tuple[Floats, Floats]:
    """A box [[x_low, y_low], [x_high, y_high]] cut across its longer side, or across x if it is square."""
    axis = _longer_side(box[1] - box[0])
    first, second = box.copy(), box.copy()
    first[1, axis] = second[0, axis] = (box[0, axis] + box[1, axis]) / 2
    return first, second


def _longer_side(size: Floats) -> int:
    # Sides are equal or in the ratio 2, up to rounding.
    return int(size[1] > 1.5 * size[0])


@dataclass(frozen=True, kw_only=True, eq=False)
class Tiling:
    """Tiles that fill a box, in the order in which repeated `halves` gives them.

    On tile t the function is intercepts[t] + Σ_j weights[j] matern(|(point − centres[j]) @ metrics[t]|), where j runs
    over that tile's support vectors: the next counts[t] of them.
    """

    boxes: Floats
    metrics: Floats
    intercepts: Floats
    counts: Ints
    centres: Floats
    weights: Floats

    @classmethod
    def tile(cls, box: Floats, intercept: float, metric: Floats, centres: Floats, weights: Floats) -> Self:
        """A tiling with one tile."""
        one = {"boxes": box[None], "metrics": metric[None], "intercepts": np.array([intercept])}
        return cls(**one, counts=np.array([len(weights)]), centres=centres, weights=weights)

    @classmethod
    def constant(cls, box: Floats, *, inside: bool) -> Self:
        return cls.tile(box, 1.0 if inside else -1.0, np.zeros((2, 2)), np.empty((0, 2)), np.empty(0))

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(**{name: np.concatenate([getattr(part, name) for part in parts]) for name in parts[0].arrays()})

    def __call__(self, plane: Floats) -> Floats:
        tiles = self._locate(plane)
        values = self.intercepts[tiles]
        for rows, starts, weights, u, v in self._pairs(plane, tiles):
            values[rows] += np.add.reduceat(weights * matern(np.sqrt(u * u + v * v)), starts)
        return values

    def with_gradient(self, plane: Floats) -> tuple[Floats, Floats]:
        tiles = self._locate(plane)
        sums = np.zeros((3, len(plane)))
        for rows, starts, weights, u, v in self._pairs(plane, tiles):
            distances = np.sqrt(u * u + v * v)
            decays = weights * np.exp(-distances)
            sums[:, rows] = [np.add.reduceat(decays * factor, starts) for factor in (1 + distances, u, v)]
        return sums[0] + self.intercepts[tiles], -np.einsum("nij,jn->ni", self.metrics[tiles], sums[1:])

    def _pairs(self, plane: Floats, tiles: Ints) -> Iterator[tuple[Ints, Ints, Floats, Floats, Floats]]:
        """Each point with each support vector of its tile, some points at a time.

        Gives the points' rows and where each one's pairs start, and for each pair the weight and the stretched offset.
        """
        rows = np.flatnonzero(self.counts[tiles])
        tiles = tiles[rows]
        counts, firsts = self.counts[tiles], self._firsts[tiles]
        (u, v), (centre_u, centre_v) = self._stretched(plane[rows], tiles), self._centres
        step = max(1, CHUNK * len(rows) // max(int(counts.sum()), 1))
        for part in (slice(start, start + step) for start in range(0, len(rows), step)):
            ends = np.cumsum(times := counts[part])
            index = np.arange(ends[-1]) + np.repeat(firsts[part] + times - ends, times)
            offsets = np.repeat(u[part], times) - centre_u.take(index), np.repeat(v[part], times) - centre_v.take(index)
            yield rows[part], ends - times, self.weights.take(index), *offsets

    def _stretched(self, plane: Floats, tiles: Ints) -> tuple[Floats, Floats]:
        (x, y), ((a, b), (c, d)) = plane.T, np.moveaxis(self.metrics.take(tiles, axis=0), 0, -1)
        return x * a + y * c, x * b + y * d

    @cached_property
    def _firsts(self) -> Ints:
        return np.cumsum(self.counts) - self.counts

    @cached_property
    def _centres(self) -> tuple[Floats, Floats]:
        return self._stretched(self.centres, np.repeat(np.arange(len(self.counts)), self.counts))

    def _locate(self, plane: Floats) -> Ints:
        """A point's choices between halves are the binary digits of the share of the area that comes before it."""
        starts, depth = self._order
        size = self.boxes[-1, 1] - self.boxes[0, 0]
        offsets = (plane - self.boxes[0, 0]).T.copy()
        before = np.zeros(len(plane))
        for level in range(1, depth + 1):
            axis = _longer_side(size)
            size[axis] /= 2
            second = offsets[axis] >= size[axis]
            offsets[axis] -= second * size[axis]
            before += second * 0.5**level
        return np.searchsorted(starts[1:], before, side="right")

    @cached_property
    def _order(self) -> tuple[Floats, int]:
        """The share of the area that comes before each tile, and the most halvings that a tile took."""
        areas = np.ptp(self.boxes, axis=1).prod(axis=1)
        depths = np.rint(np.log2(areas.sum() / areas))
        return np.cumsum(0.5**depths) - 0.5**depths, int(depths.max())

    def arrays(self) -> Arrays:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def to_json(self) -> dict[str, Any]:
        return {name: array.tolist() for name, array in self.arrays().items()}

    @classmethod
    def from_json(cls, json: dict[str, Any]) -> Self:
        arrays = {name: np.array(values) for name, values in json.items()}
        return cls(**arrays | {"centres": arrays["centres"].reshape(-1, 2)})
