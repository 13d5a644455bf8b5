"""Each heuristic that saves iterations still does. ``benchmarks/heuristics.py`` times them all."""

import numpy as np
import pytest
from reference import counts, planted
from sklearn.datasets import load_digits, load_sample_image
from sklearn.feature_extraction.image import extract_patches_2d

from conefactor import factorize
from conefactor.fit.moves import splits
from conefactor.matrix.prepare import prepare
from conefactor.model import Factors, Model
from conefactor.model.losses import LOSSES

DIGITS = load_digits().data[:500]
COUNTS = counts(200, 180, 9, 1)
MIXTURES = planted(300, 80, 5, noise=0.01)[0]


def iterations(X, k, **options):
    """Of six fits, with no moves, so that all sides are likely to find the same minima."""
    return sum(factorize(X, k + more, **options).n_iter for more in range(-2, 4))


@pytest.mark.parametrize(
    ("target", "off", "X", "k", "options"),
    [
        ("rules.hals.SWEEPS", 1, DIGITS, 10, {}),
        ("extrapolation.Extrapolation.next", lambda *_: 0.0, DIGITS, 10, {}),
        ("extrapolation.Extrapolation.next", lambda *_: 0.0, DIGITS, 10, {"loss": "kl"}),
        ("extrapolation._shrinkage", lambda *_: 1.0, COUNTS, 9, {"loss": "kl"}),
        ("rules.cd.SWEEPS", 1, DIGITS, 10, {"loss": "kl"}),
        ("init.warm_up.WARM_UP_ITERATIONS", 0, COUNTS, 9, {"loss": "kl"}),
        ("init.warm_up.CLOSE", 0, MIXTURES, 5, {"loss": "kl"}),
        ("init.initialize._balance", lambda *_: None, DIGITS, 7, {"l2": (10.0, 0.01)}),
    ],
)
def test_it_saves_iterations(target, off, X, k, options, monkeypatch):
    monkeypatch.setattr("conefactor.fit.trials._tries", lambda *_: 0)
    with_it = iterations(X, k, **options)
    monkeypatch.setattr(f"conefactor.fit.{target}", off)
    assert iterations(X, k, **options) > 1.05 * with_it


def test_a_close_fit_starts_in_nearly_the_right_basis(monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.dirichlet(np.full(6, 0.3), 400) @ (0.5 + rng.random((6, 90)))
    X *= 1 + 0.003 * rng.standard_normal(X.shape)
    with_it = factorize(X, 6).n_iter
    monkeypatch.setattr("conefactor.fit.init.CLOSE", 0)
    assert factorize(X, 6).n_iter > 1.5 * with_it


def test_a_shared_background_is_not_left_to_one_component(monkeypatch):
    image = load_sample_image("china.jpg")
    X = extract_patches_2d(image, (8, 8), max_patches=2000, random_state=0).reshape(2000, -1)
    with_it = np.array([factorize(X, k).divergence for k in (8, 10, 12)])
    monkeypatch.setattr("conefactor.fit.init.MOST_ROTATED", 0)
    without = np.array([factorize(X, k).divergence for k in (8, 10, 12)])
    assert (with_it / without).mean() < 0.995


def test_a_low_rank_copy_takes_most_iterations_and_costs_no_accuracy(monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.poisson(rng.gamma(0.6, 1, (1500, 20)) @ rng.gamma(0.6, 1, (20, 400)) * 3).astype(float)
    fits = [factorize(X, k) for k in (6, 8, 10)]
    monkeypatch.setattr("conefactor.fit.init.low_rank.SMALLER", np.inf)
    without = [factorize(X, k) for k in (6, 8, 10)]
    assert sum(fit.n_iter for fit in fits) < 0.7 * sum(fit.n_iter for fit in without)
    for fit in fits:
        later = factorize(X, len(fit.H), init=(fit.W, fit.H), tol=1e-8)
        assert fit.converged
        assert fit.divergence < 1.0002 * later.divergence


@pytest.mark.parametrize("loss", ["frobenius", "kl"])
def test_the_best_split_is_of_the_component_that_holds_two(loss):
    rng = np.random.default_rng(0)
    W, V = np.kron(np.eye(4), np.ones((30, 1))), np.kron(np.eye(4), np.ones((20, 1)))
    X = prepare(rng.poisson(W @ V.T * 9) / 16)
    merged = Factors(W[:, [0, 1, 2]] + W[:, [3]] * [0, 1, 0], V[:, :3] + V[:, [3]] * [0, 1, 0])
    merged.W[:] *= np.array([1, 0.5, 1]) * 9 / 16 * X.stats.scale
    best = splits(X.matrix, merged, Model(LOSSES[loss]), 2, rng)[0]
    assert best.whole == 1
    assert abs(best.a[30:60].mean() - best.a[90:].mean()) > 1.5


def test_moves_find_lower_minima(monkeypatch):
    matrices = np.split(load_digits().data[:1500], 6)
    with_them = np.array([factorize(X, 8, loss="kl").divergence for X in matrices])
    monkeypatch.setattr("conefactor.fit.trials._tries", lambda *_: 0)
    without = np.array([factorize(X, 8, loss="kl").divergence for X in matrices])
    assert (with_them / without).mean() < 0.999
    assert (with_them / without).max() < 1.001
