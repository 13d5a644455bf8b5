"""The Frobenius fit against scikit-learn and RcppML, and its other targets.

python -m benchmarks.frobenius DATA [race] [other] [curves] [weights] [growth] [limits] [outside]
"""

import sys
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import scipy.optimize
import scipy.sparse
import sklearn.decomposition

import conefactor
from benchmarks import rcppml
from benchmarks.measure import (
    geometric_mean,
    header,
    iteration_seconds,
    load,
    peak_bytes,
    row,
    timed,
)
from benchmarks.scores import relative_error

USUAL = [
    ("cbcl_faces", 49), ("orl_faces", 25), ("swimmer", 17), ("jasper_ridge", 4), ("moffett", 3),
    ("all_aml", 3), ("breast21_mutations", 5), ("piano_mary", 4), ("trumpet_power", 8),
    ("tdt2_top30", 30), ("newsgroups20", 20), ("classic", 4), ("kos", 20), ("pbmc3k", 10),
    ("movielens_small", 15),
]  # fmt: skip
OTHER = [
    ("cbcl_faces", 16), ("orl_faces", 12), ("jasper_ridge", 7), ("moffett", 4), ("all_aml", 5),
    ("breast21_mutations", 6), ("piano_mary", 7), ("trumpet_power", 10), ("tdt2_top30", 12),
    ("classic", 18), ("kos", 33), ("pbmc3k", 7), ("movielens_small", 11),
]  # fmt: skip


def scaled(folder, name):
    """On large values scikit-learn stops after two iterations, at a bad fit."""
    X = load(folder, name)
    return X / X.max()


def estimate(library, X, k, **options):
    model = library.NMF(k, random_state=0, **options)
    return model.fit_transform(X), model.components_


LEFT = "stop", "gain left", "lowest cosine"


def going_on(X, fit):
    """The share of the loss that more iterations gain, and the lowest cosine after them."""
    start = fit.W, fit.H
    later = conefactor.factorize(X, fit.k, loss=fit.loss, init=start, tol=1e-8, max_iter=500)
    before, after = (H / np.linalg.norm(H, axis=1, keepdims=True) for H in (fit.H, later.H))
    cosines = before @ after.T
    lowest = cosines[scipy.optimize.linear_sum_assignment(cosines, maximize=True)].min()
    return max(1 - later.divergence / fit.divergence, 0), lowest


def left_to_do(X, k, beta=2):
    """Why a default fit stops, and what going on from it changes in the loss and components."""
    fit = conefactor.factorize(X, k, loss=beta)
    gain, lowest = going_on(X, fit)
    return fit.stop_reason, f"{gain:.3%}", f"{lowest:.3f}"


def time_to_reach(X, k, error):
    """Our shortest whole call that is as good, or None."""
    for iterations in (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 128, 256):
        call = partial(conefactor.factorize, X, k, tol=1e-7, max_iter=iterations)
        if call().relative_error <= error:
            return timed(call, 0.3)[0]
    return None


def race(folder, cases=USUAL, with_rcppml=True):
    if with_rcppml and not (with_rcppml := rcppml.available()):
        print("RcppML is skipped: there is no Rscript with that package on PATH.")
    names = (
        "data",
        "k",
        "scikit-learn, ms",
        "ours, ms",
        "speed-up",
        "as an estimator",
        "error ratio",
    )
    header(
        *names, *LEFT, "peak MB: theirs, ours (X)", *["RcppML, ms", "to its error"] * with_rcppml
    )
    gains, faces, ratios, over_rcppml = [], [], [], []
    for name, k in cases:
        X = scaled(folder, name)
        calls = partial(estimate, sklearn.decomposition, X, k), partial(conefactor.factorize, X, k)
        calls[1]()
        (theirs, reference), (ours, fit) = (timed(call, 0.5, 100) for call in calls)
        gains.append(theirs / ours)
        faces.append(theirs / timed(partial(estimate, conefactor, X, k), 0.3, 100)[0])
        ratios.append(relative_error(X, fit.W, fit.H) / relative_error(X, *reference))
        size = X.data.nbytes + X.indices.nbytes if scipy.sparse.issparse(X) else X.nbytes
        peaks = peak_bytes(partial(calls[0], max_iter=2)), peak_bytes(calls[1])
        cells = [name, k, 1e3 * theirs, 1e3 * ours, f"{gains[-1]:.1f}", f"{faces[-1]:.1f}"]
        cells += [f"{ratios[-1]:.4f}", *left_to_do(X, k)]
        cells += ["{:.1f}, {:.1f} ({:.1f})".format(*np.r_[peaks, size] / 1e6)]
        if with_rcppml:
            seconds, *factors = rcppml.fit(X, k)
            reached = time_to_reach(X, k, relative_error(X, *factors))
            over_rcppml += [seconds / reached] if reached else []
            cells += [1e3 * seconds, f"{seconds / reached:.1f}" if reached else "not reached"]
        row(*cells)
    cells = ["geometric mean", "", "", "", *(f"{geometric_mean(g):.1f}" for g in (gains, faces))]
    cells += [f"median {np.median(ratios):.4f}", *[""] * (len(LEFT) + 1)]
    row(*cells, *(["", f"{geometric_mean(over_rcppml):.1f}"] if with_rcppml else []))


def curves(folder):
    """Error against the time of a whole call, as its iterations are limited."""
    from matplotlib.figure import Figure

    figure = Figure((10, 3), layout="constrained")
    for axes, (name, k) in zip(figure.subplots(1, 3), [USUAL[0], USUAL[3], USUAL[12]], strict=True):
        X = scaled(folder, name)
        for library, label in (conefactor, "conefactor"), (sklearn.decomposition, "scikit-learn"):
            calls = [
                partial(estimate, library, X, k, max_iter=n) for n in (2, 4, 8, 16, 32, 80, 200)
            ]
            calls[0]()
            points = [timed(call, 0.3) for call in calls]
            errors = [relative_error(X, *factors) for _, factors in points]
            axes.semilogx([seconds for seconds, _ in points], errors, ".-", label=label)
        if rcppml.available():
            seconds, *factors = rcppml.fit(X, k)
            axes.plot(seconds, relative_error(X, *factors), "s", label="RcppML")
        low = axes.get_lines()[0].get_ydata()
        axes.set(
            title=f"{name}, k={k}", xlabel="seconds", ylim=(low.min() * 0.995, low.max() * 1.01)
        )
    figure.axes[0].set_ylabel("relative error")
    figure.axes[0].legend()
    path = Path("benchmarks/results/error-against-time.png")
    path.parent.mkdir(exist_ok=True)
    figure.savefig(path, dpi=80)
    print(f"Drew {path}")


def weights(folder):
    header("10,000 rows of", "k", "a loop of nnls, ms", "solve_weights, ms", "speed-up")
    for name, k in ("jasper_ridge", 4), ("moffett", 3), ("cbcl_faces", 16), ("cbcl_faces", 49):
        X = scaled(folder, name)
        H, X = conefactor.factorize(X, k).H, np.resize(X, (10_000, X.shape[1]))
        ours, W = timed(partial(conefactor.solve_weights, X, H))
        start, V = time.perf_counter(), np.ascontiguousarray(H.T)
        wanted = [scipy.optimize.nnls(V, x)[0] for x in X]
        theirs = time.perf_counter() - start
        np.testing.assert_allclose(W, wanted, atol=1e-8)
        row(name, k, 1e3 * theirs, 1e3 * ours, theirs / ours)


def growth(_):
    rng = np.random.default_rng(0)

    def sparse(m, density):
        return scipy.sparse.random_array((m, 20_000), density=density, format="csr", rng=rng)

    header("an iteration, k=20", "ms", "ten times larger, ms", "ratio")
    for label, make in {
        "dense, 20,000 x 1,000: more rows": lambda f: rng.random((20_000 * f, 1000), np.float32),
        "dense, 2,000 x 1,000: more rows": lambda f: rng.random((2000 * f, 1000), np.float32),
        "sparse, 2M nonzeros: more rows": lambda f: sparse(20_000 * f, 0.005),
        "sparse, 2M nonzeros: denser": lambda f: sparse(20_000, 0.005 * f),
    }.items():
        small, large = (iteration_seconds(make(f), 20, tol=0, max_iter=12)[0] for f in (1, 10))
        row(label, 1e3 * small, 1e3 * large, large / small)


def limits(_):
    """An iteration against what this machine can read and multiply."""
    from conefactor.kernels.runtime.threads import parallel_map

    rng = np.random.default_rng(0)
    X, square = rng.random((100_000, 2000), np.float32), rng.random((4000, 4000), np.float32)
    bandwidth = X.nbytes / timed(lambda: parallel_map(np.max, np.array_split(X, 16)))[0]
    rate = len(square) ** 3 / timed(lambda: square @ square, 2)[0]
    print(f"\nReading: {bandwidth / 1e9:.0f} GB/s. BLAS: {rate / 1e9:.0f} G multiply-adds/s.")
    header("k, on 100,000 x 2,000", "iteration, ms", "two reads of X, ms", "two products, ms")
    for k in 4, 32, 128:
        seconds = iteration_seconds(X, k, tol=0, max_iter=6)[0]
        row(k, 1e3 * seconds, 2e3 * X.nbytes / bandwidth, 2e3 * X.size * k / rate)


def outside(folder):
    """The work before a fit's first iteration and after its last, on 100 million nonzeros."""
    X = scipy.sparse.vstack([load(folder, "pbmc3k")] * 44, format="csr")
    X.data += np.random.default_rng(0).random(X.nnz, np.float32) < 0.1
    header("loss", "k", "iteration, s", "before, in iterations", "after")
    for loss, k, limit in ("frobenius", 10, 15), ("frobenius", 30, 15), ("kl", 10, 6):
        conefactor.factorize(X[:3000], k, loss=loss, max_iter=2)
        times = [time.perf_counter()]

        def clock(*_, times=times):
            times.append(time.perf_counter())

        conefactor.factorize(X, k, loss=loss, max_iter=limit, progress=clock)
        clock()
        first, *middle, last = np.diff(times)
        step = float(np.median(middle))
        row(loss, k, step, f"{first / step - 1:.1f}", f"{last / step:.1f}")


PARTS = {"race": race, "other": partial(race, cases=OTHER, with_rcppml=False), "curves": curves}
PARTS |= {"weights": weights, "growth": growth, "limits": limits, "outside": outside}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for part in sys.argv[2:] or PARTS:
        PARTS[part](sys.argv[1])
