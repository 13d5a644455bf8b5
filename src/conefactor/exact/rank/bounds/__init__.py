"""Lower bounds on the nonnegative rank: one module each, found by its being here.

A module defines ``COST``, its place in the order from cheap to dear, and a generator
``find(problem: Problem) -> Iterator[Evidence | Estimate | None]``. The generators take turns, so
each yields at least every 50 ms or so, and yields None if it has no news. Evidence is a
dictionary whose ``"kind"`` names a checker in ``certificates/evidence``. What it proves is for
that checker to say: a mistake in this folder cannot make a wrong bound.

Only a module that sets ``TAKES_GAPS`` is given a matrix with unspecified entries.
"""

import importlib
import math
import pkgutil
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from types import ModuleType

import numpy as np

from conefactor.arrays import Booleans, Floats, Integers
from conefactor.clock import Clock
from conefactor.exact.result import Evidence
from conefactor.geometry.exact_input import Entries, equilibrate

BEFORE_SEARCH = 10  # a bound that costs less than this runs before the search for factors


@dataclass(frozen=True)
class Estimate:
    """A lower bound for a matrix of rounded floats that rests on its numerical rank: no proof."""

    value: int
    reason: str


@dataclass(eq=False)
class Problem:
    """A matrix without zero rows or columns, and what is known of it so far.

    Attributes:
        entries: the matrix. If it is not exact, evidence may use only what rounding cannot change.
        lower: the best proved bound. Evidence is worth yielding if it shows more.
        refined: whether a cover may rest on more than the zeros.
    """

    entries: Entries
    clock: Clock
    lower: int
    refined: bool = True

    @cached_property
    def support(self) -> Booleans:
        return self.entries.floats > 0

    @cached_property
    def allowed(self) -> Booleans:
        """Where a term may be positive."""
        return self.support | self.entries.gaps

    @cached_property
    def scaled(self) -> Floats:
        return equilibrate(self.entries.floats)[0]

    @property
    def margin(self) -> Fraction:
        """By how much a 2 x 2 block must be nonsingular to count in a refined cover."""
        X = self.entries
        share = 0 if X.noise is None else (X.noise[self.support] / X.floats[self.support]).max()
        least = Fraction(1, 1000 if X.tolerance > 1e-9 else 10**6)
        return max(least, Fraction(math.ceil(min(8000 * share, 1e9)), 1000))

    def needs_two_terms(self, rows: Integers, columns: Integers) -> Booleans:
        """For each two of these positive entries, whether they clear the margin well."""
        block = self.scaled[np.ix_(rows, columns)]
        products = np.outer(block.diagonal(), block.diagonal())
        gaps = self.entries.gaps[np.ix_(rows, columns)]
        clear = products > (1 + 2 * float(self.margin)) * block * block.T + 1e-200
        return np.asarray(clear & ~(gaps | gaps.T) & self.refined)


def transposed(evidence: Evidence) -> Evidence:
    """Evidence about X.T, as evidence about X."""
    return {"kind": "transposed", "evidence": evidence}


def cheapest_first(X: Entries | None = None) -> list[ModuleType]:
    """The modules; with X, those that can take it."""
    names = [f"{__name__}.{module.name}" for module in pkgutil.iter_modules(__path__)]
    modules = sorted(map(importlib.import_module, names), key=lambda module: module.COST)
    gaps = X is not None and X.gaps.any()
    return [module for module in modules if not gaps or hasattr(module, "TAKES_GAPS")]
