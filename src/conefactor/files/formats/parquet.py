"""Parquet tables."""

import warnings
from pathlib import Path

import numpy as np

from conefactor.errors import ConefactorWarning, FileError
from conefactor.files import limits
from conefactor.files.labelled import LabelledMatrix
from conefactor.files.tables.header import NAMES_ROWS


def read_parquet(path: Path, *, label_columns: int | None = None) -> LabelledMatrix:
    """The numeric columns. A pandas index, or else a column of text, names the rows."""
    import pyarrow as pa
    import pyarrow.parquet

    with pyarrow.parquet.ParquetFile(path) as file:
        limits.check_fits([file.metadata.num_rows, file.metadata.num_columns], 16)
        table = file.read()
    names, types = table.column_names, table.schema.types
    tests = pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean
    numeric = {j for j, kind in enumerate(types) if any(test(kind) for test in tests)}
    index = (table.schema.pandas_metadata or {}).get("index_columns", [])
    labels = [j for j, name in enumerate(names) if name in index]
    if label_columns is not None:
        labels += [j for j in range(len(names))[:label_columns] if j not in labels]
    elif not labels and names and pa.types.is_integer(types[0]) and NAMES_ROWS.fullmatch(names[0]):
        labels = [0]
    elif not labels:
        text = [j for j in range(len(names)) if j not in numeric]
        labels = [j for place, j in enumerate(text) if place == j] or text[:1]
    values = sorted(numeric - {*labels})
    if not values:
        raise FileError("it has no columns of numbers. Save one numeric column for each feature.")
    if left_out := sorted({*range(len(names))} - numeric - {*labels}):
        listed = ", ".join(repr(names[j]) for j in left_out[:5])
        warnings.warn(f"Left out for not holding numbers: {listed}.", ConefactorWarning, 2)

    dtype = np.float32 if all(types[j] == pa.float32() for j in values) else np.float64
    X = np.empty((table.num_rows, len(values)), dtype, order="F")
    for place, j in enumerate(values):
        X[:, place] = table.column(j).cast(pa.from_numpy_dtype(dtype), safe=False).to_numpy()
    parts = zip(*(table.column(j).to_pylist() for j in labels), strict=True)
    rows = tuple(" ".join("" if part is None else str(part) for part in row) for row in parts)
    return LabelledMatrix(X, rows or None, tuple(names[j] for j in values), "Parquet")
