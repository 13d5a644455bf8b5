"""A whole matrix's blocks, narrowed side by side, and their findings put together."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from conefactor.certificates.evidence.blocks import summary
from conefactor.clock import Clock, OutOfTime
from conefactor.exact.rank.blocks import split
from conefactor.exact.rank.bracket import ROUNDINGS, Bracket, in_turns
from conefactor.exact.result import Evidence, Factors, is_close
from conefactor.exact.search.routes import trivial_factors
from conefactor.geometry.exact_input import Entries


class Narrowing:
    """The bounds on a matrix's nonnegative rank, each the sum of its blocks'."""

    def __init__(self, entries: Entries, clock: Clock, seed: int) -> None:
        self._entries = entries
        self._clock = clock
        blocks = split(entries, Clock(clock.left / 2))
        fields = [entries.field] if entries.field else []
        self.brackets = [Bracket(block, clock, seed, fields) for block in blocks]

    def turns(self) -> Iterator[None]:
        """Yield at the start and after each turn, until time is up or no more can be learnt."""
        yield
        with suppress(OutOfTime):
            for _ in in_turns([b.narrow() for b in self.brackets if b.lower < b.best.terms]):
                yield
                self._clock.check()

    def decide(self, k: int) -> None:
        """Take turns until it is known whether k terms are enough, or rounding is given up."""
        for _ in self.turns():
            upper = self.numerical_upper if self._entries.rounded else self.upper
            spare = k - self.numerical_upper
            resisted = sum(b.unrounded.total() for b in self.brackets) >= 2 * ROUNDINGS
            if not self.numerical_lower <= k < upper or (spare >= 0 and resisted):
                return
            for bracket in self.brackets:
                bracket.wanted = bracket.best.terms + spare

    @property
    def lower(self) -> int:
        return sum(b.lower for b in self.brackets)

    @property
    def numerical_lower(self) -> int:
        return sum(min(b.estimate.value, b.best.terms) for b in self.brackets)

    @property
    def numerical_upper(self) -> int:
        return sum(b.best.terms for b in self.brackets)

    @property
    def upper(self) -> int:
        sides = (min(len(b.block.rows), len(b.block.columns)) for b in self.brackets if not b.exact)
        return sum(b.exact.terms for b in self.brackets if b.exact) + sum(sides)

    def evidence(self) -> Evidence:
        """For ``lower``. Each block's part has been checked."""
        blocks = [
            {"rows": b.block.core_rows, "columns": b.block.core_columns, "evidence": b.evidence}
            for b in self.brackets
        ]
        return {"kind": "blocks", "blocks": blocks}

    def lower_reason(self) -> str:
        return summary([(b.lower, b.reason) for b in self.brackets])

    def numerical_lower_reason(self) -> str:
        return summary([(b.estimate.value, b.estimate.reason) for b in self.brackets])

    def exact_factors(self) -> Factors:
        """For ``upper``. Of rounded floats, they make the cells' literal values."""
        return self._assembled([self._exact_part(b) for b in self.brackets], object)

    def numerical_factors(self) -> Factors | None:
        """For ``numerical_upper``; None if its errors have added up to too much."""
        found = self._assembled([b.block.expanded(b.best, float) for b in self.brackets], float)
        return found if is_close(self._entries, found) else None

    def _exact_part(self, bracket: Bracket) -> Factors:
        if bracket.exact:
            return bracket.block.expanded(bracket.exact, object)
        part = self._entries.take(bracket.block.rows, bracket.block.columns)
        return trivial_factors(Entries(part.floats, None, cells=part.literal))

    def _assembled(self, parts: list[Factors], dtype: type) -> Factors:
        ends = np.cumsum([0, *(part.terms for part in parts)])
        W, V = (np.zeros((side, ends[-1]), dtype) for side in self._entries.shape)
        for b, part, start, end in zip(self.brackets, parts, ends, ends[1:], strict=False):
            W[b.block.rows, start:end] = part.W
            V[b.block.columns, start:end] = part.H.T
        reasons = [(part.terms, part.reason) for part in parts]
        return Factors(W, V.T, summary(reasons) if parts else "X is zero")
