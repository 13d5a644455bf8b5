import itertools
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from conefactor import InputError, check_uniqueness, verify
from conefactor.certificates.rays import extreme_rays
from conefactor.clock import Clock
from conefactor.exact.dual_rays import DualRays
from conefactor.exact.search.polygons import NestedPolygons
from conefactor.files.certificate import Certificate
from conefactor.geometry import rational

GADGET = (
    np.array([[1, 1, 0], [0, 0, 2], [1, 0, 1], [0, 1, 1]]),
    np.array([[0, 2, 0, 2], [0, 2, 2, 0], [2, 0, 1, 1]]),
)
SQUARE = np.array([[1, 1, 0, 0], [1, 0, 1, 0], [0, 1, 0, 1], [0, 0, 1, 1]])
seeds = st.integers(0, 10**6)


def hexagon(w):
    """Two points on each side of a triangle. Its circle fits inside them while w < 1/2."""
    H = np.array([[w, 1, 1, w, 0, 0], [1, w, 0, 0, w, 1], [0, 0, w, 1, 1, w]])
    scales = np.array([Fraction(1), Fraction(5), Fraction(1, 70)])
    return H.T * scales, H / scales[:, None]


def assert_another(result, W, H):
    W, H, A, B = (np.array(F, dtype=float) for F in (W, H, *result.alternative))
    assert result.status == "not unique"
    assert (A.shape, B.shape) == (W.shape, H.shape)
    assert min(A.min(), B.min()) >= 0
    assert np.allclose(A @ B, W @ H, rtol=1e-9, atol=1e-9)
    ours, theirs = np.einsum("it,tj->tij", W, H), np.einsum("it,tj->tij", A, B)
    orders = itertools.permutations(range(len(H)))
    assert not any(np.allclose(ours[list(order)], theirs, rtol=0, atol=1e-9) for order in orders)


@pytest.mark.parametrize("unit", [1, 0.1])
def test_the_gadget_is_rigid_and_yet_not_unique(unit):
    W, H = GADGET[0] * unit, GADGET[1]
    result = check_uniqueness(W, H)
    assert_another(result, W, H)
    assert result.rigid
    assert result.proved == (unit == 1)


@pytest.mark.parametrize("w", ["0", "3/10", "4999/10000", "1/2", "500000001/1000000000", "7/10"])
def test_the_verdict_turns_exactly_where_the_circle_stops_fitting(w):
    W, H = hexagon(Fraction(w))
    result = check_uniqueness(W, H)
    assert result.status == ("unique" if Fraction(w) < Fraction(1, 2) else "not unique")
    assert verify(result.certificate).unique == (result.status == "unique")
    assert check_uniqueness(W.astype(float), H.astype(float)).status == result.status


def test_the_checker_rejects_the_boundary_of_the_condition():
    W, H = hexagon(Fraction(1, 2))
    lines = {"rows": range(6), "columns": range(6), "scales": [1, Fraction(1, 5), 70]}
    evidence = {"kind": "scattered", "W": W, "H": H, **lines}
    assert "not shown" in str(verify(Certificate.of(W @ H, [evidence], unique=True)))
    W, H = hexagon(Fraction(49, 100))
    assert verify(Certificate.of(W @ H, [evidence | {"W": W, "H": H}], unique=True))


def test_a_reordered_and_rescaled_copy_is_no_second_factorization():
    W, H = GADGET
    second = {"W": W[:, ::-1] * Fraction(1, 2), "H": 2 * H[::-1]}
    evidence = {"kind": "second_factors", "W": W, "H": H, "second": second}
    assert "order and scale" in str(verify(Certificate.of(W @ H, [evidence], unique=False)))


@pytest.mark.parametrize(
    ("W", "H"),
    [
        (np.eye(2, dtype=int), [[2, 1], [1, 2]]),  # separable on one side only
        ([[1, 0], [2, 0]], [[1, 3], [0, 0]]),
        ([[1, 1]], [[1], [1]]),
        (SQUARE, np.eye(4, dtype=int)),  # more terms than the rank
    ],
)
def test_second_factorizations(W, H):
    result = check_uniqueness(W, H, time_limit=60)
    assert_another(result, W, H)
    assert verify(result.certificate).unique is False


@given(seeds)
def test_three_terms_agree_with_nested_polygons(seed):
    rng = np.random.default_rng(seed)
    W, V = rng.integers(1, 9, (2, 7, 3)) * (np.arange(21).reshape(7, 3) % 4 > 0)
    W, V = W * (rng.random((7, 3)) < 0.9), V * (rng.random((7, 3)) < 0.9)
    result = check_uniqueness(W, V.T)
    if result.status == "not unique":
        assert_another(result, W, V.T)
    else:
        polygons = NestedPolygons(rational.to_flint(W), rational.to_flint(V.T))
        for triangle in polygons.tight_fits(3):
            assert np.count_nonzero(rational.to_floats(triangle)) == 3


@given(seeds, st.integers(2, 5))
def test_both_double_descriptions_find_the_rays_that_brute_force_does(seed, k):
    lines = np.random.default_rng(seed).integers(0, 3, (k + 4, k))
    lines[:k] += 9 * np.eye(k, dtype=int)
    expected = set()
    for rows in itertools.combinations(lines.tolist(), k - 1):
        if len(null := rational.nullspace(rational.to_flint(rows)).tolist()) == 1:
            ray = np.array(rational.primitive(null[0]))
            expected |= {tuple(y.tolist()) for y in (ray, -ray) if (lines @ y >= 0).all()}
    cone = DualRays(lines[:k].tolist(), Clock())
    for line in lines.tolist():
        cone.cut(line)
    assert set(map(tuple, cone.rays)) == expected
    checked = extreme_rays([list(map(Fraction, line)) for line in lines[::-1].tolist()], k)
    assert set(map(tuple, checked)) == expected


def test_larger_sparse_factors_are_scattered_without_being_separable():
    rng = np.random.default_rng(0)
    W, V = rng.integers(1, 99, (2, 80, 7)) * (rng.random((2, 80, 7)).argsort(axis=2) < 2)
    result = check_uniqueness(W, V.T, time_limit=60)
    assert (result.status, result.proved, result.rigid) == ("unique", True, True)
    assert "scattered" in result.reason


def test_a_solvers_floor_counts_as_zero():
    result = check_uniqueness(np.eye(3) + 1e-16, np.eye(3) * 0.3 + 1e-16)
    assert (result.status, result.proved) == ("unique", False)
    assert not result.ranges.movement.any()


def test_without_time_it_is_unknown():
    assert check_uniqueness(*hexagon(Fraction(1, 4)), time_limit=0).status == "unknown"


@pytest.mark.parametrize(("W", "H"), [([[1, 2]], [[1, 2]]), ([[-1]], [[1]]), ([1], [1])])
def test_bad_input(W, H):
    with pytest.raises(InputError):
        check_uniqueness(W, H)
