"""report.html: one file, with no scripts and nothing to fetch."""

import functools
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2
import numpy as np

from conefactor.errors import InputError
from conefactor.files.writing import write_text
from conefactor.geometry.ranges import component_ranges
from conefactor.report.charts import Picture, label, percent
from conefactor.report.components import Components
from conefactor.report.curves import convergence_gallery, selection_gallery
from conefactor.report.images import Shape, checked_shape, folded
from conefactor.report.markup import render
from conefactor.report.residuals import SampleErrors, sample_errors
from conefactor.report.weights import weights_gallery
from conefactor.results import FLAT_ADVICE, Factorization, on_host, top_positions, versions

if TYPE_CHECKING:
    from conefactor.selection.result import RankSelection

Layout = tuple[Shape | None, str]  # of pixels: their shape, and the order that they run in

MAX_K = 1000
WORST = 10
LOOSE = 0.2  # a movement above this is flagged
UNSTABLE = 0.8  # and so is a stability below this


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
    title: str = "Nonnegative matrix factorization",
    command: str | None = None,
    time_limit: float | None = None,
) -> None:
    """Write a self-contained page on a fit, a choice of k, or both.

    Args:
        path: the file to write, such as report.html.
        fit: what ``factorize`` or ``consensus`` gave.
        X: the matrix that was fitted, to find the worst-fitted samples. It is never made dense.
        selection: what ``select_rank`` gave.
        shape: a height and width. If they multiply to the number of features, components are
            images; if to the number of samples, weights are maps. ``read_matrix`` may give one.
        order: ``"C"`` if the pixels run row by row, ``"F"`` if column by column.
        kind: how to draw components, as for ``conefactor.plot.components``.
        weights: those of the fit, if it had any; entries of weight 0 are left out of the errors.
        anchors: for each component, the name of its anchor word or row.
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
    page: dict[str, object] = {
        "title": label(title, 120),
        "source": label(getattr(X, "description", "").removeprefix(f"{title}: "), 600),
        "command": command,
        "versions": versions(),
        "fit": fit,
        "anchors": anchors,
        "selection": selection,
        "choice": selection and selection_gallery(selection),
    }
    if fit is not None:
        images, maps = _layouts(fit, shape, order, getattr(X, "image_shape", None))
        page |= _factors(fit, kind, images, maps, time_limit)
        if X is not None:
            page |= _errors(sample_errors(fit, X, weights), maps)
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


def _factors(
    fit: Factorization, kind: str | None, images: Layout, maps: Layout, time_limit: float | None
) -> dict[str, object]:
    W, H = (on_host(F).astype(np.float64, copy=False) for F in (fit.W, fit.H))
    if time_limit is None:
        time_limit = min(0.5 + (W.size + H.size) * fit.k / 2e9, 10)  # setting out is O((m + n) k²)
    component_ranges(np.eye(2), np.eye(2))  # any compiling is not to count against the limit
    ranges = component_ranges(W, H, time_limit=time_limit)
    titles = [f"Component {c}" for c in range(fit.k)]
    names = fit.row_names
    components = Components(H, titles, fit.column_names, (ranges.H_low, ranges.H_high))
    stability = np.ones(fit.k) if fit.stability is None else fit.stability
    return {
        "ranges": ranges,
        "loose": np.flatnonzero(ranges.movement > LOOSE).tolist(),
        "unstable": np.flatnonzero(stability < UNSTABLE).tolist(),
        "components": components.gallery(kind, *images),
        "largest": fit.top_features(5),
        "examples": names and [[names[i] for i in best] for best in top_positions(W.T, 3)],
        "sample_names": names or range(len(W)),
        "weights": weights_gallery(W, H.sum(axis=1), titles, names, *maps),
        "convergence": convergence_gallery(fit.loss_history),
    }


def _errors(errors: SampleErrors, maps: Layout) -> dict[str, object]:
    rankings = top_positions(np.array([errors.relative, errors.share]), WORST)
    shape, order = maps
    return {
        "errors": errors,
        "median_error": np.median(errors.relative),
        "worst": dict(zip(("By relative error", "By share of all error"), rankings, strict=True)),
        "error_map": shape
        and Picture("On the map", folded(errors.relative[None], shape, order)[0]),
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
        "UNSTABLE": UNSTABLE,
        "FLAT_ADVICE": FLAT_ADVICE,
    }
    return environment.get_template("page.html")
