"""Where a new trajectory would remove the most misclassified area."""

import numpy as np
from scipy.spatial import KDTree

from separatrix_core.arrays import Bools, Floats, Ints
from separatrix_core.learning.chart import Chart
from separatrix_core.learning.patch import Triangulation, within
from separatrix_core.learning.tiles import Tile

EXPLORE = 0.002
ROUGH = 0.01
BISECT = 0.5
WP = 0.75
SEP = 1.0
RARE = 0.0
NEAR_FAILURE = 0.01
NEWTON_STEPS = 4
OVERSAMPLING = 6
BRACKET = 0


class Proposals:
    """Collects candidates for one patch, each scored by the area that it is expected to put right."""

    def __init__(self, mesh: Triangulation, random: np.random.Generator) -> None:
        self.mesh = mesh
        self._middles = np.einsum("tc,tcx->tx", random.dirichlet([12] * 3, len(mesh.corners)), mesh.corners)
        self._gaps = mesh.samples.query(self._middles)[0]
        self._found: list[tuple[Floats, Floats, Floats]] = []

    def explore(self, directions: list[int]) -> None:
        mesh = self.mesh
        times = mesh.patch.times[mesh.sources][..., directions]
        slowness = np.log(times + 0.2 * np.median(times, axis=(0, 1)) + 1e-300)
        alike = np.ptp(mesh.patch.labels[mesh.sources][..., directions], axis=1) == 0
        roughness = np.minimum(np.ptp(slowness, axis=1) * alike, 1).max(axis=1)
        self._found.append((self._middles, self._gaps, self._gaps**2 * (EXPLORE + ROUGH * roughness)))

    def refine(self, tile: Tile, triangles: Ints, inside: Bools) -> None:
        mesh = self.mesh
        sides = inside[mesh.sources[triangles]]
        mixed = sides.any(axis=1) & ~sides.all(axis=1)
        stray = triangles[~mixed][(tile(self._middles[triangles[~mixed]]) > 0) != sides[~mixed, 0]]
        crossed, sides = triangles[mixed], sides[mixed]

        starts = mesh.corners[crossed]
        ends = starts[:, [1, 2, 0]]
        lengths = np.linalg.norm(ends - starts, axis=2) * (sides != sides[:, [1, 2, 0]])
        midpoints = (starts + ends)[np.arange(len(crossed)), lengths.argmax(axis=1)] / 2
        reach = lengths.max(axis=1) / 2
        missed = (tile(mesh.patch.plane[mesh.sources[crossed].ravel()]) > 0).reshape(-1, 3) != sides
        bisect = missed.any(axis=1) & within(midpoints, tile.box)
        self._found.append((midpoints[bisect], reach[bisect], BISECT * mesh.areas[crossed[bisect]]))

        points = np.concatenate([midpoints, self._middles[crossed], self._middles[stray]])
        reach = np.concatenate([reach, reach, self._gaps[stray]])
        for _ in range(NEWTON_STEPS):
            values, gradients = tile.with_gradient(points)
            slopes = np.hypot(*gradients.T) + 1e-100
            points = points - (np.clip(values / slopes, -reach, reach) / slopes)[:, None] * gradients
        landed = within(points, tile.box) & (np.abs(values) < 0.5)
        points = points[landed]
        gaps = mesh.samples.query(points)[0] + 1e-100
        width = 1 / slopes[landed]
        self._found.append((points, gaps, gaps**2 * np.minimum(1, width / gaps) ** WP))

    def best(self, chart: Chart, count: int) -> tuple[Floats, Floats]:
        """At most `count` points [q, p] that keep clear of each other, and their scores."""
        patch = self.mesh.patch
        plane, gaps, scores = map(np.concatenate, zip(*self._found, strict=True))
        own = within(plane, patch.box)
        plane, gaps, scores = plane[own], gaps[own], scores[own] * chart.density(plane[own])
        if patch.failed.any():
            scores[patch.failed[self.mesh.samples.query(plane)[1]]] *= NEAR_FAILURE
        order = np.argsort(-scores, kind="stable")[: OVERSAMPLING * count]
        plane, gaps, scores = plane[order], gaps[order], scores[order]
        free, kept = np.ones(len(plane), bool), []
        for index, neighbours in enumerate(KDTree(plane).query_ball_point(plane, gaps * SEP)):
            if free[index]:
                kept.append(index)
                free[neighbours] = False
        return chart.to_points(plane[kept[:count]]), scores[kept[:count]]
