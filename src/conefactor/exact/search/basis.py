"""Restarted local search, in floats, for nonnegative factors whose inner size is the rank."""

import itertools
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import scipy.linalg

from conefactor.arrays import Floats
from conefactor.exact.clock import Clock
from conefactor.exact.search.simplex_moves import descend_by_moves, lift_lowest, lift_sum
from conefactor.fit.basis_change import Pair, descend, rotated_start

DESCENTS: dict[str, Callable[[Pair, Clock], Pair]] = {
    "levenberg_marquardt": lambda pair, clock: descend(pair, deadline=clock.deadline),
    "vavasis": partial(descend_by_moves, lift_lowest),
    "shear": partial(descend_by_moves, lift_sum),
}


def truncated_svd(Y: Floats, k: int) -> Pair:
    U, values, Vt = np.linalg.svd(Y, full_matrices=False)
    roots = np.sqrt(np.maximum(values[:k], 1e-16 * values[0]))
    return Pair(U[:, :k] * roots, Vt[:k].T * roots)


def local_minima(svd: Pair, method: str, clock: Clock, seed: int) -> Iterator[Pair]:
    """The ends of descents from ever new starts, until the clock raises ``OutOfTime``."""
    rng = np.random.default_rng(seed)
    for attempt in itertools.count():
        clock.check()
        if attempt % 3 == 0:
            start = _inscribed_start(svd, rng)
        elif attempt % 3 == 1:
            start = _inscribed_start(svd.T, rng).T
        else:
            start = rotated_start(svd, rng)
        yield DESCENTS[method](start, clock)


def independent_rows(W: Floats) -> list[int]:
    """k rows far from dependent: the longest, then the longest across it, and so on."""
    order = scipy.linalg.qr(W.T, mode="r", pivoting=True, check_finite=False)[1]
    return [int(i) for i in order[: W.shape[1]]]


def _inscribed_start(svd: Pair, rng: np.random.Generator) -> Pair:
    """A large simplex of data points: it lies in the outer polytope, but misses some points."""
    weights = rng.random(len(svd.W))
    return svd.changed(svd.W[independent_rows(svd.W * weights[:, None])])
