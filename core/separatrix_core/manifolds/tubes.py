"""The stable and unstable manifolds of a periodic orbit: tubes of trajectories, and where they meet a surface."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.interpolate import BSpline, make_interp_spline

from separatrix_core.arrays import Floats
from separatrix_core.dynamics.flow import Flow, Watch
from separatrix_core.dynamics.problem import Problem
from separatrix_core.dynamics.surface import Surface
from separatrix_core.manifolds.orbit import Orbit
from separatrix_core.samples import TIMEOUT

RING_STATES, COSTLY_RING_STATES = 192, 64
OFFSET = 6
"""From the orbit to the first ring, in nudges: about 1e-4 of the scales. The error that survives is its cube."""
MOST_DOUBLINGS = 20
ROUGHEST = 1e-7
"""How well half of a ring's states must predict the rest, as a share of the scales. All do 64 times better."""
TIGHTER = 1e-2
"""Than the system's own tolerance, for trajectories on a manifold."""


class Voyage:
    """Carries states to their next crossing of a surface, in one sense of time, unless they take an exit first."""

    def __init__(self, problem: Problem, surface: Surface, time: int, *, either_way: bool = False) -> None:
        """With `either_way`, a crossing against the surface's direction also ends a trajectory."""
        self.surface, self.time = surface, time
        watches = [surface.watch(sense, limit=1) for sense in ((1, -1) if either_way else (1,))]
        self._flow = Flow(problem.system, watches + _entries(problem, time), problem.typical)

    def __call__(self, states: Floats, duration: float) -> Floats:
        """Rows [q, p, time of flight]; NaN where a state is NaN or does not arrive."""
        rows, live = np.full((len(states), 3), np.nan), np.flatnonzero(np.isfinite(states).all(axis=1))
        flight = self._flow(states[live], self.time * duration, tolerance=_tolerance(self._flow))
        arrived = flight.ending == 0
        rows[live[arrived]] = np.column_stack([self.surface.project(flight.state[arrived]), flight.time[arrived]])
        return rows

    def onward(self, rows: Floats, duration: float) -> Floats:
        """The return map, or its inverse, on such rows. The times add up."""
        returned = self(self.surface.lift(rows[:, :2]), duration)
        returned[:, 2] += rows[:, 2]
        return returned


@dataclass(frozen=True, eq=False)
class Tube:
    """One branch of a manifold, held as a ring of states round it that each of its trajectories passes once."""

    spline: BSpline
    winding: Floats
    delay: float
    """The most time that its trajectories may still spend near the orbit."""

    def states(self, parameters: Floats) -> Floats:
        """The ring, from 0 to 1 in the sense of the orbit."""
        return np.asarray(self.spline(parameters) + np.outer(parameters, self.winding))


def tubes(problem: Problem, orbit: Orbit, time: int, surfaces: Sequence[Surface]) -> list[Tube]:
    """The branches of the manifold that leaves an unstable orbit as time runs forward (1) or backward (−1).

    A ring starts a small step from the orbit along its Floquet vectors, on either side; where the multiplier is
    negative the two sides are one ring. It is carried outward, doubling its distance at a time, for as long as it
    stays smooth and meets no surface or exit. Near a weakly unstable orbit that is most of the way, so the many
    trajectories that refine an island are spared it.
    """
    shooter = orbit.shooter
    count = COSTLY_RING_STATES if problem.costly else RING_STATES
    phases = np.arange(count) / count
    centres, offsets = orbit.states(phases), OFFSET * shooter.nudge * orbit.departures(phases, time)
    sides = [shooter.onto_shell(centres + side * offsets, problem.energy) for side in (1, -1)]
    winding = orbit.loop.winding
    if orbit.multiplier < 0:
        sides, winding = [np.vstack([sides[0], sides[1] + winding])], 2 * winding
    watches = [surface.watch(0, limit=1) for surface in surfaces] + _entries(problem, time)
    flow, doubling = Flow(problem.system, watches, problem.typical), np.log(2) / orbit.exponent
    found = []
    for ring in sides:
        left = MOST_DOUBLINGS
        while left > 1:
            flight = flow(ring, time * doubling, tolerance=_tolerance(flow))
            further = flight.state[:, :4]
            if (flight.ending != TIMEOUT).any():
                break
            between = Tube(_spline(further[::2], winding), winding, 0).states(np.arange(1, len(ring), 2) / len(ring))
            if np.abs((between - further[1::2]) / shooter.scales).max() > ROUGHEST:
                break
            ring, left = further, left - 1
        found.append(Tube(_spline(ring, winding), winding, left * doubling))
    return found


def meets(problem: Problem, orbit: Orbit, surface: Surface) -> bool:
    """Whether an orbit crosses a surface or lies in it. Its manifolds then have no first intersection with it."""
    flow = Flow(problem.system, [surface.watch(0, limit=1)], problem.typical)
    heights = flow.heights(orbit.loop.nodes)[:, 0]
    if period := problem.system.periods[surface.fixed]:
        heights -= period * np.rint(heights / period)
    close = np.abs(heights).min() < 2 * OFFSET * orbit.shooter.nudge * orbit.shooter.scales[surface.fixed]
    return bool(close or (flow(orbit.loop.nodes, orbit.period / len(heights)).ending == 0).any())


def _spline(ring: Floats, winding: Floats) -> BSpline:
    parameters = np.linspace(0, 1, len(ring) + 1)
    periodic = ring - np.outer(parameters[:-1], winding)
    return make_interp_spline(parameters, np.vstack([periodic, periodic[0]]), k=5, bc_type="periodic")


def _entries(problem: Problem, time: int) -> list[Watch]:
    """The exits' watches, blind to a trajectory that leaves one: an orbit may lie inside an exit."""
    return [replace(watch, direction=time) for watch in problem.regions.watches]


def _tolerance(flow: Flow) -> float:
    return flow.system.tolerance * (1 if flow.system.costly else TIGHTER)
