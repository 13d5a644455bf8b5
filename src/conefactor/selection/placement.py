"""Where a sweep's X lives and its fits run, when X is in a file or a Dask client is at hand.

A matrix that fits in memory is loaded, and each worker runs whole restarts on its own copy. A
larger one stays in its blocks, where every fit uses all the workers; or it is sampled.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from conefactor.files.labelled import LabelledMatrix
from conefactor.files.limits import memory
from conefactor.fit.options import per_factor
from conefactor.matrix.input import lazy
from conefactor.matrix.input.table import as_table
from conefactor.matrix.storage.cluster import Sealed, check_workers
from conefactor.matrix.storage.support import check_support
from conefactor.selection.restarts import Options

COPIES = 16  # memory is shared among X's folds, its forms and its trip to the workers


class Placed(NamedTuple):
    """X and the options to fit it with, the client for whole restarts, and a note on any sample."""

    X: Any
    options: Options
    client: Any = None
    notes: tuple[str, ...] = ()


def _sample(values: Any, share: float, seed: int) -> Any:
    rng, parts = np.random.default_rng(seed), []
    for rows in pairwise(lazy.row_cuts(values, lazy.BLOCK)):
        block = as_table(lazy.load(values, slice(*rows))).values
        block = block if isinstance(block, np.ndarray) else block.tocsr()
        parts.append(block[np.flatnonzero(rng.random(block.shape[0]) < share)])
    dense = isinstance(parts[0], np.ndarray)
    return np.concatenate(parts) if dense else scipy.sparse.vstack(parts, format="csr")


def placed(X: Any, options: Options, sample_seed: int | None = None) -> Placed:
    """With a seed, a matrix too large for memory gives way to a random sample of its rows."""
    device = options["device"]
    if device == "cuda" or not (device == "dask" or lazy.is_lazy(getattr(X, "X", X))):
        return Placed(X, options)
    values, rows, columns, _ = as_table(X, keep_lazy=True)
    remote = device == "dask" or (device is None and lazy.is_dask(values))
    client = lazy.dask_client(needed=device == "dask") if remote else None
    share, local = (
        memory() / COPIES / max(lazy.size_in_bytes(values), 1),
        options | {"device": "cpu"},
    )
    if share >= 1 or (sample_seed is not None and not lazy.is_lazy(values)):
        return Placed(LabelledMatrix(as_table(values).values, rows, columns), local, client)
    if sample_seed is None:
        return Placed(X, options)
    check_support("disk", weights=options["weights"] is not None)
    for name in "l1", "l2":  # the penalty on H shrinks with the loss
        on_W, on_H = per_factor(options[name], name)
        local[name] = on_W, on_H * share
    note = f"X is too large for memory, so {share:.1%} of its rows were drawn at random."
    return Placed(_sample(values, share, sample_seed), local, client, (note,))


def _hold(works: Sealed) -> Sealed:
    return works


def _do(works: Sealed, number: int) -> Any:
    return works.value[number]()


def on_workers(
    client: Any,
    works: Sequence[Callable[[], Any]],
    wanted: Callable[[int], bool],
    finished: Callable[[int, Any], None],
) -> None:
    """Do each work that is still wanted when a worker is nearly free, and hand on its result.

    They travel as one package, so that the X they share goes to each worker once.
    """
    from distributed import as_completed

    check_workers(client)
    package = client.submit(_hold, Sealed(list(works)), pure=False)
    waiting, running, numbers = filter(wanted, range(len(works))), as_completed(), {}

    def start_one() -> None:
        if (number := next(waiting, None)) is not None:
            future = client.submit(_do, package, number, pure=False)
            numbers[future.key] = number
            running.add(future)

    for _ in range(2 * max(sum(client.nthreads().values()), 1)):
        start_one()
    for future in running:
        finished(numbers[future.key], future.result())
        start_one()
