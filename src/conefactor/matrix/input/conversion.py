"""Numbers as kernels read them: contiguous floats, or CSR without duplicates."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array, csr_array, sparray

from conefactor.arrays import FLOAT32, FLOAT64, Array, FloatType
from conefactor.errors import InputError
from conefactor.kernels.cpu.csr import is_canonical
from conefactor.machine import require_memory

Numbers = NDArray[np.floating | np.integer | np.bool_]


def float_dtype(array: Numbers) -> FloatType:
    """Float32 if that holds the array's values exactly, and otherwise float64."""
    kind, size = array.dtype.kind, array.dtype.itemsize
    narrow = size <= 2 or (kind == "f" and size == 4)
    if kind in "iu" and not narrow and array.size:
        values = array.data if isinstance(array, np.ma.MaskedArray) else array  # all may be masked
        narrow = max(int(values.max()), -int(values.min())) <= 2**24
    return FLOAT32 if narrow else FLOAT64


def float_array(array: Numbers) -> Array:
    """A dense array as contiguous float32 or float64, exactly; a copy only if it must be.

    Masked entries become NaN.
    """
    if array.dtype.kind != "f" or not array.flags.forc:
        what = f"A copy of {array.size:,} entries as floats"
        require_memory(4 * array.size, what, "Save them with numpy.save, and fit them from disk.")
    dtype = float_dtype(array)
    if isinstance(array, np.ma.MaskedArray):
        array = np.ma.filled(array.astype(dtype), np.nan)
    return np.require(np.asarray(array), dtype, ("A", "F" if array.flags.f_contiguous else "C"))


def check_indices(csr: csr_array, shape: tuple[int, int]) -> None:
    """Refuse a CSR matrix that would lead a kernel outside its arrays."""
    if csr.nnz and not 0 <= csr.indices.min() <= csr.indices.max() < csr.shape[1]:
        raise InputError(f"The sparse matrix of shape {shape} has indices outside it.")
    if (csr.indptr[1:] < csr.indptr[:-1]).any():
        raise InputError("The sparse matrix is damaged: its indptr decreases.")


def canonical(A: sparray) -> tuple[csr_array, bool]:
    """A sparse matrix as CSR without duplicates, and whether that is its transpose.

    The caller's matrix is never rewritten. Zeros that only pad a block or a diagonal are dropped.
    """
    transposed = A.format == "csc"
    if A.format in ("csr", "csc"):
        shape = A.shape[::-1] if transposed else A.shape
        csr = csr_array((float_array(A.data), A.indices, A.indptr), shape)
        if is_canonical(csr.indptr, csr.indices, shape[1]):
            return csr, transposed
        check_indices(csr, A.shape)
        csr = csr.astype(np.float64)
    else:
        coo = A.tocoo()
        csr = coo_array((coo.data.astype(np.float64), coo.coords), A.shape).tocsr()
    csr.sum_duplicates()
    if A.format in ("bsr", "dia"):
        csr.eliminate_zeros()
    return csr, transposed
