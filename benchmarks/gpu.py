"""The GPU's speed, against the time to read X and against two PyTorch libraries.

    python -m benchmarks.gpu [dense] [peers] [sparse] [--rows 200000]

X is on the GPU before any clock starts, and every call is run once first to compile its kernels.
``peers`` needs torch, nmf-torch and torchnmf.
"""

import argparse
import time

import numpy as np

from benchmarks.measure import header, row, timed
from conefactor import factorize
from conefactor.kernels.cuda import gpu

K = 32
SLAB = 10_000  # rows


def waited(call, repeats=5):
    """The median seconds until the GPU has finished ``call()``, and its result."""

    def whole():
        result = call()
        gpu().xp.cuda.runtime.deviceSynchronize()
        return result

    whole()
    return timed(whole, repeats=repeats)


def dense_counts(m, n):
    """Poisson counts around a matrix of rank K, in float32."""
    xp = gpu().xp
    rng = xp.random.default_rng(0)
    H = rng.gamma(0.3, size=(K, n))
    X = xp.empty((m, n), np.float32)
    for i in range(0, m, SLAB):
        means = rng.gamma(0.3, size=(min(SLAB, m - i), K)) @ H
        X[i : i + SLAB] = rng.poisson(means, means.shape)
    return X


def sparse_counts(m, n, each):
    """So many entries to a row. The columns' frequencies fall off like those of words."""
    import cupyx.scipy.sparse

    xp = gpu().xp
    rng = xp.random.default_rng(0)
    edges = np.arange(each + 1) + (np.geomspace(1, n - each, each + 1) - 1).astype(int)
    lows = xp.asarray(edges[:-1])
    widths = xp.asarray(np.diff(edges))
    columns = (lows + rng.random((m, each)) * widths).astype(np.int32).ravel()
    values = xp.floor(-2 * xp.log(1 - rng.random(m * each))).astype(np.float32) + 1
    starts = xp.arange(m + 1, dtype=np.int32) * each
    return cupyx.scipy.sparse.csr_matrix((values, columns, starts), (m, n))


def iteration(X, loss):
    """The median seconds between two iterations. Each ends by waiting for its objective."""
    stamps = []

    def stamp(*_):
        stamps.append(time.perf_counter())

    factorize(X, K, loss=loss, max_iter=30, progress=stamp)
    return float(np.median(np.diff(stamps)))


def iterations(X, arrays, losses):
    read = waited(lambda: [array.max() for array in arrays])[0]
    header("loss", "one read, ms", "one iteration, ms", "reads", "whole fit, s", "iterations")
    for loss in losses:
        seconds, fit = waited(lambda loss=loss: factorize(X, K, loss=loss), repeats=3)
        each = iteration(X, loss)
        row(loss, 1e3 * read, 1e3 * each, each / read, seconds, fit.n_iter)


def loss_of(X, W, H, loss):
    """The loss in float64, computed apart from every solver."""
    xp = gpu().xp
    total = 0.0
    W = xp.asarray(W, np.float64)
    H = xp.asarray(H, np.float64)
    for i in range(0, len(X), SLAB):
        x = X[i : i + SLAB].astype(np.float64)
        y = W[i : i + SLAB] @ H
        if loss == "kl":
            total += float((x * xp.log(xp.where(x > 0, x / y, 1.0)) - x + y).sum())
        else:
            total += float(((x - y) ** 2).sum()) / 2
    return total


def race(X, loss, name, peer):
    """Our whole call, with about the fewest iterations that reach the peer's loss."""
    theirs, (W, H) = waited(peer, repeats=1)
    their_loss = loss_of(X, W, H, loss)
    limit = 4
    while True:
        fit = factorize(X, K, loss=loss, max_iter=limit, tol=0)
        if (reached := loss_of(X, fit.W, fit.H, loss)) <= their_loss or limit > 1000:
            break
        limit += limit // 4
    ours = waited(lambda: factorize(X, K, loss=loss, max_iter=limit, tol=0), repeats=3)[0]
    row(loss, name, theirs, ours, limit, reached / their_loss, theirs / ours)


def peers(X):
    import nmf
    import torch
    import torchnmf.nmf

    tensor = torch.from_dlpack(X)

    def hals():
        return nmf.run_nmf(tensor, K, algo="hals", use_gpu=True)[:2]

    def multiplicative():
        torch.manual_seed(0)
        model = torchnmf.nmf.NMF(tensor.shape, rank=K).cuda()
        model.fit(tensor, beta=1)
        return model.H.detach(), model.W.detach().T

    header("loss", "peer", "its s", "our s", "our iterations", "our loss / its", "times sooner")
    race(X, "frobenius", "nmf-torch hals", hals)
    race(X, "kl", "torchnmf", multiplicative)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["dense", "peers", "sparse"])
    parser.add_argument("--rows", type=int, default=200_000)
    parser.add_argument("--columns", type=int, default=5_000)
    options = parser.parse_args()
    m = options.rows
    n = options.columns
    xp = gpu().xp
    print(xp.cuda.runtime.getDeviceProperties(xp.cuda.runtime.getDevice())["name"].decode())
    if {"dense", "peers"} & set(options.parts):
        X = dense_counts(m, n)
        if "dense" in options.parts:
            print(f"\nDense, {m:,} x {n:,}, k={K}")
            iterations(X, [X], ["frobenius", "kl"])
        if "peers" in options.parts:
            peers(X)
    if "sparse" in options.parts:
        X = sparse_counts(5 * m, 10 * n, 100)
        print(f"\nSparse, {5 * m:,} x {10 * n:,}, {X.nnz:,} entries, k={K}")
        iterations(X, [X.data, X.indices], ["frobenius", "kl"])


if __name__ == "__main__":
    main()
