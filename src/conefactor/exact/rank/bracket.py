"""The nonnegative rank of one block, closed in from both sides.

The lower bounds and the searches are generators that take turns. Turns are counted in work, and not
in seconds, so that the same call finds the same answer whenever time is enough.
"""

import time
from collections import Counter
from collections.abc import Iterator
from functools import cache
from itertools import count, islice
from typing import Literal

from conefactor.arrays import Floats
from conefactor.certificates.fields import MAX_DIGITS
from conefactor.certificates.number_field import NumberField
from conefactor.clock import Clock
from conefactor.exact.rank import bounds
from conefactor.exact.rank.blocks import Block
from conefactor.exact.rank.bounds import Estimate, Problem
from conefactor.exact.result import Evidence, Factors, checked
from conefactor.exact.search.basis_rounding import rational_factors
from conefactor.exact.search.routes import Routes, trivial_factors
from conefactor.exact.search.term_rounding import round_factors
from conefactor.exact.search.terms import search
from conefactor.fit.basis_change import Pair
from conefactor.geometry import rational

ROUNDINGS = 20  # rational factors need not exist: give a size up after this many resist rounding
MAX_BITS = 2 * MAX_DIGITS  # in a factor's entry: well within what a certificate holds
RATIONAL_TRIES = 6  # and look beyond the rationals after this many
BY_BASIS = 500  # with more entries than this and k the rank, only the k x k basis is rounded
LAST_TURNS = 40  # for the lower bounds, once factors in floats leave them nothing to gain


class Bracket:
    """What is known of a block's core. ``narrow`` learns more.

    Attributes:
        lower: the proved lower bound, with its ``reason`` and ``evidence``, and whether that is
            ``by_cover`` alone.
        estimate: the best lower bound, proved or not.
        exact: the best exact factors; None if the block holds rounded floats.
        best: the best factors, exact or not.
        wanted: the number of terms that the caller cares about most, if any.
    """

    def __init__(self, block: Block, clock: Clock, seed: int, fields: list[NumberField]) -> None:
        """``fields`` is shared by all blocks, since a certificate has at most one."""
        self._fields = fields
        self.block = block
        self._clock = clock
        self._seed = seed
        core = block.core
        self._routes = Routes(core, core.rank, clock)
        self._by_basis = core.plain
        self.best = trivial_factors(core)
        if core.shape != (len(block.rows), len(block.columns)):
            line = "row" if core.shape[0] <= core.shape[1] else "column"
            reason = f"{line}s of X whose mixtures make all the others"
            self.best = self.best._replace(reason=reason)
        self.exact = self.best if self.best.exact else None
        self.lower, self.reason = 1, "a positive entry"
        column = int(core.floats[0].argmax())
        self.evidence: Evidence = {"kind": "rank", "rows": [0], "columns": [column]}
        self.by_cover = False
        self.estimate = Estimate(self.lower, self.reason)
        self.wanted: int | None = None
        self.unrounded: Counter[int] = Counter()
        self._problem = Problem(core, clock, self.lower)

    def narrow(self) -> Iterator[None]:
        """Yield after each turn, until nothing more can be learnt. It may raise ``OutOfTime``."""
        modules = bounds.cheapest_first(self.block.core)
        for module in modules:
            if module.COST < bounds.BEFORE_SEARCH:
                yield from self._bound(module.find(self._problem))
        late = [module for module in modules if module.COST >= bounds.BEFORE_SEARCH]
        proofs = in_turns([self._bound(module.find(self._problem)) for module in late])
        yield from in_turns([self._search(), self._while_useful(proofs)])

    @property
    def _ceiling(self) -> int:
        """Where the lower bounds stop: at rational factors, since floats may be a near miss."""
        return (self.exact or self.best).terms

    def _while_useful(self, proofs: Iterator[None]) -> Iterator[None]:
        for _ in proofs:
            yield
            if self.estimate.value >= self.best.terms:
                yield from islice(proofs, LAST_TURNS)
                return

    def _bound(self, finds: Iterator[Evidence | Estimate | None]) -> Iterator[None]:
        while self.lower < self._ceiling and (found := next(finds, False)) is not False:
            if isinstance(found, dict):
                found = self._checked(found)
            if isinstance(found, Estimate) and found.value > self.estimate.value:
                self.estimate = found
            yield

    def _checked(self, evidence: Evidence) -> Estimate | None:
        """What the evidence proves, which becomes ``lower`` if it is more."""
        start = time.monotonic()
        plain, proved = checked(self.block.core, evidence)
        if proved.at_least is None or proved.at_least <= self.lower:
            return None
        self._clock.deadline -= time.monotonic() - start  # the certificate is checked once more
        self.lower = self._problem.lower = proved.at_least
        self.reason, self.evidence, self.by_cover = proved.reason, plain, proved.by_cover
        if self.exact is not None and self.best.terms < self.lower:
            self.best = self.exact
        return Estimate(self.lower, self.reason)

    def _search(self) -> Iterator[None]:
        searches = cache(self._searches)
        if self._sizes() and self._by_basis:
            self._accept(self._routes.anchors())
        if self._sizes() and self._by_basis and self.block.core.rank == 3:
            self._accept(self._routes.polygon(self.best.terms - 1))
        yield
        for round_ in count():
            if not (sizes := self._sizes()):
                return
            # Spare terms can make the search harder and not easier, so each size gets its turns.
            fewer = [k for k in sizes if k < self.best.terms] or sizes
            chosen = [fewer[0], fewer[-1], sizes[round_ % len(sizes)]]
            if self.wanted in sizes and round_ % 4 < 3 and not self.unrounded[self.wanted]:
                chosen = [self.wanted]
            for k in dict.fromkeys(chosen):
                if k in self._sizes():
                    next(searches(k), None)
                    yield

    def _sizes(self) -> list[int]:
        """The numbers of terms worth a search. Over twice the least possible, it is only slow."""
        low = max(self.estimate.value, self.block.core.rank)
        sizes = [k for k in range(low, self._ceiling) if self.unrounded[k] < ROUNDINGS]
        if self.wanted in sizes:
            return sorted({k for k in sizes[:low] if k < self.wanted} | {self.wanted})
        return sizes[:low]

    def _searches(self, k: int) -> Iterator[None]:
        by_basis = [self._change_basis()] if k <= self.block.core.rank and self._by_basis else []
        return in_turns([*by_basis, self._redraw_terms(k)])

    def _change_basis(self) -> Iterator[None]:
        for found in self._routes.searches("levenberg_marquardt", self._seed):
            self._accept(found)
            # Floats for an exact matrix are rounded next, in the same turn.
            if found is None or found.exact or self.block.core.exact is None:
                yield

    def _redraw_terms(self, k: int) -> Iterator[None]:
        core = self.block.core
        for pair in search(core, k, self._clock, self._seed):
            if pair is not None:
                self._accept(Factors(*pair, "a search"))
            if pair is not None and not core.rounded:
                self._accept(rounded := self._rounded(*pair))
                self.unrounded[k] += rounded is None
                if rounded is None:  # that took several turns' work, so other sizes catch up
                    yield from [None] * 10
            yield

    def _rounded(self, W: Floats, H: Floats) -> Factors | None:
        core, k = self.block.core, len(H)
        if core.exact is not None and k == core.rank and k * sum(core.shape) > BY_BASIS:
            rationals = rational_factors(core.exact, Pair.balanced(W, H.T), self._clock)
            return rationals and Factors.of(*rationals, "a search, rounded to rationals")
        field: NumberField | Literal["any"] | None = None
        if core.field or (self.unrounded[k] >= RATIONAL_TRIES and k <= self.estimate.value):
            field = self._fields[0] if self._fields else "any"
        if (found := round_factors(core, W, H, self._clock, field)) is None:
            return None
        if field := rational.field_of(*found):
            self._fields[:] = [field]
        return Factors(*found, f"a search, rounded to {field or 'rationals'}")

    def _accept(self, found: Factors | None) -> None:
        # Floats can come within their tolerance of factors that are proved not to exist.
        if found is None or found.terms < self.lower:
            return
        if found.exact and max(rational.height(found.W), rational.height(found.H)) > MAX_BITS:
            return
        if found.exact and self.exact is not None and found.terms < self.exact.terms:
            self.exact = found
        if (found.terms, not found.exact) < (self.best.terms, not self.best.exact):
            self.best = found


def in_turns(tasks: list[Iterator[None]]) -> Iterator[None]:
    """Step each task in turn, until all have ended."""
    while tasks:
        for task in list(tasks):
            if next(task, False) is False:
                tasks.remove(task)
            yield
