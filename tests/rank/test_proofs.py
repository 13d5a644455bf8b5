"""SAT covers, the intermediate simplex, radii, unspecified entries and rounded input.

Each kind reaches known values; and no forgery of it, moved to a matrix with planted factors, holds.
"""

import base64
import itertools
import zlib
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pysat.solvers import Minisat22

from conefactor import InputError, check_uniqueness, exact_nmf, nonnegative_rank, verify
from conefactor.certificates.evidence.sat_cover import Formula
from conefactor.certificates.fields import Fields, Rejected
from conefactor.certificates.resolution import require_refutation
from conefactor.clock import Clock
from conefactor.exact import from_cnf, gadget, matrices
from conefactor.exact.rank.bounds import Problem, sat_cover, simplex
from conefactor.exact.search.polygons import NestedPolygons
from conefactor.exact.search.refutation import Refutation
from conefactor.exact.target import read_target
from conefactor.files.certificate import Certificate, packed
from conefactor.geometry import rational
from conefactor.geometry.exact_input import read_entries

seeds = st.integers(0, 10**6)


def disguised(X, seed=0):
    rng = np.random.default_rng(seed)
    rows, columns = ([Fraction(*rng.integers(1, 9, 2).tolist()) for _ in range(n)] for n in X.shape)
    return rng.permutation(rng.permutation(X), axis=1) * np.outer(rows, columns)


def planted(seed, k, shape=(7, 8), density=0.45):
    rng = np.random.default_rng(seed)
    W, V = (rng.integers(1, 4, (n, k)) * (rng.random((n, k)) < density) for n in shape)
    return W, V.T


def found_by(module, X, lower):
    return next(filter(None, module.find(Problem(read_target(X, gaps=True), Clock(), lower))), None)


def unpacked(text):
    return np.array(Fields({"x": text}, "").packed("x"))


def damaged(text, rng):
    numbers = unpacked(text)
    place = rng.integers(len(numbers))
    changed = numbers.copy()
    changed[place] += rng.choice([-2, -1, 1, 2])
    return packed([changed, np.delete(numbers, place), numbers[:place]][rng.integers(3)])


def refuted(clauses):
    with Refutation(clauses, Clock()) as attempt:
        list(attempt.solve())
    return attempt.proof


@given(seeds)
def test_a_refutation_exists_just_when_no_assignment_does(seed):
    rng = np.random.default_rng(seed)
    sizes = rng.choice([1, 2, 3], 30, p=[0.02, 0.18, 0.8])
    clauses = [((rng.permutation(8)[:n] + 1) * rng.choice([-1, 1], n)).tolist() for n in sizes]
    worlds = [
        {*(np.array(signs) * np.arange(1, 9))} for signs in itertools.product((-1, 1), repeat=8)
    ]
    proof = refuted(clauses)
    assert (proof is None) == any(all(world & {*c} for c in clauses) for world in worlds)
    if proof is not None:
        assert require_refutation(clauses, proof.tolist()) > 0
        true_in_one = [c if worlds[seed % 256] & {*c} else [-x for x in c] for c in clauses]
        with pytest.raises(Rejected):
            require_refutation(true_in_one, proof.tolist())


@given(seeds, st.integers(2, 5))
def test_every_clause_allows_a_planted_factorization(seed, k):
    X = np.matmul(*planted(seed, k))
    entries = list(zip(*np.nonzero(X), strict=True))
    pairs = [
        [i, j, p, q]
        for (i, j), (p, q) in itertools.combinations(entries, 2)
        if X[i, j] * X[p, q] > X[i, q] * X[p, j]
    ]
    cells = [list(map(Fraction, row)) for row in X.tolist()]
    order = np.random.default_rng(seed).permutation(len(X)).tolist()
    for admissible in {False, bool(np.linalg.matrix_rank(X) == k)}:
        clauses = list(Formula(cells, k).clauses(order, pairs, admissible))
        assert Minisat22(bootstrap_with=clauses).solve()


@pytest.mark.parametrize(
    ("X", "k", "by"),
    [
        (matrices.hypersimplex(5, 2), 9, "SAT"),
        (matrices.correlation(3), 8, "admissible"),
        (matrices.nested_cubes("3/5"), 5, "simplex"),
    ],
)
def test_known_bounds(X, k, by):
    X = disguised(X)
    module = simplex if by == "simplex" else sat_cover
    outcome = verify(Certificate.of(X, [found_by(module, X, k - 1)], at_least=k))
    assert outcome
    assert by in str(outcome)


def test_no_forged_cover_holds_at_a_planted_k():
    X, rng = matrices.correlation(3), np.random.default_rng(0)
    evidence = found_by(sat_cover, X, 7)
    for i in range(8):  # with one row a copy, 7 terms are enough
        Y = X[np.where(np.arange(8) == i, i - 1, np.arange(8))]
        for change in {}, {"admissible": False}, {"pairs": []}, {"order": [0]}:
            for proof in evidence["proof"], *(damaged(evidence["proof"], rng) for _ in range(5)):
                forged = evidence | change | {"proof": proof}
                assert not verify(Certificate.of(Y, [forged], at_least=8))


def test_admissible_rectangles_need_the_rank():
    X = matrices.correlation(3)
    forged = found_by(sat_cover, X, 7) | {"terms": 6}
    assert "as many terms as the rank" in str(verify(Certificate.of(X, [forged], at_least=7)))


def test_the_work_of_a_check_is_limited(monkeypatch):
    X = matrices.correlation(3)
    certificate = Certificate.of(X, [found_by(sat_cover, X, 7)], at_least=8)
    monkeypatch.setattr("conefactor.certificates.budget.MAX_STEPS", 10_000)
    assert "too long to check" in str(verify(certificate))


def test_a_packed_list_cannot_be_huge(monkeypatch):
    monkeypatch.setattr("conefactor.certificates.fields.MAX_PACKED", 100)
    with pytest.raises(Rejected, match="has over 100"):
        unpacked(base64.b64encode(zlib.compress(bytes(10**6))).decode())


@settings(max_examples=10)
@given(seeds)
def test_branch_and_bound_never_refutes_a_planted_simplex(seed):
    X = np.matmul(*planted(seed, 4, (6, 6), 0.7))
    X = X[X.any(axis=1)][:, X.any(axis=0)]
    search = simplex.find(Problem(read_entries(X), Clock(), 4))
    assert not any(itertools.islice(search, 10))


def test_no_forged_tree_holds_where_a_tetrahedron_fits():
    X, rng = matrices.nested_cubes("3/5"), np.random.default_rng(0)
    evidence = found_by(simplex, X, 4)
    assert verify(Certificate.of(X, [evidence], at_least=5))
    points, lines = (rational.to_fractions(evidence[name]) for name in ("points", "lines"))
    centre = points.sum(axis=0) / 8
    shrunk = centre + (points - centre) * Fraction(5, 9)
    assert np.array_equal(shrunk @ lines, matrices.nested_cubes("1/3"))
    for tree in evidence["tree"], *(damaged(evidence["tree"], rng) for _ in range(20)):
        forged = evidence | {"points": shrunk, "tree": tree}
        assert not verify(Certificate.of(shrunk @ lines, [forged], at_least=5))
    for nodes in [], [3, 0], [3, 3], [0, 0, 0, 0, 0, -1], [2, -1], [1, 0, 0, 0]:
        forged = evidence | {"tree": packed(np.array(nodes))}
        assert not verify(Certificate.of(X, [forged], at_least=5))


@pytest.mark.parametrize(
    "clauses", [[[1], [-1]], [[1], [-1, 2], [-2]], [[1, 2], [1, -2], [-1, 2], [-1, -2]]]
)
def test_the_reduction_holds_in_both_directions(clauses):
    X = disguised(from_cnf(clauses).matrix)
    result = exact_nmf(X, time_limit=100)
    assert result.status == "impossible"
    assert verify(result.certificate, X)
    satisfiable = from_cnf(clauses[1:]).matrix
    assert exact_nmf(satisfiable, time_limit=100).status == "found"
    entries = read_entries(satisfiable)
    assert not any(itertools.islice(simplex.find(Problem(entries, Clock(), entries.rank)), 10))


def test_no_forged_faces_hold():
    X = from_cnf([[1], [-1]]).matrix
    evidence = found_by(simplex, X, 6)
    *faces, last = evidence["faces"]
    arcs = last["triangles"]["arcs"]
    for forged in (
        [*faces, faces[-1], last],
        [*faces, last | {"below": faces[0]["rows"]}],
        [*faces, last | {"rows": last["rows"][:-3]}],
        [*faces, last | {"triangles": last["triangles"] | {"arcs": arcs[:-1]}}],
        [
            *faces,
            last | {"triangles": last["triangles"] | {"arcs": [a | {"open": False} for a in arcs]}},
        ],
    ):
        assert not verify(Certificate.of(X, [evidence | {"faces": forged}], at_least=7))


@settings(max_examples=150)
@given(seeds, st.sampled_from([0.5, 0.7]))
def test_uniqueness_is_always_decided_for_three_terms(seed, density):
    W, H = planted(seed, 3, (4 + seed % 3, 5), density)
    result = check_uniqueness(W, H)
    assert result.proved
    assert check_uniqueness(W * 0.1, H * 0.3).status == result.status


def test_the_gadgets_two_triangles_are_not_one():
    X = gadget().matrix
    result = exact_nmf(X)
    listing = NestedPolygons(*rational.rank_factorization(rational.to_flint(X))).listing()
    opened = [i for i, arc in enumerate(listing["arcs"]) if arc["open"]]
    assert len(opened) == 6
    for hidden in None, *opened:
        arcs = [
            arc | {"open": arc["open"] and i != hidden} for i, arc in enumerate(listing["arcs"])
        ]
        evidence = listing | {"kind": "only_triangle", "W": result.W, "H": result.H, "arcs": arcs}
        assert not verify(Certificate.of(X, [evidence], unique=True))


@pytest.mark.parametrize("X", [np.eye(3, dtype=int), matrices.hypersimplex(4, 2)])
def test_a_radius_is_proved_and_cannot_be_stretched(X):
    result = nonnegative_rank(X)
    assert verify(result.certificate).radius == result.radius > Fraction(1, 100)
    evidence = result.certificate["evidence"][0]
    # Within 1/2 of a 0/1 matrix lies one of rank 1.
    for forged in evidence, evidence | {"radius": "1/2"}:
        assert not verify(Certificate.of(X, [forged], at_least=result.lower, radius=Fraction(1, 2)))


def test_only_a_plain_cover_is_robust():
    X = matrices.correlation(3)
    evidence = {"kind": "robust_cover", "small": 0, "radius": Fraction(1, 10**9)}
    inner = {"kind": "rank", "rows": [0], "columns": [0]}
    assert "plain cover" in str(
        verify(Certificate.of(X, [evidence | {"evidence": inner}], at_least=1))
    )


def test_measured_data_gets_a_bound_for_all_that_it_may_be():
    X = matrices.regular_polygon(6)
    noisy = np.abs(X + np.random.default_rng(0).uniform(-1e-4, 1e-4, X.shape))
    result = nonnegative_rank(noisy, within=1e-4)
    assert (result.lower, result.numerical_upper) == (5, 5)
    assert verify(result.certificate, noisy).radius >= 1e-4
    assert nonnegative_rank(noisy, within=2).lower == 0
    with pytest.raises(InputError, match="within"):
        nonnegative_rank(X, within=0)


@pytest.mark.parametrize("written", ["%.6f", "%.4f", "%.18e", "%.7g", "round", "float32"])
def test_rounding_errors_are_not_taken_for_rank(written):
    rng = np.random.default_rng(0)
    X = rng.random((9, 3)) @ rng.random((3, 8))
    ways = {"round": lambda: X.round(6), "float32": lambda: X.astype("f")}
    rounded = ways.get(written, lambda: np.char.mod(written, X))()
    result = nonnegative_rank(rounded)
    assert (result.lower, result.numerical_upper) == (3, 3)
    assert "rounded" in result.note
    assert exact_nmf(rounded).status == "numerical"
    assert nonnegative_rank(rounded, literal=True).lower == 8


@pytest.mark.parametrize(
    "X",
    [
        [["0.125", "0.25"], ["0.375", "0.5"]],
        [["1", "1"], ["1", "1.0001"]],
        [["1/3", "0.3333"], ["1", "1"]],
    ],
)
def test_exact_decimals_stay_exact(X):
    result = nonnegative_rank(X)
    assert (result.lower, result.upper, result.note) == (2, 2, None)


def test_unique_disjointness_needs_more_terms_than_its_rank_shows():
    """Filled with 1 - a·b, which has negative entries, its rank would be 4."""
    X = matrices.unique_disjointness(3)
    assert verify(Certificate.of(X, [found_by(sat_cover, X, 5)], at_least=6), X)


def test_a_gap_is_filled_at_best():
    result = nonnegative_rank([[1, 2, None], [None, 4, 6], [3, None, 9]])
    assert (result.lower, result.upper) == (1, 1)
    assert (result.W @ result.H).tolist() == [[1, 2, 3], [2, 4, 6], [3, 6, 9]]


@settings(max_examples=15)
@given(seeds, st.integers(1, 3))
def test_unspecified_entries_never_raise_the_rank(seed, k):
    X = np.matmul(*planted(seed, k, (5, 6), 0.6))
    gaps = np.random.default_rng(seed).random(X.shape) < 0.25
    result = nonnegative_rank(np.ma.array(X, mask=gaps), time_limit=0.3)
    assert result.lower <= k
    assert np.array_equal((result.W @ result.H)[~gaps], X[~gaps])


@pytest.mark.parametrize(
    "evidence",
    [
        {"kind": "rank", "rows": [0, 1], "columns": [0, 1]},
        {"kind": "fooling_set", "rows": [0, 1], "columns": [0, 1]},
        {"kind": "antichain", "rows": [0, 1]},
        {"kind": "fractional_cover", "rows": [0, 1], "columns": [0, 1], "weights": [1, 1]}
        | {"pairs": [], "margin": 0},
    ],
    ids=lambda evidence: evidence["kind"],
)
def test_an_unspecified_entry_is_no_zero(evidence):
    assert verify(Certificate.of([[1, 0], [0, 1]], [evidence], at_least=2))
    assert not verify(Certificate.of([[1, None], [None, 1]], [evidence], at_least=2))
