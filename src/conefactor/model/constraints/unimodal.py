"""Components with one peak."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from conefactor.arrays import Array, Integers
from conefactor.errors import InputError
from conefactor.kernels.cpu.unimodal import unimodal
from conefactor.model.constraints.by_columns import ByColumns


class Unimodal(ByColumns):
    """Each component rises to one peak and then falls: along the samples on W, as an elution
    profile does, or along the features on H.

    Args:
        runs: for several experiments one after another, each with a peak of its own: their number
            if they are equally long, or else their lengths.
    """

    def __init__(self, runs: int | Sequence[int] = 1) -> None:
        lengths = np.array(runs, object)
        whole = all(type(n) is int or isinstance(n, np.integer) for n in lengths.flat)
        if not whole or lengths.ndim > 1 or not lengths.size or lengths.min() < 1:
            raise InputError(f"runs is {runs!r}; it must be a number of runs, or their lengths.")
        self.runs: int | tuple[int, ...] = (
            tuple(map(int, lengths)) if lengths.ndim else int(lengths)
        )

    @property
    def holds_scale(self) -> bool:
        return False

    def column(self, values: Array, weights: Array) -> Array:
        values, weights = (np.ascontiguousarray(A, np.float64) for A in (values, weights))
        return unimodal(values, weights, _cuts(self.runs, len(values)))


@lru_cache(16)
def _cuts(runs: int | tuple[int, ...], length: int) -> Integers:
    lengths = (length // runs,) * min(runs, length) if isinstance(runs, int) else runs
    if sum(lengths) != length:
        raise InputError(
            f"Unimodal has runs={runs!r}, which do not make up the {length:,} entries of a "
            "component. Give the length of each run."
        )
    return np.cumsum((0, *lengths), dtype=np.int64)
