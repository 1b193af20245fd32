"""Find every place where a step's interpolant crosses a level.

A polynomial in Bernstein form has no more roots than its control points have changes of sign, and halving the interval
soon leaves each root alone (Lane and Riesenfeld, 1981). So crossings cannot hide in pairs inside a step.
"""

from math import comb

import numpy as np

from separatrix_core.arrays import Floats
from separatrix_core.dynamics.stepper import DEGREE, compiled

MAX_HALVINGS = 40
"""Roots closer together than this many halvings are a touch, not crossings."""
ROOT_TOLERANCE = 1e-8
"""Of the last Newton step, which leaves an error of about its square."""
SCRATCH_SHAPE = (MAX_HALVINGS + 2, DEGREE + 3)
"""A stack of pieces: control points, then the start and the length of the interval."""

_LOW, _SPAN = DEGREE + 1, DEGREE + 2
_BINOMIALS = np.array([comb(DEGREE - 1, k) for k in range(DEGREE)], dtype=np.float64)


@compiled
def evaluate(points: Floats, x: float) -> tuple[float, float]:
    """The value and the slope at x in [0, 1]."""
    left, right, power = points[0], points[1], 1.0
    for k in range(1, DEGREE):
        power *= x
        weight = _BINOMIALS[k] * power
        left = left * (1 - x) + weight * points[k]
        right = right * (1 - x) + weight * points[k + 1]
    return left * (1 - x) + right * x, DEGREE * (right - left)


@compiled
def _only_root(points: Floats, k: int, rising: bool) -> float:
    """Newton's method inside a bracket, from where the control polygon crosses zero before point k."""
    low, high = 0.0, 1.0
    x = (k - points[k] / (points[k] - points[k - 1])) / DEGREE
    for _ in range(60):
        value, slope = evaluate(points, x)
        change = value / slope
        if abs(change) < ROOT_TOLERANCE:
            return min(max(x - change, low), high)
        if (value > 0) == rising:
            high = x
        else:
            low = x
        x = x - change if low < x - change < high else (low + high) / 2
    return x


@compiled
def roots(stack: Floats, found: Floats, count: int) -> int:
    """Append the crossings of zero in (0, 1], for the control points in `stack[0]`, to `found` as rows [x, ±1].

    A zero at 0 is no crossing: it belongs to the step before, or is a start on the surface. Returns the new count.
    """
    stack[0, _LOW], stack[0, _SPAN] = 0.0, 1.0
    top = 0
    while top >= 0 and count < len(found):
        piece = stack[top]
        changes, where, first, last = 0, 0, 0.0, 0.0
        for k in range(DEGREE + 1):
            sign = 1.0 if piece[k] > 0 else -1.0 if piece[k] < 0 else -last if k == DEGREE else last
            if last == 0:
                first = sign
            elif sign != last:
                changes, where = changes + 1, k
            last = sign
        if changes > 1 and piece[_SPAN] > 0.5**MAX_HALVINGS:
            # De Casteljau's rule leaves the right half in place; the left half goes on top, to be searched first.
            half = stack[top + 1]
            for k in range(DEGREE + 1):
                half[k] = piece[0]
                for j in range(DEGREE - k):
                    piece[j] = (piece[j] + piece[j + 1]) / 2
            half[_LOW], half[_SPAN] = piece[_LOW], piece[_SPAN] / 2
            piece[_LOW], piece[_SPAN] = half[_LOW] + half[_SPAN], half[_SPAN]
            top += 1
            continue
        if first != last:
            found[count, 0] = piece[_LOW] + piece[_SPAN] * _only_root(piece, where, last > 0)
            found[count, 1] = last
            count += 1
        top -= 1
    return count
