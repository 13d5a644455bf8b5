"""A matrix that stays in its file, and is read a block of rows at a time.

It holds a path and no open file, so it can be sent to a Dask worker that sees the same disk.
"""

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import accumulate
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, TypeAlias

import numpy as np
from numpy.typing import NDArray

from conefactor.errors import FileError
from conefactor.files import limits

if TYPE_CHECKING:
    import h5py
    import scipy.sparse
    import zarr

Node: TypeAlias = "h5py.Dataset | h5py.Group | zarr.Array | zarr.Group"
Loaded: TypeAlias = "NDArray[np.generic] | scipy.sparse.sparray"
Values: TypeAlias = "Loaded | OnDisk"

SHARE_OF_MEMORY = 4  # a fit holds X and one more copy, beside the interpreter and the factors
BEST_PACKING = 100_000  # values to a byte of the file; gzip packs zeros to about 250


@contextmanager
def opened(path: Path, key: str | None = "") -> Iterator[Node]:
    """The root of an HDF5 file or a Zarr folder, or its node at ``key``; with None, a .npy file."""
    if key is None:
        yield np.load(path, mmap_mode="r", allow_pickle=False)
    elif path.is_dir():
        import zarr

        yield zarr.open(path, mode="r", path=key)
    else:
        import h5py

        with h5py.File(path, "r") as file:
            yield file[key or "/"]


def stays(
    on_disk: bool | None, shape: tuple[int, ...], dtype: np.dtype[np.generic], stored: int = -1
) -> bool:
    """Whether to leave an array in its file: as asked, or if it is large beside the memory."""
    size = math.prod(shape) * max(dtype.itemsize, 4) if stored < 0 else 12 * stored
    large = size > limits.memory() // SHARE_OF_MEMORY
    return len(shape) == 2 and (large if on_disk is None else on_disk)


@dataclass(frozen=True)
class OnDisk:
    """A .npy file, or the array or sparse group at ``key`` of an HDF5 file or a Zarr folder."""

    on_disk: ClassVar[bool] = True
    ndim: ClassVar[int] = 2

    path: Path
    key: str | None
    shape: tuple[int, int]
    dtype: np.dtype[np.generic]
    chunks: tuple[int, int] | None = None
    nnz: int | None = None
    format: str = "csr"  # of a sparse group, as it is seen; "csr" for dense arrays too
    turned: bool = False

    @property
    def T(self) -> "OnDisk":
        other = {"csr": "csc", "csc": "csr"}[self.format] if self.nnz is not None else self.format
        chunks = self.chunks and self.chunks[::-1]
        return replace(
            self, shape=self.shape[::-1], chunks=chunks, format=other, turned=not self.turned
        )

    def __getitem__(self, rows: slice) -> Loaded:
        if not isinstance(rows, slice):
            raise FileError(
                f"{self.path} is being read from disk, where its columns cannot be picked or "
                "reordered. Save them in the order wanted, or pass --no-on-disk."
            )
        try:
            with opened(self.path, self.key) as array, warnings.catch_warnings(action="ignore"):
                if self.nnz is not None:
                    from anndata.io import sparse_dataset

                    array = sparse_dataset(array)
                return array[:, rows].T if self.turned else array[rows]
        except MemoryError:
            raise
        except Exception as error:  # each library has errors of its own for a damaged file
            raise FileError(
                f"{self.path}: its rows from {rows.start or 0} cannot be read "
                f"({type(error).__name__}: {str(error)[:200]}). Copy or export it again."
            ) from error


def _check_claim(path: Path, shape: tuple[int, ...]) -> None:
    """Chunks that were never written take no space, so a tiny file could be read for ever."""
    sizes = (file.stat().st_size for file in (path.rglob("*") if path.is_dir() else [path]))
    if not any(total * BEST_PACKING >= math.prod(shape) for total in accumulate(sizes)):
        raise FileError(
            f"it claims {' x '.join(map(str, shape))} values, and holds next to none of them. "
            "Copy it again; or if they are zeros, save it as a sparse matrix."
        )


def described(path: Path, key: str, node: Node, on_disk: bool | None) -> OnDisk | None:
    """An HDF5 or Zarr node as an ``OnDisk``, if it is to stay there."""
    if hasattr(node, "dtype"):
        if getattr(node, "external", None) or not stays(on_disk, node.shape, node.dtype):
            return None
        _check_claim(path, node.shape)
        return OnDisk(path.resolve(), key, node.shape, node.dtype, node.chunks)
    kind = node.attrs.get("encoding-type", "")
    if kind not in ("csr_matrix", "csc_matrix"):
        return None
    m, n = map(int, node.attrs["shape"])
    data = node["data"]
    if any(getattr(node[part], "external", None) for part in node):
        return None
    if not stays(on_disk, (m, n), data.dtype, data.shape[0]):
        return None
    _check_claim(path, data.shape)
    return OnDisk(path.resolve(), key, (m, n), data.dtype, None, data.shape[0], kind[:3])
