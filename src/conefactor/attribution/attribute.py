"""``attribute``: line up X and the catalogue, sample, and make the result."""

import warnings
from dataclasses import replace

import numpy as np

from conefactor.arrays import Array, Floats
from conefactor.attribution.cohort import Cohort
from conefactor.attribution.prevalence import Prevalence
from conefactor.errors import ConefactorWarning, InputError
from conefactor.files.names import overlap
from conefactor.fit import options
from conefactor.fit.finish import finish_given
from conefactor.fit.known import catalogue_table, known_components
from conefactor.fit.problem import make_problem
from conefactor.fit.settings import Settings
from conefactor.kernels.runtime.threads import all_cores
from conefactor.matrix.input.lazy import load
from conefactor.matrix.input.table import Table, as_table, pixels_as_rows, turned
from conefactor.model import Loss
from conefactor.results import Factorization

MAX_CATALOGUE = 3000  # each thread holds two k x k matrices


def is_counts(table: Table) -> bool:
    """Whether the first rows hold whole numbers from 0 up, and no gaps."""
    rows = load(table.values, slice(200)) if table.lazy else table.in_memory().values
    values = np.asarray(rows[:200] if isinstance(rows, np.ndarray) else rows.tocsr()[:200].data)
    return bool(((values == np.rint(values)) & (values >= 0)).all())


def _rows_are_features(table: Table, catalogue: Table) -> bool:
    def shared(names: tuple[str, ...] | None) -> int:
        return max(overlap(names, catalogue.row_names), overlap(names, catalogue.column_names))

    return shared(table.row_names) > shared(table.column_names)


def attributed(
    table: Table, H: Array, settings: Settings, seed: int, prevalence: Floats | None = None
) -> Factorization:
    """``attribute``, for components that are lined up; with any stored prevalence."""
    settings = replace(settings, shrink=False, device="cpu", fixed=H)
    sums = H.sum(axis=1, dtype=np.float64)
    with all_cores(), warnings.catch_warnings():
        data = settings.prepare(table, repeated=False)
        loss = settings.model.loss
        options.check_zeros(data, loss)
        warnings.simplefilter("ignore", ConefactorWarning)  # on the start, which is only that
        shapes = np.ascontiguousarray(H / sums[:, None])
        cohort = Cohort(data, shapes, loss, settings.uncertainty is not None, seed)
        learnt = None if prevalence is None else Prevalence(prevalence).rescaled(data.power)
        answer, learnt, loss = cohort.attributed(learnt)
        W, low, high = (A / data.stats.scale for A in answer[:3])
        problem = make_problem(
            data, len(H), replace(settings, loss=loss.in_units(-data.power), loss_parameter=None)
        )
        recorded = settings.recorded() | {"method": "attribution", "seed": seed}
        fit = finish_given(problem, W / sums, H, recorded)
    return replace(
        fit,
        dead=(),
        redundant=(),
        intervals=(np.minimum(low, fit.contributions), np.maximum(high, fit.contributions)),
        presence=answer.presence,
        prevalence=learnt.rescaled(-data.power).sums,
    )


def attribute(
    X: object,
    catalogue: object,
    *,
    loss: str | float | Loss | None = None,
    missing: str | None = None,
    weights: object = None,
    uncertainty: object = None,
    negatives: str | None = None,
    seed: options.Seed = 0,
) -> Factorization:
    """Find which known components are in each sample, and how much of each.

    The samples are taken to be one cohort, from which it learns which components are common and
    how large they tend to be. Each sample's noise is learnt too, and the intervals carry it.

    Args:
        X: samples x features, in any form that ``factorize`` takes; or a cube of pixels.
        catalogue: the known components, one a row; or a fit. Where both have names, features are
            matched by name, and either may be the other way round.
        loss: as for ``factorize``. By default ``"nb"`` for whole counts in a table, and otherwise
            ``"frobenius"``.
        missing, weights, uncertainty, negatives, seed: as for ``factorize``.

    Returns:
        A ``Factorization`` whose H is the catalogue, and whose W is exactly zero where a component
        is likelier absent than present. ``presence`` has those chances, and ``intervals`` the low
        and the high ends of 95% intervals for ``contributions``.

    Example:
        >>> catalogue = [[8, 1, 1, 0, 0], [0, 1, 8, 1, 0], [0, 0, 1, 1, 8]]
        >>> (attribute([[800, 100, 150, 50, 400]], catalogue).W > 0).tolist()
        [[True, False, True]]
    """
    X, image_shape = pixels_as_rows(X)
    known = catalogue_table(catalogue, "the catalogue")
    table = as_table(X)
    if _rows_are_features(table, known):
        table = table.in_memory().transposed()
        weights, uncertainty = turned(weights, "weights"), turned(uncertainty, "uncertainty")
    H, names = known_components(known, table.column_names, table.shape[1], "the catalogue")
    options.count(len(H), "The number of components in the catalogue", MAX_CATALOGUE)
    if not H.any(axis=1).all():
        empty = int(H.any(axis=1).argmin())
        raise InputError(
            f"Component {names[empty][:40] if names else empty} of the catalogue is zero in all of "
            "X's features. Leave it out."
        )
    if loss is None:
        counts = image_shape is None and uncertainty is None and negatives != "fit"
        loss = "nb" if counts and is_counts(table) else "frobenius"
    settings = Settings(
        loss, missing=missing, weights=weights, uncertainty=uncertainty, negatives=negatives
    )
    return replace(attributed(table, H, settings, options.seed(seed)), names=names)
