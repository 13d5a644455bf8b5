"""Blocks that live on the workers of a Dask cluster, each with its rows of W.

In an iteration V goes out once to each worker, and the blocks' n x k parts come back added up.
Everything on the workers is the result of a task, never scattered, so the scheduler can rebuild
whatever a lost worker held by running its tasks again.
"""

import copy
import uuid
from collections.abc import Callable, Sequence
from importlib.util import find_spec
from typing import Any, NamedTuple, Self

from conefactor.errors import InputError
from conefactor.kernels.runtime.threads import all_cores
from conefactor.matrix.input import lazy
from conefactor.matrix.storage.base import Parts
from conefactor.matrix.storage.blocks import Blocks, Spread, Task, added

FAN_IN = 16  # parts added by one task


class _Held:
    """A block that tells the scheduler its size, so that tasks come to it."""

    def __init__(self, block: Any, size: int) -> None:
        self.block, self.size = block, size

    def __sizeof__(self) -> int:
        return self.size


class Sealed:
    """Keeps Dask from looking inside an argument, and rebuilding its tuples."""

    def __init__(self, value: Any) -> None:
        self.value = value


class _Stepped(NamedTuple):
    piece: Any
    parts: Parts


def _same(value: Any) -> Any:
    return value


def _open(values: Any, rows: slice, prepare: Sealed) -> _Held:
    with all_cores():
        return _Held(prepare.value(values, rows), 2 * lazy.size_in_bytes(values))


def _read(source: Sealed, rows: slice, prepare: Sealed) -> _Held:
    return _open(lazy.load(source.value, rows), rows, prepare)


def _run(held: _Held, own: Sealed, call: Sealed) -> Any:
    task, *shared = call.value
    with all_cores():
        return task(held.block, own.value, *shared)


def _change(held: _Held, own: Sealed, call: Sealed) -> _Held:
    return _Held(_run(held, own, call), held.size)


def _step(held: _Held, before: Sealed | _Stepped, call: Sealed) -> _Stepped:
    return _Stepped(
        *_run(held, Sealed(before.piece) if isinstance(before, _Stepped) else before, call)
    )


def _parts(stepped: _Stepped) -> Parts:
    return stepped.parts


def _values(stepped: _Stepped) -> Any:
    return stepped.piece.values


def _sum(*terms: Any) -> Any:
    return added(terms)


def check_workers(client: Any, X: Any = None) -> None:
    """Refuse workers that lack us or X's library, since Dask may wait for ever on their tasks."""
    needed = {"conefactor", lazy.library(X)} - {"__main__"}
    lacking = client.run(
        lambda: [name for name in needed if not find_spec(name)], on_error="ignore"
    )
    for worker, names in lacking.items():
        if names:
            raise InputError(
                f"The Dask worker at {worker} cannot import {names[0]}. Install it on every worker."
            )


class Cluster(Blocks):
    """X is a Dask array, or any array that workers can be sent and slice.

    ``prepare(values, rows)`` turns a block's values into what is kept of it.
    """

    storage = "dask"

    def __init__(self, client: Any, X: Any, prepare: Callable[[Any, slice], Any]) -> None:
        check_workers(client, X)
        workers = len(client.nthreads()) or 1
        share = min(max(lazy.size_in_bytes(X) // (4 * workers), lazy.BLOCK), 16 * lazy.BLOCK)
        super().__init__(lazy.row_cuts(X, share), X.shape[1])
        self._client, sealed = client, Sealed(prepare)
        X = X.tocsr() if hasattr(X, "tocsr") else X
        if lazy.is_dask(X):
            heights = tuple(rows.stop - rows.start for rows in self.rows)
            chunks = client.compute(list(X.rechunk((heights, -1)).to_delayed().ravel()))
            self._blocks = self._map(_open, chunks, self.rows, prepare=sealed)
        elif getattr(X, "on_disk", False):
            self._blocks = self._map(_read, [Sealed(X)] * len(self.rows), self.rows, prepare=sealed)
        else:
            chunks = [client.submit(_same, lazy.load(X, rows), pure=False) for rows in self.rows]
            self._blocks = self._map(_open, chunks, self.rows, prepare=sealed)

    def _map(self, function: Task, *arguments: Sequence[Any], **shared: Any) -> list[Any]:
        name = f"conefactor{function.__name__}-{uuid.uuid4().hex}"
        keys = [f"{name}-{b}" for b in range(len(arguments[0]))]
        return list(self._client.map(function, *arguments, key=keys, **shared))

    def _on_blocks(self, runner: Task, task: Task, own: Sequence[Any], *shared: Any) -> list[Any]:
        (call,) = self._map(_same, [Sealed((task, *shared))])
        return self._map(runner, self._blocks, own, [call] * len(own))

    def _added(self, terms: list[Any]) -> Any:
        while True:
            groups = [terms[first : first + FAN_IN] for first in range(0, len(terms), FAN_IN)]
            terms = [self._client.submit(_sum, *group, pure=False) for group in groups]
            if len(terms) == 1:
                return terms[0].result()

    def each(self, task: Task, own: Sequence[Any], *shared: Any) -> Any:
        return self._client.gather(self._on_blocks(_run, task, list(map(Sealed, own)), *shared))

    def total(self, task: Task, own: Sequence[Any], *shared: Any) -> Any:
        return self._added(self._on_blocks(_run, task, list(map(Sealed, own)), *shared))

    def changed(self, task: Task, own: Sequence[Any]) -> Self:
        other = copy.copy(self)
        other._blocks = self._on_blocks(_change, task, list(map(Sealed, own)))
        return other

    def _fetch(self, pieces: list[Any]) -> Any:
        return self._client.gather(self._map(_values, pieces))

    def map_rows(self, step: Task, W: Any, *shared: Any) -> tuple[Any, Parts]:
        before = W.pieces if isinstance(W, Spread) else list(map(Sealed, self.pieces(W)))
        stepped = self._on_blocks(_step, step, before, *shared)
        return Spread(stepped, self._fetch), Parts(*self._added(self._map(_parts, stepped)))
