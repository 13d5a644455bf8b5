"""From factors in floats to exact ones, for any number of terms.

Above the rank, rounding W alone fails, since X leaves its column space. So the zeros are kept,
and the other entries are treated as a point on the variety W H = X:

1. The null space of the Jacobian shows which entries are free. These are pinned to simple
   fractions nearby, and Newton's method moves the rest, until none is free.
2. The rest are now determined. They are refined to hundreds of digits and recognised.

The determined entries may be irrational, so three orders of pinning are tried. The simplest
fractions first finds singular solutions, which floats give to five digits only. The other two go a
line at a time, which tends to leave linear equations. The result is checked exactly.
"""

import math
from collections.abc import Callable, Iterator
from fractions import Fraction
from functools import partial
from typing import Literal

import numpy as np
import scipy.linalg
from flint import fmpz_mat

from conefactor.arrays import Booleans, Floats
from conefactor.certificates.number_field import Algebraic, NumberField
from conefactor.clock import Clock
from conefactor.exact.search.newton import MAX_UNKNOWNS, SOLVED, Equations
from conefactor.exact.search.recognition import approximated, recognised
from conefactor.geometry import rational
from conefactor.geometry.exact_input import Entries, equilibrate
from conefactor.geometry.rational import Fractions

NULL = 1e-9  # an eigenvalue of the normal matrix, scaled to a unit diagonal, that counts as zero
NEARBY = 1e-4  # how far, relatively, a pin may move an entry
PRECISIONS = (160, 640, 1600)  # bits

Pinned = tuple[Floats, Fractions]  # F, and the value of each pinned entry; 0 for the others
Order = Callable[[Floats, int, int], tuple[int, ...]]  # a sort key for a place in F

_simple = partial(rational.simplest_near, share=NEARBY)

_ORDERS: tuple[Order, ...] = (
    lambda F, line, term: (math.prod(_simple(F[line, term]).as_integer_ratio()),),
    lambda F, line, term: (int(np.count_nonzero(F[line])), line),
    lambda F, line, term: (-line,),
)


def round_factors(
    X: Entries,
    W: Floats,
    H: Floats,
    clock: Clock,
    field: NumberField | Literal["any"] | None = None,
) -> tuple[Fractions, Fractions] | None:
    """Nonnegative exact factors of X near W and H, or None. X has no zero row or column.

    They are rational; or else lie in the ``field``, which may be "any" of low degree.
    """
    m = len(W)
    scales = _simplifying_scales(X)
    exact = np.where(X.gaps, 0, X.literal) / np.outer(scales[:m], scales[m:])
    equations = Equations.of(exact.astype(float), X.gaps)
    start = np.vstack([W, H.T]) / scales.astype(float)[:, None]
    if (F := _pruned(equations, start, clock)) is None:
        return None
    if field:  # a pinned entry would make the others' coefficients too long to recognise
        F = _sparsest(equations, F, clock)
    for order in _ORDERS:
        pinned = _pin(equations, F, order, clock)
        for values, bits in _refined(exact, equations, *pinned, clock) if pinned else ():
            found = recognised(values, bits, field, clock)
            if found is not None and _are_factors(found[:m], found[m:].T, exact, X.gaps):
                found = found * scales[:, None]
                return found[:m], found[m:].T
    return None


def _are_factors(W: Fractions, H: Fractions, X: Fractions, gaps: Booleans) -> bool:
    return min(W.min(), H.min()) >= 0 and bool(((rational.product(W, H) == X) | gaps).all())


def _content(x: Fraction | Algebraic | None) -> Fraction:
    """The largest rational of which a number's coefficients are whole multiples."""
    parts = x.coefficients if isinstance(x, Algebraic) else [x or Fraction(0)]
    return Fraction(
        math.gcd(*(c.numerator for c in parts)), math.lcm(*(c.denominator for c in parts))
    )


def _simplifying_scales(X: Entries) -> Fractions:
    """Row and then column scales that leave small integers if they can, else entries near 1."""
    entries: Fractions = np.array([list(map(_content, row)) for row in X.literal], object)
    scales: list[Fraction] = []
    for _ in range(2):
        whole = np.array([rational.primitive(line) for line in entries], dtype=object)
        scales += map(Fraction, entries.max(axis=1), whole.max(axis=1))
        entries = whole.T
    if entries.max() > 2**50 or not all(1e-300 < scale < 1e300 for scale in scales):
        sizes = np.concatenate(equilibrate(X.floats)[1:])
        scales = [Fraction(2) ** math.frexp(size)[1] for size in sizes]
    return np.array(scales, dtype=object)


def _pruned(equations: Equations, F: Floats, clock: Clock) -> Floats | None:
    """F without the small entries that it can do without; each term holds a 1 in W."""
    m = len(equations.X)
    shares = equations.shares(F)
    for cut in (1e-3, 1e-7, 1e-11):
        if (keep := shares > cut).sum() > MAX_UNKNOWNS:
            break
        G, error = equations.polish(F * keep, keep, clock)
        if error < SOLVED:
            G = G[:, equations.shares(G).any(axis=0)]
            shares = equations.shares(G)[:m]
            units = np.where(shares > 0.9 * shares.max(axis=0), G[:m], np.inf).min(axis=0)
            return np.vstack([G[:m] / units, G[m:] * units])
    return None


def _sparsest(equations: Equations, F: Floats, clock: Clock) -> Floats:
    """Move F along the solutions until no more of its entries can be made zero."""
    m, stuck = len(equations.X), np.zeros(F.shape, bool)
    units = np.zeros(F.shape, bool)
    units[np.abs(F[:m] - 1).argmin(axis=0), range(F.shape[1])] = True
    while clock.left:
        free = (F > 0) & ~units
        movable = np.zeros(F.shape, bool)
        movable[free] = np.linalg.norm(_null_space(equations, F, free), axis=1) > 1e-3
        shares = np.where(movable & ~stuck, equations.shares(F), np.inf)
        if shares.min() == np.inf:
            break
        free[place := np.unravel_index(shares.argmin(), F.shape)] = False
        G, error = equations.polish(F * (free | units), free, clock)
        stuck[place] = error >= SOLVED / 10
        F = F if stuck[place] else G * (equations.shares(G) > 1e-9)
    return F


def _null_space(equations: Equations, F: Floats, free: Booleans) -> Floats:
    """A row for each free entry, and a column for each direction in which W H stays the same."""
    if not free.any():
        return np.empty((0, 0))
    normal = equations.normal_matrix(F, free)
    sizes = np.sqrt(normal.diagonal()) + 1e-150
    return np.asarray(
        scipy.linalg.eigh(normal / np.outer(sizes, sizes), subset_by_value=(-1, NULL))[1]
    )


def _pin(equations: Equations, F: Floats, order: Order, clock: Clock) -> Pinned | None:
    """Pin entries until the others are determined. After a failure it pins fewer at once."""
    pins = np.zeros(F.shape, dtype=object)
    batch = F.size
    while clock.left:
        F = F * (equations.shares(F) > 1e-11)
        places = _free_entries(equations, F, (F > 0) & (pins == 0), order)
        if not places:
            return F, pins
        while True:
            batch = min(batch, len(places))
            G, more = F.copy(), pins.copy()
            for place in places[:batch]:
                G[place] = more[place] = _simple(F[place])
            G, error = equations.polish(G, (F > 0) & (more == 0), clock)
            if error < SOLVED / 10:
                F, pins = G, more
                batch *= 2
                break
            if batch == 1:
                return None
            batch //= 2
    return None


def _free_entries(
    equations: Equations, F: Floats, free: Booleans, order: Order
) -> list[tuple[int, int]]:
    """Entries that can be chosen independently of each other, as many as there are."""
    null = _null_space(equations, F, free)
    places = [(int(line), int(term)) for line, term in np.argwhere(free)]
    movable = np.flatnonzero(np.linalg.norm(null, axis=1) > 1e-3)
    chosen = []
    for index in sorted(movable, key=lambda i: order(F, *places[i])):
        size = np.linalg.norm(null[index])
        if size > 0.1 * np.linalg.norm(null, axis=1).max() and size > 1e-3:
            chosen.append(places[index])
            null -= np.outer(null @ null[index], null[index] / size**2)
    return chosen


def _refined(
    X: Fractions, equations: Equations, F: Floats, pins: Fractions, clock: Clock
) -> Iterator[tuple[Fractions, int]]:
    """The F with these pins and zeros, to ever more bits; nothing if they are inconsistent."""
    m = len(equations.X)
    free = (F > 0) & (pins == 0)
    try:
        cholesky = scipy.linalg.cho_factor(equations.normal_matrix(F, free))
    except np.linalg.LinAlgError:
        return
    values = np.array([[Fraction(x) for x in line] for line in F.tolist()])
    counted = (equations.weights > 0).ravel().tolist()
    for bits in PRECISIONS:
        fixed = np.where(pins == 0, values, pins) * 2**bits // 1  # F in units of 2^-bits
        wanted = fmpz_mat([[approximated(x, bits) << bits for x in row] for row in X])
        last = math.inf
        while clock.left:
            made = fmpz_mat(fixed[:m].tolist()) * fmpz_mat(fixed[m:].T.tolist())
            errors = [int(x) * on for x, on in zip((wanted - made).entries(), counted, strict=True)]
            size = max(map(abs, errors)).bit_length()
            if size >= last:
                break
            last = size
            unit = 1 << max(size - 60, bits)
            residual = np.array([error / unit for error in errors]).reshape(equations.X.shape)
            step = scipy.linalg.cho_solve(cholesky, equations.downhill(F, residual)[free])
            shift = max(size - 60 - bits, 0)
            fixed[free] += np.array([int(x * 2.0**60) << shift >> 60 for x in step], dtype=object)
        if last > bits * 1.4:
            return
        values = fixed * Fraction(1, 2**bits)
        yield values, bits
