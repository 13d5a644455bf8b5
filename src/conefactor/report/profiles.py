"""Arithmetic on the rows of a factor: shrinking them, scaling them, and judging their order."""

import numpy as np

from conefactor.arrays import Array, Floats


def pooled(values: Array, size: int, how: np.ufunc | None = None, axis: int = -1) -> Floats:
    """At most ``size`` values along an axis: the mean of each run of neighbours, or a ufunc's."""
    length = values.shape[axis]
    if length <= size:
        return np.asarray(values)
    edges = np.arange(size + 1) * length // size
    if how is not None:
        return np.asarray(how.reduceat(values, edges[:-1], axis))
    sums = np.add.reduceat(values, edges[:-1], axis, np.float64)
    return np.asarray(sums.swapaxes(axis, -1) / np.diff(edges)).swapaxes(axis, -1)


def ratio(top: Array, bottom: Array | np.floating) -> Floats:
    """``top / bottom`` for a bottom that is 0 only where the top is, and 0 there."""
    return np.asarray(top / np.where(bottom > 0, bottom, 1))


def in_sequence(F: Floats) -> bool:
    """Whether neighbouring columns of F (k x length) are alike, as bands and frames are.

    Either the rows are smooth, or, as with harmonics, neighbours agree both in size and in mixture.
    A vocabulary sorted by frequency agrees only in size, and one sorted by source only in mixture.
    """
    if F.shape[1] < 16:
        return False
    starts = np.arange(0, F.shape[1] - 1, F.shape[1] // 2000 + 1)
    pairs = np.array([F[:, starts], F[:, starts + 1]])
    pairs = ratio(pairs, pairs.max())
    sizes = pairs.sum(axis=1, keepdims=True)
    return _roughness(pairs) < 0.25 or (
        _roughness(np.log(sizes + 1e-20)) < 0.3 and _roughness(ratio(pairs, sizes)) < 1.5
    )


def _roughness(pairs: Floats) -> float:
    """The squared step between neighbours over the variance: 2 if the order is random."""
    variance = pairs.var(axis=2).mean()
    return float(np.mean((pairs[0] - pairs[1]) ** 2) / variance) if variance else 0.0
