"""``nonnegative_rank``: an interval with a proof at each end."""

from collections.abc import Callable
from dataclasses import dataclass

from conefactor.arrays import Floats
from conefactor.exact.clock import Clock
from conefactor.exact.rank.narrowing import Narrowing
from conefactor.exact.result import Evidence, certified, tidy_floats, tidy_rationals
from conefactor.files.certificate import Certificate
from conefactor.geometry import rational
from conefactor.geometry.exact_input import Entries, check_count, read_target
from conefactor.geometry.rational import Fractions
from conefactor.kernels.runtime.threads import all_cores


@dataclass(frozen=True, eq=False, repr=False)
class Interval:
    """Where the nonnegative rank lies.

    Attributes:
        lower: a proved lower bound.
        upper: a proved upper bound.
        numerical_lower: for rounded floats, a larger lower bound that holds if the numerical
            rank is the true one. No proof; None if there is none.
        numerical_upper: a smaller number of terms that was reached only in floats, to a relative
            error under 1e-9. No proof; None if there is none.
    """

    lower: int
    upper: int
    numerical_lower: int | None
    numerical_upper: int | None

    @property
    def closed(self) -> bool:
        """Whether the nonnegative rank is known, with proof."""
        return self.lower == self.upper

    def __repr__(self) -> str:
        text = _span(self.lower, self.upper)
        if self.numerical_lower or self.numerical_upper:
            span = _span(self.numerical_lower or self.lower, self.numerical_upper or self.upper)
            text += f" (numerically {span})"
        return f"nonnegative rank {text}"


@dataclass(frozen=True, eq=False, repr=False)
class RankBounds(Interval):
    """An ``Interval`` with its arguments. ``print`` shows them.

    Attributes:
        reasons: the argument for each of the four bounds that is not None, by its name.
        W: m x upper, of ``Fraction``.
        H: upper x n, with W H = X exactly.
        numerical_factors: W and H in floats, with ``numerical_upper`` terms; or None.
        certificate: the proof of ``lower`` and ``upper``, with a ``save(path)`` method.
    """

    reasons: dict[str, str]
    W: Fractions
    H: Fractions
    numerical_factors: tuple[Floats, Floats] | None
    certificate: Certificate

    def __str__(self) -> str:
        labels = {
            "lower": "Proved: at least",
            "upper": "Proved: at most",
            "numerical_lower": "Not proved, in floats only: at least",
            "numerical_upper": "Not proved, in floats only: at most",
        }
        lines = [
            f"{labels[end]} {getattr(self, end)}, by {why}." for end, why in self.reasons.items()
        ]
        return "\n  ".join([repr(self).capitalize(), *lines])


def nonnegative_rank(
    X: object,
    *,
    time_limit: float | None = 60.0,
    seed: int = 0,
    progress: Callable[[Interval], object] | None = None,
) -> RankBounds:
    """Bound the least k with X = W H and W, H >= 0, over the reals.

    Args:
        X: a nonnegative matrix. Integers, ``Fraction`` and text such as ``"1/3"`` are exact. For
            rounded floats, ``lower`` uses only what rounding cannot change, such as the zeros.
        time_limit: seconds, or None for no limit. It returns sooner if the bounds meet.
        seed: for the search.
        progress: called with an ``Interval`` at the start and whenever that narrows.

    >>> nonnegative_rank([[(i - j) ** 2 for j in range(6)] for i in range(6)])
    nonnegative rank 5
    """
    clock = Clock(time_limit)
    entries = read_target(X)
    seed = check_count(seed, "seed")
    with all_cores():
        state = Narrowing(entries, clock, seed)
        shown = None
        for _ in state.turns():
            if progress is not None and (ends := _ends(state)) != shown:
                progress(Interval(*ends))
                shown = ends
        return _result(entries, state)


def _span(lower: int, upper: int) -> str:
    return str(lower) if lower == upper else f"{lower} to {upper}"


def _ends(state: Narrowing) -> tuple[int, int, int | None, int | None]:
    lower = state.numerical_lower if state.numerical_lower > state.lower else None
    upper = state.numerical_upper if state.numerical_upper < state.upper else None
    return state.lower, state.upper, lower, upper


def _result(entries: Entries, state: Narrowing) -> RankBounds:
    lower, upper, numerical_lower, numerical_upper = _ends(state)
    factors = state.exact_factors()
    W, H = tidy_rationals(factors, upper)
    evidence: list[Evidence] = [state.evidence(), {"kind": "factors", "W": W, "H": H}]
    certificate = certified(entries.rationals, evidence, at_least=lower, at_most=upper)

    reasons = {"lower": state.lower_reason(), "upper": f"rational factors: {factors.reason}"}
    if numerical_lower:
        reasons["numerical_lower"] = state.numerical_lower_reason()
    floats = None
    if numerical_upper and (found := state.numerical_factors()):
        reasons["numerical_upper"] = f"factors with a relative error under 1e-9: {found.reason}"
        floats = tidy_floats(found, numerical_upper)
    ends = lower, upper, numerical_lower, numerical_upper if floats else None
    fractions = rational.to_fractions(W), rational.to_fractions(H)
    return RankBounds(*ends, reasons, *fractions, floats, certificate)
