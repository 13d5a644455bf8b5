"""Minimum-volume NMF: the smallest cone that holds the data, where no row need be pure.

    minimise  ‖X - W Vᵀ‖² / 2 + λ/2 log det(I + Vᵀ V / δ)    over W, V >= 0, with W 1 = s

Fixed row sums s keep V from shrinking for free. For a cone they are X's own, so that V's columns
sum to about 1; for a simplex they are 1. The log-determinant is concave in Vᵀ V, so its tangent
bounds it, and adds λ (Vᵀ V + δ I)⁻¹ to the Gram matrix of V's step (Fu et al. 2016).

If rows are spread over the simplex with noise of variance σ², the likelihood has this form with
λ = m σ². We take for m σ² the first squared singular value beyond the k-th.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from conefactor.fit.loop import Run, iterate
from conefactor.fit.objective import Factor, Objective, Penalty
from conefactor.fit.rules import hals
from conefactor.fit.stopping import DOUBLE, Stopping
from conefactor.matrix.storage.base import Matrix, Parts
from conefactor.separable.simplex import simplex_weights, with_sums
from conefactor.separable.subspace import Subspace

# λ is stated as a share of the k-th squared singular value. A small one moves the facets slowly,
# so it is reached in stages. The least, for data without noise, has a bias of about 0.1%.
FIRST_WEIGHT, LEAST_WEIGHT, STAGE = 0.02, 1e-6, 7
COLLAPSED = 0.03  # of the start's least squared height, what means that a component was lost


@dataclass(frozen=True)
class Volume(Penalty):
    """weight/2 log det(I + Fᵀ F / delta)."""

    weight: float = 0.0
    delta: float = 1.0

    def __bool__(self) -> bool:
        return True

    def value(self, F: Factor) -> float:
        grown = np.eye(len(F.gram)) + F.gram / self.delta
        return self.weight / 2 * float(np.linalg.slogdet(grown)[1])

    def added_to(self, G: Any, F: Factor) -> Any:
        return G + self.weight * np.linalg.inv(F.gram + self.delta * np.eye(len(G)))


class FixedSums(hals.Method):
    """HALS for the factor that carries the volume, and the exact step with fixed sums for W."""

    def __init__(self, X: Matrix, sums: Any) -> None:
        super().__init__(X.device, 2)
        self.sums = sums

    def improve(
        self, F: Factor, parts: Parts, penalty: Penalty, fixed: int, momentum: float
    ) -> Factor:
        if isinstance(penalty, Volume):
            return super().improve(F, parts, penalty, fixed, momentum)
        P, G, _ = parts
        W = simplex_weights(self.device, P, G, self.sums, F.values, rounds=1)
        W += momentum * (W - F.values)
        W = with_sums(np.maximum(W, 0, out=W), self.sums)
        return Factor(W, W.T @ W, float(np.einsum("ic,ic->", W, P)))


def stages(last: float, first: float = FIRST_WEIGHT) -> list[float]:
    """Weights that fall from about ``first`` to ``last``."""
    count = max(0, round(np.log(first / last) / np.log(STAGE)))
    return [last * STAGE**stage for stage in range(count, -1, -1)]


def descend(
    X: Matrix, sums: Any, V: Any, volumes: list[Volume], floor: float, stopping: Stopping
) -> Run:
    """Fit under each penalty in turn. ``floor`` is the loss that no fit of this rank removes.

    The tolerance is taken as a share of the penalty, which may be far smaller than the loss.
    """
    k, rule, steps = V.shape[1], FixedSums(X, sums), list[float]()
    run = Run(np.outer(sums, np.full(k, 1 / k)), V, [], "max_iter")
    for stage, volume in enumerate(volumes):
        if budget := (stopping.max_iter - len(steps)) // (len(volumes) - stage):
            limits = Stopping(
                stopping.tol * volume.weight / (volume.weight + floor), budget, X.squares
            )
            goal = Objective(2, on_V=volume)
            run = iterate(X, [run.W, run.V], rule, goal, limits, [DOUBLE])
            steps += run.history
        if run.reason == "interrupted":
            raise KeyboardInterrupt
    return run._replace(history=steps)


def default_weight(found: Subspace) -> float:
    """λ = m σ², as a share of the last squared singular value."""
    return max(found.noise_ratio**2, LEAST_WEIGHT)


def least_volume(
    X: Matrix, sums: Any, V: Any, found: Subspace, weights: list[float], stopping: Stopping
) -> tuple[Run, bool]:
    """Fit from the start V under each weight in turn; and whether a component was folded away."""

    def height(V: Any) -> float:
        return float(np.linalg.eigvalsh(V.T @ V)[-found.coordinates.shape[1]])

    # With a small δ this is the true volume. Noise calls for a larger one, which pulls less hard
    # on a thin direction.
    delta = max(height(V), 1e-14 * float(np.vdot(V, V))) * max(found.noise_ratio, 0.01)
    volumes = [Volume(weight=w * found.weakest + 1e-20 * X.squares, delta=delta) for w in weights]
    run = descend(X, sums, V, volumes, found.outside.sum() / 2, stopping)
    return run, height(run.V) < COLLAPSED * height(V)
