"""Groups of arrays as bytes: a line of JSON with each array's name, type and shape, and then their contents in order.

A round has hundreds of small arrays. With .npz, their headers took a tenth of a short study's time.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from separatrix_core.arrays import Arrays


def pack(groups: Sequence[Arrays]) -> bytes:
    arrays = [array for group in groups for array in group.values()]
    if any(array.dtype.kind in "OVT" for array in arrays):
        raise ValueError("only arrays of plain values can be stored")
    header = [{name: (array.dtype.str, array.shape) for name, array in group.items()} for group in groups]
    return b"".join([orjson.dumps(header), b"\n", *(array.tobytes() for array in arrays)])


def unpack(data: bytes) -> Sequence[Arrays]:
    offset = data.index(b"\n") + 1

    def read(kind: str, shape: list[int]) -> NDArray[Any]:
        nonlocal offset
        array = np.frombuffer(data, kind, math.prod(shape), offset)
        offset += array.nbytes
        return array.reshape(shape).copy()  # Aligned, and writable.

    return [{name: read(*layout) for name, layout in group.items()} for group in orjson.loads(data[:offset])]
