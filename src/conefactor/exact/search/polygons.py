"""Rank 3, decided: the polygon with the fewest vertices between two convex polygons.

With X = W0 H0 of rank 3, W0's rows are points and H0's columns are lines of the projective plane.
The points span the inner polygon and the lines bound the outer one. From a point x of the outer
boundary, draw the tangent that has the inner polygon on its left, and let f(x) be its far end.
A polygon with v vertices fits if and only if v such steps get right round from some x.

On each of finitely many arcs the steps touch the same points and end on the same edges, so that
in homogeneous coordinates f^v(x) is linear in x, and "right round" is a quadratic inequality.
Its maximum on an arc lies at an end or at the apex, all of them rational. So if any polygon fits
then a rational one does, and if none fits then the list of arcs is the proof.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import islice, pairwise

from flint import fmpq, fmpq_mat

from conefactor.clock import Clock
from conefactor.exact.result import Evidence
from conefactor.geometry import rational

Vector = tuple[int, ...]

SAMPLES = 8  # of an arc's closing starts; finitely many are at most two


@dataclass(frozen=True)
class _Arc:
    """Starts on one outer edge, up to the share ``end`` of it, whose steps all go the same way."""

    edge: int
    end: Fraction
    touches: list[int]  # the inner vertex that each step touches
    lands: list[int]  # the outer edge on which it ends, counted on past a whole turn
    start: Fraction
    lead: tuple[int, int, int]  # a t² + b t + c has the sign of how far they get past start t

    def closings(self) -> Iterator[Fraction]:
        """Starts that close. If there are infinitely many, this does not end."""
        a, b, c = self.lead
        apex = Fraction(-b, 2 * a) if a else self.start
        for t in dict.fromkeys([self.start, apex, self.end]):
            value = (a * t + b) * t + c
            if self.start <= t < self.end and value >= 0:
                yield t
            for toward in self.start, self.end:
                slope = (2 * a * t + b) * (toward - t)
                spreads = (value, slope, a) >= (0, 0, 0) and toward != t
                step = toward - t if spreads and self.start <= t <= self.end else Fraction(0)
                while step:
                    step /= 2
                    if (a * (t + step) + b) * (t + step) + c >= 0:
                        yield t + step


class NestedPolygons:
    """The polygons of a nonnegative product ``W0 * H0`` of rank 3.

    A polygon is a matrix with one vertex a row, in the coordinates of W0's rows.

    Attributes:
        points: the nonzero rows of W0, as short integer vectors like all of these.
        inner: the vertices of their hull, anticlockwise.
        outer: the vertices of the outer polygon, anticlockwise.
        lines: its edges.
    """

    def __init__(self, W0: fmpq_mat, H0: fmpq_mat, clock: Clock | None = None) -> None:
        self._W0, self._H0 = W0, H0
        self._clock = clock or Clock()
        points = [rational.primitive(row) for row in W0.tolist()]
        lines = [rational.primitive(column) for column in H0.transpose().tolist()]
        self._rows = _hull(points, _total(lines))
        self._columns = _hull(lines, _total(points))
        self.points = [point for point in points if any(point)]
        self.inner = [points[i] for i in self._rows]
        self.lines = [lines[j] for j in self._columns]
        # Edge j of either polygon runs from its vertex j to its vertex j + 1.
        self.outer = _joins([self.lines[-1], *self.lines[:-1]])
        self._inner_lines = _joins(self.inner)

    def find(self, v: int) -> fmpq_mat | None:
        """A polygon with at most v vertices that fits, or None if there is none."""
        for polygon in (self.inner, self.outer):
            if len(polygon) <= v:
                return rational.to_flint(polygon)
        return next(self.tight_fits(v), None)

    def tight_fits(self, v: int) -> Iterator[fmpq_mat]:
        """Different chains of at most v tangents that close. If finitely many fit, all come."""
        seen = set()
        for arc in self._arcs(v):
            for start in islice(arc.closings(), SAMPLES):
                polygon = self._chain(arc.edge, start)
                if frozenset(polygon) not in seen:
                    seen.add(frozenset(polygon))
                    yield rational.to_flint(polygon)

    def smallest(self) -> fmpq_mat:
        """A polygon with the fewest vertices; their number is the restricted nonnegative rank."""
        greedy = self._chain(0, Fraction(0))  # at most one vertex too many
        fewer = self.find(len(greedy) - 1) if len(greedy) > 3 else None
        return fewer or self.find(len(greedy)) or rational.to_flint(greedy)

    def factors(self, polygon: fmpq_mat) -> tuple[fmpq_mat, fmpq_mat]:
        """Nonnegative W and H, one term a vertex. A point uses a triangle at the first vertex."""
        vertices = polygon.tolist()
        rays = [rational.primitive(vertex) for vertex in vertices]
        inverses = {
            i: rational.to_flint([vertices[0], vertices[i], vertices[i + 1]]).inv()
            for i in range(1, len(rays) - 1)
        }
        diagonals = [_cross(rays[0], ray) for ray in rays]
        W = [[fmpq(0)] * len(rays) for _ in range(self._W0.nrows())]
        for weights, point in zip(W, self._W0.tolist(), strict=True):
            ray = rational.primitive(point)
            i = next(i for i in inverses if _dot(diagonals[i + 1], ray) <= 0)
            shares = rational.to_flint([point]) * inverses[i]
            weights[0], weights[i], weights[i + 1] = shares.entries()
        return rational.to_flint(W), polygon * self._H0

    def refutation(self, v: int) -> Evidence:
        """Evidence that no polygon with at most v vertices fits, for a v where none does."""
        arcs = [self._steps(arc, arc.end) for arc in self._arcs(v)]
        return {"kind": "nested_polygon", "vertices": v, **self._coordinates, "arcs": arcs}

    def listing(self) -> Evidence | None:
        """The fields that list all the triangles that fit; None if there are infinitely many."""
        arcs = []
        for arc in self._arcs(3, right_round=True):
            closings = list(islice(arc.closings(), SAMPLES))
            if len(closings) == SAMPLES:
                return None
            for start, end in pairwise(sorted({arc.start, *closings, arc.end})):
                arcs.append(self._steps(arc, end) | {"open": start in closings})
        return {**self._coordinates, "arcs": arcs}

    @property
    def _coordinates(self) -> Evidence:
        return {"points": self._W0, "lines": self._H0, "outer": self._columns}

    def _steps(self, arc: _Arc, end: Fraction) -> Evidence:
        return {"end": end, "touches": [self._rows[i] for i in arc.touches], "lands": arc.lands}

    def _arcs(self, v: int, right_round: bool = False) -> Iterator[_Arc]:
        """By default from the first outer vertex to past its image: any polygon has one there."""
        arc = self._arc(0, Fraction(0), [0] * v, [0] * v)
        last = len(self.outer) - 1 if right_round else arc.lands[0]
        yield arc
        while arc.edge < last or arc.end < 1:
            edge, start = (arc.edge + 1, Fraction(0)) if arc.end == 1 else (arc.edge, arc.end)
            arc = self._arc(edge, start, arc.touches, arc.lands)
            yield arc

    def _arc(self, edge: int, start: Fraction, touched: list[int], landed: list[int]) -> _Arc:
        """The arc that begins at ``start``. Each step looks on from where the last arc's went."""
        self._clock.check()
        n = len(self.outer)
        x = y = self._edge(edge)  # the points y[0] + t y[1]
        end = Fraction(1)
        touches, lands = [], [edge]
        for i, j in zip(touched, landed, strict=True):
            i, j = self._tangent(_at(y, start), i, max(j, lands[-1] + 1))
            touches.append(i)
            lands.append(j)
            for wall in (self._inner_lines[i], _cross(self.inner[i], self.outer[(j + 1) % n])):
                if (slope := _dot(wall, y[1])) < 0:
                    end = min(end, Fraction(_dot(wall, y[0]), -slope))
            y = self._step(y[0], i, j), self._step(y[1], i, j)

        a, b, c = 0, 0, lands[-1] - edge - n
        if lands[-1] == edge + n:
            # How far y is ahead of x on their common edge, as seen from a vertex that is off it.
            a, b, c = _quadratic(self.outer[(edge + 2) % n], x, y)
        return _Arc(edge, end, touches, lands[1:], start, (a, b, c))

    def _tangent(self, x: Vector, i: int, j: int) -> tuple[int, int]:
        """The last inner vertex on the tangent from x, and the outer edge at its far end."""
        sides = self._inner_lines
        while not _dot(sides[i - 1], x) <= 0 < _dot(sides[i], x):
            i = (i + 1) % len(sides)
        tangent = _cross(x, self.inner[i])
        while _dot(tangent, self.outer[(j + 1) % len(self.outer)]) <= 0:
            j += 1
        return i, j

    def _step(self, x: Vector, i: int, j: int) -> Vector:
        """Where the line from x through inner vertex i meets outer edge j; linear in x."""
        return _cross(self.lines[j % len(self.lines)], _cross(self.inner[i], x))

    def _edge(self, edge: int) -> tuple[Vector, Vector]:
        first, second = (self.outer[j % len(self.outer)] for j in (edge, edge + 1))
        return first, tuple(b - a for a, b in zip(first, second, strict=True))

    def _chain(self, edge: int, start: Fraction) -> list[Vector]:
        """The polygon of tangents from a start, closed as soon as one gets right round."""
        n = len(self.outer)
        first = x = rational.primitive(_at(self._edge(edge), start))
        polygon = []
        i, j = 0, edge
        while j < edge + n or (j == edge + n and _det(self.outer[(j + 2) % n], first, x) < 0):
            self._clock.check()
            polygon.append(x)
            i, j = self._tangent(x, i, j + 1)
            x = rational.primitive(self._step(x, i, j))
        return polygon


def _hull(vectors: Sequence[Vector], positive: Vector) -> list[int]:
    """The extreme vectors, anticlockwise. ``positive`` is positive on all but the zero vectors."""
    dropped = next(axis for axis in range(3) if positive[axis])

    def place(i: int) -> list[Fraction]:
        height = _dot(positive, vectors[i])
        return [Fraction(x, height) for axis, x in enumerate(vectors[i]) if axis != dropped]

    distinct = {vector: i for i, vector in enumerate(vectors) if any(vector)}
    order = sorted(distinct.values(), key=place)
    hull: list[int] = []
    for sweep in (order, order[::-1]):
        chain: list[int] = []
        for i in sweep:
            while len(chain) > 1 and _det(vectors[chain[-2]], vectors[chain[-1]], vectors[i]) <= 0:
                chain.pop()
            chain.append(i)
        hull += chain[:-1]
    return hull


def _joins(cycle: Sequence[Vector]) -> list[Vector]:
    """The line through each point and the next; or the point on each line and the next."""
    return [rational.primitive(join) for join in map(_cross, cycle, [*cycle[1:], cycle[0]])]


def _quadratic(apex: Vector, x: Sequence[Vector], y: Sequence[Vector]) -> tuple[int, int, int]:
    """The coefficients of det(apex, x(t), y(t)), highest first."""
    (constant, first), (second, leading) = ([_det(apex, u, w) for w in y] for u in x)
    return leading, first + second, constant


def _at(line: Sequence[Vector], t: Fraction) -> Vector:
    return tuple(u * t.denominator + w * t.numerator for u, w in zip(*line, strict=True))


def _total(vectors: Sequence[Vector]) -> Vector:
    return tuple(map(sum, zip(*vectors, strict=True)))


def _dot(u: Vector, w: Vector) -> int:
    return u[0] * w[0] + u[1] * w[1] + u[2] * w[2]


def _cross(u: Vector, w: Vector) -> Vector:
    return u[1] * w[2] - u[2] * w[1], u[2] * w[0] - u[0] * w[2], u[0] * w[1] - u[1] * w[0]


def _det(u: Vector, v: Vector, w: Vector) -> int:
    return _dot(u, _cross(v, w))
