"""``nonnegative_rank``: an interval with a proof at each end."""

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

from conefactor.arrays import Floats
from conefactor.clock import Clock
from conefactor.errors import InputError
from conefactor.exact.rank.narrowing import Narrowing
from conefactor.exact.rank.robust import bound_within, radius_of
from conefactor.exact.result import Evidence, certified, tidy_exact, tidy_floats
from conefactor.exact.target import note_on, read_target
from conefactor.files.certificate import Certificate
from conefactor.geometry import rational
from conefactor.geometry.exact_input import Entries, check_count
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
        numerical_upper: a smaller number of terms that was reached only in floats, as close as
            X's rounding or 1e-9. No proof; None if there is none.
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
        radius: if it is not None, every nonnegative matrix whose entries differ from X's by no more
            is proved to need ``lower`` terms too.
        note: if X was taken to be rounded or has unspecified entries, a sentence that says so.
        W: m x upper, of ``Fraction``; or of ``Algebraic``, if rational factors were not found.
        H: upper x n, with W H = X exactly.
        numerical_factors: W and H in floats, with ``numerical_upper`` terms; or None.
        certificate: the proof of ``lower`` and ``upper``, with a ``save(path)`` method.
    """

    reasons: dict[str, str]
    radius: Fraction | None
    note: str | None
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
        if self.radius:
            near = f"every nonnegative matrix with entries within {float(self.radius):.2g} of these"
            lines.insert(1, f"Proved: at least {self.lower} for {near}.")
        return "\n  ".join([repr(self).capitalize(), *filter(None, [self.note]), *lines])


def nonnegative_rank(
    X: object,
    *,
    within: float | None = None,
    literal: bool = False,
    time_limit: float | None = 60.0,
    seed: int = 0,
    progress: Callable[[Interval], object] | None = None,
) -> RankBounds:
    """Bound the least k with X = W H and W, H >= 0, over the reals.

    Args:
        X: a nonnegative matrix. Integers, ``Fraction``, ``Algebraic`` and text such as ``"1/3"``
            are exact. For rounded numbers, ``lower`` uses only what rounding cannot change, such as
            the zeros. An entry that is None, NaN or masked may be anything.
        within: for measured data, how far an entry may be off. ``lower`` then holds for every
            nonnegative matrix that is so near.
        literal: take each cell as exact, even if it looks rounded.
        time_limit: seconds, or None for no limit. It returns sooner if the bounds meet.
        seed: for the search.
        progress: called with an ``Interval`` at the start and whenever that narrows.

    >>> nonnegative_rank([[(i - j) ** 2 for j in range(6)] for i in range(6)])
    nonnegative rank 5
    """
    clock = Clock(time_limit)
    if literal and within is not None:
        raise InputError(
            "literal says that X is exact, and within that it is not. Give one of them."
        )
    entries = read_target(X, literal=literal, gaps=True, within=within)
    seed = check_count(seed, "seed")
    with all_cores():
        state = Narrowing(entries, clock if within is None else Clock(clock.left / 2), seed)
        shown = None
        for _ in state.turns():
            if progress is not None and within is None and (ends := _ends(state)) != shown:
                progress(Interval(*ends))
                shown = ends
        return _result(entries, state, _lower(entries, state, within, clock))


def _span(lower: int, upper: int) -> str:
    return str(lower) if lower == upper else f"{lower} to {upper}"


def _ends(state: Narrowing) -> tuple[int, int, int | None, int | None]:
    lower = state.numerical_lower if state.numerical_lower > state.lower else None
    upper = state.numerical_upper if state.numerical_upper < state.upper else None
    return state.lower, state.upper, lower, upper


class _Lower(NamedTuple):
    value: int
    reason: str
    evidence: Evidence
    radius: Fraction | None = None


def _lower(entries: Entries, state: Narrowing, within: float | None, clock: Clock) -> _Lower:
    evidence = state.evidence()
    if within is None:
        known = evidence if all(bracket.by_cover for bracket in state.brackets) else None
        robust = radius_of(entries, state.lower, known, clock)
        plain = _Lower(state.lower, state.lower_reason(), evidence)
    else:
        robust = bound_within(entries, Fraction(within), state.numerical_upper, clock)
        plain = _Lower(0, "definition", {"kind": "blocks", "blocks": []})
    if robust is None:
        return plain
    return _Lower(
        robust.proved.at_least or 0, robust.proved.reason, robust.evidence, robust.proved.radius
    )


def _result(entries: Entries, state: Narrowing, lower: _Lower) -> RankBounds:
    _, upper, _, numerical_upper = _ends(state)
    factors = state.exact_factors()
    W, H = tidy_exact(factors, upper)
    evidence: list[Evidence] = [lower.evidence, {"kind": "factors", "W": W, "H": H}]
    radius = {"radius": lower.radius} if lower.radius else {}
    certificate = certified(
        entries.literal, evidence, at_least=lower.value, at_most=upper, **radius
    )

    kind = "algebraic" if rational.field_of(W, H) else "rational"
    reasons = {"lower": lower.reason, "upper": f"{kind} factors: {factors.reason}"}
    numerical_lower = state.numerical_lower if state.numerical_lower > lower.value else None
    if numerical_lower:
        reasons["numerical_lower"] = state.numerical_lower_reason()
    floats = None
    if numerical_upper and (found := state.numerical_factors()):
        close = (
            "a relative error under 1e-9" if entries.noise is None else "errors like the rounding"
        )
        reasons["numerical_upper"] = f"factors with {close}: {found.reason}"
        floats = tidy_floats(found, numerical_upper)
    ends = lower.value, upper, numerical_lower, numerical_upper if floats else None
    note = note_on(entries)
    return RankBounds(*ends, reasons, lower.radius, note and f"{note}.", W, H, floats, certificate)
