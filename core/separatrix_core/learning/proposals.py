"""Where a new trajectory would remove the most misclassified area."""

from collections.abc import Iterable, Sequence

import numpy as np
from scipy.spatial import KDTree

from separatrix_core.arrays import Bools, Floats, Ints
from separatrix_core.learning.chart import Chart
from separatrix_core.learning.patch import Triangulation, within
from separatrix_core.learning.tiles import Tiling

PLASTIC = 1.324717957244746
"""Multiples of its inverse and inverse square, modulo 1, fill a square evenly at every count."""

RIM = 0.6
"""How much likelier a class is to hide by the edge of the shell, where no sample lies beyond it."""
DENSITY_POWER = 0.7
"""Below 1, as a point near the edge of the shell, where the chart holds little area, also settles some further in."""
TANGLED = 0.2
"""The odds of a mistake where all triangles around are crossed, against those on a boundary with a wide margin."""
MARGIN_POWER = 0.45
"""The doubt about a boundary falls as this power of the SVC's margin, which its closest samples alone decide."""
BISECTING = 0.025
"""The worth of halving an edge whose ends differ. It stops a boundary from creeping where the SVC is too sure."""
NEWTON_STEPS = 3
PER_TRIANGLE, DIMINISHING = 8, 1.5
"""A triangle offers up to so many points, and the k-th is worth k to the minus `DIMINISHING` of the first."""
OVERSAMPLING, SEPARATION, RIVALS = 4, 1.1, 8
"""More candidates are made than wanted. One that is taken rules out its nearest rivals within this many rooms."""
NEAR_FAILURE = 0.01
"""What a candidate is still worth if the nearest trajectory failed."""

Candidates = tuple[Floats, Floats, Floats]
"""Points of the plane, the distance that each keeps from others, and the area of the plane that each may put right."""


def evenly(start: Floats, steps: Ints) -> Floats:
    """Points of the unit square, some steps along a sequence that keeps them apart."""
    return np.asarray((start + steps[:, None] / PLASTIC ** np.array([1, 2])) % 1)


class Proposals:
    """The best new points [q, p] of one patch, each scored by the area that it may put right."""

    def __init__(self, mesh: Triangulation, chart: Chart, random: np.random.Generator) -> None:
        self.mesh, self.chart, self.random = mesh, chart, random
        self._middles = np.einsum("tc,tcx->tx", random.dirichlet([12] * 3, len(mesh.corners)), mesh.corners)
        self._own = mesh.touching(mesh.patch.box, np.arange(len(mesh.corners)))
        self._weights = self._weight(self._middles[self._own])

    def exploring(self, count: int) -> tuple[Floats, Floats]:
        """Points in the widest gaps between samples."""
        return self._best(count, [self._scattered(count, 1 + RIM * self.mesh.outermost.astype(np.float64))])

    def refining(
        self, count: int, directions: Sequence[int], fits: Iterable[tuple[Tiling, Bools]]
    ) -> tuple[Floats, Floats]:
        """Points on the boundaries of decision functions, each given with the samples inside it, and in tangles."""
        odds = np.zeros(len(self.mesh.areas))
        for direction in directions:
            mixed = self.mesh.mixed(self.mesh.patch.labels[:, direction])
            odds += TANGLED * self.mesh.blurred(self.mesh.blurred(mixed.astype(np.float64))) ** 2
        return self._best(count, [self._scattered(count, odds), *(self._on_boundary(*fit) for fit in fits)])

    def _weight(self, plane: Floats) -> Floats:
        return self.chart.density(plane) ** DENSITY_POWER

    def _scattered(self, count: int, odds: Floats) -> Candidates:
        """Several points in each triangle that is worth it, given the odds that the model is wrong there."""
        own, areas = self._own, self.mesh.areas
        worth = np.outer((areas * odds)[own] * self._weights, np.arange(1, PER_TRIANGLE + 1) ** -DIMINISHING).ravel()
        chosen = np.flatnonzero(worth > np.quantile(worth, max(0, 1 - 2 * count / len(worth))))
        triangles, rank = own[chosen // PER_TRIANGLE], chosen % PER_TRIANGLE
        unit = evenly(self.random.random((len(areas), 2))[triangles], rank)
        unit = np.where(unit.sum(axis=1, keepdims=True) > 1, 1 - unit, unit)
        first, second, third = self.mesh.corners[triangles].swapaxes(0, 1)
        plane = first + unit[:, :1] * (second - first) + unit[:, 1:] * (third - first)
        plane[rank == 0] = self._middles[triangles[rank == 0]]
        room = np.minimum(self.mesh.samples.query(plane)[0], np.sqrt(areas[triangles] / (rank + 1)))
        return plane, room, odds[triangles] * room**2 * (rank + 1) ** (1 - DIMINISHING)

    def _on_boundary(self, tiling: Tiling, inside: Bools) -> Candidates:
        """Points moved onto the zero set by Newton's method, from the triangles that it does or must cross."""
        mesh, own = self.mesh, self._own
        mixed, sides = mesh.mixed(inside)[own], inside[mesh.sources[own]]
        disputed = own[~mixed][(tiling(self._middles[own[~mixed]]) > 0) != sides[~mixed, 0]]
        crossed, sides = own[mixed], sides[mixed]
        starts = mesh.corners[crossed]
        ends = starts[:, [1, 2, 0]]
        lengths = np.linalg.norm(ends - starts, axis=2) * (sides != sides[:, [1, 2, 0]])
        midpoints = (starts + ends)[np.arange(len(crossed)), lengths.argmax(axis=1)] / 2
        plane = np.concatenate([midpoints, self._middles[crossed], self._middles[disputed]])
        reach = np.concatenate([*[lengths.max(axis=1) / 2] * 2, np.sqrt(mesh.areas[disputed])])
        for _ in range(NEWTON_STEPS):
            values, gradients = tiling.with_gradient(plane)
            slopes = np.hypot(*gradients.T) + 1e-100
            plane -= (np.clip(values / slopes, -reach, reach) / slopes)[:, None] * gradients
        plane, slopes = plane[landed := np.abs(values) < 0.5], slopes[landed]
        gaps = mesh.samples.query(plane)[0]
        halved = mesh.samples.query(midpoints)[0]
        scores = gaps**2 / np.maximum(1, slopes * gaps) ** MARGIN_POWER
        return np.concatenate([plane, midpoints]), np.append(gaps, halved), np.append(scores, BISECTING * halved**2)

    def _best(self, count: int, found: Sequence[Candidates]) -> tuple[Floats, Floats]:
        patch = self.mesh.patch
        plane, room, scores = map(np.concatenate, zip(*found, strict=True))
        own = within(plane, patch.box) & (room > 0)
        plane, room, scores = plane[own], room[own], scores[own] * self._weight(plane[own])
        if patch.failed.any():
            scores[patch.failed[self.mesh.samples.query(plane)[1]]] *= NEAR_FAILURE
        order = np.argsort(-scores, kind="stable")[: OVERSAMPLING * count]
        taken = order[_apart(plane[order], SEPARATION * room[order])][:count]
        return self.chart.to_points(plane[taken]), scores[taken]


def _apart(plane: Floats, room: Floats) -> Bools:
    """Which points are taken if each in turn, unless ruled out already, rules out the later ones within its room."""
    taken = np.ones(len(plane), bool)
    distances, others = KDTree(plane, balanced_tree=False).query(plane, range(1, RIVALS + 1))
    later, column = np.nonzero(others < np.arange(len(plane))[:, None])
    earlier = others[later, column]
    close = distances[later, column] < room[earlier]
    later, earlier = later[close], earlier[close]
    # Each pass settles at least one more link of every chain of rivals.
    while not np.array_equal(taken, free := np.bincount(later[taken[earlier]], minlength=len(plane)) == 0):
        taken = free
    return taken
