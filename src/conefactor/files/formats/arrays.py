"""Files of named arrays (.npz, .mat, HDF5, Zarr): which is the matrix, and which are its names."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

from conefactor.errors import FileError
from conefactor.files.labelled import LabelledMatrix

_HINTS = (
    re.compile(r"row|sample|obs|index|doc", re.IGNORECASE),
    re.compile(r"col|feature|var|word|term|vocab", re.IGNORECASE),
)


@dataclass(frozen=True)
class Stored:
    """An array that is known from its header, and read on demand."""

    shape: tuple[int, ...]
    kind: Literal["numbers", "text", "other"]
    load: Callable[[], Any]


def kind_of(dtype: Any) -> Literal["numbers", "text", "other"]:
    return "numbers" if dtype.kind in "biufc" else "text" if dtype.kind in "SUT" else "other"


def strings(values: Iterable[Any]) -> tuple[str, ...]:
    """Names as text."""
    return tuple(v.decode(errors="replace") if isinstance(v, bytes) else str(v) for v in values)


def pick_matrix(arrays: Mapping[str, Stored], variable: str | None) -> LabelledMatrix:
    """The named array, else the one called X, else the only matrix; with its names, if any."""
    numeric = [name for name, a in arrays.items() if a.kind == "numbers"]
    matrices = [name for name in numeric if sum(side > 1 for side in arrays[name].shape) > 1]
    matrices = matrices or [name for name in numeric if len(arrays[name].shape) == 2]
    if variable is None and (len(matrices) == 1 or "X" in matrices):
        variable = "X" if "X" in matrices else matrices[0]
    if variable is None or variable not in numeric:
        shown = list(matrices or arrays)[:20]
        listed = ", ".join(f"{n} ({' x '.join(map(str, arrays[n].shape))})" for n in shown)
        if not matrices:
            raise FileError(
                f"it holds no matrix of numbers, only: {listed or 'nothing'}. "
                "Save the matrix as a plain numeric array."
            )
        fact = "it holds several matrices" if variable is None else f"it has no matrix {variable!r}"
        raise FileError(f"{fact}. Choose with --variable: {listed}.")
    X = arrays[variable].load()
    matrix = LabelledMatrix(X, description=f"variable {variable}")
    if X.ndim != 2:
        return matrix
    return replace(
        matrix, row_names=_names(arrays, X.shape, 0), column_names=_names(arrays, X.shape, 1)
    )


def _names(
    arrays: Mapping[str, Stored], shape: tuple[int, int], axis: int
) -> tuple[str, ...] | None:
    """Text of the right length that tells the rows, or the columns, apart."""
    size = shape[axis]
    fitting = [
        name
        for name, a in arrays.items()
        if a.kind == "text" and a.shape in ((size,), (size, 1), (1, size))
    ]
    hinted = [name for name in fitting if _HINTS[axis].search(name)]
    lists = {
        name: strings(arrays[name].load().ravel())
        for name in (hinted if shape[0] == shape[1] else hinted + fitting)
    }
    lists = {name: names for name, names in lists.items() if len(names) == size}
    joined = tuple(" ".join(parts) for parts in zip(*lists.values(), strict=True))
    distinct = (names for names in (*lists.values(), joined) if len(set(names)) == size)
    return next(distinct, lists.get(hinted[0]) if hinted else None)
