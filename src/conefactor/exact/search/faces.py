"""The outer cone's faces that force a simplex's vertices; ``certificates/cells`` has the rule."""

from flint import fmpq_mat

from conefactor.arrays import Booleans
from conefactor.clock import Clock
from conefactor.exact.result import Evidence
from conefactor.exact.search.polygons import NestedPolygons
from conefactor.geometry import rational

MAX_DIMENSION = 13  # of a face, whose rays may be exponentially many

Face = frozenset[int]  # the columns that vanish on it


class _Faces:
    def __init__(self, X: fmpq_mat, support: Booleans) -> None:
        self._X, self.rank = X, X.rank()
        self.of_rows = [frozenset(map(int, (~row).nonzero()[0])) for row in support]

    def rows(self, face: Face) -> list[int]:
        return [i for i, zeros in enumerate(self.of_rows) if zeros >= face]

    def dimension(self, face: Face) -> int:
        return int(self.rank - rational.take(self._X, None, face).rank())

    def is_tight(self, face: Face) -> bool:
        return bool(rational.take(self._X, self.rows(face)).rank() == self.dimension(face))


def forcing_faces(X: fmpq_mat, support: Booleans, clock: Clock) -> tuple[list[Evidence], int]:
    """The steps, from the smallest face up, and the number of vertices that they force.

    The faces tried are those in whose interior a point lies.
    """
    faces = _Faces(X, support)
    steps: list[Evidence] = []
    earlier: list[Face] = []
    forced = 0
    for F in sorted({*faces.of_rows}, key=lambda face: (-len(face), sorted(face))):
        clock.check()
        dimension = faces.dimension(F)
        if dimension > MAX_DIMENSION:
            continue
        G = frozenset(range(X.ncols())).intersection(*(face for face in earlier if face >= F))
        count = dimension - faces.dimension(G)
        if not (0 < count <= faces.rank - forced and faces.is_tight(F) and faces.is_tight(G)):
            continue
        if any(faces.dimension(face | F) != faces.dimension(face | G) for face in earlier):
            continue
        step: Evidence = {"rows": faces.rows(F), "below": faces.rows(G)}
        if count == 3:
            part = rational.take(X, faces.rows(F), sorted(G - F))
            listing = NestedPolygons(*rational.rank_factorization(part), clock).listing()
            step |= {"triangles": listing} if listing else {}
        if not (F or "triangles" in step):  # the boundary is a better cell than the whole cone
            break
        steps.append(step)
        earlier.append(F)
        forced += count
    return steps, forced
