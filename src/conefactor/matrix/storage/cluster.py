"""Blocks that live on the workers of a Dask cluster, each with its rows of W.

In an iteration V goes out once to each worker, and the blocks' n x k parts come back added up.
Everything on the workers is the result of a task, never scattered, so the scheduler can rebuild
whatever a lost worker held by running its tasks again.
"""

import uuid
from collections.abc import Callable, Sequence
from importlib.util import find_spec
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Generic

from conefactor.arrays import Array
from conefactor.errors import InputError
from conefactor.kernels.runtime.threads import all_cores
from conefactor.matrix.input import lazy
from conefactor.matrix.storage.base import Total
from conefactor.matrix.storage.sources import Block, Own, Result, Source, Spread, added
from conefactor.model import Factor

if TYPE_CHECKING:
    from distributed import Client, Future

FAN_IN = 16  # parts added by one task


class Sealed(Generic[Own]):
    """Keeps Dask from looking inside a value, and rebuilding its tuples.

    A block also tells the scheduler its size, so that tasks come to it.
    """

    def __init__(self, value: Own, size: int = 0) -> None:
        self.value = value
        self.size = size

    def __sizeof__(self) -> int:
        return self.size


def same(value: Own) -> Own:
    return value


def _open(values: object, rows: slice, prepare: Sealed[Callable[..., Block]]) -> Sealed[Block]:
    with all_cores():
        return Sealed(prepare.value(values, rows), 2 * lazy.size_in_bytes(values))


def _read(
    file: Sealed[object], rows: slice, prepare: Sealed[Callable[..., Block]]
) -> Sealed[Block]:
    return _open(lazy.load(file.value, rows), rows, prepare)


def _run(
    block: Sealed[Block], own: Sealed[Own], task: Sealed[Callable[[Block, Own], Result]]
) -> Result:
    with all_cores():
        return task.value(block.value, own.value)


def _change(
    block: Sealed[Block], _: object, task: Sealed[Callable[[Block], Result]]
) -> Sealed[Result]:
    with all_cores():
        return Sealed(task.value(block.value), block.size)


def _step(
    block: Sealed[Block],
    before: Sealed[tuple[Factor, object]],
    step: Sealed[Callable[[Block, Factor], tuple[Factor, Total]]],
) -> Sealed[tuple[Factor, Total]]:
    moved, total = _run(block, Sealed(before.value[0]), step)
    return Sealed((moved, total), moved.values.nbytes)


def _total(stepped: Sealed[tuple[Factor, Total]]) -> Total:
    return stepped.value[1]


def _values(stepped: Sealed[tuple[Factor, object]]) -> Array:
    return stepped.value[0].values


def _sum(*terms: Total) -> Total:
    return added(terms)


def check_workers(client: "Client", X: object = None) -> None:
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


def _map(
    client: "Client", task: Callable[..., object], *arguments: Sequence[object], **shared: object
) -> list["Future"]:
    name = f"conefactor{task.__name__}-{uuid.uuid4().hex}"
    keys = [f"{name}-{b}" for b in range(len(arguments[0]))]
    return list(client.map(task, *arguments, key=keys, **shared))


def on_cluster(
    client: "Client", X: Any, prepare: Callable[[object, slice], Block]
) -> "Cluster[Block]":
    """X is a Dask array, or any array that workers can be sent and slice.

    ``prepare(values, rows)`` turns a block's values into what is kept of it.
    """
    check_workers(client, X)
    workers = len(client.nthreads()) or 1
    share = min(max(lazy.size_in_bytes(X) // (4 * workers), lazy.BLOCK), 16 * lazy.BLOCK)
    cuts = lazy.row_cuts(X, share)
    rows = [slice(*ends) for ends in pairwise(cuts)]
    if getattr(X, "on_disk", False):
        blocks = _map(client, _read, [Sealed(X)] * len(rows), rows, prepare=Sealed(prepare))
        return Cluster(client, blocks, cuts)
    if lazy.is_dask(X):
        heights = tuple(run.stop - run.start for run in rows)
        chunks = client.compute(list(X.rechunk((heights, -1)).to_delayed().ravel()))
    else:
        X = X.tocsr() if hasattr(X, "tocsr") else X
        chunks = [client.submit(same, lazy.load(X, run), pure=False) for run in rows]
    return Cluster(client, _map(client, _open, chunks, rows, prepare=Sealed(prepare)), cuts)


class Cluster(Source[Block]):
    """Each of the futures is a sealed block."""

    storage = "dask"

    def __init__(self, client: "Client", blocks: list["Future"], cuts: list[int]) -> None:
        super().__init__(cuts)
        self._client = client
        self._blocks = blocks

    def _on_blocks(
        self, runner: Callable[..., object], task: object, own: Sequence[object]
    ) -> list["Future"]:
        sent = _map(self._client, same, [Sealed(task)])
        return _map(self._client, runner, self._blocks, own, sent * len(own))

    def _added(self, terms: list["Future"]) -> "Future":
        groups = [terms[first : first + FAN_IN] for first in range(0, len(terms), FAN_IN)]
        sums = [self._client.submit(_sum, *group, pure=False) for group in groups]
        return sums[0] if len(sums) == 1 else self._added(sums)

    def each(self, task: Callable[[Block, Own], Result], own: Sequence[Own]) -> list[Result]:
        return list(self._client.gather(self._on_blocks(_run, task, list(map(Sealed, own)))))

    def total(self, task: Callable[[Block, Own], Total], own: Sequence[Own]) -> Total:
        total: Total = self._added(self._on_blocks(_run, task, list(map(Sealed, own)))).result()
        return total

    def changed(self, task: Callable[[Block], Result]) -> "Cluster[Result]":
        return Cluster(self._client, self._on_blocks(_change, task, self.rows), self.cuts)

    def _fetch(self, pieces: list["Future"]) -> list[Array]:
        return list(self._client.gather(_map(self._client, _values, pieces)))

    def map_rows(
        self, step: Callable[[Block, Factor], tuple[Factor, Total]], W: Factor
    ) -> tuple[Factor, Total]:
        if isinstance(W, Spread):
            before = W.pieces
        else:
            before = [Sealed((Factor(piece), None)) for piece in self.split(W.values)]
        stepped = self._on_blocks(_step, step, before)
        total = self._added(_map(self._client, _total, stepped)).result()
        return Spread(stepped, self._fetch), total
