"""The paper's model: one multiclass SVC on a surface, evaluated without scikit-learn."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from itertools import combinations
from typing import Any, Self

import numpy as np

from separatrix_core.arrays import Arrays, Floats, Ints
from separatrix_core.learning.kernel import rbf_sums
from separatrix_core.shell import Shell

BLOCK = 1 << 15
"""Points predicted at a time, which bounds the memory that their decision values take."""

DESCRIPTION = (
    "Wrap a periodic q into the shell's period. Decision k at a point x = [q, p] is intercepts[k] + the sum over j of "
    "coefficients[j][k] * exp(-gamma * |(x - support_vectors[j]) / scale|^2). It is a vote for classes[pairs[k][0]] if "
    "positive, and for classes[pairs[k][1]] if not. The class with most votes wins; in a tie, the earliest. "
    "labels[i] is the [forward, backward] fate of classes[i]: 0 for a return, and k for the k-th exit."
)


@dataclass(frozen=True, kw_only=True, eq=False)
class PaperModel:
    """A vote between the Gaussian-kernel machines of every pair of classes, as libsvm takes it."""

    classes: Ints
    """(c,) Class ids, increasing."""
    labels: Ints
    """(c, 2) Their `Samples.labels`."""
    scale: Floats
    """(2,) The units in which the kernel measures q and p."""
    gamma: Floats
    penalty: Floats
    """The C with which the model was fitted."""
    support_vectors: Floats
    coefficients: Floats
    """(m, pairs) The weight of each support vector in each pair's machine."""
    intercepts: Floats

    @property
    def pairs(self) -> list[tuple[int, int]]:
        return list(combinations(range(len(self.classes)), 2))

    @property
    def decisions(self) -> Sequence[str]:
        return [f"class {self.classes[first]} against class {self.classes[second]}" for first, second in self.pairs]

    @property
    def support(self) -> Floats:
        return self.support_vectors

    def decision_function(self, points: Floats) -> Floats:
        sums = rbf_sums(points / self.scale, self.support / self.scale, self.coefficients, float(self.gamma))
        return sums + self.intercepts

    def predict(self, points: Floats) -> Ints:
        blocks = np.split(points, range(BLOCK, len(points), BLOCK))
        winners = np.concatenate([self._vote(self.decision_function(block).T) for block in blocks])
        return self.labels.take(winners, axis=0)

    def classes_on_grid(self, q: Floats, p: Floats) -> Ints:
        """(len(q), len(p)) Predicted class ids. The kernel is a product of one factor for q and one for p."""
        along_q, along_p = (
            np.exp(-np.minimum(self.gamma * ((axis[:, None] - centres) / scale) ** 2, 100))
            for axis, centres, scale in zip((q, p), self.support.T, self.scale, strict=True)
        )
        values = (along_q * self.coefficients.T[:, None]) @ along_p.T + self.intercepts[:, None, None]
        return self.classes[self._vote(values)]

    def _vote(self, values: Floats) -> Ints:
        """The index of the winning class, from decision values with the pairs on their first axis."""
        votes = np.zeros((len(self.classes), *values.shape[1:]), np.int16)
        for (first, second), won in zip(self.pairs, values > 0, strict=True):
            votes[first] += won
            votes[second] += ~won
        return np.asarray(votes.argmax(axis=0))

    def arrays(self) -> Arrays:
        """The fields by name, such that `PaperModel(**model.arrays())` is a copy."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def to_json(self) -> dict[str, Any]:
        numbers = {name: array.tolist() for name, array in self.arrays().items()}
        return {"kind": "one_vs_one", "description": DESCRIPTION, "pairs": list(map(list, self.pairs)), **numbers}

    @classmethod
    def from_json(cls, json: dict[str, Any], _: Shell) -> Self:
        arrays = {field.name: np.array(json[field.name]) for field in fields(cls)}
        # A model of one class has empty lists, which have lost their shapes.
        count = len(arrays["support_vectors"])
        arrays["support_vectors"] = arrays["support_vectors"].reshape(count, 2)
        arrays["coefficients"] = arrays["coefficients"].reshape(count, len(arrays["intercepts"]))
        return cls(**arrays)
