"""Writing files whole or not at all, and CSV whose labels stay text in a spreadsheet."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from conefactor.errors import FileError

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

JSON: TypeAlias = "Mapping[str, JSON] | Sequence[JSON] | str | float | None"

# A spreadsheet runs a cell that starts with one of these, unless it is a plain number. Leading
# apostrophes are matched too, so that adding one can be undone.
_FORMULA = re.compile(r"(?![+-]\d+\.?\d*\Z)'*(?:[\t\r]|\s*[=+\-@])")
_NEEDS_QUOTES = re.compile(r'[,;"#\s]')


@contextmanager
def atomic_path(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Give a temporary path with the same suffix, which becomes ``path`` if all goes well."""
    target = Path(path).resolve()
    temporary = target.parent / f".unfinished-{os.urandom(6).hex()}{target.suffix}"
    try:
        if target.exists() and not target.is_file():
            raise FileError(f"Cannot write {path}: it is not a plain file. Name a file instead.")
        try:
            yield temporary
            flush_to_disk(temporary)
            if target.exists():
                temporary.chmod(target.stat().st_mode)
            temporary.replace(target)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        raise FileError(
            f"Cannot write {target.name}: {error.strerror or error}. Nothing was replaced."
        ) from error


def flush_to_disk(path: Path) -> None:
    """Wait until a file's bytes are stored; a full disk may only show here."""
    descriptor = os.open(path, os.O_RDWR if os.name == "nt" else os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def write_text(path: str | os.PathLike[str], text: str) -> None:
    """Write UTF-8 text atomically."""
    with atomic_path(path) as temporary:
        temporary.write_text(text, encoding="utf-8", errors="backslashreplace")


def write_json(path: str | os.PathLike[str], value: JSON) -> None:
    """Write indented JSON atomically."""
    write_text(path, json.dumps(value, indent=2, ensure_ascii=False) + "\n")


def write_csv(
    path: str | os.PathLike[str],
    values: "NDArray[np.generic]",
    row_names: Sequence[str] | None = None,
    column_names: Sequence[str] | None = None,
) -> None:
    """Write a 2-D array of floats, integers or fractions atomically, with no digit lost.

    The first row and column hold the names, or positions from 0, and the corner is empty.
    """
    m, n = values.shape
    template = ",".join(["%.9g" if values.dtype == "float32" else "%s"] * n)
    labels = _cells(range(m) if row_names is None else row_names)
    lines = (
        f"{label},{template % tuple(row.tolist())}"
        for label, row in zip(labels, values, strict=True)
    )
    _write_lines(path, ["", *(range(n) if column_names is None else column_names)], lines)


def write_rows(
    path: str | os.PathLike[str], header: Sequence[str], rows: Iterable[Sequence[object]]
) -> None:
    """Write a CSV table of mixed text and numbers atomically."""
    _write_lines(path, header, (",".join(_cells(row)) for row in rows))


def unescaped(label: str) -> str:
    """A label without the apostrophe that our CSV files put before a formula."""
    return label[1:] if label.startswith("'") and _FORMULA.match(label[1:]) else label


def _write_lines(
    path: str | os.PathLike[str], header: Iterable[object], lines: Iterable[str]
) -> None:
    with (
        atomic_path(path) as temporary,
        temporary.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        file.write(",".join(_cells(header)) + "\n")
        file.writelines(line + "\n" for line in lines)


def _cells(values: Iterable[object]) -> Iterator[str]:
    for value in values:
        text = "" if value is None else str(value)
        if isinstance(value, str) and _FORMULA.match(text):
            text = "'" + text
        yield '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text
