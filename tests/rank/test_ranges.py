import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog

from conefactor import InputError
from conefactor.geometry import joint_moves
from conefactor.geometry.ranges import component_ranges
from conefactor.kernels.cones.ratios import least_ratios


def dense(seed, k, m=30, n=20):
    rng = np.random.default_rng(seed)
    return 0.1 + rng.random((m, k)), 0.1 + rng.random((k, n))


def test_the_kernel():
    F = dense(0, 4)[0]
    assert np.allclose(least_ratios(F), (F[:, None, :] / F[:, :, None]).min(axis=0))


@given(st.integers(0, 10**6))
def test_two_components_reach_the_data_and_the_edge_of_the_orthant(seed):
    W, H = dense(seed, 2)
    ranges = component_ranges(W, H, time_limit=60)
    rows = (W @ H)[np.argsort(W[:, 1] / W[:, 0])[[0, -1]]]
    for i in (0, 1):
        ends = np.array([rows[i], H[i] - (H[i] / H[1 - i]).min() * H[1 - i]])
        ends *= H[i].sum() / ends.sum(axis=1, keepdims=True)
        assert np.allclose([ranges.H_low[i], ranges.H_high[i]], np.sort(ends, axis=0), atol=1e-5)
        moved = np.abs(ends - H[i]).sum(axis=1).max() / 2 / H[i].sum()
        assert np.isclose(ranges.H_movement[i], moved, atol=1e-5)


def test_the_least_share_is_that_of_the_full_linear_programs():
    W, H = dense(0, 7, 300, 200)
    ranges = component_ranges(W, H, time_limit=60)
    least = np.ones(7)
    for G, F in ((W, H.T), (H.T, W)):
        for i in range(7):
            bounds = [(1, 1) if j == i else (None, (G[:, j] / G[:, i]).min()) for j in range(7)]
            best = linprog(F.sum(axis=0), A_ub=-F, b_ub=np.zeros(len(F)), bounds=bounds)
            least[i] = min(least[i], best.fun * G[:, i].sum() / (W @ H).sum())
    assert ranges.complete
    assert np.allclose(ranges.share_low, least, atol=1e-5)


def test_joint_moves_are_real_and_go_further(monkeypatch):
    W, H = dense(1, 3)
    V, U = H.T / H.sum(axis=1), W / W.sum(axis=0)
    together = component_ranges(W, H, time_limit=60)
    for Q in joint_moves.joint_moves(V, U, together.share, np.inf):
        assert min((V @ Q.T).min(), (U * together.share @ np.linalg.inv(Q)).min()) > -1e-6
    monkeypatch.setattr(joint_moves, "MAX_COMPONENTS", 0)
    alone = component_ranges(W, H, time_limit=60)
    assert np.all(together.share_high >= alone.share_high)
    assert together.share_high.sum() > alone.share_high.sum() + 0.1


def test_only_the_entangled_components_move_in_any_units():
    W = np.array([[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 1, 0.0]])
    H = np.array([[5, 0, 0], [0, 3, 1], [0, 0, 4], [1, 1, 1.0]])
    scales = np.array([1e-40, 1, 1e30, 1])
    for ranges in (
        component_ranges(W, H),
        component_ranges(W * scales * 1e100, H / scales[:, None]),
    ):
        assert np.allclose(ranges.movement, [0, 0.25, 0.2, 0], atol=1e-5)
        assert ranges.partner.tolist() == [-1, 2, 1, -1]


def test_a_component_that_others_can_replace_moves_all_the_way():
    ranges = component_ranges(np.eye(3), [[1, 0], [0, 1], [1, 1]])
    assert ranges.movement[2] == 1
    assert ranges.share_low[2] < 1e-6


def test_out_of_time_the_ranges_are_narrower_and_say_so():
    quick, full = (component_ranges(*dense(0, 6), time_limit=limit) for limit in (0, None))
    assert not quick.complete
    assert np.all((quick.movement > 0) & (quick.movement <= full.movement + 1e-9))


@pytest.mark.parametrize("H", [[[1, 2]], [[1], [-1]], [[1], [np.nan]], "text"])
def test_bad_input(H):
    with pytest.raises(InputError):
        component_ranges([[1, 2]], H)
