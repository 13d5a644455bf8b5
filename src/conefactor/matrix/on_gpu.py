"""``matrix/in_memory.py`` for the GPU: X is uploaded if it is not there, and checked there."""

import math

import cupy
import cupyx.scipy.sparse
import numpy as np
from scipy.sparse import csr_array, issparse, sparray

from conefactor.arrays import Array
from conefactor.errors import DeviceError, InputError
from conefactor.kernels.cpu.stats import DataStats
from conefactor.kernels.cuda.device import has_room_for_copy, require_memory
from conefactor.kernels.cuda.stats import data_stats
from conefactor.matrix.in_memory import Stored
from conefactor.matrix.input.checks import checked, locator
from conefactor.matrix.input.conversion import canonical, check_indices, float_array, float_dtype
from conefactor.matrix.input.table import Table
from conefactor.matrix.storage.base import Matrix
from conefactor.matrix.storage.cuda.dense import Dense
from conefactor.matrix.storage.cuda.sparse import Entries, Sparse, with_values
from conefactor.matrix.storage.dense import Form

MAX_SIDE = 2**30  # kernels count rows in int32, a little past the last
MAX_ENTRIES = 2**31 - 1  # of a sparse matrix: CuPy's indices are int32
NAN_ADVICE = 'If these are missing values, pass missing="nan" and device="cpu".'


def _check_place(array: cupy.ndarray) -> None:
    current = cupy.cuda.runtime.getDevice()
    if (own := array.device.id) != current:
        raise DeviceError(
            f"X is on GPU {own}, but the current one is GPU {current}. Make the call inside "
            f"`with cupy.cuda.Device({own}):`."
        )


def _dense_on_gpu(X: Array | cupy.ndarray) -> Array | cupy.ndarray:
    if isinstance(X, np.ndarray):
        require_memory(X.size * float_dtype(X).itemsize, "X")
        return cupy.asarray(float_array(X))
    _check_place(X)
    dtype = float_dtype(X)
    if X.dtype == dtype and (X.flags.c_contiguous or X.flags.f_contiguous):
        return X
    require_memory(X.size * dtype.itemsize, f"a contiguous {dtype} copy of X")
    return X.astype(dtype, order="F" if X.flags.f_contiguous else "C")


def _sparse_on_gpu(X: sparray) -> tuple[csr_array, bool]:
    """As ``canonical`` gives it. The memory asked for includes the transpose, and its making."""
    if X.nnz > MAX_ENTRIES:
        raise InputError(f"X stores {X.nnz:,} entries; on a GPU the limit is {MAX_ENTRIES:,}.")
    size = X.nnz * (max(X.dtype.itemsize, 4) + 4)
    if issparse(X):
        require_memory(3 * size, "X with its transpose")
        csr, transposed = canonical(X)
        return cupyx.scipy.sparse.csr_matrix(csr), transposed
    _check_place(X.data)
    require_memory(2 * size, "X's transpose")
    transposed = X.format == "csc"
    csr = (X.T if transposed else X).tocsr()
    check_indices(csr, X.shape)
    if csr.dtype.kind != "f" or not csr.has_canonical_format:
        csr = csr.astype(float_dtype(csr.data)).copy()
        csr.sum_duplicates()
    return csr, transposed


def _dense(table: Table, fast: bool) -> tuple[Matrix, DataStats]:
    values = _dense_on_gpu(table.values)
    wanted = fast and values.itemsize == 8 and has_room_for_copy(4 * values.size)
    copy = cupy.empty(values.size, np.float32) if wanted else None
    values, stats, rest = checked(values, "X", locator(table), NAN_ADVICE, copy, data_stats)
    exact = quick = Form(values, stats.scale)
    if copy is not None:
        m, n = values.shape
        shaped = copy.reshape(m, n) if values.flags.c_contiguous else copy.reshape(n, m).T
        quick = Form(shaped, rest)
    return Dense(exact, quick, stats.squares), stats


def _sparse(table: Table) -> tuple[Matrix, DataStats]:
    csr, transposed = _sparse_on_gpu(table.values)
    locate = locator(table, csr, transposed)
    values, stats, _ = checked(csr.data, "X", locate, NAN_ADVICE, None, data_stats)
    if values is not csr.data:
        csr = with_values(csr, values)
    return Sparse(Entries(csr, stats.scale), transposed, stats.squares), stats


def stored(table: Table, fast: bool) -> Stored:
    """Check a table's entries, and store them on the GPU. ``fast`` asks for passes in float32."""
    shape = table.values.shape
    if max(shape) > MAX_SIDE:
        raise InputError(f"X has shape {shape}; on a GPU the limit is {MAX_SIDE:,} a side.")
    dense = isinstance(table.values, np.ndarray | cupy.ndarray)
    return Stored(*(_dense(table, fast) if dense else _sparse(table)), math.prod(shape), 1.0)
