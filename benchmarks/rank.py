"""The search above the rank, rational rounding, certified intervals, uniqueness and ranges.

python -m benchmarks.rank search|hals|intervals [MATRIX ...]
python -m benchmarks.rank impossible|64-gon|uniqueness|ranges

Every matrix has its rows and columns shuffled, and rescaled by fractions from 1/9 to 9.
"""

import json
import sys
from fractions import Fraction
from functools import partial
from itertools import product

import numpy as np

from benchmarks.exact import once
from benchmarks.measure import header, row, timed
from conefactor import check_uniqueness, exact_nmf, nonnegative_rank, verify
from conefactor.clock import Clock
from conefactor.exact import from_cnf, matrices
from conefactor.exact.result import relative_error
from conefactor.exact.search.terms import search
from conefactor.geometry.exact_input import Entries
from conefactor.geometry.ranges import component_ranges
from conefactor.geometry.rational import field_of
from conefactor.kernels.cones.descent import descend
from conefactor.kernels.runtime.threads import all_cores, parallel_map

RUNS = 10


def planted(density, m=50, k=10, seed=0):
    """Integer factors with that share of nonzeros, plus one in each row of W and column of H."""
    rng = np.random.default_rng(seed)
    used = rng.random((2, m, k)) < density
    np.put_along_axis(used, rng.integers(k, size=(2, m, 1)), True, axis=2)
    W, V = rng.integers(1, 100, (2, m, k)) * used
    return W, V.T


DISTANCES = {6: 5, 8: 6, 12: 7, 16: 8, 32: 10}
POLYGONS = {6: 5, 7: 6, 8: 6, 9: 7, 16: 8, 32: 10}
# Each with the fewest terms known.
MATRICES = {
    **{f"distance-{n}": (partial(matrices.distance_matrix, n), k) for n, k in DISTANCES.items()},
    **{
        f"{n}-gon": (partial(matrices.regular_polygon, n, exact=True), k)
        for n, k in POLYGONS.items()
    },
    "dodecahedron": (partial(matrices.dodecahedron, exact=True), 9),
    "24-cell": (matrices.twenty_four_cell, 12),
    **{f"disjointness-{b}": (partial(matrices.disjointness, b), 9 * (b - 3)) for b in (4, 5, 6)},
    **{f"random-{d}": (lambda d=d: np.matmul(*planted(d)), 10) for d in (0.1, 0.3)},
}
OTHERS = {
    "distance-5": (partial(matrices.distance_matrix, 5), 5),
    "hexagons-3": (partial(matrices.nested_hexagons, 3), 4),
    "hexagons-5": (partial(matrices.nested_hexagons, 5), 5),
    "chistikov": (matrices.chistikov, 5),
    **{f"hypersimplex-6-{k}": (partial(matrices.hypersimplex, 6, k), 12) for k in (2, 3)},
    "correlation-3": (partial(matrices.correlation, 3), 8),
}


def disguised(X, seed):
    rng = np.random.default_rng([7, seed])
    rows, columns = (
        [Fraction(*rng.integers(1, 10, 2).tolist()) for _ in range(n)] for n in X.shape
    )
    Y = rng.permutation(rng.permutation(X), axis=1) * np.outer(rows, columns)
    return Y.astype(float) if X.dtype == float else Y


def cases(names, known=MATRICES):
    for name in names or known:
        make, k = known[name]
        yield name, make(), k


def exact_search(names):
    """``exact_nmf`` at the best known k, within 10 s."""
    exact_nmf(matrices.distance_matrix(6), 5)  # loads the kernels
    header("matrix", "k", f"solved of {RUNS}", "rational", "median s", "slowest s")
    for name, X, k in cases(names):
        X = X.astype(float) if field_of(X) else X
        runs = [once(exact_nmf, disguised(X, s), k, seed=s) for s in range(RUNS)]
        seconds = [t for t, _ in runs]
        statuses = [result.status for _, result in runs]
        found = statuses.count("found")
        solved = found + statuses.count("numerical")
        row(name, k, solved, "-" if X.dtype == float else found, np.median(seconds), max(seconds))


def hals(names, seconds=1.0, runs=3):
    """Restarts of the same kernel with equal weights and no redraws, beside the search alone."""
    header("matrix", f"restarts: solved of {runs} in {seconds:g} s", "search")
    for name, X, k in cases(names):
        plain = ours = 0
        for seed in range(runs):
            Y = disguised(X, seed).astype(float)
            plain += _restarts(Y / Y.mean(), k, Clock(seconds), seed)
            ours += any(search(Entries(Y, None), k, Clock(seconds), seed))
        row(name, plain, ours)


def _restarts(X, k, clock, seed):
    X = np.ascontiguousarray(X)
    weights = np.full(X.shape, 1 / np.sum(X**2))
    problem = (X, X.T.copy(), weights, weights.T.copy())
    solved = []

    def restart(core):
        rng = np.random.default_rng([seed, core])
        while clock.left and not solved:
            U, H = rng.random((k, X.shape[0])), rng.random((k, X.shape[1]))
            descend(*problem, U, H, np.inf, 1e-10, 5000)
            if relative_error(X, U.T, H) < 1e-9:
                solved.append(core)

    with all_cores() as cores:
        parallel_map(restart, range(cores))
    return bool(solved)


def _cost(certificate):
    """Its megabytes, and the seconds that it takes to verify."""
    seconds, outcome = once(verify, certificate)
    assert outcome
    return round(len(json.dumps(certificate)) / 1e6, 2), round(seconds, 2)


def intervals(names):
    """``nonnegative_rank`` within 2 minutes."""
    exact_nmf(matrices.distance_matrix(6), 5)
    header("matrix", "best known", "proved", "s", "MB", "verified in, s", "lower bound by")
    for name, X, k in cases(names, MATRICES | OTHERS):
        seconds, r = once(nonnegative_rank, disguised(X, 0), time_limit=120)
        row(name, k, f"{r.lower} to {r.upper}", seconds, *_cost(r.certificate), r.reasons["lower"])


def impossible(_):
    """``exact_nmf`` at the rank, within a minute."""
    known = {f"cubes, {x}": matrices.nested_cubes(x) for x in ("1/2", "2/5", "7/20")}
    for p in 1, 2, 3:
        clauses = [[s * v for v, s in enumerate(signs, 1)] for signs in product((1, -1), repeat=p)]
        known[f"all clauses in {p} variables"] = from_cnf(clauses).matrix
    exact_nmf(matrices.nested_cubes("3/5"), time_limit=60)
    header("matrix", "rank", "status", "s", "MB", "verified in, s", "reason")
    for name, X in known.items():
        seconds, r = once(exact_nmf, disguised(X, 0), time_limit=60)
        row(
            name,
            r.rank,
            r.status,
            seconds,
            *(_cost(r.certificate) if r.certificate else "--"),
            r.reason,
        )


def sixty_four_gon(_):
    header("seed", "64-gon at k = 12", "s")
    for seed in range(3):
        X = disguised(matrices.regular_polygon(64), seed)
        seconds, result = once(exact_nmf, X, 12, time_limit=30, seed=seed)
        row(seed, result.status, seconds)


def uniqueness(_):
    header("W and H.T", "nonzeros", "status", "s")
    sizes = [(30, 6, 0.4), (200, 10, 0.3), (500, 20, 0.15), (30, 6, 0.95), (30, 10, 0.45)]
    for m, k, density in sizes:
        seconds, result = once(check_uniqueness, *planted(density, m, k))
        row(f"{m} x {k}", density, result.status, seconds)


def ranges(_):
    header("m", "n", "k", "nonzeros", "s", "complete")
    rng = np.random.default_rng(0)
    for m, n, k in [(200, 100, 5), (2000, 1000, 20), (100_000, 50_000, 50)]:
        for density in (0.3, 1.0):
            W, H = ((0.1 + rng.random(s)) * (rng.random(s) < density) for s in ((m, k), (k, n)))
            component_ranges(W[:9, :3], H[:3, :9])
            seconds, result = timed(partial(component_ranges, W, H))
            row(m, n, k, density, seconds, result.complete)


PARTS = {
    "search": exact_search,
    "hals": hals,
    "intervals": intervals,
    "impossible": impossible,
    "64-gon": sixty_four_gon,
    "uniqueness": uniqueness,
    "ranges": ranges,
}

if __name__ == "__main__":
    PARTS[sys.argv[1]](sys.argv[2:])
