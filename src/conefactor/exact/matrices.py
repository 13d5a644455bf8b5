"""Test matrices whose nonnegative rank is known, or famously hard to find.

Rational matrices come as arrays of integers or ``Fraction``. The others come as floats whose
zeros are exact, or on request in a number field.
"""

import math
from fractions import Fraction
from functools import reduce
from itertools import permutations, product

import numpy as np
from flint import fmpz_poly
from numpy.typing import ArrayLike

from conefactor.arrays import Floats, Integers
from conefactor.certificates.number_field import Algebraic, NumberField
from conefactor.clock import Clock
from conefactor.errors import InputError
from conefactor.exact.dual_rays import DualRays
from conefactor.geometry import rational
from conefactor.geometry.exact_input import read_entries, read_exact
from conefactor.geometry.rational import Fractions, Numbers

MAX_SIDE = 4096

_CHISTIKOV = """
    5/44 5/11 85/121 0 0 0                0 133/165 640/2233 0 0
    0 0 0 2/11 3/11 7/33                  1/111540 0 0 17209/58047 997/5082
    1/11 1/44 2/121 1/44 15/88 17/88      114721/892320 1/146850 17/506 385/1759 2921/203280
    1/44 1/44 8/121 1/44 19/88 5/24       47/1248 413/5874 1/102718 2915/10554 4381/203280
    3/11 3/11 12/121 8/11 2/11 2/33       36/169 22/267 18674/51359 1/116094 3252/4235
    1/2 5/22 14/121 1/22 7/44 43/132      276953/446160 1009/24475 16239/51359 1100/5277 1/101640
"""


def _check_count(name: str, value: int, least: int, most: int = MAX_SIDE) -> None:
    if not isinstance(value, int | np.integer) or not least <= value <= most:
        raise InputError(f"{name} must be a whole number from {least} to {most}, not {value!r}.")


def distance_matrix(n: int) -> Integers:
    """The n x n matrix (i - j)^2. Its rank is 3, and its nonnegative rank grows like log n."""
    _check_count("n", n, 1)
    return np.subtract.outer(np.arange(n), np.arange(n)) ** 2


def regular_polygon(n: int, exact: bool = False) -> Numbers:
    """The slack matrix of the regular n-gon, edges by vertices. Its rank is 3.

    With ``exact``, the entries are numbers of the field of 2 cos(pi / n), and n is at most 64.
    """
    _check_count("n", n, 3, 64 if exact else MAX_SIDE)
    steps = np.subtract.outer(np.arange(n), np.arange(n)).T % n
    if exact:
        root = _twice_cosine(n)
        doubled = [2 * root**0, root]  # 2 cos(d pi / n), for each d
        while len(doubled) < 2 * n:
            doubled.append(root * doubled[-1] - doubled[-2])
        return np.take(np.array([(root - x) / 2 for x in doubled[1::2]], dtype=object), steps)
    # cos(pi/n) - cos((2d + 1) pi/n) as a product, whose zeros are exact
    slacks: Floats = np.sin(np.pi * steps / n) * np.sin(np.pi * ((steps + 1) % n) / n)
    return 2 * slacks


def _twice_cosine(n: int) -> Algebraic | Fraction:
    """2 cos(pi / n): the largest root of its minimal polynomial."""
    polynomial = [int(c) for c in fmpz_poly.cos_minpoly(2 * n).coeffs()]
    low = Fraction(math.floor(2000 * math.cos(math.pi / n)), 1000)
    return NumberField(polynomial, low, low + Fraction(1, 1000)).root if n > 3 else Fraction(1)


def nested_hexagons(a: int | Fraction | str) -> Fractions:
    """The slacks of a regular hexagon inside one that is a / (a - 1) times its size, for a > 1.

    The rank is 3. The nonnegative rank is 3 up to a = 2, then 4 up to a = 3, and then 5.
    """
    try:
        ratio = Fraction(str(a))
    except (ValueError, ZeroDivisionError):
        ratio = Fraction(0)
    if ratio <= 1:
        raise InputError(f"a must be a number above 1, such as 3 or '5/2', not {a!r}.")
    first = np.array([Fraction(1), ratio, 2 * ratio - 1, 2 * ratio - 1, ratio, Fraction(1)])
    return np.array([np.roll(first, shift) for shift in range(6)])


def disjointness(bits: int) -> Integers:
    """A 2^bits square matrix that is 0 where two sets of bits share exactly one.

    It is a Kronecker power of a 4 x 4 block. Its rank and nonnegative rank are both 9, 18 and 27
    for 4, 5 and 6 bits.
    """
    _check_count("bits", bits, 1, 12)
    two_bits = np.array([[3, 1, 1, 1], [1, 0, 1, 0], [1, 1, 0, 0], [1, 0, 0, 1]])
    one_bit = np.array([[1, 1], [1, 0]])
    return reduce(np.kron, [one_bit] * (bits % 2) + [two_bits] * (bits // 2))


def chistikov() -> Fractions:
    """A 6 x 11 matrix of rank 4 with nonnegative rank 5 over the reals, 6 over the rationals.

    From Chistikov, Kiefer, Marušić, Shirmohammadi and Worrell, arXiv 1605.06848.
    """
    return np.array([Fraction(entry) for entry in _CHISTIKOV.split()]).reshape(6, 11)


def slack_matrix(vertices: ArrayLike) -> Numbers:
    """The slack matrix of the convex hull of some points: one row a facet, one column a point.

    Its nonnegative rank is the polytope's extension complexity: the fewest inequalities of a
    polytope that projects onto it. Exact points give integers; others give floats, in which a
    slack under 1e-9 of the row's largest is set to 0.

    >>> slack_matrix([[0], [1], [3]])
    array([[0, 1, 3],
           [3, 2, 0]], dtype=object)
    """
    entries = read_entries(vertices, "vertices", nonnegative=False)
    if not len(entries.floats):
        raise InputError("vertices is empty. Give one point a row.")
    if entries.exact is not None:
        return _slacks(rational.to_fractions(entries.exact))
    directions, spreads, _ = np.linalg.svd(entries.floats - entries.floats[0], full_matrices=False)
    slacks = _slacks(directions[:, spreads > entries.tolerance * spreads[0]])
    slacks = (slacks / slacks.max(axis=1, keepdims=True)).astype(float)
    slacks[slacks < 10 * entries.tolerance] = 0
    # Rounding breaks a facet into simplices, and leaves slivers along smaller faces.
    zeros, first = np.unique(slacks == 0, axis=0, return_index=True)
    within = zeros.astype(float) @ ~zeros.T == 0
    return np.asarray(slacks[first[within.sum(axis=1) == 1]])


def _slacks(points: Numbers) -> Fractions:
    lifted = rational.to_flint(np.column_stack([np.ones(len(points), dtype=object), points]))
    start, coordinates = rational.skeleton(lifted)
    lifted = rational.take(lifted, None, coordinates)
    rays = [rational.primitive(row) for row in lifted.tolist()]
    facets = DualRays([rays[i] for i in start], Clock())
    for ray in rays:
        facets.cut(ray)
    slacks = rational.to_flint(facets.rays) * lifted.transpose()
    return np.array(sorted(map(rational.primitive, slacks.tolist())), dtype=object)


def dodecahedron(exact: bool = False) -> Numbers:
    """The 12 x 20 slack matrix of the regular dodecahedron: rank 4, nonnegative rank 9.

    With ``exact``, the entries are numbers of the field of the golden ratio.
    """
    phi = NumberField([-1, -1, 1], 1, 2).root

    def cyclic(y: Algebraic | int, z: Algebraic) -> list[Fractions]:
        corners = [np.array([0, a * y, b * z], object) for a, b in product((-1, 1), repeat=2)]
        return [np.roll(corner, shift) for corner in corners for shift in range(3)]

    vertices = np.array([*product((-1, 1), repeat=3), *cyclic(1 / phi, phi)], object)
    heights = np.array(cyclic(phi, phi**0)) @ vertices.T
    return np.asarray((1 - heights / heights.max()) / 2, object if exact else float)


def twenty_four_cell() -> Numbers:
    """The 24 x 24 slack matrix of the 24-cell: rank 5, nonnegative rank 12."""
    signs = product((-1, 1), repeat=2)
    return slack_matrix(sorted({v for x, y in signs for v in permutations((x, y, 0, 0))}))


def hypersimplex(n: int, ones: int) -> Numbers:
    """The slack matrix of the hull of the 0/1 vectors of length n with so many ones."""
    _check_count("n", n, 2, 14)
    _check_count("ones", ones, 1, n - 1)
    return slack_matrix([v for v in product((0, 1), repeat=n) if sum(v) == ones])


def correlation(bits: int) -> Integers:
    """(1 - a·b)², for all a and b of so many bits: a part of the correlation polytope's slacks."""
    _check_count("bits", bits, 1, 11)
    sets = np.arange(2**bits)
    return (1 - np.bitwise_count(sets[:, None] & sets).astype(np.int64)) ** 2


def unique_disjointness(bits: int) -> Fractions:
    """1 where two sets of bits are disjoint, 0 where they share one, and otherwise None."""
    _check_count("bits", bits, 1, 11)
    sets = np.arange(2**bits)
    return np.array([1, 0, None])[np.minimum(np.bitwise_count(sets[:, None] & sets), 2)]


def nested_cubes(ratio: int | Fraction | str) -> Fractions:
    """The 8 x 6 slacks of a cube's corners inside a cube that is 1 / ratio times its size.

    The rank is 4. Four terms are enough up to the ratio 1/3, where a regular tetrahedron fits.
    """
    size = read_exact([[ratio]], "ratio", nonnegative=True)[0, 0]
    if not 0 < size <= 1:
        raise InputError(f"ratio must be above 0 and at most 1, such as '2/5', not {ratio!r}.")
    corners = rational.fraction(size) * np.array(list(product((-1, 1), repeat=3)), object)
    return np.hstack([1 + corners, 1 - corners])
