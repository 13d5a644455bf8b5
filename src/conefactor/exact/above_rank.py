"""Factors with k terms, where k may be above the rank; or a proof that there are none."""

from dataclasses import dataclass

from conefactor.exact.clock import Clock
from conefactor.exact.rank.bounds import Evidence
from conefactor.exact.rank.bracket import ROUNDINGS, size
from conefactor.exact.rank.narrowing import Narrowing
from conefactor.exact.search.routes import Factors
from conefactor.geometry.exact_input import Entries


@dataclass(frozen=True)
class LowerBound:
    """Evidence for ``at_least``, which the checker has accepted."""

    at_least: int
    evidence: Evidence
    reason: str


def solve_above_rank(
    entries: Entries, k: int, clock: Clock, seed: int
) -> Factors | LowerBound | str:
    """Factors with at most k terms, a bound above k, or the reason why neither was found."""
    state, exact = Narrowing(entries, clock, seed), entries.exact is not None
    turns = state.turns()
    while state.numerical_lower <= k < (state.upper if exact else state.numerical_upper):
        spare = k - state.numerical_upper
        if spare >= 0 and sum(b.unrounded.total() for b in state.brackets) >= 2 * ROUNDINGS:
            break
        for bracket in state.brackets:
            bracket.wanted = size(bracket.best) + spare
        if next(turns, False) is False:
            break
    if exact and state.upper <= k:
        return state.exact_factors()
    if exact and state.lower > k:
        reason = f"it needs {state.lower} terms, by {state.lower_reason()}"
        return LowerBound(state.lower, state.evidence(), reason)
    if state.numerical_upper <= k and (found := state.numerical_factors()):
        return found
    if state.numerical_lower > k:
        return (
            f"X seems to need {state.numerical_lower} terms, by {state.numerical_lower_reason()}; "
            "but it holds rounded floats. Give exact numbers for a proof"
        )
    return (
        f"nothing was found or ruled out in the time allowed; X needs at least {state.lower} terms"
    )
