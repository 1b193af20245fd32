"""A decision function in pieces: a box, halved again and again, with a small SVC on each part."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from separatrix_core.arrays import Arrays, Floats, Ints
from separatrix_core.learning.kernel import rbf_sums

SMALLEST_TILE = 2.0**-22
"""No box is halved below this side, so that sums of the boxes' areas stay exact."""


def halves(box: Floats) -> tuple[Floats, Floats]:
    """A box [[x_low, y_low], [x_high, y_high]] cut across its longer side, or across x if it is square."""
    axis = _longer_side(box[1] - box[0])
    first, second = box.copy(), box.copy()
    first[1, axis] = second[0, axis] = box[:, axis].mean()
    return first, second


def _longer_side(size: Floats) -> int:
    # Sides are equal or in the ratio 2, up to rounding.
    return int(size[1] > 1.5 * size[0])


@dataclass(frozen=True, kw_only=True, eq=False)
class Tile:
    """On `box`, the function intercept + Σ_j weights[j] exp(−|(point − centres[j]) @ metric|²)."""

    box: Floats
    metric: Floats
    centres: Floats
    weights: Floats
    intercept: float

    @classmethod
    def constant(cls, box: Floats, *, inside: bool) -> Self:
        value = 1.0 if inside else -1.0
        return cls(box=box, metric=np.eye(2), centres=np.empty((0, 2)), weights=np.empty(0), intercept=value)

    def __call__(self, plane: Floats) -> Floats:
        return rbf_sums(self._features(plane), self._features(self.centres), self.weights, 1.0) + self.intercept

    def with_gradient(self, plane: Floats) -> tuple[Floats, Floats]:
        points, centres = self._features(plane), self._features(self.centres)
        sums = rbf_sums(points, centres, np.column_stack([self.weights, self.weights[:, None] * centres]), 1.0)
        return sums[:, 0] + self.intercept, 2 * (sums[:, 1:] - sums[:, :1] * points) @ self.metric.T

    def _features(self, plane: Floats) -> Floats:
        return np.asarray((plane - self.box[0]) @ self.metric)


@dataclass(frozen=True, eq=False)
class Tiling:
    """Tiles that fill a box, in the order in which repeated `halves` gives them."""

    tiles: Sequence[Tile]

    def __call__(self, plane: Floats) -> Floats:
        if len(self.tiles) == 1:
            return self.tiles[0](plane)
        found = self._locate(plane)
        values = self._intercepts[found]
        rows = np.flatnonzero(self._has_centres[found])
        rows = rows[np.argsort(found[rows], kind="stable")]
        for group in np.split(rows, np.flatnonzero(np.diff(found[rows])) + 1) if len(rows) else ():
            values[group] = self.tiles[found[group[0]]](plane[group])
        return values

    def _locate(self, plane: Floats) -> Ints:
        """A point's choices between halves are the binary digits of the share of the area that comes before it."""
        starts, depth = self._order
        size = self.tiles[-1].box[1] - self.tiles[0].box[0]
        offsets = (plane - self.tiles[0].box[0]).T.copy()
        before = np.zeros(len(plane))
        for level in range(1, depth + 1):
            axis = _longer_side(size)
            size[axis] /= 2
            second = offsets[axis] >= size[axis]
            offsets[axis] -= second * size[axis]
            before += second * 0.5**level
        return np.searchsorted(starts[1:], before, side="right").astype(np.min_scalar_type(-len(starts)))

    @cached_property
    def _order(self) -> tuple[Floats, int]:
        """The share of the area that comes before each tile, and the most halvings that a tile took."""
        areas = np.ptp([tile.box for tile in self.tiles], axis=1).prod(axis=1)
        depths = np.rint(np.log2(areas.sum() / areas))
        return np.cumsum(0.5**depths) - 0.5**depths, int(depths.max())

    @cached_property
    def _intercepts(self) -> Floats:
        return np.array([tile.intercept for tile in self.tiles])

    @cached_property
    def _has_centres(self) -> Ints:
        return np.array([len(tile.weights) > 0 for tile in self.tiles])

    def arrays(self) -> Arrays:
        return {
            "boxes": np.array([tile.box for tile in self.tiles]),
            "metrics": np.array([tile.metric for tile in self.tiles]),
            "intercepts": self._intercepts,
            "counts": np.array([len(tile.weights) for tile in self.tiles]),
            "centres": np.concatenate([tile.centres for tile in self.tiles]),
            "weights": np.concatenate([tile.weights for tile in self.tiles]),
        }

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        centres, weights = (np.split(arrays[name], np.cumsum(arrays["counts"])[:-1]) for name in ("centres", "weights"))
        parts = zip(arrays["boxes"], arrays["metrics"], centres, weights, arrays["intercepts"].tolist(), strict=True)
        return cls([Tile(box=b, metric=m, centres=c, weights=w, intercept=i) for b, m, c, w, i in parts])

    def to_json(self) -> dict[str, Any]:
        return {name: array.tolist() for name, array in self.arrays().items()}

    @classmethod
    def from_json(cls, json: dict[str, Any]) -> Self:
        arrays = {name: np.array(values) for name, values in json.items()}
        return cls.from_arrays(arrays | {"centres": arrays["centres"].reshape(-1, 2)})
