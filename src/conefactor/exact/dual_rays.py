"""The extreme rays of {y : A y >= 0} in exact integers, by the double description method.

Constraints come one at a time. Each keeps the rays on its good side, and adds one on its boundary
for every adjacent pair that it separates. Two rays are adjacent if no third one is tight on all
the constraints that are tight on both.
"""

from collections.abc import Sequence

import numpy as np

from conefactor.arrays import Integers
from conefactor.clock import Clock
from conefactor.geometry import rational

_BLOCK = 4_000_000  # entries in one product of incidence matrices


class DualRays:
    """A pointed cone, which starts from d independent constraints in d dimensions.

    Attributes:
        rays: one primitive integer vector a row.
    """

    def __init__(self, constraints: Sequence[Sequence[int]], clock: Clock) -> None:
        inverse = rational.to_flint(constraints).inv().transpose()
        self.rays = np.array([rational.primitive(ray) for ray in inverse.tolist()], dtype=object)
        self._tight = 1 - np.eye(len(constraints), dtype=np.float32)  # rays x constraints
        self._clock = clock

    def cut(self, constraint: Sequence[int]) -> None:
        """Add the condition ``constraint @ y >= 0``."""
        values = self.rays @ np.array(constraint, dtype=object)
        if (kept := values >= 0).all():
            return
        good, bad = self._adjacent(np.flatnonzero(values > 0), np.flatnonzero(~kept))
        new = values[good, None] * self.rays[bad] - values[bad, None] * self.rays[good]
        self.rays = np.vstack([self.rays[kept], new // np.gcd.reduce(new, axis=1)[:, None]])
        old = np.vstack([self._tight[kept], self._tight[good] * self._tight[bad]])
        self._tight = np.column_stack([old, np.r_[values[kept] == 0, np.ones(len(new), bool)]])

    def _adjacent(self, first: Integers, second: Integers) -> Integers:
        """The adjacent pairs, as two rows of indices."""
        tight = self._tight
        pairs = [np.empty((0, 2), int)]
        step = _BLOCK // len(tight) + 1
        for start in range(0, len(first), step):
            some = first[start : start + step]
            a, b = np.nonzero(tight[some] @ tight[second].T >= self.rays.shape[1] - 2)
            near = np.column_stack([some[a], second[b]])
            for batch in np.split(near, range(step, len(near), step)):
                self._clock.check()
                common = tight[batch[:, 0]] * tight[batch[:, 1]]
                holders = common @ tight.T == common.sum(axis=1, keepdims=True)
                pairs.append(batch[holders.sum(axis=1) == 2])
        return np.vstack(pairs).T
