from fractions import Fraction

import numpy as np
import pytest
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

from conefactor import exact_nmf, verify
from conefactor.errors import InputError
from conefactor.exact import gadget
from conefactor.exact.search.polygons import NestedPolygons
from conefactor.files.certificate import Certificate
from conefactor.geometry import rational
from conefactor.report.polygons import polygons

TINY = [Fraction(1, 10**9), Fraction(1, 10**40)]


def hexagons(a):
    row = [1, a, 2 * a - 1, 2 * a - 1, a, 1]
    return [row[i:] + row[:i] for i in range(6)]


def nested(X):
    return NestedPolygons(*rational.rank_factorization(rational.to_flint(X)))


@st.composite
def grid_instances(draw):
    """Points and lines of a small grid, where touching and collinear cases are the rule."""
    pairs = st.lists(st.tuples(st.integers(-3, 3), st.integers(-3, 3)), min_size=4, max_size=10)
    heights = np.array(draw(pairs)) @ np.array(draw(pairs)).T
    gaps = draw(st.lists(st.integers(0, 3), min_size=10, max_size=10))[: heights.shape[1]]
    X = heights - heights.min(axis=0) + gaps
    assume(np.linalg.matrix_rank(X) == 3)
    return X


@settings(max_examples=150)
@given(grid_instances())
def test_the_smallest_polygon_fits_and_no_smaller_one_does(X):
    between = nested(X)
    polygon = between.smallest()
    v = polygon.nrows()
    W, H = between.factors(polygon)
    assert verify(Certificate.of(X, [{"kind": "factors", "W": W, "H": H}], at_most=v))
    if v > 3:
        assert verify(Certificate.of(X, [between.refutation(v - 1)], at_least=4))
    assert not verify(Certificate.of(X, [between.refutation(v)], at_least=4))


@given(grid_instances())
def test_the_verdict_agrees_with_the_transpose_and_with_local_search(X):
    status = exact_nmf(X).status
    assert status == exact_nmf(X.T).status != "unknown"
    if status == "impossible":
        assert exact_nmf(X, method="levenberg_marquardt", time_limit=0.03).status == "unknown"


@given(grid_instances())
def test_rounded_floats_get_the_polygon_that_their_exact_matrix_has(X):
    v = nested(X).smallest().nrows()
    assert exact_nmf(X * 0.3, v, time_limit=1).status == "numerical"


@pytest.mark.parametrize("tiny", TINY)
def test_near_misses_fall_on_the_right_side(tiny):
    statuses = [exact_nmf(hexagons(2 + t)).status for t in (-tiny, 0, tiny)]
    assert statuses == ["found", "found", "impossible"]


@settings(max_examples=8, suppress_health_check=list(HealthCheck))
@given(grid_instances())
def test_both_sides_of_any_threshold_get_their_proofs(X):
    """The points are drawn in towards their centre until a triangle just fits."""
    X, low, high = X.astype(object), Fraction(0), Fraction(1)
    centre = X.sum(axis=0) / Fraction(len(X))
    assume(nested(X).find(3) is None)
    for _ in range(32):
        middle = (low + high) / 2
        fits = nested(centre + middle * (X - centre)).find(3) is not None
        low, high = (middle, high) if fits else (low, middle)
    statuses = [exact_nmf((centre + t * (X - centre)).T).status for t in (low, high)]
    assert statuses == ["found", "impossible"]


@pytest.mark.parametrize("tiny", TINY)
def test_the_gadget_is_lost_by_the_least_push(tiny):
    for push, status in ((-tiny, "found"), (tiny, "impossible")):
        X = gadget().matrix
        X[3, 2:] += [push, -push]
        assert exact_nmf(X).status == status


@pytest.mark.parametrize(("a", "v"), [(2, 3), (2 + TINY[1], 4), (3, 4), (3 + TINY[1], 5), (99, 6)])
def test_nested_hexagons_need_more_vertices_as_they_near_each_other(a, v):
    assert nested(hexagons(a)).smallest().nrows() == v


def test_a_polygon_within_itself_is_the_only_fit():
    assert nested([[(i - j) ** 2 for i in range(40)] for j in range(40)]).smallest().nrows() == 40


def test_the_gadget_has_just_its_two_triangles():
    instance = gadget()
    between = nested(instance.matrix)
    fits = [map(rational.to_fractions, between.factors(fit)) for fit in between.tight_fits(3)]
    found = [sorted(instance.from_factors(*factors).tolist()) for factors in fits]
    assert sorted(found) == [sorted(triangle.tolist()) for triangle in instance.triangles]


def test_the_picture_of_the_gadget_shows_both_triangles_in_place():
    (ax,) = polygons(gadget()).axes
    drawn = [sorted(map(tuple, patch.get_xy()[:-1])) for patch in ax.patches]
    assert drawn[0] == [(0, 0), (0, 1), (1, 0), (1, 1)]
    assert sorted(drawn[1:]) == [[(0, 0), (0, 1), (1, 0.5)], [(0, 0.5), (1, 0), (1, 1)]]


@pytest.mark.parametrize("scale", [1, 0.1])
def test_the_picture_of_a_refuted_matrix_shows_the_smallest_polygon(scale):
    (ax,) = polygons(np.array(hexagons(3)) * scale).axes
    assert "takes 4 vertices" in ax.get_title()
    assert ("floating point" in ax.get_title()) == (scale != 1)
    assert ax.patches[1].get_path().contains_points(ax.collections[0].get_offsets() * 0.999).all()


def test_only_rank_three_has_a_picture():
    with pytest.raises(InputError, match="rank 2"):
        polygons(np.eye(2))
