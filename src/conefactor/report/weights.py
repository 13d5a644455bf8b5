"""The columns of W as charts: maps, stacked bars, time courses or a heat map."""

from collections.abc import Sequence

import numpy as np

from conefactor.arrays import Floats
from conefactor.report.charts import COLOURS, Columns, Gallery, Picture, Series, label, traces
from conefactor.report.images import Shape, checked_shape, folded
from conefactor.report.profiles import in_sequence, pooled, ratio

NAMED_SAMPLES = 80  # the most that get a bar and a name each
HEAT_COLUMNS = 900


def weights_gallery(
    W: Floats,
    sizes: Floats,
    titles: Sequence[str],
    names: Sequence[str] | None = None,
    shape: Shape | None = None,
    order: str = "C",
) -> Gallery:
    """The view that suits W. ``sizes``, the sums of H's rows, bring its columns to one unit."""
    m, k = W.shape
    if shape is not None:
        maps = folded(W.T, checked_shape(shape, order, samples=m), order)
        pictures = list(map(Picture, titles, maps))
        return Gallery(pictures, "Each map has its own scale, from white at 0.")
    parts = W * ratio(sizes, sizes.max())
    few = k <= len(COLOURS)
    if m > NAMED_SAMPLES and in_sequence(parts.T):
        if not few:
            return _in_order(W)
        charts = traces(titles, np.arange(float(m)), W.T, "sample")
        return Gallery(charts, "Each column of W, with the samples in their own order.")
    parts /= np.where((totals := parts.sum(axis=1, keepdims=True)) > 0, totals, 1)
    if m <= NAMED_SAMPLES and few:
        series = [Series(str(c), COLOURS[c], parts[:, c]) for c in range(k)]
        labels = [label(name, 18) for name in names or range(m)]
        return Gallery([Columns("", labels, series)], "Each sample's mixture of components.")
    main = parts.argmax(axis=1)
    ranked = np.lexsort((-parts[np.arange(m), main], main))
    heat = pooled(parts[ranked], HEAT_COLUMNS, axis=0).T
    chart = _heat(ratio(heat, heat.max()), f"{m:,} samples, grouped by their main component")
    return Gallery([chart], f"Each component's part of each sample, from 0 to {heat.max():.0%}.")


def _in_order(W: Floats) -> Gallery:
    heat = pooled(W, HEAT_COLUMNS, axis=0).T
    chart = _heat(ratio(heat, heat.max(axis=1, keepdims=True)), f"{len(W):,} samples, in order")
    return Gallery([chart], "Each column of W on its own scale, from white at 0.")


def _heat(pixels: Floats, x_label: str) -> Picture:
    step = 1 if len(pixels) <= 30 else 5 * (len(pixels) // 125 + 1)
    return Picture("", pixels, ["" if c % step else str(c) for c in range(len(pixels))], x_label)
