"""X in blocks: each is checked and stored like an array in memory, at one scale."""

import math
import warnings
from functools import partial

from conefactor.errors import ConefactorWarning, InputError
from conefactor.kernels.cpu.stats import DataStats
from conefactor.matrix import in_memory
from conefactor.matrix.in_memory import Gaps, Stored
from conefactor.matrix.input import lazy
from conefactor.matrix.input.table import Table
from conefactor.matrix.storage.base import Matrix
from conefactor.matrix.storage.blocks import Blocks
from conefactor.matrix.storage.cluster import on_cluster
from conefactor.matrix.storage.sources import OnDemand, Source


def _block(labels: Table, gaps: Gaps, fast: bool, values: object, rows: slice) -> Stored:
    table = labels.holding(values)._replace(first_row=rows.start)
    try:
        # Rounding-sized negatives would be reported again at every read.
        with warnings.catch_warnings(action="ignore", category=ConefactorWarning):
            return in_memory.stored(table, None, gaps, fast)
    except InputError as error:
        raise InputError(f"{error} (Counted in rows {rows.start} to {rows.stop - 1}.)") from None


def _rescaled(scale: float, block: Stored) -> Matrix:
    return block.matrix.times(scale / block.stats.scale) if block.stats.total else block.matrix


def _merged(parts: list[DataStats]) -> DataStats:
    largest = max(parts, key=lambda part: max(part.largest, -part.lowest))
    filled = [(part, largest.scale / part.scale) for part in parts if part.total]
    return largest._replace(
        largest=max(part.largest for part in parts),
        lowest=min(part.lowest for part in parts),
        least_positive=min((part.least_positive * r for part, r in filled), default=math.inf),
        total=sum(part.total * ratio for part, ratio in filled),
        squares=sum(part.squares * ratio * ratio for part, ratio in filled),
        positives=sum(part.positives for part in parts),
        nans=sum(part.nans for part in parts),
        clipped=sum(part.clipped for part in parts),
    )


def stored(table: Table, gaps: Gaps, fast: bool, storage: str) -> Stored:
    """Measure every block, which reads X once."""
    X = table.values
    m, n = table.shape
    source: Source[Stored]
    if storage == "disk":
        block = partial(_block, table._replace(values=None), gaps, fast)
        source = OnDemand(
            lambda rows: block(lazy.load(X, rows), rows), lazy.row_cuts(X, lazy.BLOCK)
        )
    else:  # labels would travel with every block
        block = partial(_block, Table(None, "dense"), gaps, fast)
        source = on_cluster(lazy.dask_client(needed=True), X, block)
    parts = list(source.each(lambda block, _: (block.stats, block.observed), source.rows))
    stats = _merged([stats for stats, _ in parts])
    if stats.clipped:
        fact = f"X has negative entries, {stats.clipped:,} in all. As asked, they are set to zero."
        warnings.warn(fact, ConefactorWarning, 4)
    observed = sum(count for _, count in parts)
    complete = observed == m * n and not gaps.zeros
    matrix = Blocks(source.changed(partial(_rescaled, stats.scale)), n, complete, stats.squares)
    return Stored(matrix, stats, observed, observed / (m * n))
