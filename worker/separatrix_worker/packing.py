"""Arrays as bytes: NumPy's own .npz, without pickle."""

import io
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from separatrix_core.arrays import Arrays


def pack(groups: Sequence[Arrays]) -> bytes:
    flat = {f"{index}/{name}": array for index, group in enumerate(groups) for name, array in group.items()}
    file = io.BytesIO()
    np.savez(file, allow_pickle=False, count=len(groups), **flat)
    return file.getvalue()


def unpack(data: bytes) -> Sequence[Arrays]:
    with np.load(io.BytesIO(data), allow_pickle=False) as archive:
        flat = dict(archive)
    groups: list[dict[str, NDArray[Any]]] = [{} for _ in range(flat.pop("count"))]
    for key, array in flat.items():
        index, _, name = key.partition("/")
        groups[int(index)][name] = array
    return groups
