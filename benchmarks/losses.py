"""The KL and Itakura-Saito losses against scikit-learn, missing data, and the race of the rules.

python -m benchmarks.losses DATA [dense] [sparse] [audio] [memory] [missing] [rules]
"""

import sys
import warnings
from functools import partial

import numpy as np
import sklearn.decomposition

import conefactor
from benchmarks.frobenius import LEFT, estimate, left_to_do
from benchmarks.measure import geometric_mean, header, load, peak_bytes, row, timed
from benchmarks.scores import divergence, relative_error

DENSE = [
    ("cbcl_faces", 49), ("orl_faces", 25), ("swimmer", 17), ("jasper_ridge", 4), ("moffett", 3),
    ("all_aml", 3), ("breast21_mutations", 5), ("piano_mary", 4),
]  # fmt: skip
SPARSE = [("tdt2_top30", 30), ("classic", 4), ("kos", 20), ("pbmc3k", 10), ("movielens_small", 15)]
AUDIO = [("piano_mary", 3), ("piano_mary", 4), ("trumpet_power", 8), ("trumpet_power", 12)]


def power(folder, name):
    """A power spectrogram in the range where scikit-learn's absolute floors do no harm."""
    X = load(folder, name) ** (2 if name == "piano_mary" else 1)
    return X / np.median(X) + 1e-3


def race(folder, cases, beta):
    header("data", "k", "scikit-learn, ms", "ours, ms", "speed-up", "loss ratio", *LEFT)
    gains, ratios = [], []
    for name, k in cases:
        X = load(folder, name) if beta else power(folder, name)
        call = partial(estimate, X=X, k=k, solver="mu", beta_loss=beta)
        call(conefactor)
        (theirs, reference), (ours, fit) = (
            timed(partial(call, library), 0.5, 100)
            for library in (sklearn.decomposition, conefactor)
        )
        gains.append(theirs / ours)
        ratios.append(divergence(X, *fit, beta) / divergence(X, *reference, beta))
        cells = 1e3 * theirs, 1e3 * ours, f"{gains[-1]:.1f}", f"{ratios[-1]:.4f}"
        row(name, k, *cells, *left_to_do(X, k, beta))
    means = f"{geometric_mean(gains):.1f}", f"median {np.median(ratios):.4f}"
    row("geometric mean", "", "", "", *means, *[""] * len(LEFT))


def memory(folder):
    header("KL, k=200", "scikit-learn's peak, MB", "ours, MB", "ratio")
    for name in "tdt2_top30", "kos", "pbmc3k":
        call = partial(estimate, X=load(folder, name), k=200, solver="mu", beta_loss=1)
        call(conefactor, max_iter=2)
        theirs = peak_bytes(partial(call, sklearn.decomposition, max_iter=1))
        ours = peak_bytes(partial(call, conefactor, max_iter=4))
        row(name, theirs / 1e6, ours / 1e6, ours / theirs)


def missing(folder):
    rng = np.random.default_rng(1)
    header("10% missing", "k", "time over the full fit's: Frobenius", "KL")
    for name, k in DENSE:
        X, ratios = load(folder, name), []
        holed = np.where(rng.random(X.shape) < 0.1, np.nan, X)
        for loss in "frobenius", "kl":
            calls = [
                partial(conefactor.factorize, A, k, loss=loss, missing="nan") for A in (holed, X)
            ]
            part, full = ([call(max_iter=2), timed(call, 0.3)[0]][1] for call in calls)
            ratios.append(f"{part / full:.2f}")
        row(name, k, *ratios)
    header("rank 5, 300 x 200, 75% missing", "worst error on all entries, of 10 seeds")
    for loss in "frobenius", "kl", "is":
        errors = []
        for _ in range(10):
            X = rng.random((300, 5)) @ rng.random((5, 200))
            holed = np.where(rng.random(X.shape) < 0.75, np.nan, X)
            fit = conefactor.factorize(holed, 5, loss=loss, missing="nan")
            errors.append(relative_error(X, fit.W, fit.H))
        row(loss, f"{max(errors):.1e}")


def rules(folder):
    """Each rule's whole call under the default stopping test, and its loss over the lowest."""
    methods = "cd", "mu", "newton"
    header("ms (loss ratio)", "loss", "k", *methods)
    kl = [(name, k, 1) for name, k in [("cbcl_faces", 10), *DENSE[4:6], SPARSE[1], ("kos", 8)]]
    for name, k, beta in kl + [(name, k, 0) for name, k in AUDIO[1:3]]:
        X = load(folder, name) if beta else power(folder, name)
        calls = [partial(conefactor.factorize, X, k, loss=beta, method=m) for m in methods]
        runs = [[call(max_iter=2), timed(call, 0.3)][1] for call in calls]
        lowest = min(fit.divergence for _, fit in runs)
        cells = (f"{1e3 * s:,.0f} ({fit.divergence / lowest:.4f})" for s, fit in runs)
        row(name, "KL" if beta else "IS", k, *cells)


PARTS = {"dense": partial(race, cases=DENSE, beta=1), "sparse": partial(race, cases=SPARSE, beta=1)}
PARTS |= {"audio": partial(race, cases=AUDIO, beta=0), "memory": memory}
PARTS |= {"missing": missing, "rules": rules}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for part in sys.argv[2:] or PARTS:
        PARTS[part](sys.argv[1])
