"""A fit that says "converged" is: an independent solver finds next to nothing left to do."""

import numpy as np
import pytest
import scipy.ndimage
import scipy.optimize
import scipy.sparse
from reference import counts, divergence, gradient_parts, planted
from sklearn.datasets import load_digits

from conefactor import NMF, MiniBatchNMF, consensus, factorize, load_factorization, solve_weights
from conefactor.files.labelled import LabelledMatrix
from conefactor.fit.init import STARTS
from conefactor.fit.precision import DOUBLE, Refinement
from conefactor.fit.stopping import Stopping
from conefactor.fit.trajectory import Trajectory, angles_between
from conefactor.kernels.device import CPU
from conefactor.model import Factors
from conefactor.separable.topic_fit import topic_fit


def going_on(X, fit, beta):
    """The share of the loss that L-BFGS-B gains from the fit, and the lowest cosine after it."""
    lengths = np.sqrt(np.linalg.norm(fit.W, axis=0) / np.linalg.norm(fit.H, axis=1))
    start = np.vstack((fit.W / lengths, fit.H.T * lengths))

    def objective(flat):
        W, V = np.split(flat.reshape(start.shape), [len(X)])
        parts = gradient_parts(X, W, V, beta), gradient_parts(X.T, V, W, beta)
        slopes = np.vstack([denominator - numerator for numerator, denominator in parts])
        return divergence(X, W @ V.T, beta), slopes.ravel()

    bounds = scipy.optimize.Bounds(0 if beta == 2 else 1e-10, np.inf)
    options = {"maxiter": 300, "ftol": 1e-13}
    end = scipy.optimize.minimize(
        objective, start.ravel(), jac=True, method="L-BFGS-B", bounds=bounds, options=options
    )
    V = end.x.reshape(start.shape)[len(X) :]
    cosines = np.vecdot(V.T, fit.H) / np.linalg.norm(V, axis=0) / np.linalg.norm(fit.H, axis=1)
    return 1 - end.fun / fit.divergence, cosines.min()


def images(rows=400):
    return load_digits().data[:rows]


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize("beta", [2, 1])
@pytest.mark.parametrize(("X", "k"), [(counts(200, 180, 9, 1), 8), (images(), 7)])
def test_converged_is_true(X, k, beta, form):
    fit = factorize(form(X), k, loss=beta)
    gain, cosine = going_on(X, fit, beta)
    assert (fit.stop_reason, fit.drifting) == ("converged", ())
    assert gain < 2e-4
    assert cosine > 0.99
    assert fit.kkt_residual < 4e-3 < factorize(form(X), k, loss=beta, max_iter=2).kkt_residual


def blurred_images():
    """Smooth rows with no zeros: many bases fit them alike."""
    rng = np.random.default_rng(0)
    return scipy.ndimage.gaussian_filter1d(rng.random((500, 80)) ** 2, 2.5, axis=1)


def test_a_flat_loss_is_named_with_the_components_that_drift(tmp_path):
    X = blurred_images()
    fit = factorize(X, 13)
    assert (fit.stop_reason, fit.converged) == ("flat", False)
    assert fit.drifting
    assert going_on(X, fit, 2)[0] < 0.01
    assert "flat loss" in fit.describe()
    fit.save(tmp_path / "fit")
    saved = load_factorization(tmp_path / "fit")
    assert (saved.drifting, saved.kkt_residual) == (fit.drifting, fit.kkt_residual)
    model = NMF(13).fit(X)
    assert (model.stop_reason_, *model.drifting_components_) == ("flat", *fit.drifting)


def test_consensus_and_minibatches_converge_too():
    X = counts(2500, 60, 6, 2)
    assert going_on(X, consensus(X, 5, restarts=3), 2)[0] < 2e-4
    model = MiniBatchNMF(5, batch_size=200).fit(X)
    assert model.stop_reason_ == "converged"
    again = factorize(X, 5, init=(None, model.components_), tol=1e-9)
    assert model.reconstruction_err_**2 / 2 < again.divergence * (1 + 2e-4)


def test_topics_are_a_converged_fit():
    X = counts(200, 180, 6, 1)
    matrix = LabelledMatrix(scipy.sparse.csr_array(X), None, tuple(map(str, range(180))), "counts")
    found = topic_fit(matrix, 6, anchors=[], options={"loss": "kl"})
    assert found.fit.converged
    assert going_on(X[:, X.any(axis=0)], found.fit, 1)[0] < 2e-4


@pytest.mark.parametrize("seed", range(4))
def test_components_are_settled_for_the_final_weights_of_a_loss_that_is_not_convex(seed):
    rng = np.random.default_rng(seed)
    truth = rng.lognormal(0, 3, (80, 12)) @ rng.lognormal(0, 3, (12, 70))
    X = truth * rng.exponential(size=truth.shape)
    fit = factorize(X, 5, loss="is")
    assert fit.divergence == pytest.approx(fit.loss_history[-1], rel=2e-5)


def test_a_concave_loss_at_zeros_does_not_trap_the_default_fit(monkeypatch):
    monkeypatch.setattr("conefactor.fit.trials._tries", lambda *_: 0)  # a move may free either
    X = scipy.sparse.csr_array(counts(120, 150, 8, 0.1))
    default, by_cd = (factorize(X, 3, loss=0.3, method=m, max_iter=150) for m in (None, "cd"))
    assert default.divergence < by_cd.divergence


def _verdicts(objectives, angles, size):
    """What the stopping test says of two components with these objectives and angles."""
    stopping, path = Stopping(1e-4, 1000, size), Trajectory(CPU)
    for objective, pair in zip(objectives, angles, strict=True):
        path.add(objective, True, True)
        if path.window_closed:
            path.watch(np.array([np.cos(pair), np.sin(pair)]))
        yield stopping.verdict(path, Refinement([DOUBLE]))


def test_a_component_that_sets_off_is_not_hidden_by_one_that_comes_in():
    steps = np.arange(40)
    objectives, coming_in = 1 + 1e-3 * 0.5**steps, 0.3 * 0.75**steps
    assert "converged" in _verdicts(objectives, np.c_[coming_in, 0 * steps], 2)
    assert set(_verdicts(objectives, np.c_[coming_in, 2e-3 * 1.05**steps], 2)) == {"go on"}


def test_a_slow_fit_that_falters_for_two_windows_has_not_converged():
    steps = np.arange(90)
    objectives = 1 + 1e-3 * 0.5**steps

    def verdicts(slower_for):
        pace = 3e-3 * 0.8 ** np.where(steps < 40 + slower_for, np.maximum(steps - 39, 0), 0)
        return set(_verdicts(objectives, np.c_[np.cumsum(pace), 0 * steps], 2))

    assert verdicts(slower_for=6) == {"go on"}
    assert "converged" in verdicts(slower_for=50)


def test_a_close_fit_is_not_flat_while_its_gains_grow():
    steps = np.arange(60)
    angles = np.c_[0.01 * steps, 0 * steps]
    assert "flat" in _verdicts(1 + 1e-3 * 0.97**steps, angles, 1000)
    assert set(_verdicts(1 - 1e-4 * 1.03**steps, angles, 1000)) == {"go on"}


def test_a_turn_is_the_angle_whatever_the_growth():
    earlier = np.array([[1.0, 1, 0], [0, 0, 0]])
    V = np.array([[5 * np.cos(0.2), 3, 0], [5 * np.sin(0.2), 0, 0]])
    np.testing.assert_allclose(angles_between(V, earlier, CPU), [np.sin(0.2), 0, 0], atol=1e-12)


def test_columns_in_very_different_units_converge():
    rng = np.random.default_rng(1)
    X = planted(300, 80, 5)[0] * rng.lognormal(0, 2.5, 80) + 0.01 * rng.random((300, 80))
    assert factorize(X, 5).divergence < 1.01 * factorize(X, 5, tol=1e-8).divergence


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
def test_weights_that_span_decades_reach_the_truths_loss(form):
    rng = np.random.default_rng(2)
    truth = planted(150, 60, 4)[0]
    deviations = 0.02 * rng.lognormal(0, 2, truth.shape)
    X = np.abs(truth + deviations * rng.standard_normal(truth.shape))
    fit = factorize(X, 4, weights=form(deviations**-2))
    assert fit.divergence < divergence(X, truth, 2, deviations**-2)


@pytest.mark.parametrize("method", ["cd", "mu", "newton"])
@pytest.mark.parametrize("beta", [1, 0])
@pytest.mark.parametrize("shape", [(50, 40), (300, 120)])
def test_a_start_with_zeros_leaves_them(shape, beta, method):
    X, W, H = planted(*shape, 3, noise=0.1)
    start = [F * (np.random.default_rng(0).random(F.shape) < 0.6) for F in (W, H)]
    fit = factorize(X, 3, loss=beta, method=method, init=tuple(start))
    assert fit.divergence < 1.01 * factorize(X, 3, loss=beta).divergence


@pytest.mark.parametrize("beta", [-1, 0, 0.5, 3])
def test_the_final_weights_are_never_worse_than_the_loops(beta):
    X = np.random.default_rng(0).exponential(size=(80, 60)) * planted(80, 60, 6)[0] ** 3
    fit = factorize(X, 4, loss=beta, max_iter=60)
    assert fit.divergence <= fit.loss_history[-1] * (1 + 1e-8)


@pytest.mark.parametrize("method", ["cd", "mu", "newton"])
@pytest.mark.parametrize("beta", [0.3, 1])
def test_a_feature_that_was_never_seen_does_not_count_later(beta, method):
    X = counts(400, 100, 3, 5) + 1
    seen = X[:350] * (np.arange(100) > 0)
    H = factorize(seen, 3, loss=beta, method=method).H
    assert not H[:, 0].any()
    assert (solve_weights(X[350:], H, loss=beta) @ H).sum() == pytest.approx(X[350:].sum(), 0.1)


@pytest.mark.parametrize("beta", [2, 1])
def test_a_stream_keeps_its_scale(beta):
    digits = load_digits()
    X = digits.data[np.argsort(digits.target, kind="stable")]
    model = MiniBatchNMF(10, beta_loss=beta)
    for step in range(600):
        model.partial_fit(X[(np.arange(100) + 100 * step) % len(X)])
    peaks = model.components_.max(axis=1)
    assert 1e-2 < peaks.min() < peaks.max() < 1e3


def test_moves_improve_our_own_start_but_not_the_callers(monkeypatch):
    # Five groups of rows and columns. The start halves the first group, and merges the last two.
    groups = np.arange(100) // 20
    rng = np.random.default_rng(0)
    W, V = (np.eye(5)[groups] * rng.uniform(1, 2, (100, 1)) for _ in "WV")
    halves = np.arange(100) % 2
    X = rng.poisson(20 * W @ V.T + 0.1).astype(float)
    W = np.column_stack((W[:, 0] * halves, W[:, 0] * (1 - halves), W[:, 1:3], W[:, 3] + W[:, 4]))
    V = np.column_stack((V[:, 0], V[:, 0], V[:, 1:3], V[:, 3] + V[:, 4]))
    monkeypatch.setitem(STARTS, "poor", lambda X, k, dtype, rng: Factors(W / 8, V / 8))
    monkeypatch.setattr("conefactor.fit.init.warm_up.WARM_UP_ITERATIONS", 0)
    own, named = (factorize(X, 5, loss="kl", init=init) for init in ((W, V.T), "poor"))
    assert named.divergence < 0.5 * own.divergence
    assert named.divergence == pytest.approx(factorize(X, 5, loss="kl").divergence, 1e-3)


@pytest.mark.parametrize("loss", ["frobenius", "kl"])
def test_a_smaller_tol_goes_on_along_the_same_path(loss):
    default, finer = (factorize(images(), 12, loss=loss, tol=tol) for tol in (1e-4, 1e-6))
    np.testing.assert_allclose(finer.loss_history[: default.n_iter], default.loss_history, 1e-5)


def test_restarts_beat_as_many_independent_runs():
    X = scipy.sparse.csr_array(counts(300, 200, 25, 0.2))
    alone = [factorize(X, 10, init="random", seed=seed).divergence for seed in range(4)]
    assert factorize(X, 10, restarts=4).divergence <= min(alone) * (1 + 1e-6)
