"""Reactive islands: where the manifolds of the periodic orbits cut a surface, the first time and later."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from separatrix_core.arrays import Floats
from separatrix_core.dynamics.problem import Problem
from separatrix_core.dynamics.surface import Surface
from separatrix_core.manifolds.comparison import Judge
from separatrix_core.manifolds.curves import Arrivals, Curve, refine
from separatrix_core.manifolds.results import Comparison, Island, IslandProperties, Islands, Lines
from separatrix_core.manifolds.survey import Bottleneck
from separatrix_core.manifolds.tubes import Tube, Voyage, meets, tubes
from separatrix_core.request import IslandOptions, StudyRequest
from separatrix_core.samples import FORWARD

FIRST_NODES, COSTLY_FIRST_NODES = 256, 32
BUDGET, COSTLY_BUDGET = 8000, 1000
"""Trajectories for one curve at the usual tolerance. A smooth curve needs more as the root of the tolerance falls."""
LATER_TOLERANCE = 10
PACE = 0.1
"""Neighbours along a curve arrive within this share of the shortest orbit's period of each other."""
NOTABLE = 0.02
"""A note is made of an island if this share of its length is no class boundary."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Manifolds:
    """The manifolds of a study's unstable orbits, ready to be cut with any of some surfaces."""

    problem: Problem
    request: StudyRequest
    bottlenecks: Sequence[Bottleneck]
    surfaces: Sequence[Surface]

    @cached_property
    def _clear(self) -> dict[Bottleneck, list[Surface]]:
        """The surfaces that each unstable orbit stays clear of. Middle orbits guard no exit, and bound no island."""
        return {
            each: [surface for surface in self.surfaces if not meets(self.problem, each.orbits[0], surface)]
            for each in self.bottlenecks
            if not each.orbits[0].stable and each.family != "middle"
        }

    @cached_property
    def _tubes(self) -> dict[tuple[Bottleneck, int], list[Tube]]:
        return {
            (each, time): [tube for orbit in each.orbits for tube in tubes(self.problem, orbit, time, clear)]
            for each, clear in self._clear.items()
            for time in map(_time, self.problem.directions)
            if clear
        }

    def cut(self, surface: Surface, judge: Judge | None) -> Islands:
        """The islands on a surface. A judge sets them against the study's model of it."""
        cut = _Cut(self.problem, self.request, surface, judge, self._pace)
        for each, clear in self._clear.items():
            if surface not in clear:
                cut.notes.append(f"The orbit {each.name!r} meets this surface, so it has no first island here.")
        for direction in self.problem.directions:
            branches = {
                each: self._tubes[each, _time(direction)] for each, clear in self._clear.items() if surface in clear
            }
            cut.add(direction, branches)
        features = sorted(cut.features, key=lambda feature: feature.properties.order)
        return Islands(title=surface.title, features=features, comparisons=cut.comparisons, notes=cut.notes)

    @property
    def _pace(self) -> float:
        return PACE * min([each.orbits[0].period for each in self.bottlenecks], default=self.problem.max_time / 10)


def _time(direction: int) -> int:
    """A forward fate is bounded by a stable manifold, which is followed backward from its orbit."""
    return -1 if direction == FORWARD else 1


class _Cut:
    """Gathers the islands of one surface."""

    def __init__(self, problem: Problem, request: StudyRequest, surface: Surface, judge: Judge | None, pace: float):
        self.problem, self.request, self.surface, self.judge, self.pace = problem, request, surface, judge, pace
        self.features: list[Island] = []
        self.comparisons: list[Comparison] = []
        self.notes: list[str] = []

    def add(self, direction: int, branches: dict[Bottleneck, list[Tube]]) -> None:
        """Add the manifolds that bound the fates in one direction, and the later images of the learned boundary."""
        manifold = "stable" if direction == FORWARD else "unstable"
        first = Voyage(self.problem, self.surface, _time(direction), either_way=self.request.return_on == "any")
        again = Voyage(self.problem, self.surface, _time(direction))
        whole: list[Curve] = []
        for bottleneck, each in branches.items():
            about = {"source": "exact", "manifold": manifold, "orbit": bottleneck.name, "family": bottleneck.family}
            for island in self._islands(bottleneck, each, first):
                curves = list(island.values())
                whole += curves
                self._add_first(about, bottleneck, curves, direction)
                self._add_later(about, [(arrivals, self._nodes) for arrivals in island], again)
        if self.judge:
            if whole and all(curve.closed for curve in whole) and not sum(curve.turns for curve in whole):
                self._compare(self.judge, whole, direction)
            if self.request.islands.order > 1 and (lines := self.judge.learned[direction]):
                self._add_later({"source": "learned", "manifold": manifold}, [self._along(lines)], again)

    @property
    def _nodes(self) -> Floats:
        return np.linspace(0, 1, (COSTLY_FIRST_NODES if self.problem.costly else FIRST_NODES) + 1)

    def _refine(self, arrivals: Arrivals, nodes: Floats, looser: float = 1) -> Curve:
        tolerance = self.request.islands.tolerance
        budget = (COSTLY_BUDGET if self.problem.costly else BUDGET) * max(
            1, IslandOptions().tolerance / tolerance
        ) ** 0.5
        shell, most = self.surface.shell, len(nodes) + int(budget)
        return refine(arrivals, shell, nodes=nodes, tolerance=tolerance * looser, pace=self.pace, budget=most)

    def _islands(self, bottleneck: Bottleneck, branches: list[Tube], voyage: Voyage) -> Iterator[dict[Arrivals, Curve]]:
        """The curves of each island. A torus's two tubes bound one together, unless more than two of them arrive."""
        found = {}
        for tube in branches:

            def arrivals(parameters: Floats, tube: Tube = tube) -> Floats:
                return voyage(tube.states(parameters), tube.delay + self.problem.max_time)

            if (curve := self._refine(arrivals, self._nodes)).joined.any():
                found[arrivals] = curve
        if len(bottleneck.orbits) == len(found) == 2:
            yield found
        else:
            yield from ({arrivals: curve} for arrivals, curve in found.items())

    def _add_first(self, about: dict[str, Any], bottleneck: Bottleneck, curves: list[Curve], direction: int) -> None:
        pieces = [piece for curve in curves for piece in curve.pieces()]
        name = f"The {about['manifold']} manifold of {bottleneck.name!r}"
        measured: dict[str, Any] = {"closed": all(curve.closed for curve in curves)}
        if measured["closed"]:
            orbit = bottleneck.orbits[0]
            measured["area"] = abs(sum(curve.circulation() for curve in curves))
            measured["flux"] = orbit.action * len(curves) * (2 if orbit.multiplier < 0 else 1)
        else:
            self.notes.append(f"{name} reaches this surface only in part, so its island is in pieces and has no area.")
        if self.judge:
            measured |= self.judge.distances(pieces, direction)
            if (apart := 1 - measured.get("on_class_boundary", 1)) > NOTABLE:
                self.notes.append(
                    f"{name} is no boundary between classes along {apart:.0%} of its length here: on both sides, "
                    "trajectories have one fate by the study's returns, exits and `max_time`. "
                    "That part is left out of `distance`."
                )
        self._append(about | measured, 1, pieces)

    def _add_later(self, about: dict[str, Any], firsts: Sequence[tuple[Arrivals, Floats]], voyage: Voyage) -> None:
        """Each order is refined afresh from the first curve, so no interpolation error is passed on and stretched."""
        for order in range(2, self.request.islands.order + 1):
            pieces = []
            for first, nodes in firsts:

                def arrivals(parameters: Floats, first: Arrivals = first, returns: int = order - 1) -> Floats:
                    rows = first(parameters)
                    for _ in range(returns):
                        rows = voyage.onward(rows, self.problem.max_time)
                    return rows

                pieces += self._refine(arrivals, nodes, LATER_TOLERANCE).pieces()
            if pieces:
                self._append(about, order, pieces)

    def _along(self, lines: Sequence[Floats]) -> tuple[Arrivals, Floats]:
        """Learned lines as one curve, with a stretch of parameters between each two at which nothing arrives."""
        shell = self.surface.shell
        points = np.vstack([part for line in lines for part in (line, [np.nan] * 2)])[:-1]
        steps = np.hypot(*(np.diff(points, axis=0) / np.ptp(shell.box, axis=1)).T)
        places = np.append(0, np.cumsum(np.nan_to_num(steps, nan=np.nansum(steps) / 1e3 / len(lines))))
        places /= places[-1]

        def arrivals(parameters: Floats) -> Floats:
            rows = np.column_stack([*(np.interp(parameters, places, each) for each in points.T), 0 * parameters])
            rows[~shell.contains(np.nan_to_num(rows[:, :2])) | np.isnan(rows[:, 0])] = np.nan
            return rows

        gaps = np.flatnonzero(np.isnan(points[:, 0]))
        return arrivals, np.union1d(np.linspace(0, 1, 4 * len(self._nodes)), places[[*gaps - 1, *gaps, *gaps + 1]])

    def _compare(self, judge: Judge, curves: Sequence[Curve], direction: int) -> None:
        if compared := judge.compare(curves, direction):
            comparison, late = compared
            self.comparisons.append(comparison)
            if share := comparison.by_definition.estimate:
                causes = f"{late:.2%} run out of `max_time` inside an island; any others" if late else "these"
                self.notes.append(
                    f"On {share:.2%} of this surface the {comparison.direction} fate differs from the islands by "
                    f"definition, which is no error of the model: {causes} return to another of the study's surfaces, "
                    "or take an exit that is not just beyond an orbit."
                )

    def _append(self, properties: dict[str, Any], order: int, pieces: Sequence[Floats]) -> None:
        family, manifold = properties.get("family"), properties["manifold"]
        label = f"{manifold} manifold, {family} orbit" if family else f"learned {manifold} manifold"
        self.features.append(
            Island(
                properties=IslandProperties(
                    label=label if order == 1 else f"{label}, order {order}", order=order, **properties
                ),
                geometry=Lines(coordinates=[piece.tolist() for piece in pieces]),
            )
        )
