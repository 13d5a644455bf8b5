"""From factors in floats to rational ones, for any number of terms.

Above the rank, rounding W alone fails, since X leaves its column space. So the zeros are kept,
and the other entries are treated as a point on the variety W H = X:

1. The null space of the Jacobian shows which entries are free. These are pinned to simple
   fractions nearby, and Newton's method moves the rest, until none is free.
2. The rest are now determined. They are refined to hundreds of digits and recognised as fractions.

The determined entries may be irrational, so three orders of pinning are tried. The simplest
fractions first finds singular solutions, which floats give to five digits only. The other two go a
line at a time, which tends to leave linear equations. The result is checked exactly.
"""

import math
from collections.abc import Callable
from fractions import Fraction
from functools import partial

import numpy as np
import scipy.linalg
from flint import fmpq_mat, fmpz_mat

from conefactor.arrays import Booleans, Floats
from conefactor.exact.clock import Clock
from conefactor.exact.search.newton import MAX_UNKNOWNS, SOLVED, Equations
from conefactor.geometry import rational
from conefactor.geometry.exact_input import equilibrate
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
    X: fmpq_mat, W: Floats, H: Floats, clock: Clock
) -> tuple[fmpq_mat, fmpq_mat] | None:
    """Nonnegative rational factors of X near W and H, or None. X has no zero row or column."""
    m = len(W)
    scales = _simplifying_scales(X)
    exact = rational.to_flint(rational.to_fractions(X) / np.outer(scales[:m], scales[m:]))
    equations = Equations.of(rational.to_floats(exact))
    start = np.vstack([W, H.T]) / scales.astype(float)[:, None]
    if (F := _pruned(equations, start, clock)) is None:
        return None
    for order in _ORDERS:
        pinned = _pin(equations, F, order, clock)
        found = None if pinned is None else _recognise(exact, equations, *pinned, clock)
        if found is not None:
            found = found * scales[:, None]
            return rational.to_flint(found[:m]), rational.to_flint(found[m:].T)
    return None


def _simplifying_scales(X: fmpq_mat) -> Fractions:
    """Row and then column scales that leave small integers if they can, else entries near 1."""
    entries = rational.to_fractions(X)
    scales: list[Fraction] = []
    for _ in range(2):
        whole = np.array([rational.primitive(line) for line in entries], dtype=object)
        scales += map(Fraction, entries.max(axis=1), whole.max(axis=1))
        entries = whole.T
    if entries.max() > 2**50 or not all(1e-300 < scale < 1e300 for scale in scales):
        sizes = np.concatenate(equilibrate(rational.to_floats(X))[1:])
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
    if not free.any():
        return []
    normal = equations.normal_matrix(F, free)
    sizes = np.sqrt(normal.diagonal())
    null = scipy.linalg.eigh(normal / np.outer(sizes, sizes), subset_by_value=(-1, NULL))[1]
    places = [(int(line), int(term)) for line, term in np.argwhere(free)]
    movable = np.flatnonzero(np.linalg.norm(null, axis=1) > 1e-3)
    chosen = []
    for index in sorted(movable, key=lambda i: order(F, *places[i])):
        size = np.linalg.norm(null[index])
        if size > 0.1 * np.linalg.norm(null, axis=1).max() and size > 1e-3:
            chosen.append(places[index])
            null -= np.outer(null @ null[index], null[index] / size**2)
    return chosen


def _recognise(
    X: fmpq_mat, equations: Equations, F: Floats, pins: Fractions, clock: Clock
) -> Fractions | None:
    """The exact F with these pins and zeros, if it is rational and nonnegative."""
    m = len(equations.X)
    free = (F > 0) & (pins == 0)
    normal = equations.normal_matrix(F, free)
    try:
        cholesky = scipy.linalg.cho_factor(normal)
    except np.linalg.LinAlgError:
        return None
    numerators, denominator = X.numer_denom()
    exact = np.array([[Fraction(x) for x in line] for line in F.tolist()])
    for bits in PRECISIONS:
        fixed = np.where(pins == 0, exact, pins) * 2**bits // 1  # F in units of 2^-bits
        last = math.inf
        while clock.left:
            product = fmpz_mat(fixed[:m].tolist()) * fmpz_mat(fixed[m:].T.tolist())
            gaps = [int(x) for x in (numerators * 4**bits - product * denominator).entries()]
            size = max(map(abs, gaps)).bit_length()
            if size >= last:
                break
            last = size
            unit = int(denominator) << max(size - 60, bits)
            residual = np.array([gap / unit for gap in gaps]).reshape(equations.X.shape)
            step = scipy.linalg.cho_solve(cholesky, equations.downhill(F, residual)[free])
            shift = max(size - 60 - bits, 0)
            fixed[free] += np.array([int(x * 2.0**60) << shift >> 60 for x in step], dtype=object)
        if last > bits * 1.4 + int(denominator).bit_length():
            return None  # the pins are inconsistent
        exact = fixed * Fraction(1, 2**bits)
        found = _fractions(exact, bits)
        if found is None or found.min() < 0:
            continue
        if rational.to_flint(found[:m]) * rational.to_flint(found[m:].T) == X:
            return found
    return None


def _fractions(values: Fractions, bits: int) -> Fractions | None:
    """Short fractions that match to far more bits than chance would give, or None."""
    found = np.empty_like(values)
    for place, x in np.ndenumerate(values):
        found[place] = x.limit_denominator(2 ** (bits // 2 - 40))
        if abs(found[place] - x) * 2 ** (bits - 50) > 1:
            return None
    return found
