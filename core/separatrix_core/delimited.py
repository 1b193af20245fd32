"""Read a table of numbers as programs and spreadsheets write it."""

import csv
import math
import re
from contextlib import suppress

import numpy as np

from separatrix_core.arrays import Floats, Ints
from separatrix_core.errors import InputError

MAX_PREAMBLE = 200
"""Lines of titles and headers above the numbers."""

_SEPARATORS = ("\t", ";", "|", ",", " ")
"""A comma comes late because it may be a decimal mark, and a space last because it may be padding."""
_SPELLINGS = str.maketrans("−,Dd", "-.ee")
_NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
_GROUPED = re.compile(r"[-+−]?[1-9][0-9]{0,2},[0-9]{3}")


def read_numbers(text: str, field: str) -> tuple[list[str] | None, Floats, Ints]:
    """The column names if there is a header, the (rows, columns) finite numbers, and each row's line number.

    Titles, comments, empty rows and empty columns are passed over. Any other cell that is no number is an error.
    """
    lines = [(n, line) for n, line in enumerate(text.splitlines(), 1) if line.strip(' \t;|,"') and line[0] != "#"]
    for start, (_, line) in enumerate(lines[:MAX_PREAMBLE]):
        for separator in _SEPARATORS:
            cells = _split(line, separator)
            used = [k for k, cell in enumerate(cells) if cell]
            if len(used) > 1 and not any(math.isnan(_number(cells[k])) for k in used):
                names = _header(lines[:start], separator, used, field)
                return names, _body(lines[start:], separator, used, field), np.array([n for n, _ in lines[start:]])
    raise InputError(field, "no row of numbers was found; give a row for each point, with commas between the numbers")


def _split(line: str, separator: str) -> list[str]:
    with suppress(csv.Error):
        return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]
    return [line]


def _number(cell: str) -> float:
    spelled = cell.translate(_SPELLINGS)
    return float(spelled) if _NUMBER.fullmatch(spelled) else math.nan


def _header(lines: list[tuple[int, str]], separator: str, used: list[int], field: str) -> list[str] | None:
    """The full rows of words just above the numbers: names, and perhaps units under them."""
    rows: list[list[str]] = []
    for line in reversed(lines):
        cells = _split(line[1], separator)
        if not rows and len(cells) > used[0] and not math.isnan(_number(cells[used[0]])):
            _body([line], separator, used, field)  # A damaged first row is no title.
        if len(cells) <= used[-1] or not all(cells[k] for k in used) or any(cells[used[-1] + 1 :]):
            break
        if not rows and any(not math.isnan(_number(cells[k])) for k in used):
            _body([line], separator, used, field)
        rows.insert(0, [cells[k] for k in used])
    return [" ".join(column) for column in zip(*rows, strict=True)] or None


def _body(lines: list[tuple[int, str]], separator: str, used: list[int], field: str) -> Floats:
    with suppress(ValueError):  # NumPy reads a clean file ten times faster than the loop below, which names the fault.
        values = np.loadtxt([line for _, line in lines], delimiter=separator.strip(" ") or None, comments=None, ndmin=2)
        if values.shape[1] == len(used) and np.isfinite(values).all():
            return values
    values = np.empty((len(lines), len(used)))
    decimal_comma, grouped = False, None
    for row, (n, line) in zip(values, lines, strict=True):
        cells = _split(line, separator)
        if [k for k, cell in enumerate(cells) if cell] != used:
            raise InputError(
                field, f"line {n} ({line[:60]!r}) does not fill the same {len(used)} columns as the others"
            )
        for column, cell in enumerate(cells[k] for k in used):
            row[column] = _number(cell)
            if not math.isfinite(row[column]):
                raise InputError(field, f"line {n}: {cell[:40]!r} is not a finite number; correct or remove it")
            if _GROUPED.fullmatch(cell):
                grouped = grouped or (n, cell)
            else:
                decimal_comma |= "," in cell
    if grouped and not decimal_comma:
        raise InputError(
            field, f"line {grouped[0]}: the comma in {grouped[1]!r} may mark decimals or thousands; use a point"
        )
    return values
