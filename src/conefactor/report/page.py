"""report.html: one file, with no scripts and nothing to fetch."""

import functools
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2
import numpy as np

from conefactor.analysis.data import as_corpus
from conefactor.errors import InputError
from conefactor.files.writing import write_text
from conefactor.geometry.ranges import ComponentRanges, component_ranges
from conefactor.matrix.input.table import pixels_as_rows
from conefactor.report.charts import label, percent
from conefactor.report.components import Components
from conefactor.report.curves import convergence_gallery, selection_gallery
from conefactor.report.images import PALETTE, Shape, checked_shape, pictures
from conefactor.report.markup import render
from conefactor.report.measures import measure
from conefactor.report.residuals import SampleErrors, as_fitted, sample_errors
from conefactor.report.weights import weights_gallery
from conefactor.results import Factorization, on_host, top_positions, versions
from conefactor.results.doubts import STABLE, doubts, listed

if TYPE_CHECKING:
    from conefactor.results.selection import RankSelection

Layout = tuple[Shape | None, str]  # of pixels: their shape, and the order that they run in

MAX_K = 1000
WORST = 10
LOOSE = 0.2  # a movement above this is flagged
POOR = 0.9  # and so is a cosine below this, between a sample and its attribution
EXAMPLES = 2  # documents of each topic


def write_report(
    path: str | os.PathLike[str],
    fit: Factorization | None = None,
    X: Any = None,
    *,
    selection: "RankSelection | None" = None,
    shape: Shape | None = None,
    order: str = "C",
    kind: str | None = None,
    weights: Any = None,
    anchors: Sequence[str] = (),
    matches: Sequence[str] = (),
    texts: Sequence[str] | None = None,
    title: str = "Nonnegative matrix factorization",
    command: str | None = None,
    time_limit: float | None = None,
) -> None:
    """Write a self-contained page on a fit, a choice of k, or both.

    Args:
        path: the file to write, such as report.html.
        fit: what ``factorize``, ``consensus``, ``analyze`` or ``attribute`` gave.
        X: the data that it was given, to find the worst-fitted samples. It is never made dense.
        selection: what ``select_rank`` gave; by default the fit's own.
        shape: a height and width. If they multiply to the number of features, components are
            images; if to the number of samples, weights are maps. ``read_matrix`` may give one.
        order: ``"C"`` if the pixels run row by row, ``"F"`` if column by column.
        kind: how to draw components, as for ``conefactor.plot.components``.
        weights: those of the fit, if it had any; entries of weight 0 are left out of the errors.
        anchors: for each component, the name of its anchor word or row.
        matches: for each component, a few words on the known one that it is like.
        texts: each sample's text, if X holds counts that were made from some.
        title: the page's heading.
        command: what repeats the run, to be quoted on the page.
        time_limit: seconds to spend on finding how far the components can move. By default
            half a second, and up to ten for very large factors.
    """
    if not isinstance(fit, Factorization) and (fit is not None or selection is None):
        raise InputError(f"fit is {type(fit).__name__}; give what factorize or consensus returned.")
    if fit is not None and fit.k > MAX_K:
        raise InputError(
            f"The fit has {fit.k:,} components, and a report holds up to {MAX_K:,}. Draw some with "
            "conefactor.plot.components(fit, only=...)."
        )
    if fit is not None:
        selection = selection or fit.selection
        fit = replace(fit, selection=selection)
    page: dict[str, object] = {
        "title": label(title, 120),
        "source": label(getattr(X, "description", "").removeprefix(f"{title}: "), 600),
        "command": command,
        "versions": versions(),
        "fit": fit,
        "anchors": anchors,
        "matches": matches,
        "selection": selection,
        "choice": selection and selection_gallery(selection),
    }
    if fit is not None:
        images, maps = _layouts(fit, shape, order, pixels_as_rows(X)[1])
        corpus = as_corpus(X)
        page |= _factors(fit, kind, images, maps, time_limit)
        page |= _examples(fit, corpus.texts if corpus else texts)
        if X is not None:
            X, weights = as_fitted(fit, X, weights)
            page |= _errors(fit, sample_errors(fit, X, weights), maps)
        page |= {"measure": measure(fit, X, weights), "doubts": doubts(fit)}
    write_text(path, _template().render(page))


def _layouts(
    fit: Factorization, shape: Shape | None, order: str, scene: Shape | None
) -> tuple[Layout, Layout]:
    """How features fold into images, and samples into maps. ``scene`` is the file's own shape."""
    m, n = len(fit.W), fit.H.shape[1]
    if shape is not None:
        shape = checked_shape(shape, order, features=n, samples=m)
        if shape[0] * shape[1] != n:
            return (None, "C"), (shape, order)
    return (shape, order), (scene, "C")


def _ranges(fit: Factorization, time_limit: float | None) -> ComponentRanges:
    W, H = (on_host(F).astype(np.float64, copy=False) for F in (fit.W, fit.H))
    if time_limit is None:
        time_limit = min(0.5 + (W.size + H.size) * fit.k / 2e9, 10)  # setting out is O((m + n) k²)
    component_ranges(np.eye(2), np.eye(2))  # any compiling is not to count against the limit
    return component_ranges(W, H, time_limit=time_limit)


def _factors(
    fit: Factorization, kind: str | None, images: Layout, maps: Layout, time_limit: float | None
) -> dict[str, object]:
    """Of a catalogue, only the components that were found are shown, and none can move."""
    parts, shares, labels = fit.contributions, fit.shares, fit.labels
    ranges = None if fit.of_catalogue else _ranges(fit, time_limit)
    shown = list(range(fit.k))
    if fit.of_catalogue:
        shown = top_positions(shares[None], fit.k)[0].tolist() or [0]
    keys = [labels[c] for c in shown]
    titles = [f"Component {key}" if key.isdigit() else label(key, 30) for key in keys]
    H = on_host(fit.H)[shown].astype(np.float64, copy=False)
    band = (ranges.H_low, ranges.H_high) if ranges else None
    components = Components(H, titles, fit.column_names, band)
    return {
        "shown": shown,
        "labels": labels,
        "shares": shares,
        "counts": np.count_nonzero(parts, axis=0),
        "ranges": ranges,
        "loose": ranges and np.flatnonzero(ranges.movement > LOOSE).tolist(),
        "components": components.gallery(kind, *images),
        "largest": fit.top_features(5),
        "sample_names": fit.row_names or range(len(parts)),
        "weights": weights_gallery(parts[:, shown], titles, keys, fit.row_names, *maps),
        "convergence": convergence_gallery(fit.loss_history),
    }


def _examples(fit: Factorization, texts: Sequence[str] | None) -> dict[str, object]:
    if texts is not None and len(texts) != len(fit.W):
        raise InputError(f"There are {len(texts):,} texts for {len(fit.W):,} samples.")
    return {"examples": fit.top_samples(EXAMPLES if texts else 3), "texts": texts}


def _errors(fit: Factorization, errors: SampleErrors, maps: Layout) -> dict[str, object]:
    measured = "cosine" if errors.by_cosine else "relative error"
    worst = {f"By {measured}": errors.misfit, "By share of all squared error": errors.share}
    shape, order = maps
    poor = (errors.cosine < POOR) & (errors.relative > 0)
    return {
        "errors": errors,
        "median": np.median(errors.cosine if errors.by_cosine else errors.relative),
        "worst": {name: top_positions(values[None], WORST)[0] for name, values in worst.items()},
        "poor": np.count_nonzero(poor) if fit.presence is not None else 0,
        "error_map": shape and pictures(["Relative error"], errors.relative[None], shape, order)[0],
    }


@functools.cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"label": label, "percent": percent, "count": "{:,}".format}
    environment.globals |= {
        "render": render,
        "LOOSE": LOOSE,
        "STABLE": STABLE,
        "POOR": POOR,
        "listed": listed,
        "SCALE": ",".join(f"#{bytes(colour).hex()}" for colour in PALETTE[::9]),
    }
    return environment.get_template("page.html")
