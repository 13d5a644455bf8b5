"""Blocks that are read from a file whenever they are needed: once an iteration."""

import copy
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self

from conefactor.matrix.storage.base import Parts
from conefactor.matrix.storage.blocks import Blocks, Spread, Task, added


class Disk(Blocks):
    """``read(rows)`` gives a block. Only one is in memory at a time, beside the factors."""

    storage = "disk"

    def __init__(self, read: Callable[[slice], Any], cuts: list[int], n: int) -> None:
        super().__init__(cuts, n)
        self._read = read
        self._changes: list[tuple[Task, Sequence[Any]]] = []

    def _block(self, b: int) -> Any:
        block = self._read(self.rows[b])
        for task, own in self._changes:
            block = task(block, own[b])
        return block

    def each(self, task: Task, own: Sequence[Any], *shared: Any) -> Iterator[Any]:
        return (task(self._block(b), mine, *shared) for b, mine in enumerate(own))

    def total(self, task: Task, own: Sequence[Any], *shared: Any) -> Any:
        return added(self.each(task, own, *shared))

    def changed(self, task: Task, own: Sequence[Any]) -> Self:
        other = copy.copy(self)
        other._changes = [*self._changes, (task, own)]
        return other

    def map_rows(self, step: Task, W: Any, *shared: Any) -> tuple[Any, Parts]:
        pieces = []

        def keep_piece(block: Any, piece: Any) -> Any:
            moved, parts = step(block, piece, *shared)
            pieces.append(moved)
            return parts

        parts = self.total(keep_piece, self.pieces(W))
        return Spread(pieces, lambda pieces: [piece.values for piece in pieces]), parts
