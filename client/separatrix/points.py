"""NumPy arrays to and from the service, as .npy."""

import io
import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from separatrix.transport import Transport
from separatrix_core.arrays import Floats, Ints
from separatrix_core.errors import InputError
from separatrix_service.limits import MAX_POINTS

NPY = "application/x-npy"
FATES_HEADER = "Separatrix-Fates"
COSTLY_POINTS = 100_000
"""Points in one request for exact fates, kinds or decision values. It keeps each within the service's limits."""

Names = NDArray[np.object_]
Answer = tuple[NDArray[np.void], Names]
"""The service's table of points, and the names that its fates index."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Outcomes:
    """What becomes of each point."""

    classes: Ints
    """0 off the shell, and where an integration failed."""
    forward: Names
    """An exit's name or `return`; an exact fate may also be `timeout` or `failed`. None off the shell, or in a
    direction that is not followed."""
    backward: Names

    @classmethod
    def of(cls, table: NDArray[np.void], fates: Names) -> Self:
        return cls(classes=table["class"].copy(), forward=fates[table["forward"]], backward=fates[table["backward"]])


@dataclass(frozen=True, kw_only=True, eq=False)
class Samples:
    """The training points of one surface."""

    points: Floats
    """(n, 2) [q, p]."""
    classes: Ints
    """0 where an integration failed."""
    launched: NDArray[np.bool_]
    """False for a free crossing by a trajectory from another surface."""
    times: Floats
    """(n, 2) To the forward and the backward fate."""

    @classmethod
    def of(cls, csv: bytes, surface: int) -> Self:
        header, _, body = csv.decode().partition("\n")
        names = ("surface", "launched", "class", "q", "p", "forward_time", "backward_time")
        columns = [header.split(",").index(name) for name in names]
        gaps: dict[Any, Any] = {columns[k]: lambda cell: float(cell or "nan") for k in (2, 5, 6)}
        rows = np.empty((0, len(names)))
        if body:
            options: dict[str, Any] = {"delimiter": ",", "quotechar": '"', "comments": None, "ndmin": 2}
            rows = np.loadtxt(io.StringIO(body), usecols=columns, converters=gaps, **options)
        rows = rows[rows[:, 0] == surface]
        classes = np.nan_to_num(rows[:, 2]).astype(np.int16)
        return cls(points=rows[:, 3:5], classes=classes, launched=rows[:, 1] > 0, times=rows[:, 5:])


@dataclass(frozen=True, kw_only=True, eq=False)
class Trajectory:
    """One integrated path, from its backward fate to its forward one."""

    times: Floats
    """(n,) Time 0 is on the surface."""
    states: Floats
    """(n, 4)"""
    variables: tuple[str, str, str, str]
    """The columns of `states`: both coordinates, then both momenta."""
    forward: str | None
    backward: str | None


def in_parts(points: ArrayLike, size: int) -> Iterator[Floats]:
    """Checked points, at most `size` at a time. There is always a part, if only an empty one."""
    try:
        array = np.asarray(points, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError("points", f"give [q, p] pairs of numbers ({error})") from None
    array = array.reshape(0, 2) if array.shape == (0,) else array
    if array.ndim != 2 or array.shape[1] != 2:
        raise InputError("points", f"the shape is {array.shape}; give (n, 2), such as [[q, p]] for one point")
    if not np.isfinite(array).all():
        row = int(np.isfinite(array).all(axis=1).argmin())
        raise InputError("points", f"point {row} is {array[row].tolist()}; give finite numbers")
    return iter(np.split(array, range(size, len(array), size)))


def ask(transport: Transport, path: str, points: ArrayLike, *, size: int = MAX_POINTS, **query: Any) -> Answer:
    """Send any number of points, `size` in a request."""
    tables = []
    for part in in_parts(points, size):
        np.save(file := io.BytesIO(), part)
        response = transport.send("POST", path, content=file.getvalue(), headers={"Content-Type": NPY}, query=query)
        tables.append(np.load(io.BytesIO(response.content), allow_pickle=False))
    fates = np.array(json.loads(response.headers[FATES_HEADER]), dtype=object)
    return np.concatenate(tables) if len(tables) > 1 else tables[0], fates
