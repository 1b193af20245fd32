"""A tabulated potential: SciPy's quintic spline through the table, with its gradient compiled."""

from functools import cache
from math import factorial
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils
from scipy.interpolate import BSpline, NdBSpline, make_interp_spline

from separatrix_core.arrays import Floats
from separatrix_core.dynamics.compiler import Kernel, Program
from separatrix_core.dynamics.system import System
from separatrix_core.dynamics.vector import DOUBLE, INDEX, Vector
from separatrix_core.errors import InputError
from separatrix_core.request import Grid

DEGREE = 5
"""A cubic's force has a kink in its slope at every node, which would hold a high-order integrator to tiny steps."""
SEAM_TOLERANCE = 1e-3
"""How far, relative to the period and to the range of energies, a repeated end of a periodic table may be off."""
MAX_BUCKETS = 1 << 16

_WIDTH = 8
"""The DEGREE + 1 basis functions of a cell, padded to whole registers."""
_CELL = (DEGREE + 2) * _WIDTH
"""For each cell of an axis: its ends, then the coefficients of its basis functions from the highest power down."""
_ORIGIN, _PERIOD, _FREQUENCY, _BUCKETS_A_UNIT, _LAST_BUCKET, _BUCKET_TABLE, _HEADER = range(7)


class TabulatedPotential:
    """Interpolates a grid. Only the step that finds the table's edge looks past it, and nothing of that is kept."""

    costly = False
    tolerance = 1e-6
    """Tighter than any table is true to its potential."""

    def __init__(self, grid: Grid, system: System) -> None:
        axes, energies = [np.array(axis) for axis in grid.axes], np.array(grid.energies)
        if _swapped(grid.columns, system.coordinates):
            axes, energies = axes[::-1], energies.T
        self._periods = np.array([period or 0 for period in system.periods])
        self._origins = np.array([axis[0] for axis in axes])
        self.domain = np.array(
            [[-np.inf, np.inf] if each else axis[[0, -1]] for axis, each in zip(axes, self._periods, strict=True)]
        )
        for index, (name, period) in enumerate(zip(system.coordinates, system.periods, strict=True)):
            if period:
                axes[index], closed = _close(name, axes[index], np.moveaxis(energies, index, 0), period)
                energies = np.moveaxis(closed, 0, index)
        knots = []
        for axis, period in zip(axes, system.periods, strict=True):
            spline = make_interp_spline(axis, energies, DEGREE, bc_type="periodic" if period else None)
            knots.append(spline.t)
            energies = spline.c.T
        self._spline = NdBSpline(tuple(knots), energies, DEGREE)
        self._data = _lay_out(knots, energies, self._periods)

    def __call__(self, q: Floats) -> Floats:
        with np.errstate(all="ignore"):
            wrapped = np.where(self._periods > 0, self._origins + (q - self._origins) % self._periods, q)
        margin = 1e-9 * np.nan_to_num(np.ptp(self.domain, axis=1), posinf=0)
        inside = ((self.domain[:, 0] - margin <= q) & (q <= self.domain[:, 1] + margin)).all(axis=1)
        return np.where(inside, self._spline(np.where(inside[:, None], wrapped, self._origins)), np.nan)

    def force(self) -> Kernel:
        return Kernel(_program().address, self._data, 4, self)

    def check(self) -> None:
        """Compiled code raises nothing."""


def _swapped(columns: tuple[str, str] | None, coordinates: tuple[str, str]) -> bool:
    """Columns are matched by name, as in "R (Å)" for r, and otherwise by order."""
    names = [
        column.replace("(", " ").replace("[", " ").replace("/", " ").casefold().split() for column in columns or ()
    ]
    same, crossed = (
        sum(each.casefold() in name for name, each in zip(names, order, strict=False))
        for order in (coordinates, coordinates[::-1])
    )
    return crossed > same


def _close(name: str, axis: Floats, energies: Floats, period: float) -> tuple[Floats, Floats]:
    """Make a periodic axis end one period after its start, whether or not the table repeats its first row there."""
    source, gap = f"system.periods.{name}", axis[0] + period - axis[-1]
    if abs(gap) <= SEAM_TOLERANCE * period:
        if np.abs(energies[-1] - energies[0]).max() > SEAM_TOLERANCE * np.ptp(energies):
            raise InputError(
                source, f"the energies at {name} = {axis[0]:g} and {axis[-1]:g} differ; give the true period"
            )
        axis, energies = axis[:-1], energies[:-1]
    elif not 0 < gap <= 2 * np.diff(axis).max():
        raise InputError(
            source,
            f"the table runs from {name} = {axis[0]:g} to {axis[-1]:g}, which is not one period of {period:g}; "
            "tabulate one whole period, with angles in radians",
        )
    return np.append(axis, axis[0] + period), np.concatenate([energies, energies[:1]])


def _lay_out(knots: list[Floats], coefficients: Floats, periods: Floats) -> Floats:
    """All that the compiled gradient reads, in one array: a header for each axis, then the tables that they point to.

    An axis is cut into equal buckets, each of which points to the cell where it begins. A cell holds its own ends and
    the offset of its first spline coefficient. Offsets are integers, kept in the bits of the doubles.
    """
    data = [np.zeros(2 * _WIDTH), np.append(coefficients, np.zeros(-coefficients.size % _WIDTH + _WIDTH))]
    data[0].view(np.int64)[-1] = coefficients.shape[1]
    for index, (t, period) in enumerate(zip(knots, periods, strict=True)):
        edges = t[DEGREE:-DEGREE]
        count, span = len(edges) - 1, edges[-1] - edges[0]
        cells = np.zeros((count, DEGREE + 2, _WIDTH))
        cells[:, 0, 0], cells[:, 0, 1] = edges[:-1], np.append(edges[1:-1], np.inf)
        cells.view(np.int64)[:, 0, 2] = np.arange(count) * (1 if index else coefficients.shape[1])
        # Basis functions DEGREE + 1 apart never overlap, so one spline can carry every such function at once.
        combs = BSpline(t, np.eye(DEGREE + 1)[np.arange(count + DEGREE) % (DEGREE + 1)], DEGREE)
        order = (np.arange(count)[:, None] + np.arange(DEGREE + 1)) % (DEGREE + 1)
        for power in range(DEGREE + 1):
            taylor = combs(edges[:-1], power) / factorial(power)
            cells[:, 1 + DEGREE - power, : DEGREE + 1] = np.take_along_axis(taylor, order, axis=1)
        buckets = min(int(np.ceil(16 * span / np.diff(edges).min())), MAX_BUCKETS) // _WIDTH * _WIDTH
        first_cells = np.searchsorted(edges, edges[0] + span * np.arange(buckets) / buckets, side="right") - 1
        offset = sum(map(len, data))
        header = data[0][index * _HEADER : (index + 1) * _HEADER]
        header[:_BUCKET_TABLE] = edges[0], period, period and 1 / period, buckets / span, buckets - 1
        header.view(np.int64)[_BUCKET_TABLE] = offset + cells.size
        data += [cells.ravel(), (offset + first_cells * _CELL).astype(np.int64).view(np.float64)]
    return np.concatenate(data)


@cache
def _program() -> Program:
    return Program(_write_force)


def _write_force(builder: ir.IRBuilder, lanes: Any, stride: Any, inputs: Any, outputs: Any, data: Any) -> None:
    """Lanes lie in different cells, so the vectors run across the basis functions of one lane's cell instead."""

    def at(base: Any, *offsets: Any) -> Any:
        for offset in offsets:
            base = builder.gep(base, [INDEX(offset) if isinstance(offset, int) else offset])
        return base

    def integer(pointer: Any) -> Any:
        return builder.load(builder.bitcast(pointer, INDEX.as_pointer()))

    def basis(axis: int, lane: Any) -> tuple[Any, Vector, Vector]:
        """The offset of the cell's coefficients, and its basis functions and their slopes."""
        origin, period, frequency, density, last = (
            Vector.load(builder, at(data, axis * _HEADER + k), 1) for k in range(5)
        )
        q = Vector.load(builder, at(inputs, lane, builder.mul(stride, INDEX(axis))), 1)
        q = q - ((q - origin) * frequency).intrinsic("floor") * period
        place = (q - origin) * density
        place = last.unless(place.test("<", last), place)
        bucket = builder.fptosi(builder.extract_element(place.unless(place.test("<", 0), 0).value, INDEX(0)), INDEX)
        first = at(data, integer(at(data, integer(at(data, axis * _HEADER + _BUCKET_TABLE)), bucket)))
        before, search, done = builder.block, builder.append_basic_block(), builder.append_basic_block()
        scalar = builder.extract_element(q.value, INDEX(0))
        builder.branch(search)
        builder.position_at_end(search)
        cell = builder.phi(first.type)
        cell.add_incoming(first, before)
        cell.add_incoming(at(cell, _CELL), search)
        builder.cbranch(builder.fcmp_ordered(">", scalar, builder.load(at(cell, 1))), search, done)
        builder.position_at_end(done)
        x = Vector.splat(builder, builder.fsub(scalar, builder.load(cell)), _WIDTH)
        slope = Vector.load(builder, at(cell, _WIDTH), _WIDTH)
        value = slope * x + Vector.load(builder, at(cell, 2 * _WIDTH), _WIDTH)
        for row in range(3, DEGREE + 2):
            value, slope = value * x + Vector.load(builder, at(cell, row * _WIDTH), _WIDTH), slope * x + value
        return integer(at(cell, 2)), value, slope

    row_length = integer(at(data, 2 * _WIDTH - 1))
    with cgutils.for_range(builder, lanes) as loop:
        (row, x_value, x_slope), (column, y_value, y_slope) = basis(0, loop.index), basis(1, loop.index)
        rows = [
            Vector.load(builder, at(data, 2 * _WIDTH, row, column, builder.mul(row_length, INDEX(k))), _WIDTH)
            for k in range(DEGREE + 1)
        ]
        for axis, (left, right) in enumerate([(x_slope, y_value), (x_value, y_slope)]):
            terms = [
                each * Vector.splat(builder, builder.extract_element(left.value, INDEX(k)), _WIDTH)
                for k, each in enumerate(rows)
            ]
            products = (sum(terms[1:], terms[0]) * right).value
            reduction = builder.module.declare_intrinsic(
                f"llvm.vector.reduce.fadd.v{_WIDTH}f64", fnty=ir.FunctionType(DOUBLE, [DOUBLE, products.type])
            )
            gradient = builder.call(reduction, [DOUBLE(-0.0), products], fastmath=("reassoc",))
            target = at(outputs, loop.index, builder.mul(stride, INDEX(2 + axis)))
            builder.store(builder.fsub(builder.load(target), gradient), target)
