"""NumPy's .npy and .npz, and SciPy's sparse .npz. Nothing is ever unpickled."""

import math
import zipfile
from functools import partial
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from conefactor.errors import FileError
from conefactor.files import limits
from conefactor.files.formats.arrays import Stored, kind_of, pick_matrix
from conefactor.files.labelled import LabelledMatrix
from conefactor.files.on_disk import OnDisk, stays

_BEST_DEFLATE = 1040  # deflate cannot pack more than 1,032 bytes into one


def read_npy(path: Path, *, on_disk: bool | None = None) -> LabelledMatrix:
    with path.open("rb") as file:
        shape, dtype = _header(file, path.stat().st_size)
    if dtype.hasobject:
        raise FileError(
            "it holds pickled objects, which are never loaded. Save an array of floats."
        )
    if stays(on_disk, shape, dtype):
        X = OnDisk(path.resolve(), None, (shape[0], shape[1]), dtype)
        return LabelledMatrix(X, description="NumPy array")
    limits.check_fits(shape, dtype.itemsize)
    return LabelledMatrix(np.load(path, allow_pickle=False), description="NumPy array")


def read_npz(path: Path, *, variable: str | None = None) -> LabelledMatrix:
    with zipfile.ZipFile(path) as archive:
        arrays = stored_arrays(archive)
        if variable is None and {"format", "shape", "data"} <= arrays.keys():
            import scipy.sparse

            limits.check_sides(arrays["shape"].load().tolist())
            return LabelledMatrix(scipy.sparse.load_npz(path), description="SciPy sparse matrix")
        return pick_matrix(arrays, variable)


def stored_arrays(archive: zipfile.ZipFile) -> dict[str, Stored[NDArray[np.generic]]]:
    """The arrays of an .npz, whose sizes have been checked."""

    def load(member: zipfile.ZipInfo) -> NDArray[np.generic]:
        with archive.open(member) as file:
            array = npy.read_array(file, allow_pickle=False)
            file.read()  # the checksum is compared at the member's end
        return array

    members = [member for member in archive.infolist() if member.filename.endswith(".npy")]
    total = sum(member.file_size for member in members)
    if total > _BEST_DEFLATE * Path(str(archive.filename)).stat().st_size:
        raise FileError(f"it claims {total:,} bytes, more than it can hold. Copy it again.")
    limits.check_fits([total], 1)
    arrays = {}
    for member in members:
        with archive.open(member) as file:
            shape, dtype = _header(file, member.file_size)
        arrays[member.filename[:-4]] = Stored(shape, kind_of(dtype), partial(load, member))
    return arrays


def _header(file: IO[bytes], size: int) -> tuple[tuple[int, ...], np.dtype[np.generic]]:
    old = npy.read_magic(file) == (1, 0)
    shape, _, dtype = (npy.read_array_header_1_0 if old else npy.read_array_header_2_0)(file)
    if not dtype.hasobject and math.prod(shape) * max(dtype.itemsize, 1) > size - file.tell():
        raise FileError(
            f"an array's header claims the shape {shape}, more than the file holds. "
            "It may have been cut short: copy it again."
        )
    return shape, dtype
