"""A triangulation that can be refined anywhere and never has a vertex in the middle of a side."""

import numpy as np

from separatrix_core.arrays import Bools, Floats, Ints


class Mesh:
    """Right isosceles triangles over a square, refined by newest-vertex bisection (Mitchell, ACM TOMS 15, 1989).

    A triangle's `corners` run anticlockwise from its right angle, and `sides[:, k]` is the edge from corner k to the
    next, so side 1 is the hypotenuse. Only hypotenuses are halved, which keeps every triangle the same shape.
    Vertices and edges keep their numbers for good, so that callers can hold data on them.
    """

    def __init__(self, ticks: Floats, marks: Floats) -> None:
        """A lattice with the same `ticks` on both axes. `homes` follows the triangle of each of the `marks`."""
        count = len(ticks)
        self.vertices: Floats = np.stack(np.meshgrid(ticks, ticks, indexing="ij"), axis=-1).reshape(-1, 2)
        low = np.arange(count**2, dtype=np.int32).reshape(count, count)[:-1, :-1].reshape(-1, 1)
        offsets = np.array([0, count, 1, count + 1, 1, count], np.int32)
        self.corners: Ints = (low + offsets).reshape(-1, 3)
        following = np.roll(self.corners, -1, axis=1)
        keys = np.minimum(self.corners, following) * count**2 + np.maximum(self.corners, following)
        distinct, sides = np.unique(keys, return_inverse=True)
        self.edges: Ints = np.column_stack(np.divmod(distinct, count**2))
        self.sides: Ints = sides.reshape(-1, 3).astype(np.int32)

        self.marks = marks
        within, cells = np.modf(np.interp(marks, ticks, np.arange(count)))
        self.homes: Ints = (2 * (cells[:, 0] * (count - 1) + cells[:, 1]) + (within.sum(axis=1) > 1)).astype(np.intp)

    def legs(self, triangles: Ints) -> Floats:
        """The length of each triangle's shorter sides."""
        offset = self.vertices[self.corners[triangles, 1]] - self.vertices[self.corners[triangles, 0]]
        return np.asarray(np.hypot(*offset.T))

    def refine(self, triangles: Ints) -> tuple[Ints, Ints]:
        """Cut triangles in four, and their neighbours as far as they must follow.

        Returns the triangles that are new, and the edges that were halved: the k-th of those gives the k-th new
        vertex, and new edges 2k and 2k + 1, which run the same way.
        """
        cut = self._closure(triangles)
        halved = np.flatnonzero(cut)
        ends = self.edges[halved]
        middles = np.full(len(cut), -1, np.int32)
        middles[halved] = len(self.vertices) + np.arange(len(halved))
        halves = np.full(len(cut), -1, np.int32)
        halves[halved] = len(self.edges) + 2 * np.arange(len(halved))
        self.vertices = np.concatenate([self.vertices, self.vertices[ends].mean(axis=1)])
        pairs = np.column_stack([ends[:, 0], middles[halved], middles[halved], ends[:, 1]])
        self.edges = np.concatenate([self.edges, pairs.reshape(-1, 2)])

        before = len(self.corners)
        parents = np.flatnonzero(cut[self.sides[:, 1]])
        self._bisect(parents, middles, halves)
        children = np.concatenate([parents, np.arange(before, len(self.corners))])
        self._bisect(children[cut[self.sides[children, 1]]], middles, halves)
        return np.concatenate([parents, np.arange(before, len(self.corners))]), halved

    def _closure(self, triangles: Ints) -> Bools:
        """The edges to halve: a triangle can have a leg halved only after its hypotenuse."""
        cut = np.zeros(len(self.edges), bool)
        cut[self.sides[triangles]] = True
        first, hypotenuse, second = self.sides.T.copy()
        while len(more := np.flatnonzero((cut.take(first) | cut.take(second)) & ~cut.take(hypotenuse))):
            cut[hypotenuse[more]] = True
        return cut

    def _bisect(self, triangles: Ints, middles: Ints, halves: Ints) -> None:
        apex, left, right = self.corners[triangles].T
        to_left, hypotenuse, from_right = self.sides[triangles].T
        middle, reverse = middles[hypotenuse], self.edges[hypotenuse, 0] != left
        spoke = len(self.edges) + np.arange(len(triangles), dtype=np.int32)

        twins = np.full(len(self.corners), -1)
        twins[triangles] = len(self.corners) + np.arange(len(triangles))
        moving = np.flatnonzero(twins[self.homes] >= 0)
        _, at_left, at_right = self.vertices[self.corners[self.homes[moving]].T]
        moving = moving[((self.marks[moving] - (at_left + at_right) / 2) * (at_right - at_left)).sum(axis=1) > 0]
        self.homes[moving] = twins[self.homes[moving]]

        self.edges = np.concatenate([self.edges, np.column_stack([middle, apex])])
        self.corners[triangles] = np.column_stack([middle, apex, left])
        self.sides[triangles] = np.column_stack([spoke, to_left, halves[hypotenuse] + reverse])
        self.corners = np.concatenate([self.corners, np.column_stack([middle, right, apex])])
        self.sides = np.concatenate([self.sides, np.column_stack([halves[hypotenuse] + ~reverse, from_right, spoke])])
