"""Minimum-volume NMF: the smallest cone that holds the data, where no row need be pure.

    minimise  ‖X - W Vᵀ‖² / 2 + λ/2 log det(I + Vᵀ V / δ)    over W, V >= 0, with W 1 = s

Fixed row sums s keep V from shrinking for free. For a cone they are X's own, so that V's columns
sum to about 1; for a simplex they are 1.

If rows are spread over the simplex with noise of variance σ², the likelihood has this form with
λ = m σ². We take for m σ² the first squared singular value beyond the k-th.
"""

import numpy as np

from conefactor.arrays import Array
from conefactor.fit.loop import Run, iterate
from conefactor.fit.precision import DOUBLE
from conefactor.fit.rules import default_rules
from conefactor.fit.stopping import Stopping
from conefactor.matrix.storage.base import Matrix
from conefactor.model import FROBENIUS, FactorModel, Model
from conefactor.model.constraints.row_sums import RowSums
from conefactor.model.penalties.log_det import LogDet
from conefactor.separable.subspace import Subspace

# λ is stated as a share of the k-th squared singular value. A small one moves the facets slowly,
# so it is reached in stages. The least, for data without noise, has a bias of about 0.1%.
FIRST_WEIGHT, LEAST_WEIGHT = 0.02, 1e-6
STAGE = 7  # times the next weight
COLLAPSED = 0.03  # of the start's least squared height, what means that a component was lost


def stages(last: float, first: float = FIRST_WEIGHT) -> list[float]:
    """Weights that fall from about ``first`` to ``last``."""
    count = max(0, round(np.log(first / last) / np.log(STAGE)))
    return [last * STAGE**stage for stage in range(count, -1, -1)]


def descend(
    X: Matrix, sums: Array, V: Array, volumes: list[LogDet], floor: float, stopping: Stopping
) -> Run:
    """Fit under each penalty in turn. ``floor`` is the loss that no fit of this rank removes.

    The tolerance is taken as a share of the penalty, which may be far smaller than the loss.
    """
    k = V.shape[1]
    on_W = FactorModel(constraint=RowSums(sums))
    steps: list[float] = []
    run = Run(np.outer(sums, np.full(k, 1 / k)), V, [], "max_iter")
    for stage, volume in enumerate(volumes):
        if budget := (stopping.max_iter - len(steps)) // (len(volumes) - stage):
            tol = stopping.tol * volume.weight / (volume.weight + floor)
            rules = default_rules(Model(FROBENIUS, on_W, FactorModel((volume,))))
            run = iterate(
                X, run.factors, rules, Stopping(tol, budget, X.squares, rough=True), [DOUBLE]
            )
            steps += run.history
        if run.reason == "interrupted":
            raise KeyboardInterrupt
    return run._replace(history=steps)


def default_weight(signal: Subspace) -> float:
    """λ = m σ², as a share of the last squared singular value."""
    return max(signal.noise_ratio**2, LEAST_WEIGHT)


def least_volume(
    X: Matrix, sums: Array, V: Array, signal: Subspace, weights: list[float], stopping: Stopping
) -> tuple[Run, bool]:
    """Fit from the start V under each weight in turn; and whether a component was folded away."""

    def height(V: Array) -> float:
        return float(np.linalg.eigvalsh(V.T @ V)[-signal.coordinates.shape[1]])

    # With a small δ this is the true volume. Noise calls for a larger one, which pulls less hard
    # on a thin direction.
    delta = max(height(V), 1e-14 * float(np.vdot(V, V))) * max(signal.noise_ratio, 0.01)
    volumes = [LogDet(weight=w * signal.weakest + 1e-20 * X.squares, delta=delta) for w in weights]
    run = descend(X, sums, V, volumes, signal.outside.sum() / 2, stopping)
    return run, height(run.V) < COLLAPSED * height(V)
