"""Where a minimum-volume fit begins: the plane in which volume is measured, and a first simplex.

Real spectra are much alike, so their simplex is thin. Alternating steps then hardly turn its long
sides, and a simplex that is turned over can be a local minimum. The least simplex does not depend
on the coordinates, so we search where the rows are whitened, in k columns, and both ways up.
"""

from dataclasses import replace

import numpy as np

from conefactor.arrays import Array
from conefactor.fit.loop import Run
from conefactor.fit.stopping import Stopping
from conefactor.geometry.rays import span
from conefactor.matrix.storage.base import Matrix
from conefactor.model.penalties.log_det import LogDet
from conefactor.separable.fits import remade
from conefactor.separable.subspace import Subspace
from conefactor.separable.volume import default_weight, descend, stages

TOO_NOISY = 0.15  # past this noise ratio, whitening would magnify the noise more than it helps
SAMPLE = 1000  # rows on which the two starts are compared
COMPARED_AT = 2e-3  # the volume's weight then
TRIAL_STEPS = 80


def cross_section(X: Matrix, H: Array, signal: Subspace) -> Array:
    """The normal c of a plane x·c = 1 that cuts the cone of the rows and of H.

    Which cone is least depends on this plane. Abundances lie in one of their own, which noise
    blurs; so as noise grows, we go from the plane nearest to the rows towards that of equal sums.
    """
    sizes = X.row_sums(1)
    basis = np.linalg.qr(H.T)[0]
    Z = X.matmul(basis)
    level = 1 / sizes.mean()
    nearest = np.linalg.lstsq(Z, np.ones(len(Z)), rcond=1e-7)[0]
    slopes = np.append((Z @ nearest)[sizes > 0] / sizes[sizes > 0], H @ basis @ nearest / H.sum(1))
    share = min(1 - signal.noise_ratio, 0.95 / max(1 - slopes.min() / level, 0.95))  # x·c stays > 0
    return np.asarray(share * basis @ nearest + (1 - share) * level)


def worth_searching(signal: Subspace, k: int) -> bool:
    """Whether the rows fill k dimensions, clearly enough to be whitened."""
    return 1 < k == signal.coordinates.shape[1] and signal.noise_ratio < TOO_NOISY


def _fit(Y: Array, sums: Array, V: Array, weights: list[float], stopping: Stopping) -> Run:
    X, scale = remade(Y)
    sums = sums * scale
    volumes = [LogDet(weight=w * float(sums @ sums), delta=0.01) for w in weights]
    return descend(X, sums, V, volumes, 0, stopping)


def searched_start(X: Matrix, sums: Array, signal: Subspace, stopping: Stopping) -> Array:
    """A V whose simplex is near the least."""
    rows = np.flatnonzero(sums)
    s = sums[rows]
    Z = signal.coordinates[rows]
    centred = Z - np.outer(s, s @ Z / (s @ s))
    U = np.linalg.svd(centred, full_matrices=False)[0][:, :-1] * np.linalg.norm(s) / s[:, None]
    points = np.column_stack((U, np.ones(len(s))))
    corners = span(points, 0).pivots
    # Far enough out that V >= 0 is no constraint, and that tilting the plane saves no volume.
    centre = 3 * np.abs(U).max() * np.append(np.ones(U.shape[1]), 2)
    Y = (points + centre) * s[:, None]

    last = default_weight(signal)
    compared = max(last, COMPARED_AT)
    trial = replace(stopping, max_iter=TRIAL_STEPS)
    some = np.union1d(np.random.default_rng(0).permutation(len(Y))[:SAMPLE], corners)
    first = _fit(Y[some], s[some], (points[corners] + centre).T, stages(compared), trial)
    turned = first.V.copy()
    turned[:-1] = np.maximum(1.5 * centre[:-1, None] - turned[:-1] / 2, 0)
    second = _fit(Y[some], s[some], turned, stages(compared), trial)
    best = min(first, second, key=lambda run: run.objective)
    best = _fit(Y, s, best.V, stages(last, compared), stopping)

    mix = np.zeros((X.shape[0], len(corners)))  # the corners, as combinations of the rows
    mix[rows] = np.linalg.pinv(Y).T @ best.V
    return np.maximum(X.T.matmul(mix), 0)
