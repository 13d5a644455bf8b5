"""How often a default fit says "converged" while a way down is left.

python -m benchmarks.stopping DATA [frobenius] [kl] [is]
"""

import sys
import warnings
from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits

from benchmarks.frobenius import going_on
from benchmarks.losses import power
from benchmarks.measure import geometric_mean, header, load, row
from conefactor import factorize, read_matrix

SEEDS = range(30, 34)  # of the samples of rows; the stopping test was tuned on others
RANKS = range(3, 19)
MOST_ROWS = {
    "piano_mary": 1000, "trumpet_power": 1000, "all_aml": 1000, "moffett": 2000,
    "jasper_ridge": 1500, "cbcl_faces": 600, "kos": 1000, "classic": 2000, "movielens_small": 500,
    "tdt2_top30": 1000, "pbmc3k": 400,
}  # fmt: skip


def matrices(folder, loss):
    """Each with the most rows that a sample of it has."""
    if loss == "is":
        return [(power(folder, name), 1000) for name in ("piano_mary", "trumpet_power")]
    cells = read_matrix(Path(folder, "formats/10x_pbmc68k_reduced.h5ad"), layer="raw").X
    others = [(cells.astype(float), 500), (load_digits().data, 1300)]
    return others + [(load(folder, name), most) for name, most in MOST_ROWS.items()]


def samples(folder, loss):
    for X, most in matrices(folder, loss):
        for seed in SEEDS:
            rows = np.random.default_rng(seed).permutation(X.shape[0])
            yield X[np.sort(rows[: min(most, len(rows) * 7 // 10)])]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    names = "fits", "iterations", "converged", "of those: over 0.1% left", "a cosine under 0.99"
    header("loss", *names, "most left", "lowest cosine")
    for loss in sys.argv[2:] or ("frobenius", "kl", "is"):
        lengths, found = [], []
        for X in samples(sys.argv[1], loss):
            for k in RANKS:
                fit = factorize(X, k, loss=loss)
                lengths.append(fit.n_iter)
                if fit.converged:
                    found.append(going_on(X, fit))
        left, cosines = np.transpose(found)
        counts = len(left), (left > 1e-3).sum(), (cosines < 0.99).sum()
        worst = f"{left.max():.3%}", f"{cosines.min():.3f}"
        row(loss, len(lengths), f"{geometric_mean(lengths):.0f}", *counts, *worst)
