"""The door for X in blocks: each is checked and stored like an array in memory, at one scale."""

import math
import warnings
from functools import partial
from typing import Any

from conefactor.errors import ConefactorWarning, InputError
from conefactor.kernels.cpu.stats import Survey
from conefactor.matrix import in_memory
from conefactor.matrix.in_memory import Stored
from conefactor.matrix.input import lazy
from conefactor.matrix.input.table import Table, as_table
from conefactor.matrix.storage.base import Matrix
from conefactor.matrix.storage.blocks import Blocks
from conefactor.matrix.storage.cluster import Cluster
from conefactor.matrix.storage.disk import Disk


def _block(
    names: Table, missing: str | None, advice: str | None, fast: bool, values: Any, rows: slice
) -> Stored:
    table = names._replace(values=as_table(values).values, first_row=rows.start)
    try:
        # Rounding-sized negatives would be reported again at every read.
        with warnings.catch_warnings(action="ignore", category=ConefactorWarning):
            return in_memory.stored(table, None, missing, advice, fast)
    except InputError as error:
        raise InputError(f"{error} (Counted in rows {rows.start} to {rows.stop - 1}.)") from None


def _findings(block: Stored, _: None) -> tuple[Survey, int]:
    return block[1], block[2]


def _rescaled(block: Stored, scale: float) -> Matrix:
    return block[0].times(scale / block[1].scale) if block[1].positives else block[0]


def _merged(surveys: list[Survey]) -> Survey:
    largest = max(surveys, key=lambda found: found.largest)
    filled = [(found, largest.scale / found.scale) for found in surveys if found.positives]
    return largest._replace(
        least_positive=min((f.least_positive * r for f, r in filled), default=math.inf),
        total=sum(found.total * ratio for found, ratio in filled),
        squares=sum(found.squares * ratio * ratio for found, ratio in filled),
        positives=sum(found.positives for found in surveys),
        nans=sum(found.nans for found in surveys),
    )


def stored(
    table: Table, missing: str | None, advice: str | None, fast: bool, storage: str
) -> Stored:
    """Survey every block, which reads X once."""
    X, (m, n) = table.values, table.values.shape
    blocks: Blocks
    if storage == "disk":
        block = partial(_block, table._replace(values=None), missing, advice, fast)
        blocks = Disk(lambda rows: block(lazy.load(X, rows), rows), lazy.row_cuts(X, lazy.BLOCK), n)
    else:
        block = partial(_block, Table(None), missing, advice, fast)
        blocks = Cluster(lazy.dask_client(needed=True), X, block)
    surveys, counts = zip(*blocks.each(_findings, blocks.split(None)), strict=True)
    found, observed = _merged(list(surveys)), sum(counts)
    matrix = blocks.changed(_rescaled, [found.scale] * len(counts))
    matrix.squares, matrix.complete = found.squares, observed == m * n and missing != "zeros"
    return matrix, found, observed, observed / (m * n)
