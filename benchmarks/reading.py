"""``read_matrix`` against pandas and SciPy, on generated files.

python -m benchmarks.reading [CASE ...]
"""

import gzip
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.io
import scipy.sparse

from benchmarks.measure import header, row, timed
from conefactor import read_matrix

MEGABYTES = 200


def table(path, width, cell, separator=","):
    """About MEGABYTES of labelled rows; 50 different ones repeat."""
    rng = np.random.default_rng(0)
    lines = [separator.join(cell(rng) for _ in range(width)) for _ in range(50)]
    with path.open("w") as file:
        file.write(separator.join(["id", *(f"c{j}" for j in range(width))]) + "\n")
        for i in range(MEGABYTES * 10**6 // len(lines[0])):
            file.write(f"row{i}{separator}{lines[i % 50]}\n")
    decimal = "," if separator == ";" else "."
    return lambda: pd.read_csv(path, sep=separator, decimal=decimal, index_col=0).to_numpy(float)


def market(path, values):
    rng = np.random.default_rng(0)
    places = np.cumsum(rng.integers(1, 40, 10**7))
    X = scipy.sparse.coo_array((values(rng, len(places)), divmod(places, 20000)))
    with gzip.open(path, "wb", 1) if path.suffix == ".gz" else path.open("wb") as file:
        scipy.io.mmwrite(file, X)
    return lambda: scipy.io.mmread(path).tocsr()


def holes(rng):
    return "" if rng.random() < 0.1 else f"{rng.random():.4f}"


CASES = {
    "floats.csv": lambda path: table(path, 300, lambda rng: repr(rng.random())),
    "narrow.csv": lambda path: table(path, 10, lambda rng: f"{rng.random():.4f}"),
    "wide_counts.tsv": lambda path: table(path, 20000, lambda rng: str(rng.poisson(9)), "\t"),
    "holes.csv": lambda path: table(path, 300, holes),
    "commas.csv": lambda path: table(path, 300, lambda rng: f"0,{rng.integers(10**4):04}", ";"),
    "counts.mtx": lambda path: market(path, lambda rng, size: rng.poisson(2, size) + 1),
    "counts.mtx.gz": lambda path: market(path, lambda rng, size: rng.poisson(2, size) + 1),
    "floats.mtx": lambda path: market(path, lambda rng, size: rng.random(size)),
}

if __name__ == "__main__":
    header("file", "MB", "read_matrix, s", "pandas or SciPy, s", "ratio")
    for name in sys.argv[1:] or CASES:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, name)
            theirs, expected = timed(CASES[name](path), 5)
            ours, matrix = timed(lambda path=path: read_matrix(path), 5)
            assert matrix.X.shape == expected.shape
            assert not abs(matrix.X - expected).max() > 1e-12
            row(name, path.stat().st_size // 10**6, ours, theirs, ours / theirs)
            del expected, matrix
