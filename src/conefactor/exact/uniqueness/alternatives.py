"""Second factorizations of W H, of the same size.

Factors here are tall, (W, H.T). They hold ``Fraction`` if the input is exact, and else floats.
"""

import itertools
from collections.abc import Iterator
from fractions import Fraction

import numpy as np
from flint import fmpq_mat
from scipy.optimize import linear_sum_assignment

from conefactor.arrays import Floats
from conefactor.certificates.fields import MAX_ENTRIES
from conefactor.clock import Clock
from conefactor.exact.result import tidy_exact, tidy_floats
from conefactor.exact.search.basis import local_minima
from conefactor.exact.search.basis_rounding import rational_factors
from conefactor.exact.search.polygons import NestedPolygons
from conefactor.exact.search.routes import Routes
from conefactor.exact.search.term_rounding import round_factors
from conefactor.exact.search.terms import search
from conefactor.fit.basis_change import Pair, descend
from conefactor.geometry import rational
from conefactor.geometry.exact_input import Entries
from conefactor.geometry.rational import Numbers

Tall = tuple[Numbers, Numbers]

SHEARED = 1e-6  # how far floats must move in one shear, which is exact but for rounding
SEARCHED = 1e-3  # and in a search, which finds a singular solution to a few digits only
ATTEMPTS = 200
ROOM = 1e-13


def unused_term(W: Numbers, V: Numbers) -> Tall | None:
    """If a term is zero, the same product with that term put to use, or at least changed."""
    live = (W != 0).any(axis=0) & (V != 0).any(axis=0)
    if live.all():
        return None
    W, V = W.copy(), V.copy()
    dead, other = live.argmin(), live.argmax()
    if live.any():
        W[:, dead] = W[:, other] = W[:, other] / 2
        V[:, dead] = V[:, other]
    else:
        W[:, dead] = W[:, dead] * 0 + int(not any(W[:, dead]))
        V[:, dead] = V[:, dead] * 0
    return W, V


def shear(W: Numbers, V: Numbers) -> Tall | None:
    """If column j of one factor is positive wherever column i is, i takes over part of j's work."""
    best = 0.0 if W.dtype == object else SHEARED
    found = None
    for side, F in enumerate((W, V)):
        support = (F != 0).astype(np.float32)
        sums = F.sum(axis=0)
        within = (support.T @ (1 - support) == 0) & ~np.eye(F.shape[1], dtype=bool)
        for i, j in np.argwhere(within)[:200]:
            used = support[:, i] > 0
            amount = (F[used, j] / F[used, i]).min()
            if (part := amount * sums[i] / sums[j]) > best:
                best, found = part, (side, i, j, amount)
    if found is None:
        return None
    side, i, j, amount = found
    F, G = (V.copy(), W.copy()) if side else (W.copy(), V.copy())
    F[:, j] = np.maximum(F[:, j] - amount * F[:, i], 0 * amount)
    G[:, i] += amount * G[:, j]
    return (G, F) if side else (F, G)


def fewer_terms(W: Entries, V: Entries, clock: Clock) -> Tall | None:
    """If the product's rank is below k and at most 2, factors with a term of zeros."""
    k = W.shape[1]
    if W.exact is None:
        entries = Entries(W.floats @ V.floats.T, None, W.tolerance)
    else:
        X = W.exact * V.rationals.transpose()
        entries = Entries(rational.to_floats(X), X)
    found = Routes(entries, entries.rank, clock).anchors() if entries.rank < min(k, 3) else None
    if found is None:
        return None
    left, right = tidy_floats(found, k) if W.exact is None else tidy_exact(found, k)
    return left, right.T


def distance(first: Tall, second: Tall) -> float:
    """Under the best matching, how far the furthest term is from its partner; from 0 to 1."""
    apart = np.zeros((first[0].shape[1],) * 2)
    for F, G in zip(first, second, strict=True):
        F, G = (A / np.maximum(A.sum(axis=0), 1e-300) for A in (F, G))
        apart = np.maximum(apart, [np.abs(G.T - column).sum(axis=1) / 2 for column in F.T])
    return float(apart[linear_sum_assignment(apart)].max())


def searched(tall: list[Entries], full_rank: bool, clock: Clock) -> Iterator[Tall]:
    """Candidates. Floats are well apart from the given factors; rationals may equal them."""
    floats = [F.floats for F in tall]
    live = [np.flatnonzero(F.any(axis=1)) for F in floats]
    pair = _balanced(floats[0][live[0]], floats[1][live[1]])
    # Powers of two, which keep exact numbers short.
    sizes = [np.exp2(np.rint(np.log2(F.max(axis=1)))) for F in (pair.W, pair.V)]
    pair = _balanced(pair.W / sizes[0][:, None], pair.V / sizes[1][:, None])
    product = None
    if exact := [rational.to_fractions(F.exact) for F in tall if F.exact is not None]:
        sizes = [np.array([Fraction(x) for x in size]) for size in sizes]
        W, V = (exact[s][live[s]] / sizes[s][:, None] for s in (0, 1))
        product = rational.to_flint(W) * rational.to_flint(V.T)
    for found in (_other_bases if full_rank else _other_terms)(pair, product, clock):
        whole = [np.full(F.shape, 0 * sizes[0][0]) for F in floats]
        for side in (0, 1):
            whole[side][live[side], : found[side].shape[1]] = found[side] * sizes[side][:, None]
        yield whole[0], whole[1]


def _balanced(W: Floats, V: Floats) -> Pair:
    scales = np.sqrt(V.max(axis=0)) / np.sqrt(W.max(axis=0))
    return Pair(W * scales, V / scales)


def polygons_of(W: Entries, V: Entries, clock: Clock) -> NestedPolygons:
    """Floats get a little more room, lest their rounding lose a triangle that just fits."""
    sums = V.floats.sum(axis=0)
    wider = V.floats + ROOM * np.outer(V.floats @ (1 / sums), sums)
    lines = rational.to_flint(wider) if V.exact is None else V.exact
    return NestedPolygons(W.rationals, lines.transpose(), clock)


def other_triangles(polygons: NestedPolygons, W: Entries, V: Entries) -> Iterator[Tall]:
    """For k = 3, chains of tangents find even a lone triangle that no descent would."""
    for triangle in polygons.tight_fits(3):
        found = _tall(polygons.factors(triangle))[0]
        if W.exact is None:  # a triangle's coordinates may be too long for floats
            sizes = found[1].max(axis=0)
            found = (found[0] * sizes).astype(float), (found[1] / sizes).astype(float)
        if W.exact is not None or distance((W.floats, V.floats), found) > SEARCHED:
            yield found


def _other_bases(pair: Pair, product: fmpq_mat | None, clock: Clock) -> Iterator[Tall]:
    """Descents from near the given basis and from anywhere, in turn."""
    k = pair.W.shape[1]
    random = np.random.default_rng(0)
    far = local_minima(pair, "levenberg_marquardt", clock, 0)
    for _ in range(ATTEMPTS // 2):
        nudged = pair.changed(np.eye(k) + 0.2 / np.sqrt(k) * random.standard_normal((k, k)))
        for end in (descend(nudged, deadline=clock.deadline), next(far)):
            found = np.maximum(end.W, 0), np.maximum(end.V, 0)
            moved = distance((pair.W, pair.V), found) if end.violation() < 1e-24 else 0
            if product is None and moved > SEARCHED:
                yield found
            elif product is not None and moved > 1e-9:
                yield from _tall(rational_factors(product, end, clock))


def _other_terms(pair: Pair, product: fmpq_mat | None, clock: Clock) -> Iterator[Tall]:
    """With more terms than the rank, a change of basis is not all there is."""
    if len(pair.W) * len(pair.V) > MAX_ENTRIES:
        return
    pairs = search(Entries(pair.W @ pair.V.T, None), pair.W.shape[1], clock)
    for W, H in itertools.islice(filter(None, pairs), ATTEMPTS // 10):
        if distance((pair.W, pair.V), (W, H.T)) > 10 * SEARCHED:
            X = None if product is None else Entries(rational.to_floats(product), product)
            if found := (W, H) if X is None else round_factors(X, W, H, clock):
                yield found[0], found[1].T


def _tall(found: tuple[fmpq_mat, fmpq_mat] | None) -> list[Tall]:
    return [(rational.to_fractions(found[0]), rational.to_fractions(found[1]).T)] if found else []
