"""Lower bounds that hold for every nonnegative matrix near X: by its rank, and by plain covers."""

from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from itertools import islice
from typing import NamedTuple

import numpy as np

from conefactor.certificates.evidence import Proved
from conefactor.certificates.evidence.robust_rank import MAX_RANK
from conefactor.clock import Clock, OutOfTime
from conefactor.exact.rank.bounds import (
    Problem,
    antichain,
    fooling_set,
    fractional_cover,
    sat_cover,
)
from conefactor.exact.result import Evidence, checked
from conefactor.exact.search.basis import independent_rows
from conefactor.geometry import rational
from conefactor.geometry.exact_input import Entries

MAX_ENTRIES = 20_000
TURNS = 6  # for each kind of cover, when no radius is asked for


class Robust(NamedTuple):
    evidence: Evidence
    proved: Proved


def _short(radius: float) -> Fraction:
    """Rounded down to two digits, with room for the error of floats."""
    unit = Fraction(10) ** int(np.floor(np.log10(radius)) - 1)
    return Fraction(0.999 * radius) // unit * unit


def _by_rank(X: Entries, r: int, least: Fraction) -> Evidence | None:
    columns = independent_rows(X.floats.T)[:r]
    rows = independent_rows(X.floats[:, columns])
    if not 0 < r == len(rows) == len(columns) <= MAX_RANK:
        return None
    with np.errstate(all="ignore"):
        inverse = np.linalg.pinv(X.floats[np.ix_(rows, columns)], rtol=0)
        radius = 1 / (r * np.abs(inverse).sum(axis=1).max())
    if not (0 < radius < np.inf and _short(radius) >= least):
        return None
    evidence = {"kind": "robust_rank", "rows": rows, "columns": columns, "radius": _short(radius)}
    return evidence | {"inverse": rational.to_flint(inverse)}


def _by_cover(X: Entries, small: Fraction, inner: Evidence, k: int) -> Evidence | None:
    """For a cover that rules out k terms, the largest radius that the checker allows."""
    unit = X.floats.max()
    least, floor = X.floats[X.floats > float(small)].min() / unit, float(small) / unit
    spare = least**2 - k**2 * floor
    slope = 2 * least + k**2 * (1 + floor)
    radius = unit * 2 * spare / (slope + max(slope**2 + 4 * (k**2 - 1) * spare, 0) ** 0.5)
    if not radius > 1e-300:
        return None
    return {"kind": "robust_cover", "small": small, "radius": _short(radius), "evidence": inner}


def _covers(
    X: Entries, small: Fraction, goal: int, turns: int | None, clock: Clock
) -> Iterator[Evidence | None]:
    """Ever better bounds by covers of the entries above ``small``, up to the goal."""
    large = X.floats > float(small)
    rows, columns = np.flatnonzero(large.any(axis=1)), np.flatnonzero(large.any(axis=0))
    pattern = large[np.ix_(rows, columns)] * 1
    problem = Problem(Entries(pattern * 1.0, rational.to_flint(pattern)), clock, 1, refined=False)
    for module in (fooling_set, antichain, fractional_cover, sat_cover) if large.any() else ():
        for found in filter(None, islice(module.find(problem), turns)):
            plain, proved = checked(problem.entries, found)
            if (proved.at_least or 0) > problem.lower:
                problem.lower = proved.at_least or 0
                block = {"rows": rows, "columns": columns, "evidence": plain}
                yield _by_cover(X, small, {"kind": "blocks", "blocks": [block]}, problem.lower - 1)
            if problem.lower >= goal:
                return


def _best(X: Entries, found: list[Evidence | None], least: Fraction) -> Robust | None:
    proofs = (Robust(*checked(X, evidence)) for evidence in found if evidence)
    good = [one for one in proofs if one.proved.radius and one.proved.radius >= least]
    return max(good, key=lambda one: (one.proved.at_least, one.proved.radius), default=None)


def radius_of(X: Entries, lower: int, known: Evidence | None, clock: Clock) -> Robust | None:
    """A radius within which ``lower`` holds. ``known`` is a plain cover that proves it, if any."""
    if X.gaps.any() or X.floats.size > MAX_ENTRIES or not lower:
        return None
    zero = Fraction(0)
    found = [_by_rank(X, lower, zero) if lower <= X.rank else None]
    if known:
        found.append(_by_cover(X, zero, known, lower - 1))
    elif lower > X.rank:
        with suppress(OutOfTime):
            found += list(_covers(X, zero, lower, TURNS, clock))[-1:]
    best = _best(X, found, zero)
    return best if best and best.proved.at_least == lower else None


def bound_within(X: Entries, within: Fraction, goal: int, clock: Clock) -> Robust | None:
    """The best bound that holds within this distance. Entries that may be zero count as such."""
    ranks = (_by_rank(X, r, within) for r in range(min(X.rank, MAX_RANK), 0, -1))
    found = [next(filter(None, ranks), None)]
    small = Fraction(X.floats[X.floats <= float(within)].max(initial=0)) * (1 + Fraction(1, 2**40))
    if X.floats.size <= MAX_ENTRIES:
        with suppress(OutOfTime):
            for evidence in _covers(X, small, goal, None, clock):
                found.append(evidence)
    return _best(X, found, within)
