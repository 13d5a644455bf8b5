"""Smoothed successive projection (after Nadisic, Gillis and Kervazo), for noisy data.

The most extreme row owes part of its lead to noise, so each vertex is the median of the many rows
that lie near it. We differ from the paper in three ways. The number of rows is not an option: they
are those within a few noise deviations of the leader, which without noise is the leader alone.
Rows are handicapped by their own noise, since scaling to sum 1 magnifies that of a faint row. And
the vertices are then revisited in turn, each along the normal of the facet that the others span.

All this happens in the k leading singular directions, where a sparse row's median is not zero.
"""

import numpy as np

from conefactor.arrays import Array, Integers
from conefactor.separable.subspace import Subspace

WINDOW = 4.0  # noise deviations behind the leader, within which a row counts as near
RADIUS = 8.0  # and to any side, since rows along a flat end are level with the leader
LARGEST_GROUP, ALL_GROUPS = 0.1, 0.4  # shares of the rows
SMALLEST_GROUP = 8  # the median of fewer gains less in noise than it loses by lying further in
ROUNDS = 4


def _near_the_end(Z: Array, direction: Array, noise: Array, most: int) -> Integers:
    positions = Z @ (direction / (np.linalg.norm(direction) or 1))
    scores = positions - noise
    leader = scores.argmax()
    near = np.flatnonzero(positions >= positions[leader] - WINDOW * noise[leader])
    near = near[np.linalg.norm(Z[near] - Z[leader], axis=1) <= RADIUS * noise[leader]]
    if len(near) > most:
        near = near[np.argpartition(-scores[near], most - 1)[:most]]
    return near if len(near) >= SMALLEST_GROUP else np.array([leader])


def _greedy(Z: Array, noise: Array, most: int) -> Array:
    """Successive projection on rows that sum to 1, with a median in place of each pick."""
    k = Z.shape[1]
    vertices = np.zeros((k, k))
    rest = np.eye(k)
    left = np.einsum("ic,ic->i", Z, Z)
    for c in range(k):
        toward = rest @ Z[(np.sqrt(np.maximum(left, 0)) - noise).argmax()]
        group = _near_the_end(Z, toward, noise, most)
        vertices[c] = np.median(Z[group], axis=0)
        new = rest @ vertices[c]
        new /= np.linalg.norm(new) or 1
        rest -= np.outer(new, new)
        left -= (Z @ new) ** 2
    return vertices


def _revisit(Z: Array, noise: Array, most: int, vertices: Array) -> list[Integers]:
    """Move each vertex to the rows furthest from the opposite facet, and give those rows."""
    normals = np.linalg.pinv(vertices)
    groups = []
    for c in range(len(vertices)):
        normal = normals[:, c].copy()
        groups.append(_near_the_end(Z, normal, noise, most))
        vertices[c] = np.median(Z[groups[c]], axis=0)
        weights = vertices[c] @ normals
        if weights[c] > 0:  # Sherman and Morrison's update of the inverse
            normals -= np.outer(normal / weights[c], weights)
            normals[:, c] = normal / weights[c]
    return groups


def smoothed_projection(signal: Subspace, scales: Array, lengths: Array) -> tuple[list[int], Array]:
    """The row nearest each vertex, and m x k weights that average rows into the vertices.

    ``scales`` and ``lengths`` are as ``unit_sums`` gives them.
    """
    m, k = signal.coordinates.shape
    rows = np.flatnonzero(scales)
    Z = signal.coordinates[rows] * scales[rows, None]
    noise = (signal.noise * scales)[rows]
    most = max(1, int(min(LARGEST_GROUP, ALL_GROUPS / k) * len(rows)))
    vertices = _greedy(Z, noise, most)

    # At length 1, a position is the sine of an angle, so a peaked row gets no head start.
    shrink = 1 / np.sqrt(lengths[rows])
    Z = Z * shrink[:, None]
    noise = noise * shrink
    for _ in range(ROUNDS):
        before = vertices.copy()
        groups = _revisit(Z, noise, most, vertices)
        if (vertices == before).all():
            break

    anchors: list[int] = []
    mix = np.zeros((k, m)).T
    taken = np.zeros(len(rows), bool)
    for c, group in enumerate(groups):
        gaps = np.hypot(np.linalg.norm(Z[group] - vertices[c], axis=1), noise[group]) + 1e-12
        mix[rows[group], c] = 1 / gaps / (1 / gaps).sum()  # as a geometric median weighs its rows
        if taken[group].all():
            group = np.flatnonzero(~taken)
            gaps = np.linalg.norm(Z[group] - vertices[c], axis=1)
        pick = group[np.where(taken[group], np.inf, gaps).argmin()]
        taken[pick] = True
        anchors.append(int(rows[pick]))
    return anchors, mix
