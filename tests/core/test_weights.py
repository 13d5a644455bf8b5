import numpy as np
import pytest
import scipy.optimize
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from reference import counts, divergence, optimality_gap, planted

from conefactor import factorize, solve_weights

BETAS = st.sampled_from([2, 1, 0, 0.5, 1.5, 3, -1])


@given(BETAS, st.integers(1, 20), st.booleans(), st.booleans(), st.integers(0, 2**32 - 1))
def test_optimality_conditions_hold(beta, k, weighted, penalised, seed):
    rng = np.random.default_rng(seed)
    X, H = rng.random((12, 25)) ** 2 + 0.01, rng.random((k, 25)) ** 2 + 0.01
    weights = rng.random(X.shape) * (rng.random(X.shape) < 0.8) * 9 if weighted else None
    penalty = {"l1": 0.3, "l2": 0.2} if penalised else {}
    W = solve_weights(X, H, loss=beta, weights=weights, shrink=False, **penalty)
    assert W.min() >= 0
    assert optimality_gap(X, W, H, beta, weights if weighted else 1, **penalty) < 1e-4


def test_it_agrees_with_scipy():
    X, _, H = planted(50, 40, 8, noise=0.5)
    wanted = [scipy.optimize.nnls(H.T, x)[0] for x in X]
    np.testing.assert_allclose(solve_weights(X, H), wanted, atol=1e-11)


@pytest.mark.parametrize("beta", [2, 1, 0.5])
@pytest.mark.parametrize("dependent", [False, True])
def test_a_row_does_not_depend_on_its_batch_or_storage(beta, dependent):
    X, H = counts(70, 50, 4) * np.logspace(-6, 6, 70)[:, None], planted(70, 50, 4)[2]
    H = np.vstack([H, H[0], H[1] + H[2]]) if dependent else H
    together = solve_weights(scipy.sparse.csr_array(X), H, loss=beta)
    for x, w in zip(X[::7], together[::7], strict=True):
        np.testing.assert_allclose(solve_weights([x], H, loss=beta)[0], w, atol=1e-3 * w.max())


@pytest.mark.parametrize("beta", [1, 1.5])
@pytest.mark.parametrize(("unit", "l1"), [(1, 0), (1e-8, 0), (1e100, 0), (1, 0.3), (1, 1e45)])
def test_many_dense_rows_get_the_weights_that_each_gets_alone(beta, unit, l1):
    X, H = counts(200, 50, 4) * np.logspace(-25, 5, 200)[:, None] * unit, planted(9, 50, 4)[2]
    X[3] = H[:, 7] = 0
    together = solve_weights(X, H / unit, loss=beta, l1=l1)
    for x, w in zip(X[3::9], together[3::9], strict=True):
        alone = solve_weights([x], H / unit, loss=beta, l1=l1)[0]
        np.testing.assert_allclose(alone, w, atol=1e-5 * w.max() + 1e-12 * unit * x.max())


@pytest.mark.parametrize("beta", [2, 1, 1.5])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_fit_ends_with_this_solve(beta, dtype):
    X = counts(300, 150, 8).astype(dtype)
    fit = factorize(X, 8, loss=beta)
    np.testing.assert_allclose(solve_weights(X, fit.H, loss=beta), fit.W, atol=2e-5 * fit.W.max())


def test_where_the_loss_is_not_convex_a_fit_ends_no_worse_than_this_solve():
    X = counts(300, 150, 8)
    fit = factorize(X, 8, loss=0.5)
    afresh = divergence(X, solve_weights(X, fit.H, loss=0.5) @ fit.H, 0.5)
    assert fit.divergence <= afresh * (1 + 1e-8)


@pytest.mark.parametrize("beta", [2, 1])
def test_features_and_components_that_are_all_zero_are_ignored(beta):
    X, _, H = planted(10, 12, 3, noise=0.2)
    padded = np.pad(H, ((0, 1), (0, 2)))
    W = solve_weights(np.pad(X, ((0, 1), (0, 2)), constant_values=(0, 0)), padded, loss=beta)
    unseen = solve_weights(np.hstack([X, np.ones((10, 2))]), padded, loss=beta)
    wanted = np.pad(solve_weights(X, H, loss=beta), ((0, 1), (0, 1)))
    np.testing.assert_allclose(W, wanted, atol=1e-6)
    np.testing.assert_allclose(unseen, wanted[:-1], atol=1e-6)


@pytest.mark.filterwarnings("error")
def test_rows_of_a_very_wide_range_converge_without_convexity():
    rng = np.random.default_rng(0)
    X = planted(150, 200, 12)[0] * rng.lognormal(0, 3, (150, 200))
    fit = factorize(X, 12, loss="is")
    assert optimality_gap(X, fit.W, fit.H, 0) < 1e-3


@pytest.mark.parametrize("rows", [1, 100])
@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
def test_a_tiny_weight_that_alone_explains_a_count_is_kept(rows, form):
    H = np.array([[1.0] * 199 + [0], [0] * 199 + [1]])
    W = np.tile([20000.0, 1], (rows, 1))
    np.testing.assert_allclose(solve_weights(form(W @ H), H, loss="kl"), W, rtol=1e-3)


@pytest.mark.parametrize("beta", [1, 1.5])
@pytest.mark.parametrize("faint", [1e-16, 1e-20, 1e-50])
def test_a_faint_row_among_many_gets_its_weights(beta, faint):
    rng = np.random.default_rng(0)
    W, H = rng.random((100, 3)), rng.random((3, 120))
    W[0] *= faint
    errors = abs(solve_weights(W @ H, H, loss=beta) - W)
    assert (errors.max(axis=1) < 1e-5 * W.max(axis=1)).all()
