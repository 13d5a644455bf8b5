"""``exact_nmf``: the cheapest route to nonnegative factors, or to a proof that there are none."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, takewhile
from typing import Any

from conefactor.certificates.fields import MAX_ENTRIES
from conefactor.errors import InputError
from conefactor.exact.above_rank import LowerBound, solve_above_rank
from conefactor.exact.clock import Clock, OutOfTime
from conefactor.exact.result import (
    NUMERICAL_ERROR,
    ExactResult,
    certified,
    relative_error,
    tidy_floats,
    tidy_rationals,
)
from conefactor.exact.search.basis import DESCENTS
from conefactor.exact.search.routes import Factors, Routes
from conefactor.geometry import rational
from conefactor.geometry.exact_input import Entries, check_count, read_target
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


def exact_nmf(
    X: Any,
    k: int | None = None,
    *,
    time_limit: float | None = 10.0,
    method: str = "auto",
    seed: int = 0,
) -> ExactResult:
    """Find W, H >= 0 with W H = X exactly, prove that there are none, or say that it is unknown.

    Args:
        X: a nonnegative m x n matrix. Integers, ``Fraction`` and text such as ``"1/3"`` or
            ``"0.1"`` are exact. With rounded floats the best answer is ``"numerical"``.
        k: the inner size; by default the rank of X.
        time_limit: seconds for the search, or None for no limit. Running out means ``"unknown"``.
        method: ``"auto"`` takes the cheapest route that works. The others run one local search
            and nothing else, for k equal to the rank: ``"levenberg_marquardt"``, ``"vavasis"``
            (the paper's moves and bisection) or ``"shear"`` (their repaired form).
        seed: for the starts of the search.

    >>> exact_nmf([[1, 1, 0, 0], [1, 0, 1, 0], [0, 1, 0, 1], [0, 0, 1, 1]]).status
    'impossible'
    """
    clock = Clock(time_limit)
    entries, seed = read_target(X), check_count(seed, "seed")
    _check(entries, k, method)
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


def _check(entries: Entries, k: Any, method: Any) -> None:
    if k is not None and check_count(k, "k") * max(entries.shape) > MAX_ENTRIES:
        raise InputError(f"k is {k}, and no matrix of this shape needs over {min(entries.shape)}.")
    if method not in METHODS:
        raise InputError(f"method is {method!r}. Choose one of {', '.join(METHODS)}.")


def _decide(
    entries: Entries, k: int, method: str, clock: Clock, seed: int
) -> Factors | LowerBound | str:
    """Factors, a proof that there are none, or the reason why neither can be had."""
    rank, exact = entries.rank, entries.exact is not None
    if exact and k < rank:
        return LowerBound(k + 1, _rank_evidence(entries, k + 1), f"the rank, {rank}, is above k")
    routes = Routes(entries, min(k, rank), clock)
    if (method == "auto" or not rank) and (found := routes.trivial(k)):
        return found
    if not exact and k <= rank and (error := routes.truncation_error()) >= NUMERICAL_ERROR:
        return (
            f"X holds rounded floats, and is about {error:.1g} from a matrix of rank {k}. Give "
            "exact numbers for a proof, or use factorize for an approximate fit"
        )
    if method != "auto" and k > 1:
        return _best(routes.searches(method, seed), exact) or _OUT_OF_TIME
    if found := routes.anchors():
        return found
    if min(k, rank) == 3:
        if found := routes.polygon(k):
            return found
        if k == 3 and exact:
            reason = "no triangle fits between the nested polygons"
            return LowerBound(4, routes.polygons.refutation(3), reason)
        if k == 3:
            return "no triangle fits, but X holds rounded floats. Give exact numbers for a proof"
    else:
        attempts = islice(routes.searches("levenberg_marquardt", seed), _ATTEMPTS[k > rank])
        reserve = min(clock.left / 2, _RESERVE)
        found = _best(takewhile(lambda found: found or clock.left > reserve, attempts), exact)
        if found and (found.exact or not exact or k == rank):
            return found
    clock.check()
    outcome = solve_above_rank(entries, k, clock, seed + 1)
    return _OUT_OF_TIME if exact and k == rank and isinstance(outcome, str) else outcome


def _best(attempts: Iterator[Factors | None], exact: bool) -> Factors | None:
    """The first rational factors, or failing that the first in floats."""
    unrounded: list[Factors] = []
    with suppress(OutOfTime):
        for found in filter(None, attempts):
            if found.exact or not exact or len(unrounded) == _ROUNDINGS:
                return found
            unrounded.append(found)
    return unrounded[0] if unrounded else None


def _rank_evidence(entries: Entries, size: int) -> dict[str, Any]:
    rows, columns = rational.skeleton(entries.exact, size)
    return {"kind": "rank", "rows": rows, "columns": columns}


def _result(entries: Entries, k: int, outcome: Factors | LowerBound | str) -> ExactResult:
    sizes = k, entries.rank, entries.tolerance
    if isinstance(outcome, str):
        return ExactResult("unknown", outcome, *sizes)
    if isinstance(outcome, LowerBound):
        certificate = certified(entries.exact, [outcome.evidence], at_least=outcome.at_least)
        return ExactResult("impossible", outcome.reason, *sizes, certificate=certificate)
    if not outcome.exact:
        W, H = tidy_floats(outcome.W, outcome.H, k)
        error = relative_error(entries.floats, W, H)
        return ExactResult("numerical", outcome.reason, *sizes, W, H, error)
    W, H = tidy_rationals(outcome.W, outcome.H, k)
    evidence, claim = [{"kind": "factors", "W": W, "H": H}], {"at_most": k}
    if entries.rank <= _RANK_EVIDENCE:
        evidence.append(_rank_evidence(entries, entries.rank))
        claim = {"at_least": entries.rank, **claim}
    certificate = certified(entries.exact, evidence, **claim)
    fractions = rational.to_fractions(W), rational.to_fractions(H)
    return ExactResult("found", outcome.reason, *sizes, *fractions, 0.0, certificate)
