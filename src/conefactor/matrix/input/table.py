"""Recognising what a caller brings: its numbers, where they are, and their labels."""

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from conefactor.errors import InputError, InputTypeError
from conefactor.machine import require_memory
from conefactor.matrix.input import gpu, lazy

if TYPE_CHECKING:
    import pandas as pd

Names = tuple[str, ...] | None
Kind = Literal["dense", "sparse", "gpu", "sparse gpu", "mapped", "file", "dask"]

MAX_SIDE = 2**31 - 1  # column numbers are int32


class Table(NamedTuple):
    """A 2-D array of real numbers, still in the caller's memory or file.

    Attributes:
        first_row: where the values begin, if they are a block of a longer table.
    """

    values: Any
    kind: Kind
    row_names: Names = None
    column_names: Names = None
    first_row: int = 0

    @property
    def shape(self) -> tuple[int, int]:
        m, n = self.values.shape
        return m, n

    @property
    def on_gpu(self) -> bool:
        return self.kind in ("gpu", "sparse gpu")

    @property
    def lazy(self) -> bool:
        """Whether the values are read by slicing."""
        return self.kind in ("mapped", "file", "dask")

    def in_memory(self, name: str = "X") -> "Table":
        """The table as ``"dense"`` or ``"sparse"``: loaded, or copied from the GPU."""
        if not (self.lazy or self.on_gpu):
            return self
        if self.lazy and self.kind != "mapped":
            way_out = "Use a part of it; a plain fit can read it from disk."
            require_memory(lazy.size_in_bytes(self.values), f"Loading {name}", way_out)
        values = lazy.load(self.values) if self.lazy else gpu.to_host(self.values)
        return self.holding(values, name)

    def transposed(self) -> "Table":
        """The table with rows and columns swapped. It must be in memory."""
        return Table(self.values.T, self.kind, self.column_names, self.row_names)

    def for_cupy(self) -> "Table":
        """The table as an array that CuPy can take: its own, or one in memory."""
        if not self.on_gpu:
            return self.in_memory()
        return self._replace(values=_numbers(gpu.as_cupy(self.values), self.kind, "X"))

    def holding(self, values: object, name: str = "X") -> "Table":
        """These values, which are on the host, under the same labels."""
        kind: Kind = "sparse" if scipy.sparse.issparse(values) else "dense"
        return self._replace(values=_numbers(values, kind, name), kind=kind)


def _name(label: object) -> str:
    """The levels of an index are joined, as a file's columns of names are."""
    return " ".join(map(str, label)) if isinstance(label, tuple) else str(label)


def _names(labels: Iterable[object] | None) -> Names:
    plain_numbering = (getattr(labels, "start", None), getattr(labels, "step", None)) == (0, 1)
    return None if labels is None or plain_numbering else tuple(map(_name, list(labels)))


def labels_of(X: Any) -> tuple[Names, Names] | None:
    """The row and column labels of an AnnData or a ``read_matrix`` result; otherwise None."""
    if hasattr(X, "columns"):  # a data frame has an attribute for each of its columns
        return None
    if hasattr(X, "obs_names"):
        return _names(X.obs_names), _names(X.var_names)
    if hasattr(X, "row_names") and hasattr(X, "X"):
        return _names(X.row_names), _names(X.column_names)
    return None


def _holds_numbers(column: "pd.Series") -> bool:
    if column.dtype.kind != "O":
        return column.dtype.kind in "buif"
    try:
        column.dropna().to_numpy(dtype=np.float64)
    except (TypeError, ValueError):
        return False
    return True


def _frame_values(frame: "pd.DataFrame", name: str) -> object:
    dtypes = set(frame.dtypes)
    if dtypes and all(getattr(dtype, "fill_value", None) == 0 for dtype in dtypes):
        return frame.sparse.to_coo()
    if all(isinstance(dtype, np.dtype) and dtype.kind in "buifc" for dtype in dtypes):
        return frame.to_numpy()
    for label, column in frame.items():
        if not _holds_numbers(column):
            raise InputError(
                f"Column {label!r} of {name} holds {column.dtype} values that are not numbers. "
                "Drop it, or make it the index."
            )
    has_objects = any(dtype.kind == "O" for dtype in dtypes)
    return frame.to_numpy(na_value=np.nan, dtype=object if has_objects else np.float64)


def _unwrapped(X: Any, name: str) -> tuple[Any, Names, Names]:
    """What holds the numbers, with the labels of the rows and of the columns."""
    if labels := labels_of(X):
        return X.X, *labels
    if hasattr(X, "to_dask_array"):
        return X.to_dask_array(lengths=True), None, _names(X.columns)
    if not hasattr(X, "columns"):
        return X, None, None
    if hasattr(X, "iloc"):
        return _frame_values(X, name), _names(X.index), _names(X.columns)
    return X, None, _names(X.columns)


def _kind(values: object) -> Kind:
    if gpu.on_gpu(values):
        return "sparse gpu" if hasattr(values, "tocsr") else "gpu"
    if isinstance(values, np.memmap):
        return "mapped"
    if lazy.is_lazy(values):
        return "dask" if lazy.is_dask(values) else "file"
    return "sparse" if scipy.sparse.issparse(values) else "dense"


def _as_array(values: object, name: str) -> NDArray[np.generic]:
    if values is None:
        raise InputError(f"{name} holds no numbers: it is None, or an AnnData whose X is None.")
    if isinstance(values, str | os.PathLike):
        raise InputError(f"{name} is text or a path, not numbers. Read a file with read_matrix.")
    try:
        masked = isinstance(values, list | tuple) and any(map(np.ma.isMaskedArray, values))
        array = np.ma.array(values) if masked else np.asanyarray(values)
        return array.astype(np.float64) if array.dtype.kind in "OSU" else array
    except (TypeError, ValueError, OverflowError) as error:
        kind = InputTypeError if isinstance(error, TypeError) else InputError
        raise kind(f"{name} is not a rectangular table of numbers: {error}") from None


def _numbers(values: Any, kind: Kind, name: str) -> object:
    """The values as an array of real numbers with two dimensions."""
    if kind == "dense":
        values = _as_array(values, name)
    if values.dtype.kind == "c":
        raise InputError(f"Complex data not supported: {name} is complex. Pass its magnitudes.")
    if values.dtype.kind not in "buif":
        raise InputTypeError(f"{name} holds {values.dtype} values, which are not numbers.")
    _check_shape(values.shape, name)
    return values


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


def as_table(X: object, name: str = "X") -> Table:
    """Recognise an array, sparse matrix, data frame, AnnData or ``read_matrix`` result.

    This is the one place that asks what X is. A ``Table`` passes through.
    """
    if isinstance(X, Table):
        return X
    if type(X) is np.ndarray:
        return Table(_numbers(X, "dense", name), "dense")
    values, rows, columns = _unwrapped(X, name)
    kind = _kind(values)
    if kind in ("dense", "sparse"):
        return Table(_numbers(values, kind, name), kind, rows, columns)
    values = lazy.with_known_shape(values)
    _check_shape(tuple(values.shape), name)  # its numbers are checked when they are fetched
    return Table(values, kind, rows, columns)


def _dimensions(entries: Any) -> int:
    try:
        return np.ndim(entries.X if labels_of(entries) else entries)
    except ValueError:  # rows of unequal lengths, which ``as_table`` refuses by name
        return 2


def entry_table(entries: object, name: str) -> Table:
    """Weights or uncertainties, as a table in memory."""
    if _dimensions(entries) == 1:
        raise InputError(
            f"{name} has one dimension, so it could be of rows or of columns. Pass "
            f"{name}[:, None] for rows, or {name}[None, :] for columns."
        )
    return as_table(entries, name).in_memory(name)


def turned(entries: Any, name: str) -> object:
    """Weights or uncertainties, for a table that is transposed."""
    dimensions = _dimensions(entries)
    if dimensions == 2:
        return as_table(entries, name).in_memory(name).values.T
    return np.reshape(entries, (-1, 1)) if dimensions == 1 else entries


def pixels_as_rows(X: object) -> tuple[object, tuple[int, int] | None]:
    """A cube of height x width x bands as pixels x bands; and the image's shape, if X has one."""
    if isinstance(X, np.ndarray) and X.ndim == 3:
        height, width, bands = X.shape
        return X.reshape(height * width, bands), (height, width)
    return X, getattr(X, "image_shape", None) if labels_of(X) else None
