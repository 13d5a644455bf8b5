from fractions import Fraction

import numpy as np

from conefactor.clock import Clock
from conefactor.exact import matrices
from conefactor.exact.search.newton import Equations
from conefactor.exact.search.term_rounding import round_factors
from conefactor.exact.search.terms import search
from conefactor.geometry.exact_input import read_entries
from conefactor.kernels.cones.descent import descend


def test_one_sweep_is_exact_weighted_coordinate_descent():
    rng = np.random.default_rng(0)
    X, weights, U, H = (rng.random(shape) for shape in [(5, 7), (5, 7), (3, 5), (3, 7)])
    got = U.copy(), H.copy()
    error, _ = descend(X, X.T.copy(), weights, weights.T.copy(), *got, np.inf, 0.0, 1)
    for Y, w, G, F in ((X, weights, U, H), (X.T, weights.T, H, U)):
        for t in range(3):
            F[t] = np.maximum(F[t] + G[t] @ (w * (Y - G.T @ F)) / (G[t] ** 2 @ w), 0)
    assert np.allclose(np.hstack(got), np.hstack([U, H]))
    assert np.isclose(error**2, np.sum(weights * (X - U.T @ H) ** 2))


def test_the_normal_matrix_is_that_of_the_jacobian():
    rng = np.random.default_rng(0)
    equations, F = Equations.of(rng.random((4, 5))), rng.random((9, 3))
    free = rng.random(F.shape) < 0.7
    units = np.eye(F.size)[free.ravel()].reshape(-1, *F.shape)
    J = np.array([(equations.residual(F) - equations.residual(F + unit)).ravel() for unit in units])
    assert np.allclose(equations.normal_matrix(F, free), J * equations.weights.ravel() @ J.T)


def test_the_search_is_repeatable_and_exact():
    X = matrices.regular_polygon(16)
    first, again = (next(filter(None, search(read_entries(X), 8, Clock()))) for _ in range(2))
    assert np.array_equal(first[0], again[0])
    assert min(first[0].min(), first[1].min()) >= 0
    assert np.linalg.norm(X - first[0] @ first[1]) < 1e-9 * np.linalg.norm(X)


def test_a_heptagon_without_symmetry_gets_six_rational_terms():
    slopes = [Fraction(t, 41) for t in (-170, -53, -19, 2, 23, 61, 140)]
    X = matrices.slack_matrix([[2 * t / (1 + t * t), (1 - t * t) / (1 + t * t)] for t in slopes])
    exact, clock = read_entries(X), Clock(60)
    rounded = (round_factors(exact, *pair, clock) for pair in search(exact, 6, clock) if pair)
    W, H = next(filter(None, rounded))
    assert np.array_equal(W @ H, X)
    assert W.shape[1] == 6
    assert min(W.min(), H.min()) >= 0
