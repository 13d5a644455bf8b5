"""X is checked, scaled and given its storage once, and trusted from then on."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from conefactor.arrays import FLOAT32, FLOAT64, Array, FloatType
from conefactor.errors import InputError
from conefactor.kernels.cpu.stats import DataStats
from conefactor.machine import require_memory
from conefactor.matrix import in_blocks, in_memory
from conefactor.matrix.in_memory import Gaps
from conefactor.matrix.input import gpu, lazy
from conefactor.matrix.input.checks import Weights, checked_weights, least_positive
from conefactor.matrix.input.table import Names, Table, as_table
from conefactor.matrix.input.uncertainty import InverseVariances
from conefactor.matrix.storage.base import Matrix
from conefactor.matrix.storage.support import Needs, check_support
from conefactor.model import FROBENIUS, Loss

SMALL = 1 << 15  # up to this many entries, float32 would save less time than it costs
SPARSE_COST = 4  # dense entries that take as long as a stored one
NAN_ADVICE = 'If these are missing values, pass missing="nan" to fit around them.'
LEAST_SQUARES = Needs()


@dataclass(frozen=True)
class Prepared:
    """X, ready for any number of fits.

    Attributes:
        matrix: X times ``stats.scale``, with its weights divided by ``weight``.
        stats: of the observed entries.
        observed: how many those are.
        coverage: the mean weight of all m x n entries, where a missing one has none.
        least_weight: the least of the matrix's weights that is not zero.
        single: whether passes may run in float32.
        dtype: the dtype of results.
        export: turns a result into the caller's kind of array.
    """

    matrix: Matrix
    stats: DataStats
    observed: int
    coverage: float
    weight: float
    least_weight: float
    single: bool
    dtype: FloatType
    row_names: Names
    column_names: Names
    export: Callable[[Array], Array]

    @cached_property
    def moments(self) -> tuple[float, float, float]:
        """The weighted sums of the positive entries to the powers 0, 1 and 2."""
        X, stats = self.matrix, self.stats
        if self.coverage == self.observed / (X.shape[0] * X.shape[1]):
            return stats.positives, stats.total, stats.squares
        W, V = (np.ones((length, 1)) for length in X.shape)
        sums, weights, _ = X.gradient_parts(W, V, FROBENIUS)
        mass = float(weights.sum()) * stats.positives / self.observed
        return mass, float(sums.sum()), 2 * X.divergence(0 * W, V, FROBENIUS)

    @property
    def power(self) -> int:
        """The matrix is X times 2 to this power."""
        return math.frexp(self.stats.scale)[1] - 1

    @property
    def has_gaps(self) -> bool:
        return self.observed < self.matrix.shape[0] * self.matrix.shape[1]

    @property
    def pass_size(self) -> int:
        """About how much one pass reads, counted in dense entries."""
        return min(self.matrix.shape[0] * self.matrix.shape[1], SPARSE_COST * self.stats.positives)

    def size(self, loss: Loss) -> float:
        """About the sum of x to the loss's degree: the yardstick for an objective's rounding."""
        count, total, squares = self.moments
        if not total:
            return 0.0
        typical = squares / total if loss.degree >= 1 else total / count
        return float(total * typical ** (loss.degree - 1))


def _storage(table: Table, device: str | None, streamed: bool) -> str:
    """X's row in the table of ``support.py``."""
    if device == "cuda" or (device is None and table.on_gpu):
        return "sparse gpu" if table.kind in ("sparse", "sparse gpu") else "gpu"
    if device == "dask" or (device is None and table.kind == "dask" and lazy.dask_client()):
        return "dask"
    large = streamed and table.lazy and lazy.size_in_bytes(table.values) > lazy.LOADED_WHOLE
    return "disk" if large else "memory"


def _recognised(
    X: object, missing: str | None, device: str | None, negatives: str | None
) -> tuple[Table, Gaps]:
    if negatives not in (None, "fit", "clip"):
        raise InputError(f'negatives is {negatives!r}; it must be "fit", "clip" or None.')
    if missing not in (None, "nan", "zeros"):
        raise InputError(f'missing is {missing!r}; it must be "nan", "zeros" or None.')
    if device not in (None, "cpu", "cuda", "dask"):
        raise InputError(f'device is {device!r}; it must be "cpu", "cuda", "dask" or None.')
    table = as_table(X)
    shape = f"X of {table.shape[0]:,} x {table.shape[1]:,}"
    require_memory(24 * sum(table.shape), shape, "Leave out its empty rows and columns.")
    if (table.lazy and device == "cuda") or (table.on_gpu and device in ("cpu", "dask")):
        table = table.in_memory()
    nan_is_missing = missing == "nan" or np.ma.is_masked(table.values)
    return table, Gaps(missing == "zeros", None if nan_is_missing else NAN_ADVICE, negatives)


def prepare(
    X: object,
    *,
    missing: str | None = None,
    weights: object = None,
    negatives: str | None = None,
    repeated: bool = True,
    device: str | None = "cpu",
    streamed: bool = False,
    needs: Needs = LEAST_SQUARES,
) -> Prepared:
    """Check X and choose its storage. A ``Prepared`` passes through.

    Without ``repeated`` passes to come, no float32 copy is made. With no ``device``, X stays where
    it is. A large file is left on disk if it may be ``streamed``, and otherwise loaded. If the
    storage cannot meet the fit's ``needs``, that is refused before X is read.
    """
    if isinstance(X, Prepared):
        check_support(X.matrix.storage, needs)
        return X
    if negatives == "fit" and not needs.model.loss.takes_negatives:
        raise InputError(
            'negatives="fit" needs the loss "frobenius" or "huber", since the others have no value '
            'below zero. Use one of those, or negatives="clip".'
        )
    table, gaps = _recognised(X, missing, device, negatives)
    mapped = table.kind == "mapped"  # kernels can read it in place, like any array
    storage = _storage(table, device, streamed and not (mapped and weights is not None))
    incomplete = gaps.zeros or gaps.nan_advice is None
    check_support(
        storage,
        needs._replace(missing=incomplete, weights=weights is not None, negatives=negatives),
    )
    shares: Weights | None = None
    weight = 1.0
    if weights is not None:
        name = "uncertainty" if isinstance(weights, InverseVariances) else "weights"
        shares, weight = checked_weights(weights, table.shape, table.column_names, name)
    single = repeated and table.shape[0] * table.shape[1] > SMALL
    export: Callable[[Array], Array] = np.asarray
    if storage == "memory":
        in_place = mapped and weights is None
        stored = in_memory.stored(table.in_memory(), shares, gaps, single and not in_place)
        single &= not in_place or stored.stats.readable_in_float32
    elif storage in ("disk", "dask"):
        stored = in_blocks.stored(table, gaps, single, storage)
    else:
        export = gpu.exporter(table.values)
        from conefactor.matrix import on_gpu

        table = table.for_cupy()
        stored = on_gpu.stored(table, single)
    if stored.observed == 0:
        raise InputError("Every entry of X is missing, so there is nothing to fit.")
    dtype = FLOAT32 if table.values.dtype == np.float32 else FLOAT64
    least = 1.0 if shares is None else least_positive(shares)
    return Prepared(
        *stored, weight, least, single, dtype, table.row_names, table.column_names, export
    )
