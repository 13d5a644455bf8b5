"""MATLAB's .mat files: up to v7 through SciPy, and v7.3, which is HDF5."""

from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
import scipy.io
import scipy.sparse

from conefactor.files import limits
from conefactor.files.formats.arrays import Stored, pick_matrix
from conefactor.files.formats.hdf5 import load_dataset
from conefactor.files.labelled import LabelledMatrix

_NUMERIC = ("double", "single", "logical", "sparse", "int", "uint")


def read_mat(path: Path, *, variable: str | None = None) -> LabelledMatrix:
    def load(name: str, shape: tuple[int, ...], matlab_class: str) -> Any:
        limits.check_sides(shape)
        if matlab_class not in ("sparse", "logical"):
            limits.check_fits(shape, 8)
        value = scipy.io.loadmat(path, variable_names=[name], appendmat=False, spmatrix=False)[name]
        if matlab_class == "cell":
            return np.array([c.item() for c in value.flat if c.size == 1 and c.dtype.kind == "U"])
        return np.strings.rstrip(value) if matlab_class == "char" else value

    arrays = {
        name: Stored(shape, _kind(matlab_class), partial(load, name, shape, matlab_class))
        for name, shape, matlab_class in scipy.io.whosmat(path, appendmat=False)
    }
    return pick_matrix(arrays, variable)


def read_mat73(path: Path, *, variable: str | None = None) -> LabelledMatrix:
    """MATLAB stores columns first, so every array appears transposed."""
    import h5py

    def load(node: Any, shape: tuple[int, ...], matlab_class: str) -> Any:
        if "MATLAB_sparse" in node.attrs:
            limits.check_sides(shape)
            if "data" not in node:
                return scipy.sparse.csc_array(shape)
            values, rows, starts = (load_dataset(node[key]) for key in ("data", "ir", "jc"))
            return scipy.sparse.csc_array((values, rows.astype(int), starts.astype(int)), shape)
        if matlab_class == "cell":
            cells = [node.file[reference] for reference in load_dataset(node).flat]
            return np.array([_text(load_dataset(c)) for c in cells if _class(c) == "char"])
        if matlab_class == "char":
            return np.array([_text(row).rstrip() for row in load_dataset(node).T])
        return load_dataset(node).T

    with h5py.File(path, "r") as file:
        arrays = {}
        shape: tuple[int, ...]
        for name, node in file.items():
            if "MATLAB_sparse" in node.attrs:
                shape = (int(node.attrs["MATLAB_sparse"]), len(node["jc"]) - 1)
            elif name.startswith("#") or "MATLAB_empty" in node.attrs:
                continue
            else:
                shape = getattr(node, "shape", ())[::-1][: 1 if _class(node) == "char" else None]
            arrays[name] = Stored(
                shape, _kind(_class(node)), partial(load, node, shape, _class(node))
            )
        return pick_matrix(arrays, variable)


def _class(node: Any) -> str:
    value = node.attrs.get("MATLAB_class", "")
    return value.decode() if isinstance(value, bytes) else str(value)


def _kind(matlab_class: str) -> Literal["numbers", "text", "other"]:
    if matlab_class.startswith(_NUMERIC):
        return "numbers"
    return "text" if matlab_class in ("cell", "char") else "other"


def _text(codes: Any) -> str:
    return str(codes.astype("<u2").tobytes().decode("utf-16-le", "replace").rstrip("\0"))
