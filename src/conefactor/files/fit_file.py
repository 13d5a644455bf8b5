"""fit.npz: the arrays of a fit, and everything else as JSON in the byte array ``metadata``.

Every release reads every earlier version. A new optional field needs no new version, since
readers pass over what they do not know.
"""

import json
import os
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from conefactor.errors import FileError
from conefactor.files.formats.numpy_files import stored_arrays
from conefactor.files.reading import blaming
from conefactor.files.writing import atomic_path

FORMAT, VERSION = "conefactor fit", 1
_ARRAYS = ("W", "H", "loss_history", "stability")
_MAX_METADATA = 1 << 30  # bytes: 30 million names, and parsed JSON is many times its size
_NOT_A_FIT = "it is not a saved fit. Name a fit.npz that 'conefactor fit' or .save() wrote."


def write_fit(path: str | os.PathLike[str], fields: dict[str, Any]) -> None:
    """Store the fields of a Factorization atomically, under exactly this name."""
    arrays = {name: fields[name] for name in _ARRAYS if fields[name] is not None}
    metadata = {name: value for name, value in fields.items() if name not in _ARRAYS}
    head = {"format": FORMAT, "version": VERSION, "arrays": list(arrays)}
    text = json.dumps(head | metadata, default=_plain)
    arrays["metadata"] = np.frombuffer(text.encode("ascii"), np.uint8)
    with atomic_path(path) as temporary, temporary.open("wb") as file:
        np.savez(file, **arrays)


def read_fit(path: str | os.PathLike[str]) -> dict[str, Any]:
    """The checked fields of a Factorization."""
    with blaming(Path(path)):
        with Path(path).open("rb") as file:
            if file.read(2) != b"PK":
                raise FileError(_NOT_A_FIT)
        with zipfile.ZipFile(path) as archive:
            stored = stored_arrays(archive)
            if "metadata" not in stored:
                raise FileError(_NOT_A_FIT)
            if archive.getinfo("metadata.npy").file_size > _MAX_METADATA:
                raise FileError("its names and options take over 1 GiB. Save it without names.")
            metadata = json.loads(stored["metadata"].load().tobytes())
            if not isinstance(metadata, dict) or metadata.get("format") != FORMAT:
                raise FileError(_NOT_A_FIT)
            if metadata.get("version") != VERSION:
                raise FileError(
                    f"it has format version {metadata.get('version')!r:.20}, and this release "
                    f"reads version {VERSION}. Upgrade conefactor."
                )
            arrays = {name: stored[name].load() if name in stored else None for name in _ARRAYS}
        return _checked(metadata, arrays)


def _plain(value: Any) -> Any:
    return value.tolist()  # NumPy's numbers


def _checked(metadata: dict[str, Any], arrays: dict[str, Any]) -> dict[str, Any]:
    def require(condition: object, name: str) -> None:
        if not condition:
            raise FileError(f"it is damaged: {name} is missing or wrong. Copy it again.")

    for name, array in arrays.items():
        if array is not None or name != "stability" or name in metadata["arrays"]:
            require(array is not None and array.dtype.kind == "f", name)
            require(array.ndim == (2 if name in ("W", "H") else 1), name)
    (m, k), n = arrays["W"].shape, arrays["H"].shape[1]
    require(len(arrays["H"]) == k and min(m, k, n) > 0, "the shape of H")
    require(arrays["stability"] is None or len(arrays["stability"]) == k, "stability")
    for name in ("W", "H"):
        require(0 <= arrays[name].min() <= arrays[name].max() < np.inf, f"a value of {name}")

    fields = dict(arrays)
    numbers = (int, float)
    for name, types in {
        "loss": (str, *numbers),
        "divergence": numbers,
        "relative_error": numbers,
        "stop_reason": (str,),
        "n_iter": (int,),
        "options": (dict,),
    }.items():
        fields[name] = value = metadata.get(name)
        require(type(value) in types, name)
        require(type(value) is not int or abs(value) < 2**63, name)
    for name in ("dead", "redundant"):
        value = metadata.get(name)
        require(type(value) is list and all(type(j) is int and 0 <= j < k for j in value), name)
        fields[name] = tuple(metadata[name])
    for name, size in (("row_names", m), ("column_names", n)):
        if (value := metadata.get(name)) is not None:
            require(
                type(value) is list and len(value) == size and {*map(type, value)} == {str}, name
            )
            fields[name] = tuple(value)
    return fields
