"""``exact_nmf``: the cheapest route to nonnegative factors, or to a proof that there are none."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, takewhile
from typing import NamedTuple

from conefactor.certificates.fields import MAX_ENTRIES
from conefactor.clock import Clock, OutOfTime
from conefactor.errors import InputError
from conefactor.exact.rank.narrowing import Narrowing
from conefactor.exact.result import (
    NUMERICAL_ERROR,
    Evidence,
    ExactResult,
    Factors,
    certified,
    relative_error,
    tidy_exact,
    tidy_floats,
)
from conefactor.exact.search.basis import DESCENTS
from conefactor.exact.search.routes import Routes, trivial_factors
from conefactor.exact.target import note_on, read_target
from conefactor.geometry import rational
from conefactor.geometry.exact_input import Entries, check_count
from conefactor.kernels.runtime.threads import all_cores

METHODS = ("auto", *DESCENTS)

# The search over the basis change runs alone this often, for k at the rank and for k above it. Then
# it shares its time with the lower bounds and the search for k terms, which get half of the time
# limit, or _RESERVE seconds if that is less.
_ATTEMPTS = (200, 4)
_RESERVE = 30.0
# Rational factors need not exist, so after this many solutions that resist rounding we stop.
_ROUNDINGS = 8
# Checking a rank takes its cube in time; above this, "found" claims only what the factors show.
_RANK_EVIDENCE = 200
_OUT_OF_TIME = "nothing was found or ruled out in the time allowed"


class _LowerBound(NamedTuple):
    at_least: int
    evidence: Evidence
    reason: str


# Factors, a proof that there are none, or the reason why neither can be had.
_Outcome = Factors | _LowerBound | str


def exact_nmf(
    X: object,
    k: int | None = None,
    *,
    literal: bool = False,
    time_limit: float | None = 10.0,
    method: str = "auto",
    seed: int = 0,
) -> ExactResult:
    """Find W, H >= 0 with W H = X exactly, prove that there are none, or say that it is unknown.

    Args:
        X: a nonnegative m x n matrix. Integers, ``Fraction``, ``Algebraic`` and text such as
            ``"1/3"`` or ``"0.1"`` are exact. With rounded numbers the best answer is
            ``"numerical"``.
        k: the inner size; by default the rank of X.
        literal: take each cell as exact, even if it looks rounded.
        time_limit: seconds for the search, or None for no limit. Running out means ``"unknown"``.
        method: ``"auto"`` takes the cheapest route that works. The others run one local search
            and nothing else, for k equal to the rank: ``"levenberg_marquardt"``, ``"vavasis"``
            (the paper's moves and bisection) or ``"shear"`` (their repaired form).
        seed: for the starts of the search.

    >>> exact_nmf([[1, 1, 0, 0], [1, 0, 1, 0], [0, 1, 0, 1], [0, 0, 1, 1]]).status
    'impossible'
    """
    clock = Clock(time_limit)
    entries = read_target(X, literal=literal)
    seed = check_count(seed, "seed")
    if k is not None and check_count(k, "k") * max(entries.shape) > MAX_ENTRIES:
        raise InputError(f"k is {k}, and no matrix of this shape needs over {min(entries.shape)}.")
    if method not in METHODS:
        raise InputError(f"method is {method!r}. Choose one of {', '.join(METHODS)}.")
    with all_cores():  # for its limit on BLAS, whose threads only slow matrices this small
        k = entries.rank if k is None else int(k)
        if method != "auto" and k > entries.rank:
            raise InputError(
                f"method={method!r} needs k to be the rank, {entries.rank}, not {k}. Use 'auto'."
            )
        try:
            outcome = _decide(entries, k, method, clock, seed)
        except OutOfTime:
            outcome = _OUT_OF_TIME
        return _result(entries, k, outcome)


def _decide(entries: Entries, k: int, method: str, clock: Clock, seed: int) -> _Outcome:
    rank = entries.rank
    exact = entries.exact is not None
    if entries.cells is not None and method == "auto":  # Routes takes no gaps or irrationals
        return _by_narrowing(entries, k, clock, seed)
    if exact and k < rank:
        return _LowerBound(k + 1, _rank_evidence(entries, k + 1), f"the rank, {rank}, is above k")
    routes = Routes(entries, min(k, rank), clock)
    if (method == "auto" or not rank) and k >= min(map(len, entries.live)):
        return trivial_factors(entries)
    if not exact and k <= rank and (error := routes.truncation_error()) >= NUMERICAL_ERROR:
        return (
            f"X holds rounded floats, and is about {error:.1g} from a matrix of rank {k}. Give "
            "exact numbers for a proof, or use factorize for an approximate fit"
        )
    if method != "auto" and k > 1:
        return _best(routes.searches(method, seed), exact) or _OUT_OF_TIME
    if found := routes.anchors():
        return found
    outcome = _by_polygons(routes, k) if min(k, rank) == 3 else _by_basis(routes, k, clock, seed)
    return outcome or _by_narrowing(entries, k, clock, seed + 1)


def _by_polygons(routes: Routes, k: int) -> _Outcome | None:
    if (found := routes.polygon(k)) or k > 3:
        return found
    if routes.entries.exact is None:
        return "no triangle fits, but X holds rounded floats. Give exact numbers for a proof"
    reason = "no triangle fits between the nested polygons"
    return _LowerBound(4, routes.polygons.refutation(3), reason)


def _by_basis(routes: Routes, k: int, clock: Clock, seed: int) -> Factors | None:
    rank = routes.entries.rank
    exact = routes.entries.exact is not None
    attempts = islice(routes.searches("levenberg_marquardt", seed), _ATTEMPTS[k > rank])
    reserve = min(clock.left / 2, _RESERVE)
    found = _best(takewhile(lambda found: found or clock.left > reserve, attempts), exact)
    return found if found and (found.exact or not exact or k == rank) else None


def _by_narrowing(entries: Entries, k: int, clock: Clock, seed: int) -> _Outcome:
    """Narrow the interval of the nonnegative rank until k is outside it."""
    clock.check()
    exact = not entries.rounded
    state = Narrowing(entries, clock, seed)
    state.decide(k)
    if exact and state.upper <= k:
        return state.exact_factors()
    if exact and state.lower > k:
        reason = f"it needs {state.lower} terms, by {state.lower_reason()}"
        return _LowerBound(state.lower, state.evidence(), reason)
    if state.numerical_upper <= k and (found := state.numerical_factors()):
        return found
    if exact and k == entries.rank:
        return _OUT_OF_TIME
    if state.numerical_lower > k:
        return (
            f"X seems to need {state.numerical_lower} terms, by {state.numerical_lower_reason()}; "
            "but it holds rounded floats. Give exact numbers for a proof"
        )
    return f"{_OUT_OF_TIME}; X needs at least {state.lower} terms"


def _best(attempts: Iterator[Factors | None], exact: bool) -> Factors | None:
    """The first rational factors, or failing that the first in floats."""
    unrounded: list[Factors] = []
    with suppress(OutOfTime):
        for found in filter(None, attempts):
            if found.exact or not exact or len(unrounded) == _ROUNDINGS:
                return found
            unrounded.append(found)
    return unrounded[0] if unrounded else None


def _rank_evidence(entries: Entries, size: int) -> Evidence:
    rows, columns = rational.skeleton(entries.rationals, size)
    return {"kind": "rank", "rows": rows, "columns": columns}


def _result(entries: Entries, k: int, outcome: _Outcome) -> ExactResult:
    sizes = k, entries.rank, entries.tolerance
    note = f". {text}" if (text := note_on(entries)) else ""
    if isinstance(outcome, str):
        return ExactResult("unknown", outcome + note, *sizes)
    if isinstance(outcome, _LowerBound):
        certificate = certified(entries.literal, [outcome.evidence], at_least=outcome.at_least)
        return ExactResult("impossible", outcome.reason, *sizes, certificate=certificate)
    if not outcome.exact:
        W, H = tidy_floats(outcome, k)
        error = relative_error(entries.floats, W, H)
        return ExactResult("numerical", outcome.reason + note, *sizes, W, H, error)
    left, right = tidy_exact(outcome, k)
    evidence: list[Evidence] = [{"kind": "factors", "W": left, "H": right}]
    claim = {"at_most": k}
    if entries.exact is not None and entries.rank <= _RANK_EVIDENCE:
        evidence.append(_rank_evidence(entries, entries.rank))
        claim = {"at_least": entries.rank, **claim}
    certificate = certified(entries.literal, evidence, **claim)
    return ExactResult("found", outcome.reason, *sizes, left, right, 0.0, certificate)
