"""Consensus, its matching, and the passes that its restarts share."""

import threading

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import silhouette_samples
from threadpoolctl import threadpool_limits

from conefactor import consensus, factorize, load_factorization, solve_weights
from conefactor.matrix.prepare import prepare
from conefactor.selection import matching, restarts
from conefactor.selection.shared_pass import in_step


def planted(k=4, m=150, n=60):
    rng = np.random.default_rng(0)
    W, H = rng.gamma(0.3, size=(m, k)), rng.gamma(0.3, size=(k, n))
    return rng.poisson(30 * W @ H).astype(float), H


def recovered(H, truth):
    return (matching.unit(H) @ matching.unit(truth).T).max(axis=0).min()


@pytest.mark.parametrize("storage", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize("loss", ["frobenius", "kl"])
def test_planted_components_come_back_stable(storage, loss):
    X, H = planted()
    fit = consensus(storage(X), 4, loss=loss, restarts=6)
    assert recovered(fit.H, H) > 0.99
    assert fit.stability.min() > 0.95
    assert (np.diff(fit.shares) <= 0).all()
    assert fit.divergence <= 1.005 * factorize(X, 4, loss=loss).divergence
    np.testing.assert_allclose(fit.W, solve_weights(X, fit.H, loss=loss), atol=1e-5 * fit.W.max())


def test_a_surplus_component_is_unstable():
    rng = np.random.default_rng(0)
    X = np.abs(rng.normal(rng.gamma(0.3, size=(150, 3)) @ rng.gamma(0.3, size=(3, 60)), 0.05))
    assert consensus(X, 6).stability.min() < 0.6


def test_options_reach_the_fits_and_the_result_is_saved(tmp_path):
    X, H = planted()
    X[::7, ::3] = np.nan
    fit = consensus(X, 4, restarts=4, missing="nan", fixed=H[3:], l1=0.1, seed=5)
    np.testing.assert_array_equal(fit.H[0], H[3])
    assert recovered(fit.H, H) > 0.99
    fit.save(tmp_path / "fit.npz")
    loaded = load_factorization(tmp_path / "fit.npz")
    np.testing.assert_array_equal(loaded.stability, fit.stability)
    again = consensus(X, 4, fixed=H[3:], **loaded.options)
    np.testing.assert_array_equal(again.H, fit.H)


@pytest.mark.filterwarnings("ignore:.*components are zero")
def test_dead_components_have_no_stability():
    assert not consensus(np.zeros((5, 4)), 2, restarts=2).stability.any()


def test_the_time_limit_is_for_the_whole_call():
    fit = consensus(planted()[0], 4, restarts=1000, time_limit=0)
    assert (fit.stop_reason, fit.options["restarts"]) == ("time_limit", 2)


@pytest.mark.parametrize("storage", [np.asarray, scipy.sparse.csr_array])
def test_shared_passes_and_threads_change_nothing(monkeypatch, storage):
    X = storage(planted(m=600)[0])
    apart = consensus(X, 4, restarts=7)
    monkeypatch.setattr(restarts, "WORTH_SHARING", 0)
    shared = consensus(X, 4, restarts=7)
    assert recovered(shared.H, apart.H) > 0.9999
    with threadpool_limits(1):
        alone = consensus(X, 4, restarts=7)
    for name in ("W", "H", "stability"):
        np.testing.assert_array_equal(getattr(alone, name), getattr(shared, name))


def test_fits_in_step_get_their_own_products_from_few_passes(monkeypatch):
    A = planted()[0]
    data = prepare(A)
    A, X, passes, matmul = A * data.stats.scale, data.matrix, [], type(data.matrix).matmul
    monkeypatch.setattr(type(X), "matmul", lambda X, V: passes.append(V.shape) or matmul(X, V))

    def power(A, times, steps):
        V = np.ones((60, steps))
        for _ in range(steps):
            V = times(A.T, times(A, V))
        return V

    fits = [lambda X, steps=s: power(X, lambda X, V: X.matmul(V), steps) for s in (1, 2, 3)]
    for steps, V in enumerate(in_step(X, fits), 1):
        np.testing.assert_allclose(V, power(A, np.matmul, steps))
    assert [width for _, width in passes] == [6, 6, 5, 5, 3, 3]


def test_one_failure_ends_all_fits_in_step():
    X, threads = prepare(planted()[0]).matrix, []

    def endless(X):
        threads.append(threading.current_thread())
        while True:
            X.matmul(np.ones((60, 1)))

    def failing(X):
        X.matmul(np.ones((60, 1)))
        raise MemoryError

    with pytest.raises(MemoryError):
        in_step(X, [endless, failing, endless])
    for thread in threads:
        thread.join(10)
        assert not thread.is_alive()


@given(st.integers(2, 6), st.integers(2, 8), st.integers(0, 99))
def test_shuffled_runs_are_aligned_and_scored_by_their_silhouettes(k, count, seed):
    rng = np.random.default_rng(seed)
    runs = matching.unit(np.eye(k, 12) + 0.3 * rng.random((count, k, 12)))
    shuffled = np.array([rng.permutation(run) for run in runs])
    matching.align(shuffled, runs[0].copy())
    np.testing.assert_array_equal(shuffled, runs)
    reference = silhouette_samples(runs.reshape(-1, 12), np.tile(range(k), count), metric="cosine")
    expected = reference.reshape(count, k).clip(0).mean(axis=0)
    np.testing.assert_allclose(matching.stability(runs), expected, atol=1e-4)


def test_medians_drop_outliers_and_dead_members():
    rng = np.random.default_rng(0)
    good = matching.unit(np.array([4.0, 3, 0, 1]) + 0.1 * rng.random((7, 1, 4)))
    bad = matching.unit(np.array([[[0.0, 0, 1, 0]]] * 3 + [[[0, 0, 0, 0]]] * 9))
    expected = matching.unit(np.median(good, axis=0))
    np.testing.assert_allclose(matching.medians(np.concatenate((bad, good))), expected, atol=1e-6)
