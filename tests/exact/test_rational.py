import itertools
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import scipy.optimize
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from conefactor.errors import InputError
from conefactor.geometry import rational
from conefactor.geometry.exact_cone import nearest_weights
from conefactor.geometry.exact_input import read_entries
from conefactor.geometry.linear_program import LinearProgram

matrices = arrays(int, array_shapes(min_dims=2, max_dims=2), elements=st.integers(-3, 3))
fractions = st.fractions(-9, 9, max_denominator=50)


@given(matrices)
def test_elimination_agrees_with_floats_on_small_integers(A):
    M = rational.to_flint(A)
    W0, H0 = rational.rank_factorization(M)
    kernel = rational.nullspace(M)
    assert W0 * H0 == M
    assert M.rank() == H0.nrows() == np.linalg.matrix_rank(A)
    assert rational.take(M, *rational.skeleton(M)).det() != 0
    assert kernel.rank() == A.shape[1] - H0.nrows()
    assert not any((M * kernel.transpose()).entries())
    assert M * rational.solve(M, W0) == W0
    solvable = rational.solve(M, rational.to_flint(np.eye(len(A), dtype=int))) is not None
    assert solvable == (H0.nrows() == len(A))


@given(fractions, fractions)
def test_the_simplest_fraction_has_the_least_denominator(a, b):
    low, high = sorted([a, b])
    found = rational.simplest_between(low, high)
    assert low <= found <= high
    assert found.denominator == next(q for q in itertools.count(1) if high * q // 1 >= low * q)


@given(matrices, st.booleans())
def test_the_exact_projection_meets_its_optimality_conditions(A, guess_all):
    generators, point = A[1:], A[:1]
    guess = range(len(generators) * guess_all)
    found = nearest_weights(rational.to_flint(generators), rational.to_flint(point), guess)
    weights = rational.to_fractions(found)[0]
    pulls = generators @ (point[0] - weights @ generators)
    assert (weights >= 0).all()
    assert (pulls <= 0).all()
    assert weights @ pulls == 0


def test_a_changed_program_gives_what_a_fresh_one_does():
    rng = np.random.default_rng(0)
    A, cost = rng.random((4, 9)), rng.random(9)
    program = LinearProgram(scipy.sparse.csr_array(A[:2]), cost=cost)
    program.add_rows(A[2:])
    for b in rng.random((5, 9)) @ A.T:
        program.fix_rows(b)
        found = program.solve(time_limit=10)
        assert found.value == pytest.approx(scipy.optimize.linprog(cost, A_eq=A, b_eq=b).fun)
        assert found.duals @ b == pytest.approx(found.value)
    program.fix_rows(-b)
    assert program.solve().status == "infeasible"


def test_an_unbounded_program():
    assert LinearProgram([[2, 2]], 3, cost=-1).solve().status == "unbounded"


@pytest.mark.parametrize(
    ("X", "wanted"),
    [
        ([["1/3", " 0.1", "2e-3"]], ["1/3", "1/10", "1/500"]),
        ([[Decimal("0.1"), Fraction(1, 3), np.int8(2)]], ["1/10", "1/3", 2]),
        ([[10**30 + 1, 0.5]], [10**30 + 1, "1/2"]),
        (np.array([[2**64 - 1]], dtype=np.uint64), [2**64 - 1]),
        (np.array([[3, 0.25]], dtype=np.float32), [3, "1/4"]),
        (np.array([[True, False]]), [1, 0]),
        (scipy.sparse.csr_array([[0, 2]]), [0, 2]),
        (pd.DataFrame({"a": [2**60 + 1], "b": [1.0]}), [2**60 + 1, 1]),
    ],
)
def test_exact_numbers_stay_exact(X, wanted):
    assert rational.to_fractions(read_entries(X).exact).tolist() == [list(map(Fraction, wanted))]


@pytest.mark.parametrize("x", [0.1, 1e17, 1e14 + 0.5, np.float32(1e5 + 0.25), np.float32(1e8)])
def test_a_float_that_may_be_rounded_is_not_exact(x):
    assert read_entries(np.array([[x]])).exact is None
    assert read_entries([[x, Fraction(1, 3)]]).exact is None


@pytest.mark.parametrize(
    ("X", "words"),
    [
        ([[1, "-1/3"]], "1 negative entry; the lowest is -1/3 at row 0, column 1"),
        ([[1], [np.nan]], "nan at row 1, column 0"),
        ([[1, "1/0"]], "'1/0' at row 0, column 1"),
        ([[None]], "None at row 0"),
        ([["1e999999999"]], "300 digits"),
        ([["-1e-999"]], "too long"),
        ([[10**400]], "too long"),
        ([[1, 2], [3]], "equal length"),
        (np.array([[1j]]), "real numbers"),
        (np.ma.masked_equal([[1, 2]], 2), "masked"),
        (scipy.sparse.eye_array(10**6), "at most 4,000,000"),
    ],
)
def test_bad_entries_are_named(X, words):
    with pytest.raises(InputError, match=words):
        read_entries(X)
