import itertools
import time

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from reference import counts, divergence, optimality_gap, planted, relative_error
from sklearn.decomposition import NMF

from conefactor import ConefactorWarning, InputError, factorize, solve_weights
from conefactor.fit.factorize import Interrupted
from conefactor.fit.init import STARTS

LOSSES = pytest.mark.parametrize("beta", [2, 1, 0, 0.5, 1.5, 3])
METHODS = [(2, "hals"), (2, "anls"), (2, "cd"), (2, "mu"), (2, "newton")]
METHODS += [(1, "cd"), (1, "mu"), (1, "newton"), (0, "cd"), (0, "mu")]


def angles(H, truth):
    """Each true component's angle, in degrees, to the nearest of H."""
    H, truth = (F / np.linalg.norm(F, axis=1, keepdims=True) for F in (H, truth))
    return np.degrees(np.arccos(np.minimum((truth @ H.T).max(axis=1), 1)))


@pytest.mark.parametrize(("beta", "method"), METHODS)
@pytest.mark.parametrize("shape", [(60, 50), (400, 120)])
def test_planted_components_come_back(beta, method, shape):
    X, _, H = planted(*shape, 4, noise=0.01)
    fit = factorize(X, 4, loss=beta, method=method, max_iter=10_000)
    assert fit.stop_reason in ("converged", "flat")
    assert angles(fit.H, H).max() < 4
    assert (np.diff(fit.loss_history) <= 0).all()
    assert fit.divergence == pytest.approx(divergence(X, fit.W @ fit.H, beta))
    assert fit.divergence <= fit.loss_history[-1] * 1.001
    assert fit.relative_error == pytest.approx(relative_error(X, fit.W, fit.H))
    assert (np.diff(fit.shares) <= 0).all()


@pytest.mark.parametrize("init", STARTS)
@pytest.mark.parametrize("beta", [2, 1])
@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csc_array])
def test_every_start_leads_to_the_fit(init, beta, form):
    X = counts(300, 120, 3, mean=3)
    best = factorize(X, 3, loss=beta).divergence
    assert factorize(form(X), 3, loss=beta, init=init).divergence < 1.01 * best


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize("shape", [(40, 30), (300, 200)])
def test_tight_tolerance_is_not_limited_by_float32(form, shape):
    rng = np.random.default_rng(0)
    W, H = (rng.random((length, 4)) * (rng.random((length, 4)) < 0.5) for length in shape)
    fit = factorize(form(W @ H.T), 4, tol=1e-10)
    assert relative_error(W @ H.T, fit.W, fit.H) < 1e-10
    assert fit.relative_error < 1e-10


@LOSSES
@pytest.mark.parametrize("shape", [(40, 30), (300, 120)])
@pytest.mark.parametrize("scale", [1e-200, 1e-9, 3e7, 1e200])
def test_units_change_only_the_scale(beta, shape, scale):
    X = planted(*shape, 3, noise=0.1)[0]
    fit, scaled = factorize(X, 3, loss=beta), factorize(X * scale, 3, loss=beta)
    assert relative_error(fit.W @ fit.H, scaled.W / scale, scaled.H) < 1e-3
    assert 1 / 3 < fit.n_iter / scaled.n_iter < 3  # the last gains are as small as their rounding


@pytest.mark.parametrize("beta", [2, 1, 1.5])
@pytest.mark.parametrize("form", ["csr", "csc", "coo", "lil", "dok", "bsr"])
def test_every_sparse_format_gives_the_dense_fit(beta, form):
    X = counts(50, 40, 3)
    fit = factorize(X, 3, loss=beta)
    other = factorize(scipy.sparse.coo_matrix(X).asformat(form), 3, loss=beta)
    np.testing.assert_allclose(other.H, fit.H, atol=1e-4)
    np.testing.assert_allclose(other.W, fit.W, atol=1e-4)


@pytest.mark.parametrize("beta", [2, 1])
@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array, scipy.sparse.csc_array])
def test_empty_rows_and_columns_get_zeros(beta, form):
    X = np.zeros((90, 120))
    X[::2, ::3] = core = counts(45, 40, 3, mean=4) + 1
    fit = factorize(form(X), 3, loss=beta)
    assert not fit.W[1::2].any()
    assert not fit.H[:, 1::3].any()
    assert fit.divergence == pytest.approx(factorize(core, 3, loss=beta).divergence, rel=1e-4)


@pytest.mark.parametrize("beta", [2, 1, 0.5])
@pytest.mark.parametrize(("l1", "l2"), [(0.5, 0), (0, 0.5), ((0.2, 1.0), (1.0, 0.1))])
def test_penalised_fit_is_stationary_in_both_factors(beta, l1, l2):
    X = 50 * planted(40, 30, 3, noise=0.1)[0]
    fit = factorize(X, 3, loss=beta, l1=l1, l2=l2, tol=1e-10, max_iter=5000)
    (l1_W, l1_H), (l2_W, l2_H) = np.broadcast_to(l1, 2), np.broadcast_to(l2, 2)
    assert optimality_gap(X, fit.W, fit.H, beta, l1=l1_W, l2=l2_W) < 1e-4
    H = solve_weights(X.T, fit.W.T, loss=beta, l1=l1_H, l2=l2_H).T
    assert np.abs(H - fit.H).max() < 2e-3 * H.max()
    penalty = l1_W * fit.W.sum() + l1_H * H.sum()
    penalty += l2_W * np.square(fit.W).sum() / 2 + l2_H * np.square(H).sum() / 2
    assert fit.loss_history[-1] == pytest.approx(fit.divergence + penalty, rel=1e-3)


def test_no_worse_than_scikit_learn():
    X = counts(200, 150, 6, mean=2)
    for beta, solver in (2, "cd"), (1, "mu"):
        theirs = NMF(6, beta_loss=beta, solver=solver, random_state=0, max_iter=500)
        reference = divergence(X, theirs.fit_transform(X) @ theirs.components_, beta)
        assert factorize(X, 6, loss=beta).divergence < 1.001 * reference


@pytest.mark.parametrize(("beta", "method"), METHODS)
def test_fixed_rows_come_back_unchanged_and_the_rest_is_learnt(beta, method):
    X, _, H = planted(80, 60, 4, noise=0.01)
    known = H[[2, 0]] * 1e-7
    fit = factorize(X, 4, loss=beta, method=method, fixed=known, tol=1e-6)
    np.testing.assert_array_equal(fit.H[:2], known)
    assert angles(fit.H, H).max() < 3


def test_all_rows_fixed_is_solve_weights():
    X, _, H = planted(30, 20, 3, noise=0.1)
    np.testing.assert_allclose(factorize(X, 3, fixed=H).W, solve_weights(X, H), atol=1e-9)


@pytest.mark.parametrize("keep", [(True, True), (False, True), (True, False)])
@pytest.mark.parametrize("beta", [2, 1])
def test_own_start_keeps_its_order_and_is_not_changed(keep, beta):
    X, W, H = planted(50, 40, 4)
    for F in X, W, H:
        F.flags.writeable = False
    fit = factorize(X, 4, loss=beta, init=(W if keep[0] else None, H if keep[1] else None))
    assert all(angles(fit.H[[c]], H[[c]])[0] < 3 for c in range(4))


def test_restarts_keep_the_best():
    X = np.random.default_rng(1).random((30, 30)) ** 6
    objectives = [factorize(X, 8, restarts=n).loss_history[-1] for n in (1, 3, 12)]
    assert objectives[0] >= objectives[1] >= objectives[2]
    assert objectives[2] < objectives[0]


@pytest.mark.parametrize("beta", [2, 1])
def test_dead_components_are_revived(beta):
    X, W, H = planted(60, 50, 4)
    W[:, 2:] = H[2:] = 0
    fit = factorize(X, 4, loss=beta, init=(W, H))
    assert not fit.dead
    assert fit.relative_error < 0.02


def test_a_component_that_others_can_replace_is_put_to_better_use():
    # Three limbs share a trunk. The start spends a component on it, and leaves the last row out.
    X = np.array([[1, 0, 0, 3, 0], [0, 1, 0, 3, 0], [0, 0, 1, 3, 0], [0, 0, 0, 0, 1.0]])
    W, H = X[:, :4], np.eye(4, 5)
    assert factorize(X, 4, init=(W, H)).relative_error < 1e-4


def test_components_that_cannot_help_are_reported():
    X = planted(40, 30, 4, noise=0.01)[0]
    with pytest.warns(ConefactorWarning, match="components are zero.*penalties"):
        fit = factorize(X, 4, l1=12.0)
    assert fit.dead
    assert not fit.H[list(fit.dead)].any()


def test_surplus_components_are_reported():
    X = planted(80, 60, 4)[0] + 0.01 * np.random.default_rng(1).random((80, 60))
    assert not factorize(X, 4).redundant
    assert len(factorize(X, 7).redundant) in (2, 3)


def test_names_and_dtype_are_kept():
    X = pd.DataFrame(counts(5, 3, 2, mean=5), list("abcde"), ["x", "007", "NA"], np.float32)
    fit = factorize(X, 2)
    assert (fit.row_names, fit.column_names) == (tuple("abcde"), ("x", "007", "NA"))
    assert fit.W.dtype == fit.H.dtype == np.float32


@pytest.mark.filterwarnings("ignore::conefactor.ConefactorWarning")
@given(
    st.integers(1, 7), st.integers(1, 7), st.integers(1, 9), st.sampled_from(METHODS[:8]), st.data()
)
def test_any_small_matrix_gets_a_finite_fit_no_worse_than_none(m, n, k, rule, data):
    entries = st.lists(st.sampled_from([0, 0, 1, 2, 1e-9, 1e6]), min_size=m * n, max_size=m * n)
    X = np.reshape(data.draw(entries), (m, n)).astype(float)
    fit = factorize(X, k, loss=rule[0], method=rule[1])
    assert np.isfinite(fit.W).all()
    assert np.isfinite(fit.H).all()
    assert min(fit.W.min(), fit.H.min()) >= 0
    assert np.linalg.norm(X - fit.W @ fit.H) <= np.linalg.norm(X) * (1 if rule[0] == 2 else 1.5)


def test_progress_and_the_reasons_for_stopping():
    X, seen = counts(60, 50, 5), []
    fit = factorize(X, 5, max_iter=3, progress=lambda *call: seen.append(call))
    assert (fit.stop_reason, fit.converged) == ("max_iter", False)
    assert seen == list(zip(itertools.count(1), fit.loss_history))
    slow = factorize(X, 5, time_limit=0.01, progress=lambda *_: time.sleep(0.02))
    assert (slow.stop_reason, slow.n_iter) == ("time_limit", 1)


def test_an_interrupt_carries_the_best_fit_so_far():
    def press(iteration, _):
        if iteration == 4:
            raise KeyboardInterrupt

    X = counts(60, 50, 5)
    with pytest.raises(Interrupted) as caught:
        factorize(X, 5, progress=press)
    fit = caught.value.fit
    assert (fit.stop_reason, fit.n_iter) == ("interrupted", 4)
    assert divergence(X, fit.W @ fit.H, 2) == pytest.approx(fit.loss_history[-1])


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"k": 0}, "k is 0"),
        ({"k": 2.5}, "whole number"),
        ({"loss": "l1"}, "loss is 'l1'"),
        ({"loss": "is"}, "contains zeros"),
        ({"loss": "kl", "method": "hals"}, "cannot fit the loss 'kl'"),
        ({"method": "sgd"}, "one of anls, cd, hals"),
        ({"init": "svd"}, "init is 'svd'"),
        ({"init": (np.ones((5, 2)), None)}, "Expected 6, but got 5"),
        ({"init": "nndsvd", "k": 5}, "k is 5"),
        ({"fixed": np.ones((3, 4))}, "fixed has 3 rows"),
        ({"weights": np.ones(6)}, "rows or of columns"),
        ({"weights": -np.ones((6, 4))}, "weights has 24 negative"),
        ({"missing": "NA"}, "missing is 'NA'"),
        ({"l1": -1}, "l1 is -1"),
        ({"tol": np.nan}, "tol is nan"),
        ({"seed": -1}, "seed is -1"),
        ({"device": "tpu"}, "device is 'tpu'"),
    ],
)
def test_bad_options_are_named(options, words):
    with pytest.raises(InputError, match=words):
        factorize(np.eye(6, 4), **{"k": 2} | options)


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array, scipy.sparse.csc_array])
@pytest.mark.parametrize(
    ("value", "words"), [(np.nan, 'NaN.*missing="nan"'), (np.inf, "infinity"), (-0.2, "is -0.2")]
)
def test_bad_entries_are_located(form, value, words):
    X = np.ones((20, 5))
    X[14, 2] = value
    with pytest.raises(InputError, match=words) as caught:
        factorize(form(X), 2)
    assert "row 14, column 2" in str(caught.value)


def test_an_interrupt_during_the_final_weights_keeps_the_fit(monkeypatch):
    def press(*_):
        raise KeyboardInterrupt

    X = counts(60, 50, 5)
    wanted = factorize(X, 5, loss="kl")
    monkeypatch.setattr("conefactor.fit.finish.best_weights", press)
    with pytest.raises(Interrupted) as caught:
        factorize(X, 5, loss="kl")
    np.testing.assert_allclose(np.sort(caught.value.fit.H, 0), np.sort(wanted.H, 0))


@pytest.mark.parametrize("beta", [1, 0])
def test_a_start_that_knows_nothing_of_some_features_learns_them(beta):
    X = planted(60, 40, 3, noise=0.1)[0]
    fit = factorize(X, 3, loss=beta)
    again = factorize(X, 3, loss=beta, init=(None, fit.H * (np.arange(40) > 5)))
    assert again.divergence < 1.1 * fit.divergence


@pytest.mark.parametrize("turned", [False, True])
def test_itakura_saito_fits_a_band_200_decibels_down(turned):
    X = planted(300, 120, 3, noise=0.1)[0]
    faint = X * np.where(np.arange(120) < 20, 1e-20, 1)
    fit = factorize(faint.T if turned else faint, 3, loss="is")
    assert fit.divergence < 1.02 * factorize(X, 3, loss="is").divergence


def test_a_very_negative_beta_is_not_stopped_by_its_own_overshooting():
    X = planted(100, 60, 4, noise=0.3)[0] * np.logspace(-3, 3, 100)[:, None]
    history = factorize(X, 4, loss=-3).loss_history
    assert history[-1] < history[0] / 2


def test_columns_in_another_order_are_refused():
    X, _, H = planted(30, 4, 2)
    X, H = (pd.DataFrame(A, columns=["row_names", "obs_names", "X", "d"]) for A in (X, H))
    assert factorize(X, 2, fixed=H).relative_error < 1e-6
    turned = H[H.columns[::-1]]
    assert factorize(X, 2, fixed=turned).relative_error < 1e-6
    for options in {"init": (None, turned)}, {"weights": turned[:1]}:
        with pytest.raises(InputError, match="another order: column 0 is 'd'"):
            factorize(X, 2, **options)
    with pytest.raises(InputError, match="another order"):
        solve_weights(X, turned)


@pytest.mark.parametrize(
    ("X", "options", "words"),
    [
        ("counts.csv", {}, "read_matrix"),
        (None, {}, "is None"),
        (np.ma.array([[1, 2]], mask=True), {}, "Every entry of X is missing"),
        (np.float32([[1e30, 1]]), {"fixed": [[1e-30, 0]]}, "too large for float32"),
        ([[1, 2]], {"progress": True}, "must be a function"),
    ],
)
def test_mistakes_are_named(X, options, words):
    with pytest.raises(InputError, match=words):
        factorize(X, 1, **options)


def test_a_factor_whose_every_overshoot_fails_still_moves():
    X = np.random.default_rng(0).random((33, 2)) * 1e4 + 1
    start = np.ones((33, 1)), np.array([[1e4, 1e4]])
    fit = factorize(X, 1, loss="is", l2=0.01, init=start)
    assert optimality_gap(X.T, fit.H.T, fit.W.T, 0, 1, l1=0, l2=0.01) < 0.1


@pytest.mark.parametrize("beta", [2, 1, 0])
@pytest.mark.parametrize("scale", [1e-20, 1e12])
def test_a_start_is_as_good_however_each_component_shares_its_scale(beta, scale):
    X = planted(300, 200, 4, noise=0.1)[0] + 0.01
    fit, scales = factorize(X, 4, loss=beta), np.array([1, scale, 1, 1])
    again = factorize(X, 4, loss=beta, init=(fit.W * scales, fit.H / scales[:, None]), max_iter=1)
    assert again.loss_history[0] <= fit.divergence * 1.001


def test_under_itakura_saito_a_faint_component_is_not_redundant_but_a_copy_is():
    _, W, H = planted(60, 40, 3)
    W[:20, :2], W[:, 2] = 0, 1e-8 * (W[:, 2] + 0.1)
    H += 0.1
    assert factorize(W @ H, 3, loss="is", init=(W, H)).redundant == ()
    twice = [0, 1, 2, 0]
    start = W[:, twice] * [0.5, 1, 1, 0.5], H[twice]
    assert len(factorize(W @ H, 4, loss="is", init=start, max_iter=1).redundant) == 1


def test_components_too_large_for_the_dtype_of_X_are_refused():
    X, W, H = planted(20, 10, 2)
    with pytest.raises(InputError, match="too large for X's float32"):
        factorize(X.astype(np.float32), 2, init=(W, H * 1e40))
