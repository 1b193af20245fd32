"""The default strategy. docs/method.md gives the method and its measured errors."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from separatrix_core.arrays import Arrays, Floats, Ints
from separatrix_core.bundles import prefixed, section
from separatrix_core.learning.chart import Chart
from separatrix_core.learning.fitting import fit_tiles
from separatrix_core.learning.patch import Patch, Triangulation, within
from separatrix_core.learning.proposals import Proposals
from separatrix_core.learning.shear import unwound
from separatrix_core.learning.strategy import Round
from separatrix_core.learning.tiled import TiledModel, labels_from
from separatrix_core.learning.tiles import Tile, Tiling
from separatrix_core.request import StudyRequest
from separatrix_core.samples import Samples

if TYPE_CHECKING:
    from separatrix_core.dynamics.problem import Problem

FIRST_BATCH, SMALLEST_BATCH = 32, 8
GROWTH = {500: 0.15, 20_000: 0.5}
"""A batch as a share of the trajectories so far. Small batches learn more from each trajectory, but fit more often."""

HELD_OUT = 0.2
SPLITS = 3
"""How many 80/20 splits measure a surface's accuracy. Each is made on one patch, drawn at random."""

PLASTIC = 1.324717957244746
"""Multiples of its inverse and inverse square, modulo 1, fill a square evenly at every count."""


class Adaptive:
    """Small SVCs on tiles that follow the boundaries, with each batch placed where the most area is in doubt.

    A round is a function of the samples alone, so it keeps no memory. A piece is a patch of one surface: fitting it
    gives its tiles and its best candidates, of which the best over all patches and surfaces are integrated next.
    """

    def __init__(self, problem: "Problem", request: StudyRequest) -> None:
        self.seed, self.exits, self.directions = request.seed, problem.exits, list(problem.directions)
        self.charts = [Chart.of(each.shell, problem.symmetries, exits=len(self.exits)) for each in problem.surfaces]
        self.decisions = [(direction, k + 1) for direction in self.directions for k in range(len(self.exits))]

    def plan(self, samples: Samples, memory: Arrays, number: int, remaining: int) -> list[Arrays]:
        random = np.random.default_rng([self.seed, number])
        wanted = _batch(samples, remaining)
        pieces: list[Arrays] = []
        for surface, chart in enumerate(unwound(self.charts, samples, self.directions[0])):
            rows = samples[samples.surface == surface]
            if rows.failed.all():
                continue
            patches = Patch.cover(chart, rows)
            splits = np.bincount(random.integers(len(patches), size=0 if remaining else SPLITS), minlength=len(patches))
            for index, patch in enumerate(patches):
                task = {"surface": surface, "shear": chart.shear, "wanted": wanted, "splits": splits[index]}
                task["stream"] = [number, surface, index]
                pieces.append(
                    {name: np.array(value) for name, value in task.items()} | prefixed("patch:", patch.arrays())
                )
        return pieces

    def fit(self, piece: Arrays) -> Arrays:
        random = np.random.default_rng([self.seed, *piece["stream"].tolist()])
        patch = Patch(**section(piece, "patch:"))
        mesh = Triangulation(patch)
        proposals = Proposals(mesh, random) if piece["wanted"] else None
        fitted = {"surface": piece["surface"], "shear": piece["shear"]}
        for column, tiling in enumerate(self._learn(mesh, proposals)):
            fitted |= prefixed(f"tiles{column}:", tiling.arrays())
        if proposals:
            proposals.explore(self.directions)
            fitted["points"], fitted["scores"] = proposals.best(self._chart(piece), int(piece["wanted"]))
        accuracies = [self._accuracy(patch, random) for _ in range(piece["splits"])]
        return fitted | {"accuracies": np.array([value for value in accuracies if value is not None])}

    def advance(self, samples: Samples, memory: Arrays, number: int, remaining: int, fitted: Sequence[Arrays]) -> Round:
        parts = [[part for part in fitted if part["surface"] == surface] for surface in range(len(self.charts))]
        surfaces, points = self._choose(parts, _batch(samples, remaining), number)
        return Round(
            memory={},
            models=[self._model(surface, own) for surface, own in enumerate(parts)] if len(samples) else [],
            accuracies=[[value for part in own for value in part["accuracies"].tolist()] for own in parts],
            surfaces=surfaces,
            points=points,
        )

    def _chart(self, piece: Arrays) -> Chart:
        return replace(self.charts[int(piece["surface"])], shear=piece["shear"])

    def _learn(self, mesh: Triangulation, proposals: Proposals | None) -> list[Tiling]:
        tilings = []
        for direction, label in self.decisions:
            inside, tiles = mesh.patch.labels[:, direction] == label, []
            for tile, triangles in fit_tiles(mesh, inside):
                tiles.append(tile)
                if proposals and len(tile.weights):
                    proposals.refine(tile, triangles, inside)
            tilings.append(Tiling(tiles))
        return tilings

    def _accuracy(self, patch: Patch, random: np.random.Generator) -> float | None:
        """The paper's figure: train on 80% of the samples, and test on the rest. None if there are too few."""
        rows = np.unique(patch.rows)
        held = np.isin(patch.rows, random.choice(rows, round(HELD_OUT * len(rows)), replace=False))
        test = held & ~patch.failed & within(patch.plane, patch.box)
        if not test.any() or patch.failed[~held].all():
            return None
        tilings = self._learn(Triangulation(patch.only(~held)), None)
        predicted = labels_from(np.column_stack([tiling(patch.plane[test]) for tiling in tilings]), self.decisions)
        return float(np.mean((predicted == patch.labels[test]).all(axis=1)))

    def _model(self, surface: int, parts: Sequence[Arrays]) -> TiledModel:
        chart = self._chart(parts[0]) if parts else self.charts[surface]
        tilings = {}
        for column, decision in enumerate(self.decisions):
            tiles = [tile for part in parts for tile in Tiling.from_arrays(section(part, f"tiles{column}:")).tiles]
            tilings[decision] = Tiling(tiles or [Tile.constant(chart.domain, inside=False)])
        return TiledModel(chart=chart, exits=self.exits, tilings=tilings)

    def _choose(self, parts: Sequence[Sequence[Arrays]], wanted: int, number: int) -> tuple[Ints, Floats]:
        """The best candidates of all surfaces. One with no model yet gets its share of the batch, evenly spread."""
        if not wanted:
            return np.empty(0, np.int8), np.empty((0, 2))
        random = np.random.default_rng([self.seed, number, len(parts)])
        offers: list[tuple[Any, ...]] = []
        for surface, (chart, own) in enumerate(zip(self.charts, parts, strict=True)):
            offers += [(np.full(len(part["scores"]), surface), part["points"], part["scores"]) for part in own]
            if not any(len(part["scores"]) for part in own):
                steps = np.arange(-(-wanted // len(parts)))
                unit = (random.random(2) + steps[:, None] / PLASTIC ** np.array([1, 2])) % 1
                points = chart.to_points(chart.domain[0] + unit * np.ptp(chart.domain, axis=0))
                # No candidate of a model scores 1, which is a surface's whole area.
                offers.append((np.full(len(steps), surface), points, 1 + 1 / (1 + steps)))
        surfaces, points, scores = map(np.concatenate, zip(*offers, strict=True))
        best = np.argsort(-scores, kind="stable")[:wanted]
        return surfaces[best].astype(np.int8), points[best]


def _batch(samples: Samples, remaining: int) -> int:
    """How many trajectories the round asks for."""
    spent = np.count_nonzero(samples.launched)
    if not spent:
        return min(FIRST_BATCH, remaining)
    growth = np.interp(np.log(spent), np.log(list(GROWTH)), list(GROWTH.values()))
    return min(max(SMALLEST_BATCH, int(growth * spent)), remaining)
