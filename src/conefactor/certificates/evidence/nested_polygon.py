"""No triangle fits between a rank-3 matrix's two polygons: the nonnegative rank is at least 4.

X = points · lines in homogeneous coordinates of the plane. Three nonnegative terms would be a
triangle that holds the points and lies on the positive side of every line; and its vertices can
be pushed out to the boundary of any convex polygon, ``outer``, that some of the lines make.

Go round such a polygon anticlockwise. A side from x has every point s on its left, so it ends no
later than where the line from x through s leaves ``outer``, and that bound never falls as x moves
on. So a chain of such lines, through any points, bounds how far the sides can get. The ``arcs``
cut a stretch of the boundary that must hold a vertex into pieces, each with a chain that falls
short of a whole turn from all of its starts. The argument holds for real coordinates, and for
any number of vertices.
"""

import math
from collections.abc import Sequence
from fractions import Fraction

from conefactor.certificates.algebra import rank, require_product, whole
from conefactor.certificates.evidence import Proved
from conefactor.certificates.fields import MAX_DIGITS, Fields, Matrix, require

Vector = Sequence[int]


def check(X: Matrix, evidence: Fields) -> Proved:
    too_few_vertices(X, evidence)
    return Proved("nested polygons between which no triangle fits", at_least=4)


def too_few_vertices(X: Matrix, evidence: Fields) -> int:
    """Check that X has rank 3 and that no polygon with this many vertices fits, nor with fewer."""
    W0 = evidence.matrix("points", rows=len(X), columns=3)
    H0 = evidence.matrix("lines", rows=3, columns=len(X[0]))
    require_product(W0, H0, X, "points times lines")
    require(rank(W0) == 3, "the points do not span the plane")
    points = [whole(row)[0] for row in W0]
    # Each line is positive on the sum of the points, or is zero and fails the test of turns.
    lines = [whole([row[j] for row in H0])[0] for j in evidence.integers("outer", len(X[0]))]
    corners = _corners(lines)

    vertices = evidence.integer("vertices")
    require(vertices >= 3, "a polygon has at least 3 vertices")
    edge, start = 0, Fraction(0)
    last = None
    for arc in evidence.children("arcs"):
        end = arc.number("end")
        require(start < end <= 1, f"{arc.where} does not end further along its edge")
        touches = [points[i] for i in arc.integers("touches", len(X), vertices)]
        lands = arc.integers("lands", length=vertices)
        require(
            _falls_short(corners, lines, edge, start, end, touches, lands),
            f"{arc.where} does not show that {vertices} sides fall short of a whole turn",
        )
        last = lands[0] if last is None else last  # no side that spans corner 0 passes this edge
        edge, start = (edge + 1, Fraction(0)) if end == 1 else (edge, end)
    require(last is not None and edge > last, "the arcs leave out part of the boundary")
    return vertices


def _corners(lines: list[list[int]]) -> list[Vector]:
    """The corners of the lines' convex polygon. Edge j runs from corner j to corner j + 1."""
    n = len(lines)
    turns = [(j - 2, j - 1, j) for j in range(n)]
    fan = [(0, i, j) for j in range(2, n) for i in (1, j - 1)]  # so they go round only once
    require(
        n >= 3 and all(_det(lines[a], lines[b], lines[c]) > 0 for a, b, c in turns + fan),
        "the outer lines do not make a convex polygon",
    )

    return [_shortest(_cross(lines[j - 1], lines[j])) for j in range(n)]


def _falls_short(
    corners: Sequence[Vector],
    lines: Sequence[Vector],
    edge: int,
    start: Fraction,
    end: Fraction,
    touches: Sequence[Vector],
    lands: Sequence[int],
) -> bool:
    """Whether the chain holds and falls short for all starts from ``start`` to just before ``end``.

    Each step is linear, so a mixture of the two ends goes to the same mixture of their images.
    """
    n = len(corners)
    x, x_end = y, y_end = [
        _mix(corners[edge % n], corners[(edge + 1) % n], t) for t in (start, end)
    ]
    reached = edge
    for s, j in zip(touches, lands, strict=True):
        before, after = corners[j % n], corners[(j + 1) % n]
        first, last = _cross(y, s), _cross(y_end, s)
        if not (
            reached < j < reached + n
            and _dot(first, before) <= 0 < _dot(first, after)
            and _dot(last, before) <= 0 <= _dot(last, after)
        ):
            return False
        y, y_end = _cross(first, lines[j % n]), _cross(last, lines[j % n])
        reached = j
        require(max(map(abs, y)).bit_length() < 40 * MAX_DIGITS, "a chain is too long to check")
    if reached != edge + n:
        return reached < edge + n
    # On the start's own edge, y trails x by a·p² + b·pq + c·q² for a mixture p > 0, q >= 0.
    apex = corners[(edge + 2) % n]
    a, c = _det(apex, y, x), _det(apex, y_end, x_end)
    b = _det(apex, y, x_end) + _det(apex, y_end, x)
    return a > 0 and c >= 0 and (b >= 0 or b * b < 4 * a * c)


def _mix(u: Vector, w: Vector, t: Fraction) -> Vector:
    return [a * (t.denominator - t.numerator) + b * t.numerator for a, b in zip(u, w, strict=True)]


def _shortest(u: Vector) -> list[int]:
    divisor = math.gcd(*u)
    return [a // divisor for a in u]


def _dot(u: Vector, w: Vector) -> int:
    return sum(a * b for a, b in zip(u, w, strict=True))


def _cross(u: Vector, w: Vector) -> Vector:
    return [u[i - 2] * w[i - 1] - u[i - 1] * w[i - 2] for i in range(3)]


def _det(u: Vector, v: Vector, w: Vector) -> int:
    return _dot(_cross(u, v), w)
