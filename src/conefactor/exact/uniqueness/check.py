"""``check_uniqueness``: is W H's factorization the only one of its size, up to order and scale?"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from conefactor.arrays import Floats
from conefactor.certificates.fields import MAX_ENTRIES
from conefactor.certificates.verification import verify
from conefactor.clock import Clock, OutOfTime
from conefactor.errors import InputError
from conefactor.exact.result import Evidence
from conefactor.exact.uniqueness import alternatives
from conefactor.exact.uniqueness.rigidity import is_rigid
from conefactor.exact.uniqueness.scattered import find_scaling
from conefactor.files.certificate import Certificate
from conefactor.geometry import rational
from conefactor.geometry.exact_input import RANK_TOLERANCE, Entries, read_entries
from conefactor.geometry.ranges import ComponentRanges, component_ranges, nonnegative_floats
from conefactor.geometry.rational import Numbers
from conefactor.kernels.runtime.threads import all_cores

ZERO = 1e-12  # in rounded floats, an entry that is this small both in its row and in its column
MAX_PROVED = 1_000_000  # entries of W H, all of which a certificate holds

Status = Literal["unique", "not unique", "unknown"]


@dataclass(frozen=True, eq=False, repr=False)
class Uniqueness:
    """Whether other nonnegative factors of the same inner size have the same product.

    Attributes:
        status: ``"unique"``, ``"not unique"`` or ``"unknown"``.
        reason: the argument, or why there is none.
        alternative: for ``"not unique"``, another (W, H) that is no permutation or scaling of the
            first. It holds ``Fraction`` if the status is proved, and else floats.
        rigid: whether it is infinitesimally rigid, so that no other factorization is near it; by a
            linear program in floats. None if that was not decided.
        certificate: the proof of the status, if W and H are exact; it has a ``save(path)`` method.
        factors: the given W and H, in floats.
    """

    status: Status
    reason: str
    alternative: tuple[Numbers, Numbers] | None
    rigid: bool | None
    certificate: Certificate | None
    factors: tuple[Floats, Floats]

    @property
    def proved(self) -> bool:
        """Whether the status was checked in exact arithmetic."""
        return self.certificate is not None

    @cached_property
    def ranges(self) -> ComponentRanges:
        """How far each component can move while W H stays the same."""
        return component_ranges(*self.factors)

    def __repr__(self) -> str:
        proof = "" if self.status == "unknown" else ", proved" if self.proved else ", in floats"
        return f"Uniqueness({self.status!r}{proof}, rigid={self.rigid}: {self.reason})"


class _Finding(NamedTuple):
    status: Status
    reason: str
    evidence: Evidence
    other: tuple[Numbers, Numbers] | None = None
    rigid: bool | None = None


def check_uniqueness(W: object, H: object, *, time_limit: float | None = 10.0) -> Uniqueness:
    """Decide whether W H has other nonnegative factors with as many terms.

    Args:
        W: m x k, nonnegative. If it and H are exact (integers, ``Fraction``, or text such as
            ``"1/3"``), a status other than ``"unknown"`` comes with a certificate.
        H: k x n, nonnegative.
        time_limit: seconds, or None for no limit. Running out means ``"unknown"``.

    >>> check_uniqueness([[1, 0], [0, 1]], [[2, 1], [1, 2]]).status
    'not unique'
    """
    clock = Clock(time_limit)
    left, right = _read(W, "W"), _read(H, "H")
    m, k = left.shape
    inner, n = right.shape
    if k != inner or not m * k * n:
        raise InputError(f"W is {m} x {k} and H is {inner} x {n}. Give m x k and k x n, none 0.")
    factors = left.floats, right.floats
    exact = left.exact is not None and right.exact is not None and m * n <= MAX_PROVED
    product = left.rationals * right.rationals if exact else None
    tolerance = max(left.tolerance, right.tolerance, RANK_TOLERANCE)
    tall = [F if exact else Entries(_cleaned(F.floats), None, tolerance) for F in (left, right.T)]
    rigid = None
    with all_cores(), suppress(OutOfTime):
        full_rank = all(F.rank == k for F in tall)
        for found in _findings(tall, full_rank, clock):
            rigid = rigid if found.rigid is None else found.rigid
            if found.status == "unknown":
                continue
            certificate = None
            if exact:
                evidence = {**found.evidence, "W": left.exact, "H": right.exact}
                certificate = Certificate.of(product, [evidence], unique=found.status == "unique")
                if not verify(certificate):  # a search found the same factors again
                    continue
            return Uniqueness(found.status, found.reason, found.other, rigid, certificate, factors)
    why = "they were not shown to be sufficiently scattered" if full_rank else "k is above the rank"
    reason = f"no other factors were found, but {why}"
    return Uniqueness("unknown", reason, None, rigid, None, factors)


def _read(F: object, name: str) -> Entries:
    """As ``read_entries``; a factor that is too large to be exact is read as floats."""
    if isinstance(F, np.ndarray) and F.ndim == 2 and F.size > MAX_ENTRIES:
        return Entries(nonnegative_floats(F, name), None)
    return read_entries(F, name)


def _cleaned(F: Floats) -> Floats:
    """A tall factor without the entries that only rounding, or a solver's floor, keeps above 0."""
    relative = F / np.maximum(F.max(axis=0), 1e-300)
    return np.where(relative > ZERO * relative.max(axis=1, keepdims=True), F, 0)


def _findings(tall: list[Entries], full_rank: bool, clock: Clock) -> Iterator[_Finding]:
    """What each argument finds about W and H.T, cheapest first."""
    W, V = (F.floats if F.exact is None else rational.to_fractions(F.exact) for F in tall)
    if found := alternatives.unused_term(W, V):
        yield _second(found, "a term is zero", rigid=False)
    if found := alternatives.shear(W, V):
        yield _second(found, "one term can take over part of another", rigid=False)
    if full_rank:
        rigid = is_rigid(tall[0].floats, tall[1].floats, Clock(clock.left / 4))
        yield _Finding("unknown", "", {}, rigid=rigid)
        with suppress(OutOfTime):
            if rigid is not False and (shown := find_scaling(tall, Clock(clock.left / 2))):
                condition, evidence = shown
                yield _Finding("unique", f"both factors are {condition}", evidence, rigid=True)
    yield from _by_rank(tall[0], tall[1], full_rank, clock)
    for found in alternatives.searched(tall, full_rank, clock):
        yield _second(found, "a search found other factors")


def _by_rank(W: Entries, V: Entries, full_rank: bool, clock: Clock) -> Iterator[_Finding]:
    """These decide every case of three terms."""
    small = W.shape[0] * V.shape[0] <= MAX_PROVED
    if not full_rank and small and (found := alternatives.fewer_terms(W, V, clock)):
        yield _second(found, "fewer terms are enough", rigid=False)
    if full_rank and W.shape[1] == 3:
        polygons = alternatives.polygons_of(W, V, clock)
        for found in alternatives.other_triangles(polygons, W, V):
            yield _second(found, "another triangle fits between the nested polygons")
        evidence = {"kind": "only_triangle", **(polygons.listing() or {})}
        yield _Finding("unique", "only one triangle fits between the nested polygons", evidence)


def _second(found: alternatives.Tall, reason: str, rigid: bool | None = None) -> _Finding:
    W, H = found[0], found[1].T
    evidence: Evidence = {"kind": "second_factors", "second": {"W": W, "H": H}}
    return _Finding("not unique", reason, evidence, (W, H), rigid)
