"""From what callers bring to a 2-D array of numbers, dense or sparse, and its labels."""

import os
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from conefactor.errors import InputError, InputTypeError
from conefactor.matrix.input import gpu as cuda
from conefactor.matrix.input import lazy

Names = tuple[str, ...] | None

MAX_SIDE = 2**31 - 1  # column numbers are int32


class Table(NamedTuple):
    """The caller's numbers, still in the caller's memory where possible."""

    values: Any
    row_names: Names = None
    column_names: Names = None
    first_row: int = 0  # where the values begin, if they are a block of a longer table


def _names(labels: Any) -> Names:
    plain_numbering = getattr(labels, "start", None) == 0 and labels.step == 1
    return None if labels is None or plain_numbering else tuple(map(str, list(labels)))


def labels_of(X: Any) -> tuple[Any, Any] | None:
    """The row and column labels of an AnnData or a ``read_matrix`` result; otherwise None."""
    if hasattr(X, "columns"):  # a data frame has an attribute for each of its columns
        return None
    if hasattr(X, "obs_names"):
        return X.obs_names, X.var_names
    return (X.row_names, X.column_names) if hasattr(X, "row_names") and hasattr(X, "X") else None


def _frame_values(frame: Any, name: str) -> Any:
    if not hasattr(frame, "iloc"):
        return frame
    kinds = set(frame.dtypes)
    if kinds and all(getattr(kind, "fill_value", None) == 0 for kind in kinds):
        return frame.sparse.to_coo()
    if all(isinstance(kind, np.dtype) and kind.kind in "buifc" for kind in kinds):
        return frame.to_numpy()
    for column, kind in frame.dtypes.items():
        try:
            if kind.kind not in "buifO":
                raise ValueError
            if kind.kind == "O":
                frame[column].dropna().to_numpy(dtype=np.float64)
        except (TypeError, ValueError):
            raise InputError(
                f"Column {column!r} of {name} holds {kind} values that are not numbers. Drop it, "
                "or make it the index."
            ) from None
    return frame.to_numpy(
        na_value=np.nan, dtype=np.float64 if "O" not in {k.kind for k in kinds} else object
    )


def _numbers(values: Any, name: str) -> Any:
    if type(values) is np.ndarray and values.dtype.kind == "f":
        return values
    if values is None:
        raise InputError(f"{name} holds no numbers: it is None, or an AnnData whose X is None.")
    if isinstance(values, str | os.PathLike):
        raise InputError(f"{name} is text or a path, not numbers. Read a file with read_matrix.")
    if scipy.sparse.issparse(values) or cuda.on_gpu(values):
        array = values
    else:
        try:
            array = values if isinstance(values, np.ndarray) else np.asarray(values)
            if array.dtype.kind in "OSU":
                array = array.astype(np.float64)
        except (TypeError, ValueError, OverflowError) as error:
            kind = InputTypeError if isinstance(error, TypeError) else InputError
            raise kind(f"{name} is not a rectangular table of numbers: {error}") from None
    if array.dtype.kind == "c":
        raise InputError(f"Complex data not supported: {name} is complex. Pass its magnitudes.")
    if array.dtype.kind not in "buif":
        raise InputTypeError(f"{name} holds {array.dtype} values, which are not numbers.")
    return array


def _check_shape(shape: tuple[int, ...], name: str) -> None:
    if len(shape) != 2:
        got = f"{len(shape)}D array" if shape else "scalar array"
        raise InputError(
            f"Expected 2D array, got {got} instead: {name} has shape {shape}. Reshape your data to "
            "one row a sample and one column a feature."
        )
    for length, what in zip(shape, ("sample", "feature"), strict=True):
        if length == 0:
            raise InputError(
                f"Found array with 0 {what}(s) (shape={shape}) while a minimum of 1 is required: "
                f"{name} is empty."
            )
        if length > MAX_SIDE:
            raise InputError(f"{name} has {length:,} {what}s; the limit is {MAX_SIDE:,}.")


def as_table(X: Any, name: str = "X", keep_on_gpu: bool = False, keep_lazy: bool = False) -> Table:
    """Unwrap an array, sparse matrix, data frame, AnnData or ``read_matrix`` result.

    Numbers on a GPU are copied to the host, unless they are to be kept there, as CuPy's. Those in a
    file or a Dask array are loaded, unless they are to be kept lazy.
    """
    rows = columns = None
    if type(X) is not np.ndarray:
        if labels := labels_of(X):
            X, (rows, columns) = X.X, map(_names, labels)
        elif hasattr(X, "to_dask_array"):
            X, columns = X.to_dask_array(lengths=True), _names(X.columns)
        elif hasattr(X, "columns"):
            rows, columns = _names(X.index if hasattr(X, "iloc") else None), _names(X.columns)
            X = _frame_values(X, name)
        if cuda.on_gpu(X):
            X = cuda.as_cupy(X) if keep_on_gpu else cuda.to_host(X)
        elif lazy.is_lazy(X):
            X = lazy.with_known_shape(X)
            _check_shape(X.shape, name)
            if keep_lazy:
                return Table(X, rows, columns)
            X = lazy.load(X)
    array = _numbers(X, name)
    _check_shape(array.shape, name)
    return Table(array, rows, columns)


def float_dtype(array: Any) -> Any:
    """Float32 if that holds the array's values exactly, and otherwise float64."""
    kind, size = array.dtype.kind, array.dtype.itemsize
    narrow = size <= 2 or (kind == "f" and size == 4)
    if kind in "iu" and not narrow and array.size:
        array = np.asarray(array)  # without any mask, which may hide every entry
        narrow = max(int(array.max()), -int(array.min())) <= 2**24
    return np.dtype(np.float32 if narrow else np.float64)


def float_array(array: Any) -> Any:
    """A dense array as contiguous float32 or float64, exactly; a copy only if it must be.

    Masked entries become NaN.
    """
    dtype = float_dtype(array)
    if isinstance(array, np.ma.MaskedArray):
        array = np.ma.filled(array.astype(dtype), np.nan)
    array = np.asarray(array)
    if array.dtype == dtype and array.flags.forc and array.flags.aligned:
        return array
    return array.astype(dtype, order="F" if array.flags.f_contiguous else "C")


def check_indices(csr: Any, shape: tuple[int, int]) -> None:
    """Refuse a CSR matrix that would lead a kernel outside its arrays."""
    if csr.nnz and not 0 <= csr.indices.min() <= csr.indices.max() < csr.shape[1]:
        raise InputError(f"The sparse matrix of shape {shape} has indices outside it.")
    if (csr.indptr[1:] < csr.indptr[:-1]).any():
        raise InputError("The sparse matrix is damaged: its indptr decreases.")


def canonical(A: Any) -> tuple[Any, bool]:
    """A sparse matrix as CSR without duplicates, and whether that is its transpose.

    The caller's matrix is never rewritten. Zeros that only pad a block or a diagonal are dropped.
    """
    transposed = A.format == "csc"
    if A.format in ("csr", "csc"):
        shape = A.shape[::-1] if transposed else A.shape
        csr = scipy.sparse.csr_array((float_array(A.data), A.indices, A.indptr), shape)
        check_indices(csr, A.shape)
        if csr.has_canonical_format:
            return csr, transposed
    else:
        csr = A.tocoo()
        csr = scipy.sparse.coo_array((csr.data.astype(np.float64), csr.coords), A.shape).tocsr()
    csr = csr.astype(np.float64, copy=A.format in ("csr", "csc"))
    csr.sum_duplicates()
    if A.format in ("bsr", "dia"):
        csr.eliminate_zeros()
    return csr, transposed
