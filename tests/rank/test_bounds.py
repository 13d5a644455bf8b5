"""Each lower bound: its evidence reaches the known value, and never passes the truth."""

import itertools
import json
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import circulant
from scipy.optimize import LinearConstraint, linprog, milp
from scipy.spatial import ConvexHull

from conefactor import verify
from conefactor.certificates.evidence import check_evidence, geometric
from conefactor.certificates.fields import Fields, Rejected
from conefactor.clock import Clock
from conefactor.exact import matrices
from conefactor.exact.rank import bounds
from conefactor.exact.rank.bounds import Problem, antichain
from conefactor.files.certificate import Certificate
from conefactor.geometry.exact_input import read_entries

BOUNDS = {module.__name__.rpartition(".")[2]: module for module in bounds.cheapest_first()}
seeds = st.integers(0, 10**6)


def proves(X, evidence):
    exact = [[Fraction(x) for x in row] for row in np.asarray(X).tolist()]
    plain = Certificate.of([], [evidence])["evidence"][0]
    return check_evidence(exact, Fields(plain, "evidence")).at_least


def findings(name, X):
    """What one bound proves by itself, step by step, with the evidence."""
    problem, found = Problem(read_entries(X), Clock(), lower=1), []
    for evidence in BOUNDS[name].find(problem):
        if isinstance(evidence, dict):
            found.append((proves(X, evidence), evidence))
            problem.lower = max(problem.lower, found[-1][0])
    return found


def best(name, X, refined=True):
    found = findings(name, X)
    return max([1] + [k for k, e in found if refined or not len(e.get("evidence", e)["pairs"])])


def planted(seed, k):
    rng = np.random.default_rng(seed)
    W, H = (rng.integers(1, 4, s) * (rng.random(s) < 0.35) for s in ((6, k), (k, 7)))
    X = W @ H + np.eye(6, 7, dtype=int) * (not (W @ H).any()) * (np.arange(7) == 0)
    return X[X.any(axis=1)][:, X.any(axis=0)]


def rectangle_table(S):
    """Positive entries x rectangles, by trying every set of rows."""
    subsets = np.array(list(itertools.product([False, True], repeat=len(S)))[1:])
    return np.array([np.outer(rows, S[rows].all(axis=0))[S] for rows in subsets]).T * 1.0


@pytest.mark.parametrize("name", BOUNDS)
@given(seeds, st.integers(1, 5))
def test_no_bound_passes_a_planted_factorization(name, seed, k):
    assert best(name, planted(seed, k)) <= k


@pytest.mark.parametrize(
    ("name", "X", "value"),
    [
        ("rank", matrices.disjointness(4), 9),
        ("fooling_set", matrices.distance_matrix(5), 3),
        ("fooling_set", matrices.slack_matrix(list(itertools.product([0, 1], repeat=3))), 6),
        ("antichain", matrices.distance_matrix(7), 5),
        ("antichain", matrices.regular_polygon(21), 7),
        ("hyperplane", np.eye(5, dtype=int), 5),
        ("hyperplane", matrices.chistikov(), 5),
        ("geometric", matrices.nested_hexagons(5), 5),
        ("geometric", matrices.distance_matrix(9), 7),
        ("geometric", matrices.distance_matrix(32), 10),
        ("geometric", matrices.twenty_four_cell(), 9),
        ("sat_cover", matrices.regular_polygon(9), 7),
    ],
)
def test_known_values(name, X, value):
    assert best(name, X) == value


def test_refining_a_fractional_cover_sees_what_the_zeros_cannot():
    X = np.array([[2, 1], [1, 2]])
    assert (best("fractional_cover", X, refined=False), best("fractional_cover", X)) == (1, 2)


@given(seeds, st.booleans())
def test_covers_agree_with_an_independent_solver(seed, symmetric):
    rng = np.random.default_rng(seed)
    S = circulant(rng.random(7) < 0.65) if symmetric else rng.random((7, 6)) < 0.7
    S = rng.permutation(S | np.eye(*S.shape, dtype=bool))
    S = S[S.any(axis=1)]
    table = rectangle_table(S)
    ones = np.ones(table.shape[1])
    integer = milp(ones, constraints=LinearConstraint(table, lb=1), integrality=1).fun
    fractional = linprog(ones, A_ub=-table, b_ub=-np.ones(len(table))).fun
    assert best("sat_cover", S * 1, refined=False) == round(integer)
    assert best("fractional_cover", S * 1, refined=False) == np.ceil(fractional - 1e-7)


@given(seeds)
def test_the_antichain_is_a_largest_one(seed):
    S = np.random.default_rng(seed).random((7, 4)) < 0.5

    def incomparable(rows):
        return all((S[a] & ~S[b]).any() for a, b in itertools.permutations(rows, 2))

    subsets = (rows for n in range(8) for rows in itertools.combinations(range(7), n))
    found = antichain.largest_antichain(S)
    assert incomparable(found)
    assert len(found) == max(len(rows) for rows in subsets if incomparable(rows))


@pytest.mark.parametrize(("k", "d"), [(5, 2), (6, 3), (7, 4), (8, 5), (9, 5), (9, 6)])
def test_facet_counts_are_those_of_cyclic_polytopes(k, d):
    points = np.polynomial.chebyshev.chebvander(np.cos(np.linspace(0, np.pi, k)), d)[:, 1:]
    assert geometric.most_facets(k, d + 1, d + 1) == len(ConvexHull(points).simplices)


def test_the_geometric_bound_stays_under_the_known_lifts_of_regular_polygons():
    for n in range(3, 300):
        c = (n - 1).bit_length()
        assert geometric.fewest_terms(3, n, n) <= (2 * c - 1 if n <= 3 * 2 ** (c - 2) else 2 * c)


def changed(value, rng):
    """A copy with one number, somewhere, made another."""
    if isinstance(value, dict):
        name = rng.choice([name for name in value if name != "kind"])
        return {**value, name: changed(value[name], rng)}
    if isinstance(value, list):
        i = rng.integers(len(value) + 1)
        return (
            [*value[:i], changed(value[i], rng), *value[i + 1 :]] if i < len(value) else value * 2
        )
    if isinstance(value, str):
        return (
            " ".join(map(str, changed([int(x) for x in value.split()], rng)))
            if "/" not in value
            else "-1/2"
        )
    return value + int(rng.choice([-1, 1, 2]))


@pytest.mark.parametrize("name", sorted(BOUNDS.keys() - {"simplex", "sat_cover"}))
def test_evidence_for_one_matrix_proves_nothing_false_of_its_neighbours(name):
    """Neither as it is nor damaged. Each neighbour repeats a row, and has 5 terms or fewer."""
    rng = np.random.default_rng(0)
    X = matrices.slack_matrix(list(itertools.product([0, 1], repeat=3)))
    X = X + 0 if name != "rank" else np.eye(6, dtype=int)
    evidence = Certificate.of([], [findings(name, X)[-1][1]])["evidence"][0]
    claimed, rejected = proves(X, evidence), 0
    for _ in range(150):
        k = claimed - 1
        Y = X[rng.permutation(6)[:k]][np.r_[:k, rng.integers(k, size=6 - k)]]
        try:
            assert proves(Y, changed(evidence, rng) if rng.random() < 0.8 else evidence) <= k
        except Rejected:
            rejected += 1
    assert rejected


def test_no_branch_tree_of_version_1_refutes_a_cover_that_exists():
    stored = Path(__file__).parents[1] / "certificates" / "samples" / "rectangle_cover.json"
    certificate = json.loads(stored.read_text())
    X, (evidence,) = certificate["matrix"], certificate["evidence"]
    for forged in (
        {"terms": evidence["terms"] + 1},
        {"tree": evidence["tree"][:-2]},
        {"tree": evidence["tree"] + " 0"},
        {"symmetries": [[0, 0, *range(2, len(X))]]},
        {"symmetries": [], "pairs": [[0, 0, 1, 1]]},
    ):
        at_least = (evidence | forged)["terms"] + 1
        assert not verify(Certificate.of(X, [evidence | forged], at_least=at_least))


def test_blocks_that_touch_do_not_add_up():
    one = {"kind": "rank", "rows": [0], "columns": [0]}
    blocks = [{"rows": [i], "columns": [i], "evidence": one} for i in (0, 1)]
    assert proves([[1, 0], [0, 1]], {"kind": "blocks", "blocks": blocks}) == 2
    with pytest.raises(Rejected, match="not cut off"):
        proves([[1, 1], [1, 1]], {"kind": "blocks", "blocks": blocks})


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", BOUNDS)
def test_rounding_does_not_raise_a_bound(name, dtype):
    rng = np.random.default_rng(1)
    assert best(name, np.outer(rng.random(5), rng.random(6)).astype(dtype)) == 1
