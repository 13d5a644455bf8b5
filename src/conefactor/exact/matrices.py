"""Test matrices whose nonnegative rank is known, or famously hard to find.

Rational matrices come as arrays of integers or ``Fraction``. The others come as floats whose
zeros are exact.
"""

from fractions import Fraction
from functools import reduce
from itertools import permutations, product

import numpy as np
from numpy.typing import ArrayLike

from conefactor.arrays import Floats, Integers
from conefactor.errors import InputError
from conefactor.exact.clock import Clock
from conefactor.exact.dual_rays import DualRays
from conefactor.geometry import rational
from conefactor.geometry.exact_input import read_entries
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


def regular_polygon(n: int) -> Floats:
    """The slack matrix of the regular n-gon, edges by vertices. Its rank is 3."""
    _check_count("n", n, 3)
    steps = np.subtract.outer(np.arange(n), np.arange(n)).T % n
    # cos(pi/n) - cos((2d + 1) pi/n) as a product, whose zeros are exact
    slacks: Floats = np.sin(np.pi * steps / n) * np.sin(np.pi * ((steps + 1) % n) / n)
    return 2 * slacks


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


def dodecahedron() -> Numbers:
    """The 12 x 20 slack matrix of the regular dodecahedron: rank 4, nonnegative rank 9."""
    phi = (1 + 5**0.5) / 2
    rectangle = [(0, y / phi, z * phi) for y, z in product((-1, 1), repeat=2)]
    shifts = [np.roll(vertex, shift) for vertex in rectangle for shift in range(3)]
    return slack_matrix(np.array([*product((-1, 1), repeat=3), *shifts]))


def twenty_four_cell() -> Numbers:
    """The 24 x 24 slack matrix of the 24-cell: rank 5, nonnegative rank at most 12."""
    signs = product((-1, 1), repeat=2)
    return slack_matrix(sorted({v for x, y in signs for v in permutations((x, y, 0, 0))}))
