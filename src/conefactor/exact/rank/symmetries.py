"""The row permutations that keep a zero pattern, up to the order of its columns."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from conefactor.arrays import Booleans, Integers

Permutations = list[list[int]]

MAX_STEPS = 5000  # symmetries only save work, so the search may stop short of them all


def row_symmetries(S: Booleans) -> Permutations:
    """Generators: for each row, ways to move it that leave the rows before it in place."""
    m = len(S)
    steps = MAX_STEPS
    # Columns are told apart by their entries in the rows placed so far, hashed into one number.
    keys = np.random.default_rng(0).integers(2**55, size=m)
    prefixes = np.vstack([np.zeros(S.shape[1], np.int64), np.cumsum(keys[:, None] * S, axis=0)])
    wanted = np.sort(prefixes[1:], axis=1)

    def options(image: list[int], labels: Integers) -> list[int]:
        fits = np.sort(labels + keys[len(image)] * S, axis=1) == wanted[len(image)]
        return [int(i) for i in np.flatnonzero(fits.all(axis=1)) if i not in image]

    def complete(image: list[int], labels: Integers, row: int) -> list[int] | None:
        nonlocal steps
        steps -= 1
        image = [*image, row]
        labels = labels + keys[len(image)] * S[row]
        if len(image) == m or steps < 0:
            return image if len(image) == m else None
        tries = (complete(image, labels, following) for following in options(image, labels))
        return next(filter(None, tries), None)

    found: Permutations = []
    for level in reversed(range(m)):
        fixed = list(range(level))
        reached = {level}
        for row in options(fixed, prefixes[level]):
            if row not in reached and (image := complete(fixed, prefixes[level], row)):
                found.append(image)
                labels = pair_orbits(m, found).diagonal()
                reached = set(np.flatnonzero(labels == labels[level]).tolist())
    return found


def pair_orbits(m: int, symmetries: Permutations) -> Integers:
    """An m x m array of labels, equal for ordered pairs of rows that are images of each other."""
    images = np.array([range(m), *symmetries])
    targets = (images[:, :, None] * m + images[:, None, :]).ravel()
    moves = coo_array((np.ones(len(targets)), (np.arange(len(targets)) % m**2, targets)))
    return np.asarray(connected_components(moves, directed=False)[1]).reshape(m, m)
