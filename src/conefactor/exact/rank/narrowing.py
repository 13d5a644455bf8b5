"""A whole matrix's blocks, narrowed side by side, and their findings put together."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from conefactor.certificates.evidence.blocks import summary
from conefactor.exact.clock import Clock, OutOfTime
from conefactor.exact.rank.blocks import Array, split
from conefactor.exact.rank.bounds import Evidence
from conefactor.exact.rank.bracket import Bracket, in_turns, size
from conefactor.exact.result import NUMERICAL_ERROR, relative_error
from conefactor.exact.search.routes import Factors, Routes
from conefactor.geometry import rational
from conefactor.geometry.exact_input import Entries


class Narrowing:
    """The bounds on a matrix's nonnegative rank, each the sum of its blocks'."""

    def __init__(self, entries: Entries, clock: Clock, seed: int) -> None:
        self._entries, self._clock = entries, clock
        blocks = split(entries, Clock(clock.left / 2))
        self.brackets = [Bracket(block, clock, seed) for block in blocks]

    def turns(self) -> Iterator[None]:
        """Yield after each turn, until time is up or nothing more can be learnt."""
        with suppress(OutOfTime):
            for _ in in_turns([b.narrow() for b in self.brackets if b.lower < size(b.best)]):
                yield
                self._clock.check()

    @property
    def lower(self) -> int:
        return sum(b.lower for b in self.brackets)

    @property
    def numerical_lower(self) -> int:
        return sum(min(b.estimate.value, size(b.best)) for b in self.brackets)

    @property
    def numerical_upper(self) -> int:
        return sum(size(b.best) for b in self.brackets)

    @property
    def upper(self) -> int:
        return sum(
            size(b.exact) if b.exact else min(len(b.block.rows), len(b.block.columns))
            for b in self.brackets
        )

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
        """For ``upper``. Of rounded floats, they make the floats' own binary values."""
        parts = []
        for b in self.brackets:
            if b.exact is not None:
                pair = (
                    _expanded(b.block.left, b.exact.W),
                    _expanded(b.block.right, b.exact.H.transpose()),
                )
                parts.append((*pair, b.exact.reason))
            else:
                floats = self._entries.floats[np.ix_(b.block.rows, b.block.columns)]
                own = Routes(Entries(floats, rational.to_flint(floats)), 0, self._clock).trivial(
                    floats.size
                )
                assert own is not None
                parts.append((rational.to_array(own.W), rational.to_array(own.H).T, own.reason))
        W, H, reason = self._assembled(parts, object)
        return Factors(rational.to_flint(W), rational.to_flint(H), reason)

    def numerical_factors(self) -> Factors | None:
        """For ``numerical_upper``; None if rounding has added up to more than 1e-9 of X."""
        parts = []
        for b in self.brackets:
            W, H = b.best.W, b.best.H
            W, H = map(rational.to_floats, (W, H)) if b.best.exact else (W, H)
            parts.append((_expanded(b.block.left, W), _expanded(b.block.right, H.T), b.best.reason))
        W, H, reason = self._assembled(parts, float)
        close = relative_error(self._entries.floats, W, H) < NUMERICAL_ERROR
        return Factors(W, H, reason) if close else None

    def _assembled(
        self, parts: list[tuple[Array, Array, str]], dtype: type
    ) -> tuple[Array, Array, str]:
        (m, n), ends = self._entries.shape, np.cumsum([0, *(W.shape[1] for W, _, _ in parts)])
        W, V = np.zeros((m, ends[-1]), dtype), np.zeros((n, ends[-1]), dtype)
        for i, (b, (own_W, own_V, _)) in enumerate(zip(self.brackets, parts, strict=True)):
            terms = slice(ends[i], ends[i + 1])
            W[b.block.rows, terms], V[b.block.columns, terms] = own_W, own_V
        reasons = [(own_W.shape[1], reason) for own_W, _, reason in parts]
        return W, V.T, summary(reasons) if parts else "X is zero"


def _expanded(mixtures: Array | None, factor: Any) -> Array:
    """The core's tall factor (floats or an ``fmpq_mat``) with the dropped lines put back."""
    if isinstance(factor, np.ndarray):
        if mixtures is not None and mixtures.dtype == object:
            mixtures = rational.to_floats(rational.to_flint(mixtures))
        return factor if mixtures is None else np.asarray(mixtures @ factor)
    return rational.to_array(factor if mixtures is None else rational.to_flint(mixtures) * factor)
