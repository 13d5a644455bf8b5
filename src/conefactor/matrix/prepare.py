"""The door: X is checked, scaled and given its storage once, and trusted from then on."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from conefactor.errors import InputError
from conefactor.kernels.cpu.stats import Survey
from conefactor.matrix import in_blocks, in_memory
from conefactor.matrix.input import gpu as cuda
from conefactor.matrix.input import lazy
from conefactor.matrix.input.checks import checked_weights
from conefactor.matrix.input.table import Names, as_table
from conefactor.matrix.storage.base import Matrix
from conefactor.matrix.storage.support import check_support

SMALL = 1 << 15  # up to this many entries, float32 would save less time than it costs
NAN_ADVICE = 'If these are missing values, pass missing="nan" to fit around them.'


@dataclass(frozen=True)
class Prepared:
    """X, ready for any number of fits.

    Attributes:
        matrix: X times ``found.scale``, with its weights divided by ``weight``.
        found: the survey of the observed entries.
        observed: how many those are.
        coverage: the mean weight of all m x n entries, where a missing one has none.
        single: whether passes may run in float32.
        dtype: the dtype of results.
        export: turns a result into the caller's kind of array.
    """

    matrix: Matrix
    found: Survey
    observed: int
    coverage: float
    weight: float
    single: bool
    dtype: Any
    row_names: Names
    column_names: Names
    export: Callable[[Any], Any] = np.asarray

    @cached_property
    def moments(self) -> tuple[float, float, float]:
        """The weighted sums of the positive entries to the powers 0, 1 and 2."""
        X, found = self.matrix, self.found
        if self.coverage == self.observed / (X.shape[0] * X.shape[1]):
            return found.positives, found.total, found.squares
        W, V = (np.ones((length, 1)) for length in X.shape)
        pulls, pushes, _ = X.gradient_parts(W, V, 2)
        mass = float(pushes.sum()) * found.positives / self.observed
        return mass, float(pulls.sum()), 2 * X.divergence(0 * W, V, 2)


def _storage(values: Any, device: str | None, streamed: bool) -> str:
    """X's row in the table of ``support.py``."""
    if device == "cuda" or cuda.on_gpu(values):
        return "sparse gpu" if hasattr(values, "tocsr") else "gpu"
    if device == "dask" or (lazy.is_dask(values) and device is None and lazy.dask_client()):
        return "dask"
    large = streamed and lazy.is_lazy(values) and lazy.size_in_bytes(values) > lazy.LOADED_WHOLE
    return "disk" if large else "memory"


def prepare(
    X: Any,
    *,
    missing: str | None = None,
    weights: Any = None,
    repeated: bool = True,
    device: str | None = "cpu",
    streamed: bool = False,
    beta: float = 2,
    method: str | None = None,
) -> Prepared:
    """Check X and choose its storage. A ``Prepared`` passes through.

    Without ``repeated`` passes to come, no float32 copy is made. With no ``device``, X stays where
    it is. A large file is left on disk if it may be ``streamed``, and otherwise loaded. A loss or
    method that the storage cannot take is refused before X is read.
    """
    if isinstance(X, Prepared):
        return X
    if missing not in (None, "nan", "zeros"):
        raise InputError(f'missing is {missing!r}; it must be "nan", "zeros" or None.')
    if device not in (None, "cpu", "cuda", "dask"):
        raise InputError(f'device is {device!r}; it must be "cpu", "cuda", "dask" or None.')
    table = as_table(X, keep_on_gpu=device in (None, "cuda"), keep_lazy=device != "cuda")
    values, weight = table.values, 1.0
    advice = None if missing == "nan" or np.ma.is_masked(values) else NAN_ADVICE
    mapped = isinstance(values, np.memmap)  # kernels can read it in place, like any array
    storage = _storage(values, device, streamed and not (mapped and weights is not None))
    gaps = bool(missing) or advice is None
    check_support(storage, beta=beta, method=method, missing=gaps, weights=weights is not None)
    if weights is not None:
        weights, weight = checked_weights(weights, values.shape, table.column_names)
    single = repeated and values.shape[0] * values.shape[1] > SMALL
    export: Callable[[Any], Any] = np.asarray
    if storage == "memory":
        if type(values) is not np.ndarray and lazy.is_lazy(values):
            table = table._replace(values=as_table(values).values)
        in_place = mapped and weights is None
        stored = in_memory.stored(table, weights, missing, advice, single and not in_place)
        single &= not in_place or 1e-25 < stored[1].scale < 1e25
    elif storage in ("disk", "dask"):
        stored = in_blocks.stored(table, missing, advice, single, storage)
    else:
        export = cuda.kind_of(X, values)  # which also refuses if there is no CuPy or no GPU
        from conefactor.matrix import on_gpu as door

        stored = door.stored(table, single)
    if stored[2] == 0:
        raise InputError("Every entry of X is missing, so there is nothing to fit.")
    dtype = np.dtype(np.float32 if values.dtype == np.float32 else np.float64)
    return Prepared(*stored, weight, single, dtype, table.row_names, table.column_names, export)
