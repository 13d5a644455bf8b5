"""Where the blocks of a matrix are, and who runs a task on them. See also ``cluster.py``."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from itertools import pairwise
from typing import Any, Generic, TypeVar

import numpy as np

from conefactor.arrays import Array
from conefactor.matrix.storage.base import Total
from conefactor.model import Factor

Block = TypeVar("Block")
Own = TypeVar("Own")  # what belongs to one block's rows
Piece = TypeVar("Piece")
Result = TypeVar("Result")


def _plus(a: Any, b: Any) -> Any:
    if not isinstance(a, tuple):
        return a + b
    return getattr(a, "_make", tuple)(map(_plus, a, b))


def added(terms: Iterable[Total]) -> Total:
    """The sum, in order."""
    return reduce(_plus, terms)


class Spread(Factor, Generic[Piece]):
    """The loop's W, a piece with each block. ``fetch`` gives the pieces' values."""

    def __init__(self, pieces: list[Piece], fetch: Callable[[list[Piece]], list[Array]]) -> None:
        super().__init__(np.empty((0, 0)))
        self.pieces = pieces
        self._fetch = fetch

    @property
    def values(self) -> Array:
        return np.concatenate([piece.T for piece in self._fetch(self.pieces)], axis=1).T


class Source(ABC, Generic[Block]):
    """Block b holds rows ``cuts[b]`` to ``cuts[b + 1]``."""

    storage: str

    def __init__(self, cuts: list[int]) -> None:
        self.cuts = cuts
        self.rows = [slice(*ends) for ends in pairwise(cuts)]

    @abstractmethod
    def each(self, task: Callable[[Block, Own], Result], own: Sequence[Own]) -> Iterable[Result]:
        """``task(block, own[b])`` for each block b, in order."""

    def total(self, task: Callable[[Block, Own], Total], own: Sequence[Own]) -> Total:
        """The sum of ``each``."""
        return added(self.each(task, own))

    @abstractmethod
    def changed(self, task: Callable[[Block], Result]) -> "Source[Result]":
        """The source whose blocks are ``task(block)``."""

    @abstractmethod
    def map_rows(
        self, step: Callable[[Block, Factor], tuple[Factor, Total]], W: Factor
    ) -> tuple[Factor, Total]:
        """As ``Matrix.map_rows``. The new W stays with the blocks."""

    def split(self, W: Array) -> list[Array]:
        """Each block's rows of W, in W's memory order."""
        return [W[rows].copy(order="K") for rows in self.rows]


class OnDemand(Source[Block]):
    """``read(rows)`` makes a block whenever it is needed, so only one is in memory at a time."""

    storage = "disk"

    def __init__(self, read: Callable[[slice], Block], cuts: list[int]) -> None:
        super().__init__(cuts)
        self._read = read

    def each(self, task: Callable[[Block, Own], Result], own: Sequence[Own]) -> Iterable[Result]:
        return (task(self._read(rows), mine) for rows, mine in zip(self.rows, own, strict=True))

    def changed(self, task: Callable[[Block], Result]) -> "OnDemand[Result]":
        return OnDemand(lambda rows: task(self._read(rows)), self.cuts)

    def map_rows(
        self, step: Callable[[Block, Factor], tuple[Factor, Total]], W: Factor
    ) -> tuple[Factor, Total]:
        pieces: list[Factor] = []

        def keep_piece(block: Block, piece: Factor) -> Total:
            moved, total = step(block, piece)
            pieces.append(moved)
            return total

        before = W.pieces if isinstance(W, Spread) else list(map(Factor, self.split(W.values)))
        total = self.total(keep_piece, before)
        return Spread(pieces, lambda pieces: [piece.values for piece in pieces]), total
