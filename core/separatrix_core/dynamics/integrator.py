"""Integrate many trajectories at once, each to an event or to its time limit.

Trajectories fill the lanes of a block, and a lane is refilled as soon as its trajectory ends. Lanes share nothing, so a
result never depends on the rest of the batch. The integrator knows nothing of Hamiltonians or of their dimension: an
event is one component of the state crossing a level.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from separatrix_core.arrays import Floats, Ints
from separatrix_core.dynamics import bernstein
from separatrix_core.dynamics.compiler import Kernel
from separatrix_core.dynamics.stepper import DEGREE, END, LANES, ROWS, START, apply, compiled, step
from separatrix_core.samples import NOT_FINITE, STEP_COLLAPSED, TIMEOUT, TOO_MANY_STEPS

MAX_STEPS = 200_000
"""For one trajectory in one direction: some ten thousand oscillations."""
SAFETY, MIN_FACTOR, MAX_FACTOR = 0.85, 0.2, 5.0
FIRST_STEP = 2.5
"""In units of tolerance^(1/8) times the time that the state takes to change by its scale."""
SMALLEST_STEP = 1e-14
"""Relative to the time so far."""
MAX_CROSSINGS_A_STEP = 256

EVENT = np.dtype(
    [
        ("component", np.int64),
        ("level", np.float64),
        ("period", np.float64),  # If not 0, the level repeats.
        ("direction", np.int64),  # The sign of the component's velocity at a crossing that counts, or 0 for either.
        ("limit", np.int64),  # The crossing that ends the trajectory, or 0 for none.
        ("group", np.int64),  # A crossing counts only while the other events of its group...
        ("side", np.int64),  # ...are on this side of their levels.
    ],
    align=True,
)
Events = NDArray[np.void]


class Flight(NamedTuple):
    """How each of n trajectories ended, and the crossings that it made before that."""

    ending: Ints
    """(n,) The index of the event that ended it, TIMEOUT, or one of FAILURES."""
    time: Floats
    """(n,) The time that it took, never negative."""
    state: Floats
    """(n, components)"""
    counts: Ints
    """(n, events) How often each event's crossing counted."""
    log_event: Ints
    """(n, keep) The events of the first crossings that counted and did not end it, in order; then −1."""
    log_direction: Ints
    """(n, keep) The sign of the component's velocity there."""
    log_time: Floats
    """(n, keep)"""
    log_state: Floats
    """(n, keep, components)"""


class _Lanes(NamedTuple):
    trajectory: Ints
    steps: Ints
    logged: Ints
    near: Ints
    time: Floats
    size: Floats
    h: Floats
    low: Floats
    high: Floats
    errors: Floats
    work: Floats
    stack: Floats
    found: Floats


def integrate(
    *,
    field: Sequence[Kernel],
    gauges: Kernel | None,
    events: Events,
    starts: Floats,
    durations: Floats,
    counts: Ints,
    keep: int,
    scales: Floats,
    tolerance: float,
) -> Flight:
    """Follow (n, components) starts for signed durations, with a local error of tolerance × (scale + |component|).

    The kernels of `field` run in turn to give the slopes. `gauges` recomputes the last components from the others after
    each step. `counts` are the crossings already made. A start that lies exactly on a level is not crossing it.
    """
    count, components = starts.shape
    flight = Flight(
        np.empty(count, np.int64),
        np.empty(count),
        np.empty((count, components)),
        np.array(counts, np.int64, order="C"),
        np.full((count, keep), -1),
        np.zeros((count, keep), np.int64),
        np.zeros((count, keep)),
        np.zeros((count, keep, components)),
    )
    lanes = _Lanes(
        *np.zeros((4, LANES), np.int64),
        *np.zeros((5, LANES)),
        errors=np.zeros((2, LANES)),
        work=_aligned_zeros(components, ROWS, LANES),
        stack=np.zeros(bernstein.SCRATCH_SHAPE),
        found=np.zeros((MAX_CROSSINGS_A_STEP, 3)),
    )
    _run(
        _addresses(field, 0),
        _addresses([gauges], components - gauges.outputs) if gauges else _addresses([], 0),
        events,
        *(np.require(array, np.float64, "CW") for array in (starts, durations, scales * tolerance)),
        tolerance,
        lanes,
        flight,
    )
    return flight


def _addresses(kernels: Sequence[Kernel], first_output: int) -> Ints:
    return np.array([[each.address, each.data.ctypes.data, first_output] for each in kernels], np.int64).reshape(-1, 3)


def _aligned_zeros(*shape: int) -> Floats:
    """Zeros that start on a cache line, so that no vector straddles two."""
    size = int(np.prod(shape))
    spare = np.zeros(size + 8)
    return spare[-spare.ctypes.data % 64 // 8 :][:size].reshape(shape)


@compiled
def _run(
    field: Ints,
    gauges: Ints,
    events: Any,
    starts: Floats,
    durations: Floats,
    allowed: Floats,
    tolerance: float,
    lanes: _Lanes,
    flight: Flight,
) -> None:
    work, errors, factors = lanes.work, lanes.errors[0], lanes.errors[1]
    first_step = FIRST_STEP * tolerance ** (1 / 8) / tolerance
    for lane in range(LANES):
        _load(lanes, lane, lane, starts)
    waiting, unfinished = LANES, len(starts)
    while unfinished:
        apply(field, work, START, 0)
        for lane in range(LANES):
            n = lanes.trajectory[lane]
            if n < len(starts):
                if lanes.steps[lane] == 0:
                    lanes.size[lane] = first_step / _rate(work, lane, allowed)
                lanes.h[lane] = np.copysign(min(abs(durations[n]) - lanes.time[lane], lanes.size[lane]), durations[n])
        step(field, gauges, work, lanes.h, allowed, tolerance, lanes.errors)
        for lane in range(LANES):
            factor = SAFETY / np.sqrt(np.sqrt(np.sqrt(np.sqrt(errors[lane]))))
            factors[lane] = min(factor, MAX_FACTOR) if factor > MIN_FACTOR else MIN_FACTOR
        _screen(events, lanes)

        for lane in range(LANES):
            n = lanes.trajectory[lane]
            if n >= len(starts):
                continue
            lanes.steps[lane] += 1
            size = abs(lanes.h[lane])
            lanes.size[lane] = size * factors[lane]
            ending, x = -1, 1.0
            if errors[lane] <= 1:
                if lanes.near[lane]:
                    ending, x = _cross(events, lanes, lane, flight)
                ended = ending >= 0 or size >= abs(durations[n]) - lanes.time[lane]
                ending = ending if ending >= 0 else TIMEOUT
                lanes.time[lane] = abs(durations[n]) if ended and ending == TIMEOUT else lanes.time[lane] + x * size
                for component in range(len(work)):
                    value = _at(work, component, lane, x) if x < 1 else work[component, END, lane]
                    work[component, START, lane] = value
            else:
                ended = not size > SMALLEST_STEP * lanes.time[lane] or not np.isfinite(_rate(work, lane, allowed))
                ending = STEP_COLLAPSED if np.isfinite(errors[lane]) else NOT_FINITE
            if not ended and lanes.steps[lane] >= MAX_STEPS:
                ended, ending = True, TOO_MANY_STEPS
            if ended:
                flight.ending[n], flight.time[n] = ending, lanes.time[lane]
                for component in range(len(work)):
                    flight.state[n, component] = work[component, START, lane]
                _load(lanes, lane, waiting, starts)
                waiting, unfinished = waiting + 1, unfinished - 1


@compiled
def _load(lanes: _Lanes, lane: int, n: int, starts: Floats) -> None:
    """Put trajectory n in a lane. With none left the lane holds NaNs, which costly fields skip."""
    lanes.trajectory[lane], lanes.steps[lane], lanes.logged[lane], lanes.time[lane] = n, 0, 0, 0.0
    for component in range(len(lanes.work)):
        lanes.work[component, START, lane] = starts[n, component] if n < len(starts) else np.nan


@compiled
def _rate(work: Floats, lane: int, allowed: Floats) -> float:
    total = 0.0
    for component in range(len(work)):
        total += (work[component, 0, lane] / allowed[component]) ** 2
    return float(np.sqrt(total))


@compiled
def _at(work: Floats, component: int, lane: int, x: float) -> float:
    value: float = bernstein.evaluate(work[component, START:, lane], x)[0]
    return value


@compiled
def _hull(rows: Floats, lane: int) -> tuple[float, float]:
    """Bounds on one component throughout the step."""
    least = most = rows[START, lane]
    for k in range(1, DEGREE + 1):
        value = rows[START + k, lane]
        least, most = value if value < least else least, value if value > most else most
    return least, most


@compiled
def _screen(events: Any, lanes: _Lanes) -> None:
    """Mark each lane with the events whose levels lie within its control points: bit e % 64 for event e."""
    near, low, high = lanes.near, lanes.low, lanes.high
    for lane in range(LANES):
        near[lane] = 0
    for e in range(len(events)):
        component, level, period = events[e].component, events[e].level, events[e].period
        if e == 0 or component != events[e - 1].component:
            rows = lanes.work[component]
            for lane in range(LANES):
                low[lane], high[lane] = _hull(rows, lane)
        bit = 1 << (e % 64)
        if period:
            for lane in range(LANES):
                # The margin leaves rounding at the ends of the range to the exact search.
                first = np.ceil((low[lane] - level) / period - 1e-9)
                near[lane] |= bit * (first <= (high[lane] - level) / period + 1e-9)
        else:
            for lane in range(LANES):
                near[lane] |= bit * ((low[lane] <= level) & (level <= high[lane]))


@compiled
def _locate(events: Any, lanes: _Lanes, lane: int) -> int:
    """Fill `lanes.found` with the step's crossings as rows [fraction of the step, ±1, event], and count them."""
    work, found, count = lanes.work, lanes.found, 0
    for e in range(len(events)):
        if not lanes.near[lane] >> (e % 64) & 1:
            continue
        event = events[e]
        first, last = 0, 0
        if event.period:
            least, most = _hull(work[event.component], lane)
            first = int(np.floor((least - event.level) / event.period))
            last = min(int(np.ceil((most - event.level) / event.period)), first + len(found))
        for turn in range(first, last + 1):
            level = event.level + turn * event.period
            for k in range(DEGREE + 1):
                lanes.stack[0, k] = work[event.component, START + k, lane] - level
            before, count = count, bernstein.roots(lanes.stack, found, count)
            for row in range(before, count):
                found[row, 2] = e
    return count


@compiled
def _cross(events: Any, lanes: _Lanes, lane: int, flight: Flight) -> tuple[int, float]:
    """Count and log the step's crossings in order. Returns the event that ends the trajectory, or −1, and where."""
    work, found, n, h = lanes.work, lanes.found, lanes.trajectory[lane], lanes.h[lane]
    count = _locate(events, lanes, lane)
    for _ in range(count):
        row = 0
        for other in range(1, count):
            row = other if found[other, 0] < found[row, 0] else row
        x, direction, e = found[row, 0], found[row, 1] * np.sign(h), int(found[row, 2])
        found[row, 0] = np.inf
        event = events[e]
        counts = direction * event.direction >= 0
        for other in range(len(events)):
            guard = events[other]
            if counts and other != e and guard.group == event.group:
                counts = (_at(work, guard.component, lane, x) - guard.level) * guard.side >= 0
        if not counts:
            continue
        flight.counts[n, e] += 1
        if flight.counts[n, e] == event.limit:
            return e, x
        entry = lanes.logged[lane]
        if entry < flight.log_event.shape[1]:
            flight.log_event[n, entry], flight.log_direction[n, entry] = e, direction
            flight.log_time[n, entry] = lanes.time[lane] + x * abs(h)
            for component in range(len(work)):
                flight.log_state[n, entry, component] = _at(work, component, lane, x)
            lanes.logged[lane] += 1
    return -1, 1.0
