"""Names for the array types that the core passes around."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.signedinteger[Any]]
Bools = NDArray[np.bool_]

Arrays = Mapping[str, NDArray[Any]]
"""Named plain arrays: the form of everything that travels between processes or is stored."""
