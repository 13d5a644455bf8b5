"""The terms of ``conefactor.constraints``, and penalties on one factor alone."""

import numpy as np
import pytest
import scipy.optimize
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from reference import counts, divergence, gradient_parts
from sklearn.isotonic import isotonic_regression

import conefactor
from conefactor import ConefactorWarning, InputError, factorize, solve_weights
from conefactor.constraints import MinVolume, Smooth, Sparse, SumToOne, Unimodal
from conefactor.model.constraints.simplex import on_simplex

BETAS = pytest.mark.parametrize("beta", [2, 1])
FORMS = pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])


def peaks(m=40, n=25, k=3):
    rng = np.random.default_rng(0)
    W = np.exp(-(((np.arange(m)[:, None] - np.linspace(8, m - 8, k)) / 6) ** 2))
    return rng.poisson(60 * (W + 0.01) @ rng.gamma(1, 1, (k, n))).astype(float)


def is_unimodal(F, slack=0.0):
    steps, tops = np.diff(F, axis=0), F.argmax(axis=0)
    return (np.where(np.arange(len(steps))[:, None] < tops, steps, -steps) >= -slack).all()


def slopes(X, W, V, beta):
    numerator, denominator = gradient_parts(X, W, V, beta)
    return denominator - numerator


@given(st.integers(1, 12), st.integers(0, 2**32 - 1))
def test_the_unimodal_projection_is_the_best_pair_of_isotonic_ones(n, seed):
    rng = np.random.default_rng(seed)
    x, u = rng.standard_normal(n), rng.random(n) + 0.1

    def isotonic(part, rising):
        own = {"sample_weight": u[part], "y_min": 0, "increasing": rising}
        return isotonic_regression(x[part], **own) if len(x[part]) else []

    fits = [np.r_[isotonic(slice(i), True), isotonic(slice(i, n), False)] for i in range(n + 1)]
    found = Unimodal().column(x, u)
    assert is_unimodal(found[:, None])
    assert u @ (found - x) ** 2 == pytest.approx(min(u @ (fit - x) ** 2 for fit in fits))


@given(st.integers(1, 8), st.integers(0, 2**32 - 1))
def test_the_simplex_projection_meets_its_conditions(n, seed):
    rng = np.random.default_rng(seed)
    A, weights = 3 * rng.standard_normal((4, n)), rng.lognormal(0, 2, (4, n))
    F = on_simplex(A, weights, 1.0)
    pulls = weights * (F - A)
    np.testing.assert_allclose(F.sum(axis=1), 1)
    np.testing.assert_allclose(F * (pulls - pulls.min(axis=1, keepdims=True)), 0, atol=1e-8)


@BETAS
@FORMS
def test_abundances_are_at_a_minimum(beta, form):
    X = peaks()
    fit = factorize(form(X), 3, loss=beta, on_W=SumToOne(), tol=1e-7)
    np.testing.assert_allclose(fit.W.sum(axis=1), 1)
    W = solve_weights(form(X), fit.H, loss=beta, on_W=SumToOne())
    np.testing.assert_allclose(W, fit.W, atol=1e-4)
    for x, w in zip(X[::8], W[::8], strict=True):
        best = scipy.optimize.minimize(
            lambda w, x=x: divergence(x, w @ fit.H, beta) / x.sum(),
            np.full(3, 1 / 3),
            bounds=[(1e-9, 1)] * 3,
            constraints=scipy.optimize.LinearConstraint(np.ones(3), 1, 1),
            tol=1e-12,
        )
        assert divergence(x, w @ fit.H, beta) / x.sum() <= best.fun * (1 + 1e-5)


@BETAS
def test_components_that_sum_to_one_cost_nothing(beta):
    X = counts(60, 40, 3, 5)
    fit = factorize(X, 3, loss=beta, on_H=SumToOne())
    np.testing.assert_allclose(fit.H.sum(axis=1), 1)
    assert fit.divergence < 1.001 * factorize(X, 3, loss=beta).divergence


@BETAS
@FORMS
def test_unimodal_profiles_are_at_a_minimum(beta, form):
    X = np.vstack((peaks(), peaks()[::-1]))
    fit = factorize(form(X), 3, loss=beta, on_W=Unimodal(2), tol=1e-6)
    assert is_unimodal(fit.W[:40])
    assert is_unimodal(fit.W[40:])
    assert fit.divergence < 1.15 * factorize(X, 3, loss=beta).divergence
    # Each run of equal values is free to move as one, so its slope is zero.
    pulls = slopes(X, fit.W, fit.H.T, beta) * fit.W
    for w, pull in zip(fit.W.T, pulls.T, strict=True):
        pooled = np.bincount(np.cumsum(np.r_[0, np.diff(w) != 0]), pull)
        assert abs(pooled).max() < 2e-3 * fit.divergence


@BETAS
def test_a_shape_and_sums_together(beta):
    X = peaks()
    fit = factorize(X.T, 3, loss=beta, on_H=[Unimodal(), SumToOne()])
    assert is_unimodal(fit.H.T)
    np.testing.assert_allclose(fit.H.sum(axis=1), 1)
    assert fit.divergence < 1.02 * factorize(X.T, 3, loss=beta, on_H=Unimodal()).divergence
    closed = factorize(
        X / X.sum(axis=1)[:, None], 3, loss=beta, on_W=[SumToOne(), Unimodal()], max_iter=20
    )
    np.testing.assert_allclose(closed.W.sum(axis=1), 1)
    assert is_unimodal(closed.W, 0.01)


@BETAS
@pytest.mark.parametrize("linked", [False, True])
def test_smooth_weights_are_at_a_minimum(beta, linked):
    X, H = peaks(), factorize(peaks(), 3, loss=beta).H
    links = np.eye(40, k=1) + np.eye(40, k=-1) + linked * (np.eye(40, k=7) + np.eye(40, k=-7))
    W = solve_weights(
        X, H, loss=beta, on_W=Smooth(3.0, scipy.sparse.csr_array(links) if linked else None)
    )
    pulls = slopes(X, W, H.T, beta) + 3 * (np.diag(links.sum(axis=1)) - links) @ W
    assert pulls.min() > -1e-3
    assert abs(pulls * W).max() < 1e-3


@BETAS
def test_the_least_volume_finds_corners_that_no_sample_reaches(beta):
    rng = np.random.default_rng(0)
    W, H = rng.dirichlet(np.ones(3), 1500), 300 * (rng.random((3, 40)) + 0.2)
    Y = W[W.max(axis=1) < 0.8] @ H
    X = rng.poisson(Y * 10) / 10
    fit = factorize(X, 3, loss=beta, on_W=SumToOne(), on_H=MinVolume())
    gaps = np.linalg.norm(fit.H[:, None] - H, axis=2).min(axis=0)
    assert (gaps < 0.02 * np.linalg.norm(H, axis=1)).all()


@BETAS
@pytest.mark.parametrize("on_W", [True, False])
def test_a_penalty_on_one_factor_bites(beta, on_W):
    X = counts(80, 60, 5, 3)
    weak, strong = (
        factorize(X, 5, loss=beta, l1=(s, 0) if on_W else (0, s), tol=1e-6) for s in (0.01, 2)
    )
    own, other = (strong.W, strong.H.T) if on_W else (strong.H.T, strong.W)
    np.testing.assert_allclose(np.linalg.norm(other, axis=0), 1, rtol=1e-4)
    assert (own < 1e-6).mean() > ((weak.W if on_W else weak.H) < 1e-6).mean() + 0.03
    pulls = slopes(X if on_W else X.T, own, other, beta) + 2
    assert abs(pulls * own).max() < 0.05
    assert (np.diff(strong.shares) <= 0).all()


def test_a_penalty_that_cannot_bite_says_so():
    X = counts(40, 30, 3)
    with pytest.warns(ConefactorWarning, match="Only W is penalised"):
        conefactor.NMF(3, alpha_W=0.01, alpha_H=0, tol=0.01).fit(X)
    with pytest.warns(ConefactorWarning, match="Only H is penalised"):
        factorize(X, 3, l1=(0, 1), method="hals", max_iter=3)
    H = factorize(X, 3, loss="kl", on_H=SumToOne()).H
    with pytest.warns(ConefactorWarning, match="only scales W"):
        solve_weights(X, H, loss="kl", l1=1)


@pytest.mark.parametrize("terms", [{"on_W": Unimodal()}, {"on_H": SumToOne()}])
def test_choosing_k_and_consensus_keep_them(terms):
    X = peaks(60, 50)
    assert conefactor.select_rank(X, range(1, 6), restarts=5, **terms).best == 3
    fit = conefactor.consensus(X, 3, restarts=3, **terms)
    assert is_unimodal(fit.W) if "on_W" in terms else np.allclose(fit.H.sum(axis=1), 1)


@pytest.mark.parametrize(
    ("term", "message"),
    [
        (lambda: Unimodal(0), "runs is 0"),
        (lambda: Unimodal(7), "do not make up the 40 entries"),
        (lambda: Unimodal([[20], [10, 10]]), "or their lengths"),
        (lambda: Sparse(1, [[1], [1, 2]]), "unequal lengths"),
        (lambda: Smooth(1, (40, 40)), "must be square"),
        (lambda: Smooth(-1), "strength is -1"),
        (lambda: Smooth(1, np.ones((3, 3))), "graph has 3 nodes"),
        (lambda: Smooth(1, -np.ones((40, 40))), "negative"),
        (lambda: Smooth(1, np.ones((40, 3))), "must be square"),
        (lambda: [SumToOne(), SumToOne()], "has 2 constraints"),
    ],
)
def test_bad_terms_are_named(term, message):
    with pytest.raises(InputError, match=message):
        factorize(peaks(), 3, on_W=term())


def test_sparse_weights_meet_their_optimality_conditions():
    rng = np.random.default_rng(0)
    W, H = rng.uniform(1, 2, (40, 4)) * (rng.random((40, 4)) < 0.5), rng.random((4, 30))
    X = np.abs(W @ H + 0.02 * rng.standard_normal((40, 30)))
    found = solve_weights(X, H, on_W=Sparse(0.02, faint=0.02))
    gradient = (found @ H - X) @ H.T + 0.02 / (found + 0.02)
    assert np.abs(np.minimum(found, gradient)).max() < 1e-3
    np.testing.assert_array_equal(found > 0, W > 0)
