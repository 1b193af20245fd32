"""Fit an SVC in bounded time, and evaluate a Gaussian one quickly."""

import warnings
from typing import Any

import numpy as np

from separatrix_core.arrays import Bools, Floats, Ints

CHUNK = 1 << 16
"""Kernel values computed at a time, so that they stay in the processor's cache."""

NEGLIGIBLE_EXPONENT = -200.0
"""Exponents are raised to this, because `exp` is several times slower where it underflows."""


_SEEDS = np.random.RandomState(0)
"""An SVC draws a seed that it never uses. Making a generator for that would add half to the time of a small fit."""


def fit_svc(features: Floats, labels: Ints | Bools, *, penalty: float, max_iterations: int, **options: Any) -> Any:
    """A fitted `sklearn.svm.SVC` with C = `penalty` and other `options`. The labels must hold two classes or more.

    libsvm can take minutes on a few hundred points when C is large, so it is stopped after `max_iterations` (for each
    pair of classes) and its last iterate, which is a usable classifier, is kept. `fit_status_` is 1 when that happened.
    """
    import sklearn
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.svm import SVC

    machine = SVC(C=penalty, max_iter=max_iterations, random_state=_SEEDS, **options)
    with sklearn.config_context(assume_finite=True, skip_parameter_validation=True), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        return machine.fit(features, labels)


def rbf_sums(points: Floats, centres: Floats, weights: Floats, gamma: float) -> Floats:
    """Σ_j weights[j] exp(−γ |point − centres[j]|²) for each point: (n,) for weights (m,), (n, k) for weights (m, k).

    The exponents are one matrix product, since −γ |x − c|² = [x, |x|², 1] · [2γc, −γ, −γ|c|²].
    """
    sums = np.zeros((len(points), *weights.shape[1:]))
    if not len(centres):
        return sums
    # The expansion cancels badly far from the origin.
    origin = centres.mean(axis=0)
    points, centres = points - origin, centres - origin
    left = np.column_stack([points, np.einsum("ij,ij->i", points, points), np.ones(len(points))])
    right = gamma * np.vstack([2 * centres.T, -np.ones(len(centres)), -np.einsum("ij,ij->i", centres, centres)])
    step = max(1, CHUNK // len(centres))
    for start in range(0, len(points), step):
        block = left[start : start + step] @ right
        np.maximum(block, NEGLIGIBLE_EXPONENT, out=block)
        sums[start : start + step] = np.exp(block, out=block) @ weights
    return sums
