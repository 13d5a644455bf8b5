import itertools

import numpy as np
import pytest
import scipy.sparse
from scipy.optimize import linear_sum_assignment
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import parametrize_with_checks

from conefactor import AnchorTopics, InputError, MinVolNMF, SeparableNMF
from conefactor.model.factor import Factor
from conefactor.model.penalties.log_det import LogDet


def angle(H, truth):
    """The mean angle in degrees, under the best matching."""
    A, B = (F / np.linalg.norm(F, axis=1, keepdims=True) for F in (H, truth))
    angles = np.degrees(np.arccos(np.clip(A @ B.T, -1, 1)))
    return angles[linear_sum_assignment(angles)].mean()


def mixed(k, n=25, purity=1.0, alpha=0.5, seed=0):
    rng = np.random.default_rng(seed)
    W = rng.dirichlet(np.full(k, alpha), 900)
    W = W[W.max(axis=1) <= purity]
    return np.vstack((np.eye(k), W)) if purity == 1 else W, rng.random((k, n))


def noisy(X, size):
    return np.abs(X + size * np.random.default_rng(1).standard_normal(X.shape))


@parametrize_with_checks(
    [SeparableNMF(), SeparableNMF(2, sum_to_one=True), MinVolNMF(2), AnchorTopics(2)]
)
@pytest.mark.filterwarnings("ignore::conefactor.ConefactorWarning")
def test_scikit_learn_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize("sum_to_one", [False, True])
@pytest.mark.parametrize("store", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize("k", [None, 4])
def test_separable_data_is_factorized_exactly(sum_to_one, store, k):
    W, H = mixed(4)
    model = SeparableNMF(k, sum_to_one=sum_to_one)
    found = model.fit_transform(store(W @ H))
    np.testing.assert_allclose(model.components_, H[model.anchors_], rtol=1e-12)
    np.testing.assert_allclose(found, W[:, model.anchors_], atol=1e-7)
    assert model.relative_error_ < 1e-8
    assert model.inseparability_ == 0


def test_inseparability_tells_missing_anchors_from_noise():
    W, H = mixed(4, alpha=1)
    with_anchors = SeparableNMF(4).fit(noisy(W @ H, 0.01))
    without = SeparableNMF(4).fit(noisy(W[W.max(axis=1) < 0.6] @ H, 0.01))
    assert with_anchors.inseparability_ < with_anchors.rank_error_ < without.inseparability_
    values = np.linalg.svd(noisy(W @ H, 0.01), compute_uv=False)
    least = np.linalg.norm(values[4:]) / np.linalg.norm(values)
    assert with_anchors.rank_error_ == pytest.approx(least, rel=1e-3)


def test_smoothing_averages_noise_away():
    W, H = mixed(4, alpha=0.1)
    X = noisy(W @ H, 0.05)
    plain, default = (SeparableNMF(4, method=name).fit(X) for name in ("spa", "auto"))
    assert angle(default.components_, H) < angle(plain.components_, H) / 3


@pytest.mark.parametrize("scale", [1e-3, 1, 1e3])
def test_weights_that_sum_to_one_are_the_best_on_the_simplex(scale):
    W, H = mixed(3, n=5)
    model = SeparableNMF(3, sum_to_one=True).fit(W @ H)
    H, points = model.components_, scale * np.random.default_rng(0).random((20, 5))
    for x, w in zip(points, model.transform(points), strict=True):
        best = None
        for size in (1, 2, 3):  # the nearest point of each face's plane, where it lies in the face
            for first, *rest in itertools.combinations(range(3), size):
                steps = np.linalg.lstsq((H[rest] - H[first]).T, x - H[first])[0]
                if (steps >= 0).all() and steps.sum() <= 1:
                    point = H[first] + steps @ (H[rest] - H[first])
                    if best is None or np.linalg.norm(x - point) < np.linalg.norm(x - best):
                        best = point
        assert w.min() >= 0
        assert w.sum() == pytest.approx(1, abs=1e-12)
        np.testing.assert_allclose(w @ H, best, atol=1e-6)


def test_a_simplex_may_have_more_corners_than_features():
    W, _ = mixed(3)
    H = np.array([[1.0, 1.0], [3.0, 3.0], [1.0, 3.0]])  # two corners are proportional
    assert sorted(SeparableNMF(sum_to_one=True).fit(W @ H).anchors_) == [0, 1, 2]
    found = MinVolNMF(3, sum_to_one=True).fit(W[W.max(axis=1) < 0.8] @ H).components_
    assert np.linalg.norm(found[:, None] - H, axis=2).min(axis=0).max() < 0.03


@pytest.mark.parametrize("sum_to_one", [False, True])
@pytest.mark.parametrize(("k", "noise"), [(3, 0), (4, 0.003), (6, 0)])
def test_least_volume_needs_no_pure_sample(k, noise, sum_to_one):
    W, H = mixed(k, purity=0.8)
    X = noisy(W @ H, noise)
    assert angle(SeparableNMF(k).fit(X).components_, H) > 5
    assert angle(MinVolNMF(k, sum_to_one=sum_to_one).fit(X).components_, H) < 0.5


@pytest.mark.parametrize("store", [np.asarray, scipy.sparse.csr_array])
def test_least_volume_with_alike_and_faint_components_in_any_light(store):
    W, H = mixed(4, purity=0.8)
    H = (H + 3 * H[0] * (np.arange(4) < 3)[:, None]) * [[1], [1], [1], [0.3]]
    X = W @ H * np.random.default_rng(0).uniform(0.3, 2, (len(W), 1))
    X[7] = 0
    assert angle(MinVolNMF(4).fit(store(1e9 * X)).components_, H) < 0.5


def test_least_volume_with_more_components_than_the_rank():
    H = np.array([[1.0, 0, 1, 0], [1, 0, 0, 1], [0, 1, 1, 0], [0, 1, 0, 1]])
    assert angle(MinVolNMF(4).fit(mixed(4, alpha=0.2)[0] @ H).components_, H) < 1


def test_a_larger_weight_gives_a_smaller_cone():
    W, H = mixed(3, purity=0.8)
    models = [MinVolNMF(3, volume_weight=w).fit(W @ H) for w in (1e-4, 1e-2, 1e-1)]
    volumes = [np.linalg.det(m.components_ @ m.components_.T) for m in models]
    assert volumes[0] > volumes[1] > volumes[2] > 0


def test_no_component_is_folded_away_in_pure_noise():
    H = MinVolNMF(5).fit(np.random.default_rng(0).random((200, 20))).components_
    values = np.linalg.svd(H, compute_uv=False)
    assert values[-1] > 1e-2 * values[0]


def test_the_volume_term_lies_under_its_quadratic():
    rng, volume = np.random.default_rng(0), LogDet(weight=0.7, delta=0.1)
    here, *others = (Factor(V, V.T @ V) for V in rng.random((20, 6, 3)))
    curvature = volume.bound(here).A
    for there in others:
        bound = volume.value(here) + np.vdot(curvature, there.gram - here.gram) / 2
        assert volume.value(there) <= bound


def test_stopping_early_warns():
    W, H = mixed(3, purity=0.8)
    with pytest.warns(ConvergenceWarning):
        MinVolNMF(3, max_iter=2).fit(W @ H)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (SeparableNMF(4), "only 3 anchors"),
        (MinVolNMF(4), "only 3 anchors"),
        (MinVolNMF(None), "k is None"),
        (MinVolNMF(3, volume_weight=0), "volume_weight"),
        (SeparableNMF(3, sum_to_one="no"), "sum_to_one"),
    ],
)
def test_bad_options_are_named(model, message):
    with pytest.raises(InputError, match=message):
        model.fit(np.matmul(*mixed(3)))
