"""The integer rectangle cover, plain and then refined, by branching on the rows' sets of terms.

The checker of the same name explains the tree. Here each row keeps its remaining codes as the bits
of one integer, and the row with the fewest is taken next. The dodecahedron needs 26,000 branches
this way, and 5,000 with its symmetries.
"""

from collections.abc import Generator, Iterator
from functools import cache

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from conefactor.arrays import Booleans, Integers
from conefactor.certificates.evidence.rectangle_cover import MAX_SIDE, MAX_TERMS
from conefactor.exact.rank.bounds import Problem, transposed
from conefactor.exact.result import Evidence

COST = 12
TURN = 2_000_000  # branches times entries of X, between two yields
CHECKED_A_SECOND = 50_000  # branches; a tree is dropped once there is no time left to check it
MAX_BRANCHES = 30_000_000  # about 80 MB of certificate
MAX_REFINED = 2000  # positive entries
MAX_STEPS = 5000  # symmetries only save work, so the search for them may stop short of them all

Permutations = list[list[int]]


def find(problem: Problem) -> Iterator[Evidence | None]:
    tall = problem.entries.shape[0] > problem.entries.shape[1]
    S = problem.support.T if tall else problem.support
    if max(S.shape) > MAX_SIDE or problem.lower > MAX_TERMS:
        return
    rows, columns = np.nonzero(S)
    symmetries = _row_symmetries(S)
    apart = None
    while (k := problem.lower) <= MAX_TERMS:
        tree = _Tree(S, k, symmetries, apart)
        for _ in tree.grow():
            most = min(MAX_BRANCHES, problem.clock.left * CHECKED_A_SECOND)
            if problem.lower > k or len(tree.nodes) > most:
                break
            yield None
        if tree.refuted:
            pairs = [[rows[a], columns[a], rows[b], columns[b]] for a, b in tree.pairs]
            nodes = str(tree.nodes)[1:-1].replace(",", "")
            evidence = {"kind": "rectangle_cover", "terms": k, "tree": nodes}
            evidence |= {"pairs": pairs, "margin": problem.margin, "symmetries": symmetries}
            yield transposed(evidence) if tall else evidence
        elif tree.refuted is False and apart is None and len(rows) <= MAX_REFINED:
            places = (columns, rows) if tall else (rows, columns)
            symmetries = []
            apart = problem.needs_two_terms(*places)
        elif problem.lower == k:
            return


@cache
def _tables(k: int) -> tuple[list[int], list[int]]:
    """For each code, the codes that are not within it, and those that do not contain it."""
    codes = np.arange(1 << k)
    outside = [_bits(codes & ~code != 0) for code in codes]
    return outside, [_bits(code & ~codes != 0) for code in codes]


@cache
def _sorted_codes(k: int, alike: int) -> int:
    codes = np.arange(1 << k)
    return _bits(codes >> 1 & ~codes & alike == 0)


def _bits(flags: Booleans) -> int:
    return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")


class _Tree:
    """The search for a cover by k rectangles. ``apart`` says which entries need two terms."""

    def __init__(self, S: Booleans, k: int, symmetries: Permutations, apart: Booleans | None):
        self.S = S
        self.k = k
        self.apart = apart
        self.zeros, self.positives, self.zero_rows, self.positive_rows = (
            [np.flatnonzero(line).tolist() for line in lines] for lines in (~S, S, ~S.T, S.T)
        )
        self.entry = np.cumsum(S).reshape(S.shape) - 1
        self.orbits = _pair_orbits(len(S), symmetries).tolist()
        self.sizes = np.bitwise_count(np.arange(1 << k))
        self.failed: dict[int, Booleans] = {}  # by orbit, the two sizes and the overlap
        self.viable: dict[tuple[int, int], int] = {}
        self.nodes: list[int] = []
        self.pairs: dict[tuple[int, int], int] = {}
        self.refuted: bool | None = None

    def grow(self) -> Iterator[None]:
        left = dict.fromkeys(range(len(self.S)), _tables(self.k)[0][0])
        alike = 2 ** (self.k - 1) - 1
        self.refuted = yield from self._branch({}, left, [0] * self.S.shape[1], alike)

    def _branch(
        self, codes: dict[int, int], left: dict[int, int], barred: list[int], alike: int
    ) -> Generator[None, None, bool]:
        """Whether no cover extends ``codes``. ``left`` has the codes left to each other row."""
        if self.apart is not None and (pair := self._short_pair(codes, barred)):
            self.nodes.append(len(self.S) + self.pairs.setdefault(pair, len(self.pairs)))
            return True
        if not left:
            return False
        left = self._unfailed(codes, left)
        in_order = _sorted_codes(self.k, alike)
        row = min(left, key=lambda i: (left[i] & in_order).bit_count())
        self.nodes.append(row)
        if len(self.nodes) % (TURN // (self.S.size + 500)) == 0:
            yield
        choices = left[row] & in_order
        while choices:
            code = (choices & -choices).bit_length() - 1
            choices &= choices - 1
            now = codes | {row: code}
            narrowed = self._narrowed(now, row, left, barred)
            if not (yield from self._branch(now, *narrowed, alike & ~(code ^ code >> 1))):
                return False
            if len(now) <= 2:
                self._learn(next(iter(now)), row, now)
        return True

    def _unfailed(self, codes: dict[int, int], left: dict[int, int]) -> dict[int, int]:
        """Failures are learnt only at the top, so those of earlier rows are already applied."""
        for other, code in list(codes.items())[-1:] if len(codes) > 2 else codes.items():
            left = {i: c & self._viable(self.orbits[other][i], code) for i, c in left.items()}
        if len(codes) == 1:
            left = {i: c & self._viable(self.orbits[i][i], -1) for i, c in left.items()}
        return left

    def _narrowed(
        self, codes: dict[int, int], row: int, left: dict[int, int], barred: list[int]
    ) -> tuple[dict[int, int], list[int]]:
        """What the row's code leaves to the other rows, and what it bars from the columns."""
        outside, lacking = _tables(self.k)
        code = codes[row]
        barred = barred.copy()
        left = {i: choices for i, choices in left.items() if i != row}
        limits = [(j, lacking[code & ~barred[j]]) for j in self.positives[row]]
        for j in self.zeros[row]:
            if code & ~barred[j]:
                terms = barred[j] = barred[j] | code
                allowed = -1
                for i in self.positive_rows[j]:
                    if i in left:
                        left[i] &= outside[terms]
                    else:
                        allowed &= lacking[codes[i] & ~terms]
                limits.append((j, allowed))
        for j, allowed in limits:
            for i in self.zero_rows[j]:
                if i in left:
                    left[i] &= allowed
        return left, barred

    def _short_pair(self, codes: dict[int, int], barred: list[int]) -> tuple[int, int] | None:
        """Two entries that need two terms, and are down to the same one."""
        assert self.apart is not None
        alone: dict[int, list[int]] = {}
        for i, code in codes.items():
            for j in self.positives[i]:
                if (terms := code & ~barred[j]).bit_count() == 1:
                    entry = self.entry[i, j]
                    for other in alone.setdefault(terms, []):
                        if self.apart[other, entry]:
                            return other, entry
                    alone[terms].append(entry)
        return None

    def _learn(self, first: int, second: int, codes: dict[int, int]) -> None:
        for i, j in ((first, second), (second, first)):
            table = self.failed.setdefault(self.orbits[i][j], np.zeros((self.k + 1,) * 3, bool))
            table[tuple(self.sizes[[codes[i], codes[j], codes[i] & codes[j]]])] = True
        self.viable.clear()

    def _viable(self, orbit: int, beside: int) -> int:
        """The codes that have not failed beside this one, or by themselves if it is -1."""
        if orbit not in self.failed:
            return -1
        if (orbit, beside) not in self.viable:
            codes = np.arange(1 << self.k)
            first = codes if beside < 0 else beside
            failed = self.failed[orbit][self.sizes[first], self.sizes, self.sizes[first & codes]]
            self.viable[orbit, beside] = _bits(~failed)
        return self.viable[orbit, beside]


def _row_symmetries(S: Booleans) -> Permutations:
    """The row permutations that keep a zero pattern, up to the order of its columns.

    These are generators: for each row, ways to move it that leave the rows before it in place.
    """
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
        labels = labels + keys[len(image)] * S[row]
        image = [*image, row]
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
                labels = _pair_orbits(m, found).diagonal()
                reached = set(np.flatnonzero(labels == labels[level]).tolist())
    return found


def _pair_orbits(m: int, symmetries: Permutations) -> Integers:
    """An m x m array of labels, equal for ordered pairs of rows that are images of each other."""
    images = np.array([range(m), *symmetries])
    targets = (images[:, :, None] * m + images[:, None, :]).ravel()
    moves = coo_array((np.ones(len(targets)), (np.arange(len(targets)) % m**2, targets)))
    return np.asarray(connected_components(moves, directed=False)[1]).reshape(m, m)
