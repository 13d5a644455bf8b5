"""X as blocks of rows, each a matrix in memory while it is worked on.

Every method is a map over the blocks, whose results are stacked, or for ``X.T`` added up. Where the
blocks are and who runs the map is up to a subclass: see ``disk.py`` and ``cluster.py``.
"""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np

from conefactor.errors import InputError
from conefactor.kernels.cpu.row_solver import RowProblem
from conefactor.matrix.storage.base import Matrix, Parts

Task = Callable[..., Any]  # takes a block, what belongs to its rows, and what all blocks share


def added(results: Iterable[Any]) -> Any:
    """The sum, in order, of arrays or of tuples of them. It shares no memory with its terms."""
    total: Any = None
    for result in results:
        terms = result if isinstance(result, tuple) else (result,)
        pairs = zip(total or [0] * len(terms), terms, strict=True)
        total = [earlier + term for earlier, term in pairs]
    if isinstance(result, Parts):
        return Parts(*total)
    return tuple(total) if isinstance(result, tuple) else total[0]


class Spread(NamedTuple):
    """The loop's W, a piece with each block. ``fetch`` gives the pieces' values."""

    pieces: list[Any]
    fetch: Callable[[list[Any]], list[Any]]
    gram: None = None

    @property
    def values(self) -> Any:
        return np.concatenate([piece.T for piece in self.fetch(self.pieces)], axis=1).T

    def at_rest(self) -> Self:
        return self


def _whole(block: Matrix, _: None, name: str, *arguments: Any) -> Any:
    return getattr(block, name)(*arguments)


def _with_rows(block: Matrix, W: Any, name: str, *arguments: Any) -> Any:
    return getattr(block, name)(W, *arguments)


def _turned(block: Matrix, arguments: tuple[Any, ...], name: str, *before: Any) -> Any:
    return getattr(block.T, name)(*before, *arguments)


class Blocks(Matrix):
    """Block b holds rows ``cuts[b]`` to ``cuts[b + 1]``."""

    def __init__(self, cuts: list[int], n: int) -> None:
        self.shape, self.rows = (cuts[-1], n), [slice(*ends) for ends in pairwise(cuts)]

    @abstractmethod
    def each(self, task: Task, own: Sequence[Any], *shared: Any) -> Iterable[Any]:
        """``task(block, own[b], *shared)`` for each block b, in order."""

    @abstractmethod
    def total(self, task: Task, own: Sequence[Any], *shared: Any) -> Any:
        """``added`` of ``each``."""

    @abstractmethod
    def changed(self, task: Task, own: Sequence[Any]) -> Self:
        """The matrix whose blocks are ``task(block, own[b])``."""

    def split(self, W: Any) -> list[Any]:
        """Each block's rows of W, in W's memory order."""
        return [None if W is None else W[rows].copy(order="K") for rows in self.rows]

    def pieces(self, W: Any) -> list[Any]:
        """Each block's piece of the loop's W, whether that is spread already or not."""
        return W.pieces if isinstance(W, Spread) else list(map(type(W), self.split(W.values)))

    def _stacked(self, name: str, W: Any, *arguments: Any) -> list[Any]:
        return list(self.each(_with_rows, self.split(W), name, *arguments))

    def _joined(self, name: str, *arguments: Any) -> Any:
        return np.concatenate(list(self.each(_whole, self.split(None), name, *arguments)))

    @property
    def T(self) -> Matrix:
        return _Columns(self)

    def matmul(self, V: Any) -> Any:
        return self._joined("matmul", V)

    def gradient_parts(self, W: Any, V: Any, beta: float, measure: bool = False) -> Parts:
        pulls, pushes, lost = zip(
            *self._stacked("gradient_parts", W, V, beta, measure), strict=True
        )
        spread = [np.broadcast_to(b, a.shape) for a, b in zip(pulls, pushes, strict=True)]
        return Parts(np.concatenate(pulls), np.concatenate(spread), sum(lost))

    def residual_product(self, W: Any, V: Any, U: Any, measure: bool = False) -> tuple[Any, float]:
        products, lost = zip(*self._stacked("residual_product", W, V, U, measure), strict=True)
        return np.concatenate(products), sum(lost)

    def divergence(self, W: Any, V: Any, beta: float) -> float:
        return float(sum(self._stacked("divergence", W, V, beta)))

    def solve_rows(self, start: Any, V: Any, problem: RowProblem) -> tuple[Any, int]:
        solved, failures = zip(*self._stacked("solve_rows", start, V, problem), strict=True)
        return np.concatenate(solved), sum(failures)

    def row_sums(self, power: int) -> Any:
        return self._joined("row_sums", power)

    def take_rows(self, index: Any) -> Any:
        index = np.asarray(index)
        inside = [(rows.start <= index) & (index < rows.stop) for rows in self.rows]
        own = [index[mine] - rows.start for mine, rows in zip(inside, self.rows, strict=True)]
        taken = np.empty((len(index), self.shape[1]))
        for mine, rows in zip(inside, self.each(_with_rows, own, "take_rows"), strict=True):
            taken[mine] = rows
        return taken

    def entries(self) -> Any:
        raise InputError("This start or method needs all of X at once. Load X into memory.")

    def nonempty(self) -> tuple[Any, Any]:
        return range(self.shape[0]), range(self.shape[1])  # finding out would cost two reads

    def root(self, power: float, dtype: Any) -> Matrix:
        roots = self.changed(_root, [(power, dtype)] * len(self.rows))
        roots.squares = roots.total(_squares, self.split(None))
        return roots


def _root(block: Matrix, arguments: tuple[float, Any]) -> Any:
    return block.root(*arguments)


def _squares(block: Matrix, _: None) -> float:
    return block.squares


class _Columns(Matrix):
    """The transpose. Its W is shared by all blocks, and each has its own rows of V."""

    def __init__(self, X: Blocks) -> None:
        self._X, self.shape, self.storage = X, X.shape[::-1], X.storage
        self.complete, self.squares = X.complete, X.squares

    @property
    def T(self) -> Matrix:
        return self._X

    def _total(self, name: str, before: tuple[Any, ...], tall: list[Any], *after: Any) -> Any:
        own = [(*pieces, *after) for pieces in zip(*map(self._X.split, tall), strict=True)]
        return self._X.total(_turned, own, name, *before)

    def matmul(self, V: Any) -> Any:
        return self._total("matmul", (), [V])

    def gradient_parts(self, W: Any, V: Any, beta: float, measure: bool = False) -> Parts:
        return Parts(*self._total("gradient_parts", (W,), [V], beta, measure))

    def residual_product(self, W: Any, V: Any, U: Any, measure: bool = False) -> tuple[Any, float]:
        product, divergence = self._total("residual_product", (W,), [V, U], measure)
        return product, divergence

    def divergence(self, W: Any, V: Any, beta: float) -> float:
        return self._X.divergence(V, W, beta)

    def solve_rows(self, start: Any, V: Any, problem: RowProblem) -> tuple[Any, int]:
        raise InputError("Solving for H needs whole columns of X. Load X into memory.")

    def row_sums(self, power: int) -> Any:
        return self._X.total(_turned, [(power,)] * len(self._X.rows), "row_sums")

    def take_rows(self, index: Any) -> Any:
        return np.hstack(list(self._X.each(_turned, [(index,)] * len(self._X.rows), "take_rows")))
