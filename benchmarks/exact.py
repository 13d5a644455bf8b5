"""Exact NMF: how often and how soon it answers, and whether the paper's search competes.

    python -m benchmarks.exact DATA [PART ...] [--seed N]

The parts are planted, sat, sizes, near_misses, searches and approximate. Instances are drawn afresh
unless a seed is given. DATA holds the real matrices, and SATLIB's uf20-01.cnf in formats/cnf.
"""

import argparse
import itertools
import time
from collections import Counter
from fractions import Fraction
from pathlib import Path

import numpy as np
from scipy.linalg import block_diag

from benchmarks.measure import header, load, row, timed
from conefactor import exact_nmf, factorize, verify
from conefactor.clock import Clock
from conefactor.exact import from_cnf, gadget
from conefactor.exact.search.basis import DESCENTS, truncated_svd
from conefactor.exact.search.polygons import NestedPolygons
from conefactor.files.dimacs import read_cnf
from conefactor.fit.basis_change import rotated_start
from conefactor.geometry import rational


def once(call, *arguments, **options):
    return timed(lambda: call(*arguments, **options), repeats=1)


def product(rng, k, zeros, m=30, n=30):
    """Factors with entries from 1 to 99 or zero, drawn until their product has rank k."""
    while True:
        W, H = (rng.integers(1, 100, s) * (rng.random(s) >= zeros) for s in ((m, k), (k, n)))
        if np.linalg.matrix_rank(W @ H) == k:
            return W @ H


def satisfying(clauses, variables):
    """One satisfying assignment, by brute force, or None."""
    codes = np.arange(2**variables)
    for clause in clauses:
        codes = codes[np.any([(codes >> abs(x) - 1 & 1) == (x > 0) for x in clause], axis=0)]
    return [bool(codes[0] >> i & 1) for i in range(variables)] if len(codes) else None


def formula(rng, variables, count):
    while True:
        chosen = [rng.choice(variables, 3, replace=False) + 1 for _ in range(count)]
        clauses = (chosen * rng.choice([-1, 1], (count, 3))).tolist()
        if satisfying(clauses, variables):
            return from_cnf(clauses, variables)


def tally(name, matrices, limit):
    runs = [once(exact_nmf, X, time_limit=limit) for X in matrices]
    statuses = Counter(result.status for seconds, result in runs if seconds <= limit)
    seconds = [seconds for seconds, _ in runs]
    solved = statuses["found"] + statuses["numerical"]
    row(name, len(runs), solved, statuses["found"], float(np.median(seconds)), max(seconds))


def planted(rng, _):
    header("30 x 30 products", "runs", "solved in 1 s", "rational", "median s", "longest s")
    for zeros in (0, 0.1, 0.2, 0.3, 0.5, 0.75):
        matrices = [product(rng, k, zeros) for k in range(3, 11) for _ in range(12)]
        tally(f"k = 3 to 10, {zeros:.0%} zeros", matrices, 1)
    tally("k = 10, 20% zeros", [product(rng, 10, 0.2) for _ in range(100)], 1)


def sat(rng, _):
    header("satisfiable formulas", "runs", "solved in 10 s", "proved", "median s", "longest s")
    for variables, count in ((4, 8), (5, 15)):
        matrices = [formula(rng, variables, count).matrix for _ in range(20)]
        tally(f"{variables} variables, {count} clauses", matrices, 10)


def sizes(rng, data):
    header("job", "outcome", "seconds")
    clauses, variables = read_cnf(data / "formats" / "cnf" / "uf20-01.cnf")
    truths = satisfying(clauses, variables)
    seconds, _ = once(lambda: from_cnf(clauses).encode(truths))
    row("uf20-01: build and encode", "factors", seconds)
    seconds, outcome = once(verify, from_cnf(clauses).certificate(truths))
    row("uf20-01: verify", f"at most {outcome.at_most}", seconds)

    x, y = (rng.permutation(4000)[:200, None] - 2000 for _ in range(2))
    cases = {
        "400 x 300, rank 2": product(rng, 2, 0, 400, 300),
        "200 x 200, rank 3, planted": product(rng, 3, 0, 200, 200),
        "200 x 200, rank 3, two 200-gons": (x - y.T) ** 2,
        "400 x 300, rank 10, planted": product(rng, 10, 0.5, 400, 300),
        "1000 x 1000, rank 3, planted": product(rng, 3, 0, 1000, 1000),
    }
    for name, X in cases.items():
        seconds, result = once(exact_nmf, X)
        row(name, result.status, seconds)


def threshold(rng):
    """Rank-3 matrices 1e-9 either side of where a triangle fits, as the points close in."""
    while True:
        heights = rng.integers(-50, 51, (8, 2)) @ rng.integers(-50, 51, (2, 8))
        X = (heights - heights.min(axis=0)).astype(object)
        centre = X.sum(axis=0) / Fraction(len(X))
        low, high = Fraction(0), Fraction(1)
        while high - low > 1e-9:
            middle = (low + high) / 2
            M = rational.to_flint(centre + middle * (X - centre))
            fits = NestedPolygons(*rational.rank_factorization(M)).find(3) is not None
            low, high = (middle, high) if fits else (low, middle)
        if high < 1:
            return [centre + t * (X - centre) for t in (low, high)]


def near_misses(rng, _):
    """A verdict is wrong if it differs from the proved one for the block, or for its transpose."""
    verdicts = "found", "numerical", "impossible", "unknown"
    header("1e-9 from the boundary", *verdicts, "wrong")
    pairs = [threshold(rng) for _ in range(50)]
    for side, (name, wrong) in enumerate((("inside", "impossible"), ("outside", "found"))):
        for rank in (3, 5):
            statuses = Counter()
            for pair in pairs[: 50 if rank == 3 else 15]:
                X = pair[side].T
                if rank == 5:  # one more block, of rank 2
                    X = block_diag(X, product(rng, 2, 0, 3, 3))
                statuses[exact_nmf(X, time_limit=1).status] += 1
            row(
                f"{name}, rank {rank}",
                *(statuses[verdict] for verdict in verdicts),
                statuses[wrong],
            )


def restarted(X, k, method, seconds):
    """Whether the usual heuristic, restarted at random, comes within 1e-6."""
    end = time.monotonic() + seconds
    X = X.astype(float)
    seeds = itertools.count()
    while (left := end - time.monotonic()) > 0:
        options = {"tol": 1e-6, "max_iter": 20_000, "time_limit": left, "seed": next(seeds)}
        if factorize(X, k, method=method, init="random", **options).relative_error < 1e-6:
            return True
    return False


def searches(rng, _):
    runs = 8
    seconds = 0.5
    header(f"solved of {runs} in {seconds} s", *DESCENTS, "hals", "mu")
    families = {
        "gadget, k = 3": lambda: gadget().matrix,
        "no zeros, k = 6": lambda: product(rng, 6, 0),
        "50% zeros, k = 6": lambda: product(rng, 6, 0.5),
        "20% zeros, k = 10": lambda: product(rng, 10, 0.2),
        "75% zeros, k = 10": lambda: product(rng, 10, 0.75),
        "3 variables, 5 clauses, k = 15": lambda: formula(rng, 3, 5).matrix,
    }
    for method in ("hals", "mu"):
        factorize(rng.random((30, 30)), 6, method=method)  # compiles
    for name, draw in families.items():
        solved = Counter()
        for seed in range(runs):
            X = draw()
            for method in DESCENTS:
                result = exact_nmf(X, method=method, time_limit=seconds, seed=seed)
                solved[method] += result.W is not None
            for method in ("hals", "mu"):
                solved[method] += restarted(X, result.k, method, seconds)
        row(name, *solved.values())


def approximate(rng, data):
    """The search as the paper proposes it, from a truncated SVD; then as a start."""
    header("relative error (seconds)", "SVD", *(f"{name}, clipped" for name in DESCENTS), "hals")
    for name, k in (("breast21_mutations", 4), ("piano_mary", 4), ("moffett", 3), ("swimmer", 13)):
        X = load(data, name)
        svd = truncated_svd(X / np.linalg.norm(X), k)
        start = rotated_start(svd, rng)

        def error(W, V, X=X):
            return f"{np.linalg.norm(X / np.linalg.norm(X) - W @ V.T):.4f}"

        cells = []
        for descent in DESCENTS.values():
            seconds, end = once(descent, start, Clock(4))
            cells.append(f"{error(end.W.clip(0), end.V.clip(0))} ({seconds:.2g})")
        factorize(X, k)  # compiles
        seconds, fit = timed(lambda X=X, k=k: factorize(X, k), budget=0.3)
        cells.append(f"{fit.relative_error:.4f} ({seconds:.2g})")
        row(f"{name}, k = {k}", error(svd.W, svd.V), *cells)

    starts = (None, "random", "basis_change")
    header("relative error (seconds, iterations)", *(f"init={start!r}" for start in starts))
    for name, k in (("swimmer", 17), ("jasper_ridge", 4), ("cbcl_faces", 49), ("kos", 20)):
        X = load(data, name)
        cells = []
        for start in starts:
            seconds, fit = timed(lambda X=X, k=k, s=start: factorize(X, k, init=s))
            cells.append(f"{fit.relative_error:.5f} ({seconds:.2g}, {fit.n_iter})")
        row(f"{name}, k = {k}", *cells)


PARTS = {f.__name__: f for f in (planted, sat, sizes, near_misses, searches, approximate)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", default=PARTS)
    parser.add_argument("--seed", type=int, default=time.time_ns() % 10**6)
    arguments = parser.parse_args()
    print(f"seed {arguments.seed}")
    exact_nmf(gadget().matrix)  # imports
    for part in arguments.parts:
        PARTS[part](np.random.default_rng(arguments.seed), arguments.data)
