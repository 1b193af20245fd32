"""Fit the tiles of one decision function on one patch."""

from collections.abc import Iterator

import numpy as np

from separatrix_core.arrays import Bools, Floats, Ints
from separatrix_core.learning.kernel import fit_svc
from separatrix_core.learning.patch import Triangulation, padded, within
from separatrix_core.learning.tiles import SMALLEST_TILE, Tile, halves

TILE_SIZE = 60
OVERLAP = 0.2
ANCHOR_CELLS = 5
PENALTY = 1e4
MAX_ITERATIONS = 5000
TOLERANCE = 0.1
GAMMA = 1.0
NARROWING = 3.0
NARROWINGS = 2
WHITE = 0.05
FLATTEST = 0.03
RFM = 1
LONELY = 1.0


def fit_tiles(mesh: Triangulation, inside: Bools) -> Iterator[tuple[Tile, Ints]]:
    """Tiles that tell the samples `inside` a fate from the rest, each with the triangles that it touches."""
    plane = mesh.patch.plane
    corners = inside[mesh.sources]
    mixed = corners.any(axis=1) & ~corners.all(axis=1)
    # How many of the triangles round a sample hold a friend.
    friendly = (corners == np.roll(corners, 1, 1)) | (corners == np.roll(corners, 2, 1))
    lonely = np.bincount(mesh.sources.ravel(), friendly.ravel(), len(plane)) == 0

    def fill(box: Floats, among: Ints) -> Iterator[tuple[Tile, Ints]]:
        reach = padded(box, OVERLAP)
        among = mesh.touching(reach, among)
        own = mesh.touching(box, among)
        if not mixed[own].any():
            yield Tile.constant(box, inside=corners[own[0], 0]), own
            return
        border = np.unique(mesh.sources[among[mixed[among]]])
        if np.count_nonzero(within(plane[border], reach)) > TILE_SIZE and np.ptp(box, axis=0).min() > SMALLEST_TILE:
            for half in halves(box):
                yield from fill(half, among)
            return
        rest = np.setdiff1d(mesh.sources[among], border)
        cells = np.clip(np.floor((plane[rest] - reach[0]) / (reach[1] - reach[0]) * ANCHOR_CELLS), -1, ANCHOR_CELLS)
        rows = np.concatenate([border, rest[np.unique(cells @ [1, 2 * ANCHOR_CELLS], return_index=True)[1]]])
        yield _fit(box, plane[rows], inside[rows], plane[border], lonely[rows]), own

    return fill(mesh.patch.box, np.arange(len(mixed)))


def _fit(box: Floats, plane: Floats, inside: Bools, border: Floats, lonely: Bools) -> Tile:
    spread = np.cov(border.T) + 1e-12 * np.diag(np.ptp(box, axis=0) ** 2)
    weights = np.where(lonely, LONELY, 1.0)

    def fit(shape: Floats, gamma: float) -> Tile:
        metric = shape * np.sqrt(gamma / np.trace(shape.T @ spread @ shape))
        machine = fit_svc(
            (plane - box[0]) @ metric,
            inside,
            penalty=PENALTY,
            gamma=1.0,
            max_iterations=int(MAX_ITERATIONS),
            tolerance=TOLERANCE,
            weights=weights if LONELY < 1 else None,
        )
        centres, intercept = plane[machine.support_], float(machine.intercept_[0])
        return Tile(box=box, metric=metric, centres=centres, weights=machine.dual_coef_[0], intercept=intercept)

    shape, gamma = _power(spread, -0.5, WHITE), GAMMA
    tile = fit(shape, gamma)
    for _ in range(int(RFM)):
        normals = tile.with_gradient(tile.centres)[1]
        normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-300
        shape = _power(normals.T @ normals + 1e-9 * np.eye(2), 0.5, FLATTEST)
        tile = fit(shape, gamma)
    for _ in range(int(NARROWINGS)):
        if ((tile(plane) > 0) == inside)[weights == 1].all():
            break
        gamma *= NARROWING
        tile = fit(shape, gamma)
    return tile


def _power(matrix: Floats, exponent: float, floor: float) -> Floats:
    values, vectors = np.linalg.eigh(matrix)
    return np.asarray(vectors * (values / values[1] + floor) ** exponent)
