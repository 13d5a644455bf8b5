"""One pass of the online algorithm over shuffled batches, as the start of a whole fit.

Batches bring H close in less than one pass, but leave it with their noise. So the pass ends once
the smoothed loss has stopped falling.
"""

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from conefactor.arrays import Array, Integers
from conefactor.fit.online.stream import ROWS_A_COMPONENT, SomeStream, first_stream
from conefactor.fit.settings import Settings
from conefactor.matrix.prepare import Prepared

SMOOTHING = 0.1  # the newest batch's share in the running loss


class Pace(NamedTuple):
    """A batch's rows, the weight that the past keeps, and the most steps for a batch's W."""

    size: int
    forget: float
    steps: int


def _batches(data: Prepared, cuts: list[int], seed: int) -> Iterator[tuple[Integers, Prepared]]:
    """Random rows of the data, described by their share of its statistics."""
    m, n = data.matrix.shape
    order = np.random.default_rng(seed).permutation(m)
    for start, stop in itertools.pairwise(cuts):
        rows = np.sort(order[start:stop])
        if (part := data.matrix.batch(rows)) is None:
            return
        share = len(rows) / m
        observed = math.ceil(share * data.observed)
        stats = data.stats._replace(
            total=share * data.stats.total,
            squares=share * data.stats.squares,
            positives=observed - int(share * (data.observed - data.stats.positives)),
        )
        coverage = observed / (len(rows) * n)
        yield rows, replace(data, matrix=part, stats=stats, observed=observed, coverage=coverage)


def _for_rows(settings: Settings, rows: Integers, m: int) -> Settings:
    settings = settings.for_share(rows=len(rows) / m)
    if not isinstance(settings.init, tuple):
        return settings
    W, H = settings.init
    return replace(settings, init=(np.asarray(W)[rows], H))


def one_pass(
    data: Prepared, k: int, settings: Settings, seed: int, pace: Pace, patience: float
) -> tuple[Array | None, int]:
    """H, or None if the batches give none; and how many were read.

    It ends once ``patience`` batches in a row have not lowered the loss.
    """
    m, n = data.matrix.shape
    first = -(-ROWS_A_COMPONENT * k // pace.size) * pace.size
    if first >= m or k > n:
        return None, 0
    stream: SomeStream | None = None
    level: float | None = None
    least = math.inf
    stalled = read = 0
    for rows, batch in _batches(data, [0, *range(first, m, pace.size), m], seed):
        read += len(rows)
        if not batch.matrix.squares or (stream is None and len(rows) < k):
            continue
        own = _for_rows(settings, rows, m)
        if stream is None:
            stream = first_stream(batch, k, own, seed)
            if not isinstance(own.init, tuple):
                continue
        loss = stream.step(batch, own.model, pace.forget, pace.steps)
        level = loss if level is None else level + SMOOTHING * (loss - level)
        stalled = 0 if level < least else stalled + 1
        least = min(least, level)
        if stalled >= patience:
            break
    return stream.start_for(data) if stream else None, -(-read // pace.size)
