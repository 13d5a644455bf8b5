"""The picture of a rank-3 matrix: its points, its outer polygon, and the triangles between them."""

import itertools
from collections.abc import Callable
from typing import cast

import numpy as np
from flint import fmpq_mat
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Polygon

from conefactor.arrays import Floats
from conefactor.clock import Clock
from conefactor.errors import InputError
from conefactor.exact.reductions.problems import Instance, IntermediateSimplex
from conefactor.exact.search.polygons import NestedPolygons
from conefactor.exact.search.routes import Routes
from conefactor.geometry import rational
from conefactor.geometry.exact_input import equilibrate, read_entries

_CANDIDATES = 50
_STYLES = (("#0072b2", "-"), ("#d55e00", "--"))


def polygons(X: object, *, ax: Axes | None = None) -> Figure:
    """Draw why a matrix of rank 3 has three nonnegative terms, or has not.

    Rows are points and columns bound a polygon. Up to two triangles that fit between them are
    drawn; if none fits, a polygon with the fewest vertices is. X may also be an instance from
    ``conefactor.exact``, and an ``IntermediateSimplex`` keeps its own coordinates.

    >>> from conefactor.exact import gadget
    >>> figure = polygons(gadget())
    """
    entries = read_entries(X.matrix if isinstance(X, Instance) else X)
    if entries.rank != 3:
        raise InputError(f"X has rank {entries.rank}. Only rank 3 gives polygons in a plane.")
    if isinstance(X, IntermediateSimplex):
        points = np.column_stack([X.points, np.ones(len(X.points), dtype=int)])
        lines = np.vstack([X.A.T, -X.b])
        nested = NestedPolygons(rational.to_flint(points), rational.to_flint(lines))
    else:
        nested = Routes(entries, 3, Clock()).polygons
    own_coordinates = isinstance(X, IntermediateSimplex)
    place = _dehomogenised if own_coordinates else _round_view(nested)

    ax = ax or Figure(figsize=(5, 5.4), layout="constrained").subplots()
    outer = place(rational.to_flint(nested.outer))
    ax.add_patch(Polygon(outer, facecolor="0.95", edgecolor="0.3", label="outer polygon (columns)"))
    triangles = [place(fit) for fit in itertools.islice(nested.tight_fits(3), _CANDIDATES)]
    fits = _most_different(triangles) if triangles else [place(nested.smallest())]
    v = len(fits[0])
    for number, (fit, (colour, dashes)) in enumerate(zip(fits, _STYLES, strict=False), start=1):
        name = f"triangle {number}" if v == 3 else f"{v}-gon"
        ax.add_patch(Polygon(fit, fill=False, color=colour, ls=dashes, lw=2, label=name))
    x, y = place(rational.to_flint(nested.points)).T
    ax.scatter(x, y, color="black", s=24, zorder=3, label="points (rows)")
    title = "A triangle fits" if v == 3 else f"No triangle fits: it takes {v} vertices"
    ax.set_title(title if entries.exact is not None else f"{title} (in floating point)")
    ax.set_aspect("equal")
    ax.legend(loc="upper center", bbox_to_anchor=(0.5, -0.06), ncols=2, frameon=False)
    if not own_coordinates:
        ax.set_axis_off()
    return cast(Figure, ax.figure)


def _most_different(triangles: list[Floats]) -> list[Floats]:
    """The first triangle, and the one furthest from it unless they look the same."""
    first = triangles[0]
    gaps = [np.linalg.norm(t[:, None] - first, axis=2).min(axis=1).max() for t in triangles]
    return [first, triangles[np.argmax(gaps)]] if max(gaps) > np.ptp(first) / 100 else [first]


def _dehomogenised(vectors: fmpq_mat) -> Floats:
    rays = rational.directions(vectors)
    return rays[:, :2] / rays[:, 2:]


def _round_view(nested: NestedPolygons) -> Callable[[fmpq_mat], Floats]:
    """A matrix fixes the picture only up to a projective map; this one makes it about round."""

    def shares(vectors: fmpq_mat) -> Floats:
        slacks = rational.directions(vectors * lines) / scales
        return np.asarray(slacks / slacks.sum(axis=1, keepdims=True))

    outer = rational.to_flint(nested.outer)
    lines = rational.to_flint(nested.lines).transpose()
    scales = equilibrate(rational.directions(outer * lines))[2]
    corners = shares(outer)
    centre = corners.mean(axis=0)
    _, spreads, axes = np.linalg.svd(corners - centre, full_matrices=False)
    return lambda vectors: (shares(vectors) - centre) @ axes[:2].T / spreads[:2]
