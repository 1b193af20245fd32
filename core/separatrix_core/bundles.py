"""Several things in one set of named arrays, told apart by the starts of their names."""

from collections.abc import Mapping

import numpy as np

from separatrix_core.arrays import Arrays

DOCUMENT = "document:"
"""The start of a result's name that makes it one of the study's documents."""


def prefixed(prefix: str, arrays: Arrays) -> Arrays:
    """The inverse of `section`."""
    return {prefix + name: array for name, array in arrays.items()}


def as_arrays(documents: Mapping[str, bytes]) -> Arrays:
    """Documents in the form in which a job takes or gives them."""
    return {DOCUMENT + name: np.frombuffer(content, np.uint8) for name, content in documents.items()}


def documents_in(arrays: Arrays) -> dict[str, bytes]:
    return {name: content.tobytes() for name, content in section(arrays, DOCUMENT).items()}


def section(arrays: Arrays, prefix: str) -> Arrays:
    """The arrays whose names start with a prefix, without it."""
    return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}
