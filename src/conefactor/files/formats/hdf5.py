"""Plain HDF5 files and Zarr folders, and the checked reading of any HDF5 dataset."""

from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from conefactor.errors import FileError
from conefactor.files import limits
from conefactor.files.formats.arrays import Stored, kind_of, pick_matrix
from conefactor.files.labelled import LabelledMatrix
from conefactor.files.on_disk import Node, Values, described


def read_hdf5(
    path: Path, *, variable: str | None = None, on_disk: bool | None = None
) -> LabelledMatrix:
    import h5py

    arrays = {}

    def visit(name: str, node: Node) -> None:
        if isinstance(node, h5py.Dataset):
            kind = "text" if h5py.check_string_dtype(node.dtype) else kind_of(node.dtype)
            arrays[name] = Stored(node.shape or (), kind, partial(_load, path, node, on_disk))

    with h5py.File(path, "r") as file:
        file.visititems(visit)
        return pick_matrix(arrays, variable and variable.removeprefix("/"))


def read_zarr(
    path: Path, *, variable: str | None = None, on_disk: bool | None = None
) -> LabelledMatrix:
    """An array, or one of a group's own arrays."""
    import zarr

    root = zarr.open(path, mode="r")
    if hasattr(root, "dtype") and variable is None:
        return LabelledMatrix(_load(path, root, on_disk), description="Zarr array")
    nodes = {"X": root} if hasattr(root, "dtype") else dict(root.arrays())
    arrays = {
        name: Stored(node.shape, kind_of(node.dtype), partial(_load, path, node, on_disk))
        for name, node in sorted(nodes.items())
    }
    return pick_matrix(arrays, variable)


def _load(path: Path, node: Node, on_disk: bool | None) -> Values:
    numbers = kind_of(node.dtype) == "numbers"
    key = node.name or ""  # Zarr 2 gives a lone array no name
    return (numbers and described(path, key, node, on_disk)) or load_dataset(node)


def check_dataset(node: Node) -> None:
    """Refuse a dataset that is too large, or that would read the bytes of some other file."""
    if getattr(node, "external", None):
        raise FileError(f"{node.name} points into another file. Save the data in this one.")
    limits.check_fits(node.shape, node.dtype.itemsize)


def load_dataset(node: Node) -> NDArray[np.generic]:
    check_dataset(node)
    return np.asarray(node[()])
