"""Each kernel against its plain NumPy counterpart, at sizes on both sides of a tile's edge."""

import os
import subprocess
import sys
from unittest import mock

import numpy as np
import pytest
import scipy.optimize
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from reference import divergence, gradient_parts

from conefactor.kernels.cpu import sparse_product, sparse_transpose
from conefactor.kernels.cpu.columns import column_sums
from conefactor.kernels.cpu.csr import Rows, is_canonical
from conefactor.kernels.cpu.lane_pivoting import pivot_rows
from conefactor.kernels.cpu.row_solver import RowProblem
from conefactor.kernels.device import CPU
from conefactor.matrix.prepare import prepare
from conefactor.model.losses import FROBENIUS, beta_divergence

SIDES = st.sampled_from([1, 2, 15, 17, 33, 64, 65, 130])
RANKS = st.sampled_from([1, 2, 5, 6, 11, 17, 70])
ORDERS = st.sampled_from(["CC", "CF", "FC", "FF"])
SEEDS = st.integers(0, 2**32 - 1)
DTYPES = pytest.mark.parametrize("dtype", [np.float32, np.float64])


def assert_close(got, wanted, dtype):
    slack = 300 * np.finfo(dtype).eps
    wanted = np.asarray(wanted)
    np.testing.assert_allclose(got, wanted, rtol=slack, atol=slack * np.abs(wanted).max())


def stored(X, form, dtype, weights=None):
    """X in a storage, scaled as the storage scales it, with NaN where it is missing."""
    options = {"missing": "zeros" if form == "observed" else "nan", "weights": weights}
    A = X.astype(dtype, order=form) if form in "CF" else scipy.sparse.csr_array(X.astype(dtype))
    data = prepare(A, **options)
    seen = np.where(X > 0, X, np.nan) if form == "observed" else X
    return data.matrix, seen.astype(dtype).astype(float) * data.stats.scale


@DTYPES
@pytest.mark.parametrize("form", ["C", "F", "sparse"])
@given(SIDES, SIDES, RANKS, SEEDS)
def test_products(dtype, form, m, n, k, seed):
    rng = np.random.default_rng(seed)
    matrix, X = stored(rng.random((m, n)) * (rng.random((m, n)) < 0.6), form, dtype)
    for A, B in (matrix, X), (matrix.T, X.T):
        V = rng.random((B.shape[1], k)).astype(dtype, order="CF"[seed % 2])
        assert_close(A.matmul(V), B @ V, dtype)
        assert_close(A.row_sums(2), (B * B).sum(axis=1), float)
    assert_close(matrix.squares, (X * X).sum(), float)


@given(SIDES, SIDES, st.sampled_from([0, 0.05, 0.9]), st.integers(1, 5), SEEDS)
def test_the_transpose_is_scipys_on_any_number_of_threads(m, n, density, threads, seed):
    A = scipy.sparse.random_array((m, n), density=density, format="csr", rng=seed)
    X = Rows(A.data, A.indptr.astype(np.int64), A.indices.astype(np.int32), 2 * A.data)
    with mock.patch.object(sparse_transpose, "thread_count", return_value=threads):
        got, wanted = sparse_transpose.transpose(X, n), A.tocsc()
    for own, theirs in zip(
        got, (wanted.data, wanted.indptr, wanted.indices, 2 * wanted.data), strict=True
    ):
        np.testing.assert_array_equal(own, theirs)


@pytest.mark.parametrize("form", [scipy.sparse.csr_array, scipy.sparse.csc_array])
@pytest.mark.parametrize("k", [3, 70])
def test_a_long_factor_is_scattered_with_no_transpose(form, k, monkeypatch):
    monkeypatch.setattr(sparse_product, "CACHE", 0)
    rng = np.random.default_rng(0)
    X, W = rng.random((3000, 20)) * (rng.random((3000, 20)) < 0.3), rng.random((3000, k))
    X[:5] = X[-5:] = 0
    data = prepare(form(X))
    assert sparse_product.scatters_better(np.count_nonzero(X), 20, W)
    assert_close(data.matrix.T.matmul(W), X.T @ W * data.stats.scale, float)


@DTYPES
@pytest.mark.parametrize("form", ["C", "F", "sparse", "observed"])
@given(SIDES, SIDES, RANKS, st.sampled_from([0, 0.5, 1, 1.5, 2, 3]), st.booleans(), SEEDS)
def test_gradients_and_divergence(dtype, form, m, n, k, beta, gaps, seed):
    rng = np.random.default_rng(seed)
    X = (rng.random((m, n)) + 0.01) * (rng.random((m, n)) < (0.7 if beta else 2))
    X[0, 0] = 1
    loss = beta_divergence(beta)
    matrix, X = stored(np.where((X < 0.1) & gaps & (form != "observed"), np.nan, X), form, dtype)
    W, V = (rng.uniform(0.1, 1, (length, k)).astype(dtype) / k**0.5 for length in (m, n))
    for A, B, F, other in (matrix, X, W, V), (matrix.T, X.T, V, W):
        pulls, pushes, lost = A.gradient_parts(F, other, loss, True)
        wanted = gradient_parts(B, F, other, beta)
        assert_close(pulls, wanted[0], dtype)
        assert_close(np.broadcast_to(pushes, pulls.shape), wanted[1], dtype)
        reference = divergence(B, F.astype(float) @ other.T, beta)
        slack = 100 * float(np.finfo(dtype).eps) * m * n
        assert lost == pytest.approx(reference, rel=1e-5, abs=slack)
        assert A.divergence(F, other, loss) == pytest.approx(reference, rel=1e-5, abs=slack)


@pytest.mark.parametrize("form", ["C", "sparse", "observed"])
@given(SIDES, SIDES, SEEDS)
def test_weighted_residual_product(form, m, n, seed):
    rng = np.random.default_rng(seed)
    weights = rng.uniform(0.1, 1, (m, n))
    matrix, X = stored(rng.random((m, n)) + 0.1, form, float, weights)
    W, V, U = rng.random((m, 3)), rng.random((n, 3)), rng.random((n, 7))
    residual = weights / weights.max() * (X - W @ V.T)
    product, lost = matrix.residual_product(W, V, U, FROBENIUS, True)
    np.testing.assert_allclose(product, residual @ U, atol=1e-11)
    assert lost == pytest.approx((residual * (X - W @ V.T)).sum() / 2)


@DTYPES
@given(SIDES, RANKS, st.integers(0, 2), ORDERS, SEEDS)
def test_sweep(dtype, m, k, fixed, orders, seed):
    rng = np.random.default_rng(seed)
    V = rng.random((2 * k + 5, k)) ** 4
    F, P, G = rng.random((m, k)).astype(dtype), (rng.random((m, len(V))) @ V).astype(dtype), V.T @ V
    best = F.astype(float)
    for c in range(fixed, k):
        best[:, c] = np.maximum(best[:, c] - (best @ G[c] - P[:, c] + 0.1) / G[c, c], 0)
    wanted = np.maximum(best + 0.5 * (best - F), 0)
    new, gram, cross = CPU.sweep(F.copy(orders[0]), P.copy(orders[1]), G, 0.1, fixed, 1, 0.5)
    np.testing.assert_allclose(new, wanted, atol=1000 * np.finfo(dtype).eps)
    assert_close(gram, new.T.astype(float) @ new, dtype)
    assert_close(cross, (new.astype(float) * P).sum(), dtype)


@DTYPES
@given(SIDES, RANKS, ORDERS, SEEDS)
def test_sums_down_columns(dtype, m, k, orders, seed):
    rng = np.random.default_rng(seed)
    F, earlier = (rng.random((m, k)).astype(dtype, order=order) for order in orders)
    change = F.astype(float) - earlier
    wanted = [(A * B).sum(axis=0) for A, B in [(F.astype(float), F), (F, change), (change, change)]]
    assert_close(CPU.column_changes(F, earlier), np.array(wanted), dtype)
    assert_close(column_sums(F), F.sum(axis=0, dtype=float), dtype)


@DTYPES
@given(SIDES, RANKS, st.sampled_from("CF"), st.booleans(), SEEDS)
def test_multiplicative_step(dtype, m, k, order, one_row, seed):
    rng = np.random.default_rng(seed)
    F, above, below, last = (rng.uniform(0.1, 1, (m, k)).astype(dtype, order=order) for _ in "1234")
    below = below[:1] if one_row else below
    share = 0.5 * (F - last) / F
    wanted = F * (above / (below + 0.1 + 0.2 * F)) ** 0.7
    wanted = np.where(share > 0, wanted * (1 + share), wanted / (1 - share))
    assert_close(CPU.multiply(F, above, below, 0.1, 0.2, 0.7, 1e-16, last, 0.5), wanted, dtype)


def swept(X, W, V, beta, weights, linear, fixed):
    """One sweep of ``row_descent``, entry by entry."""
    W, weights, X = W.astype(float), np.where(np.isnan(X), 0, weights), np.nan_to_num(X)
    for c in range(fixed, W.shape[1]):
        Y, v = W @ V.T.astype(float), V[:, c]
        above, below = weights * X * Y ** (beta - 2), weights * Y ** (beta - 1)
        exact = (2 - beta) * above + (beta - 1) * below
        curvature = np.maximum(exact, 0.1 * below * (beta != 1)) / Y @ (v * v)
        N, D = above @ v, below @ v + linear
        pole = (beta < 2) * (v / Y * (weights * X > 0)).max(axis=1)
        with np.errstate(all="ignore"):
            up = (N - D) / curvature * np.where(pole > 0, N / D, 1)
            down = (N - D) / (curvature + 1.001 * pole * (D - N))
        W[:, c] = np.maximum(W[:, c] + np.where(N > D, up, down), 0)
    return W


@DTYPES
@pytest.mark.parametrize("form", ["C", "F", "sparse", "observed"])
@given(SIDES, st.sampled_from([2, 17, 70, 600]), RANKS, st.sampled_from([0, 1, 2]), SEEDS)
def test_coordinate_descent(dtype, form, m, n, k, beta, seed):
    rng = np.random.default_rng(seed)
    density = rng.random((m, 1)) if beta else 2  # rows of every length
    X = (rng.random((m, n)) + 0.1) * (rng.random((m, n)) < density)
    X[0, 0] = 1
    weights = rng.uniform(0.1, 1, (m, n)) if seed % 2 else None
    with mock.patch("conefactor.matrix.prepare.SMALL", 0):  # so that float32 weights are kept
        matrix, X = stored(X, form, dtype, weights)
    weights = 1.0 if weights is None else weights / weights.max()
    W, V = (rng.uniform(0.1, 1, (length, k)).astype(dtype) / k**0.5 for length in (m, n))
    W[:, 1::2] *= rng.random((m, 1)) < 0.2
    loss, fixed = beta_divergence(beta), 1  # which keeps the model positive
    problem = RowProblem(loss, loss.steep, np.full((1, k), 0.05), np.zeros(k), 1, fixed)
    moved, lost = matrix.descend(W, V, problem, True)
    slack = 1e4 * float(np.finfo(dtype).eps)
    np.testing.assert_allclose(moved, swept(X, W, V, beta, weights, 0.05, fixed), atol=slack)
    before, after = (divergence(X, F.astype(float) @ V.T, beta, weights) for F in (W, moved))
    assert lost == pytest.approx(before, rel=1e-5, abs=slack)
    assert after + 0.05 * moved.sum() <= before + 0.05 * W.sum() + slack or beta == 0


@given(RANKS, st.floats(0, 0.999), st.booleans(), SEEDS)
def test_least_squares_matches_scipy(k, likeness, warm, seed):
    rng = np.random.default_rng(seed)
    V = likeness * rng.random((k + 3, 1)) + (1 - likeness) * rng.random((k + 3, k))
    X = rng.random((9, k + 3))
    W, failures = CPU.solve_rows(X @ V, V.T @ V, rng.random((9, k)) if warm else None)
    assert failures == 0
    assert W.min() >= 0
    errors = [scipy.optimize.nnls(V, x)[1] for x in X]
    np.testing.assert_allclose(np.linalg.norm(X - W @ V.T, axis=1), errors, rtol=1e-7)


def test_kernels_for_processors_without_wide_vectors(tmp_path):
    script = """
from unittest import mock

import numpy as np, conefactor
from conefactor.kernels.runtime.simd import TILE_BYTES
X = np.random.default_rng(0).random((333, 111))
fit = conefactor.factorize(X, 6)
assert TILE_BYTES == 64
print(np.linalg.norm(X - fit.W @ fit.H) / np.linalg.norm(X), fit.relative_error)
"""
    generic = {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path)}
    output = subprocess.check_output([sys.executable, "-c", script], env=os.environ | generic)
    measured, reported = map(float, output.split())
    assert measured == pytest.approx(reported, rel=1e-9)
    assert measured < 0.48


@pytest.mark.parametrize("k", [3, 41])
def test_products_too_large_for_the_cache(k):
    rng = np.random.default_rng(0)
    matrix, X = stored(rng.random((530, 4200)), "C", np.float32)
    for A, B in (matrix, X), (matrix.T, X.T):
        V = rng.random((B.shape[1], k), np.float32)
        assert_close(A.matmul(V), B @ V, np.float32)


@given(
    st.lists(st.lists(st.integers(-1, 6), max_size=3), min_size=1, max_size=6), st.integers(1, 6)
)
def test_canonical_rows_ascend_within_the_matrix(rows, block):
    starts = np.cumsum([0, *map(len, rows)])
    columns = np.array([j for row in rows for j in row], np.int32)
    wanted = all(row == sorted({*row} & {*range(6)}) for row in rows)
    with mock.patch("conefactor.kernels.cpu.csr.block_size", return_value=block):
        assert is_canonical(starts, columns, 6) == wanted
        assert not is_canonical(np.insert(starts, 1, 10**9), columns, 6)


@pytest.mark.parametrize("k", [1, 4, 12, 32])
def test_pivoting_by_lanes_solves_ordinary_rows_by_itself(k):
    rng = np.random.default_rng(k)
    V, X, W = rng.random((4 * k, k)) ** 3, rng.normal(1, 2, (21, 4 * k)), np.zeros((21, k))
    assert not len(pivot_rows(X @ V, V.T @ V, W))
    np.testing.assert_allclose(W, [scipy.optimize.nnls(V, x)[0] for x in X], atol=1e-10)
