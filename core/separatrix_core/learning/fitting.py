"""Fit the tiles of one decision function on one patch."""

from collections.abc import Iterator

import numpy as np
from scipy.spatial.distance import cdist

from separatrix_core.arrays import Bools, Floats, Ints
from separatrix_core.learning.patch import Triangulation, padded, within
from separatrix_core.learning.svc import fit_svc
from separatrix_core.learning.tiles import SMALLEST_TILE, Tiling, halves, matern

TILE_SIZE = 60
"""The most samples beside the boundary in a tile and its overlap."""
LEAST_SPAN = 0.4
"""A box is also halved if those span less than this share of it, lest its SVC extrapolate far."""
OVERLAP = 0.2
"""How far beyond its box a tile is trained, as a share of the box, so that neighbours agree where they meet."""
ANCHOR_CELLS = 5
"""Away from the boundary, a tile trains on one sample from each cell of a grid with this side."""
SPREAD = 0.3
"""The root mean square radius of a tile's samples, in kernel lengths. Wider kernels only slow libsvm down."""
FLATTEST = 0.03
"""The least ratio of the squares of a metric's two scales."""
PENALTY, TOLERANCE, MAX_ITERATIONS = 1e7, 0.1, 5000
"""Fates are free of noise, so the margin is as good as hard."""


def fit_tiling(mesh: Triangulation, inside: Bools, *, polish: bool) -> Tiling:
    """Tiles that tell the samples `inside` a fate from the rest.

    Each tile's metric is short along its boundary and long across it. The triangles give the boundary's direction; to
    `polish` is to fit again with the directions of the first fit, as a recursive feature machine does.
    """
    plane, stray = mesh.patch.plane, _strays(mesh, inside)
    sides = inside ^ stray
    mixed = mesh.mixed(sides)

    def fill(box: Floats, among: Ints) -> Iterator[Tiling]:
        reach = padded(box, OVERLAP)
        among = mesh.touching(reach, among)
        crossed = among[mixed[among]]
        if not len(mesh.touching(box, crossed)):
            yield Tiling.constant(box, inside=sides[mesh.sources[mesh.holding((box[0] + box[1]) / 2, among), 0]])
            return
        border = _corners(mesh, crossed)
        size, beside = box[1] - box[0], plane[border]
        crowded = np.count_nonzero(within(beside, reach)) > TILE_SIZE
        if (crowded or np.ptp(beside, axis=0).max() < LEAST_SPAN * size.max()) and size.min() > SMALLEST_TILE:
            for half in halves(box):
                yield from fill(half, among)
            return
        rest = np.flatnonzero(_corners(mesh, among) & ~border & ~stray)
        cells = np.clip((plane[rest] - reach[0]) // ((reach[1] - reach[0]) / ANCHOR_CELLS), -1, ANCHOR_CELLS)
        rows = np.append(np.flatnonzero(border), rest[np.unique(cells @ [1, 2 * ANCHOR_CELLS], return_index=True)[1]])
        tile = _fit(box, plane[rows], sides[rows], _metric(_normals(mesh, crossed, sides), plane[rows]))
        if polish:
            gradients = tile.with_gradient(tile.centres)[1]
            normals = gradients / (np.hypot(*gradients.T)[:, None] + 1e-300)
            tile = _fit(box, plane[rows], sides[rows], _metric(normals, plane[rows]))
        yield tile

    return Tiling.join(list(fill(mesh.patch.box, np.arange(len(mixed)))))


def _corners(mesh: Triangulation, triangles: Ints) -> Bools:
    found = np.zeros(len(mesh.patch.plane), bool)
    found[mesh.sources[triangles]] = True
    return found


def _strays(mesh: Triangulation, inside: Bools) -> Bools:
    """Samples that no neighbour agrees with, unless such are all that their side has.

    Most have hit a filament far thinner than the gaps between samples, where a disc round each would be nearly all
    wrong. New points still go there, and a true island enters the model with its second sample.
    """
    corners = inside[mesh.sources]
    agreed = (corners == corners[:, [1, 2, 0]]) | (corners == corners[:, [2, 0, 1]])
    joined = np.bincount(mesh.sources.ravel(), agreed.ravel(), len(inside)) > 0
    return np.asarray(~joined & np.where(inside, (inside & joined).any(), (~inside & joined).any()))


def _normals(mesh: Triangulation, crossed: Ints, sides: Bools) -> Floats:
    """The normal of the edge with like ends in each crossed triangle. It is longer where a sliver hugs the boundary."""
    corners = sides[mesh.sources[crossed]]
    start = (corners == corners[:, [1, 2, 0]]).argmax(axis=1)
    x, y = (mesh.corners[crossed, start - 2] - mesh.corners[crossed, start]).T
    return np.asarray(
        np.column_stack([y, -x]) / np.sqrt(mesh.areas[crossed] + 1e-3 * (x * x + y * y) + 1e-300)[:, None]
    )


def _metric(normals: Floats, plane: Floats) -> Floats:
    values, vectors = np.linalg.eigh(normals.T @ normals + 1e-9 * np.eye(2))
    shape = vectors * np.sqrt(values / values[1] + FLATTEST)
    return np.asarray(shape * SPREAD / np.sqrt((plane @ shape).var(axis=0).sum() + SMALLEST_TILE**2))


def _fit(box: Floats, plane: Floats, inside: Bools, metric: Floats) -> Tiling:
    stretched = plane @ metric
    # libsvm keeps the kernel in single precision. A constant changes no SVC, and leaves the digits that matter.
    kernel = matern(cdist(stretched, stretched)) - 1
    machine = fit_svc(
        kernel,
        inside,
        penalty=PENALTY,
        max_iterations=MAX_ITERATIONS,
        kernel="precomputed",
        tol=TOLERANCE,
        shrinking=False,
    )
    return Tiling.tile(box, machine.intercept_[0], metric, plane[machine.support_], machine.dual_coef_[0])
