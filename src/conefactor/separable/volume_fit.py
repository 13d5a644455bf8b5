"""A minimum-volume fit from end to end: the plane, the start, the penalty's weight, the result."""

from dataclasses import replace

import numpy as np
import scipy.sparse

from conefactor.arrays import Array
from conefactor.errors import InputError
from conefactor.fit import options
from conefactor.fit.stopping import Stopping
from conefactor.matrix.prepare import Prepared
from conefactor.matrix.storage.base import Matrix
from conefactor.results import Factorization
from conefactor.separable.anchors import checked_tolerance, choose_anchors, require_complete
from conefactor.separable.fits import lifted, remade, with_best_weights
from conefactor.separable.subspace import subspace
from conefactor.separable.volume import FIRST_WEIGHT, default_weight, least_volume, stages
from conefactor.separable.volume_start import cross_section, searched_start, worth_searching


def _evened(X: Matrix, sums: Array) -> tuple[Matrix, Array]:
    """Rows and their sums, each over the root of the row's size.

    Counts and radiances have a variance that grows with their size, and unweighted, a faint
    component is outvoted. Dark water in a bright scene then comes out nearer.
    """
    sizes = X.row_sums(1)
    weights = np.where(sizes, sizes / sizes.mean(), 1) ** -0.5
    evened, scale = remade(scipy.sparse.diags_array(weights) @ X.entries())
    return evened, sums * weights * scale


def min_volume_fit(
    data: Prepared,
    k: int,
    *,
    weight: float | None = None,
    sum_to_one: bool = False,
    tol: float = 1e-5,
    max_iter: int = 2000,
) -> tuple[Factorization, float]:
    """The fit, and the weight of its volume term."""
    require_complete(data.matrix)
    k = options.count(k, "k", options.MAX_K)
    if weight is not None and not 1e-12 <= options.amount(weight, "volume_weight") <= 1e6:
        raise InputError(f"volume_weight is {weight}; it must be from 1e-12 to 1e6, or None.")
    limits = Stopping(min(options.amount(tol, "tol"), 1.0), options.count(max_iter, "max_iter"), 0)

    X, scale = lifted(data.matrix) if sum_to_one else (data.matrix, 1.0)
    anchors = choose_anchors(X, k, "auto", checked_tolerance(data, None))
    H = anchors.components_in(X)
    rank = int(np.linalg.matrix_rank(H / H.sum(axis=1, keepdims=True), rtol=1e-6))
    signal = subspace(X, rank) if anchors.subspace is None or rank < k else anchors.subspace
    if sum_to_one:
        sums: Array = np.ones(X.shape[0])
    else:
        normal = cross_section(X, H, signal)
        sums = X.matmul(normal[:, None])[:, 0]
        H = H / (H @ normal)[:, None]
    searched = worth_searching(signal, k)
    V = searched_start(X, sums, signal, limits) if searched else H.T
    if not sum_to_one:
        X, sums = _evened(X, sums)
        signal = subspace(X, rank)

    chosen = weight or default_weight(signal)
    while True:
        weights = stages(chosen, default_weight(signal) if searched else FIRST_WEIGHT)
        run, collapsed = least_volume(X, sums, V, signal, weights, limits)
        if weight or not collapsed or chosen <= FIRST_WEIGHT:
            break
        chosen /= 4

    if sum_to_one:
        H = run.V.T[:, :-1] / scale
    else:  # as large as the mean row, so that weights are near shares
        sizes = run.V.sum(axis=0)
        H = (run.V / np.where(sizes, sizes, 1)).T * (data.stats.total / X.shape[0])
    fit = with_best_weights(data, H, sum_to_one, "minvol")[0]
    return replace(fit, stop_reason=run.reason, n_iter=len(run.history)), chosen
