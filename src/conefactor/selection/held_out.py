"""The loss on entries that a fit never saw, by bi-cross-validation (Owen and Perry 2009).

A restart leaves out a fifth of the rows, and learns H from the rest. Each row left out then gets
its weights from most of its columns, and is scored on the others, until all have had their turn.
Every block is a matrix of X's own kind. So zeros are held out as often as other entries, nothing is
masked, and a sparse X costs O(nnz k) as in any fit.

Rows are left out along the side that has more of them: if H is learnt from few rows, its noise lets
a surplus component improve the prediction, and k comes out too high.
"""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse

from conefactor.errors import InputError
from conefactor.fit.finish import frobenius_loss
from conefactor.fit.objective import Units
from conefactor.fit.options import per_factor
from conefactor.fit.problem import Problem
from conefactor.fit.solve_weights import best_weights
from conefactor.matrix.input.checks import checked_weights
from conefactor.matrix.input.table import as_table, canonical
from conefactor.matrix.prepare import Prepared
from conefactor.selection.checkpoints import Arrays
from conefactor.selection.matching import unit
from conefactor.selection.restarts import Options, posed, prepared, run_batch

ROW_FOLDS = 5
EXACT = 1e-5  # of the data's size
# A model that calls an entry impossible has an infinite KL loss when it occurs. So where X has
# zeros, each component gives this share of its mass to the features in general.
SMOOTHING = 0.01


def _column_folds(n: int) -> int:
    """More of them cost more solves, but leave a short row more entries to find its weights."""
    return 5 if n >= 100 else min(n, 10)


def _taken(A: Any, index: Any, axis: int) -> Any:
    """Some rows or columns; weights that are the same along the axis stay as they are."""
    if A is None or A.shape[axis] == 1:
        return A
    return A[:, index] if axis else A[index]


def _turned(A: Any, transpose: bool) -> Any:
    """A or its transpose, in a form that rows can be taken from."""
    if not scipy.sparse.issparse(A):
        return A.T if transpose and A is not None else A
    csr, transposed = canonical(A)
    return csr if transposed == transpose else csr.T.tocsr()


def _effective_count(sums: Any) -> float:
    """How many rows of equal weight these amount to. Most words of a vocabulary hardly count."""
    return float(sums.sum() ** 2 / max((sums * sums).sum(), 1e-300))


@dataclass(frozen=True)
class Block:
    """Part of the caller's X, with the options that fit it alone."""

    values: Any
    options: Options

    def take(self, index: Any, axis: int) -> "Block":
        """Some rows or columns. The penalty on the other factor shrinks with the loss."""
        share, changed = len(index) / self.values.shape[axis], {}
        for name in ("l1", "l2"):
            on_W, on_H = self.options[name]
            changed[name] = (on_W * share, on_H) if axis else (on_W, on_H * share)
        weights = _taken(self.options["weights"], index, axis)
        return Block(
            _taken(self.values, index, axis), self.options | changed | {"weights": weights}
        )

    def prepare(self, repeated: bool = False) -> Prepared | None:
        """None if no entry is observed; X as a whole has passed every other check."""
        try:
            return prepared(self.values, self.options, repeated)
        except InputError:
            return None


@dataclass(frozen=True)
class Splits:
    """X, turned so that rows are what is left out, and all else that decides a restart's result."""

    block: Block
    transposed: bool
    whole: Problem
    seed: int
    share: float = 1.0  # of the rows, if they are a sample

    @classmethod
    def of(cls, X: Any, whole: Problem, options: Options, seed: int) -> "Splits":
        """Without X's empty rows and columns, which every k predicts alike."""
        matrix, weights = whole.data.matrix, options["weights"]
        if weights is not None:
            weights, largest = checked_weights(weights, matrix.shape)
            weights = weights * largest
        sums = [matrix.device.to_host(A.row_sums(1)) for A in (matrix, matrix.T)]
        turn = whole.fixed is None and _effective_count(sums[1]) > _effective_count(sums[0])
        way = -1 if turn else 1
        changed = {name: per_factor(options[name], name)[::way] for name in ("l1", "l2")}
        changed |= {"weights": _turned(weights, turn), "fixed": whole.fixed}
        if (values := (matrix.T if turn else matrix).held()) is None:
            values = _turned(as_table(X).values, turn)
        block = Block(values, options | changed)
        for axis, totals in enumerate(sums[::way]):
            if 2 <= np.count_nonzero(totals) < len(totals) and not (axis and whole.goal.fixed):
                block = block.take(np.flatnonzero(totals), axis)
        return cls(block, turn, whole, seed)

    @property
    def shape(self) -> tuple[int, int]:
        return self.block.values.shape  # type: ignore[no-any-return]

    def sampled(self, rows: int) -> "Splits":
        """The same with so many rows, drawn at random."""
        index = np.random.default_rng(self.seed).choice(self.shape[0], rows, replace=False)
        block = self.block.take(np.sort(index), 0)
        return dataclasses.replace(self, block=block, share=rows / self.shape[0])

    @property
    def exact_loss(self) -> float:
        """A fold with a smaller loss than this is fitted exactly, as far as a fit can tell."""
        return EXACT * self.whole.stopping.size * self.share / ROW_FOLDS

    def score(self, ks: Sequence[int], restart: int) -> Arrays:
        """For each k: the held-out and the training loss, and the unit components, stacked."""
        (m, n), folds = self.shape, min(ROW_FOLDS, self.shape[0])
        rng = np.random.default_rng((self.seed, restart // folds))
        left_out = rng.permutation(m) % folds == restart % folds
        training = self.block.take(np.flatnonzero(~left_out), 0)
        Hs, objectives = self._fit(training, ks, restart)
        result = {"training": objectives, "H": np.concatenate([unit(H) for H in Hs])}

        if self.whole.goal.beta <= 1 and self.whole.data.found.positives < self.whole.data.observed:
            Hs = [_smoothed(H) for H in Hs]
        rows, errors = self.block.take(np.flatnonzero(left_out), 0), np.zeros(len(ks))
        groups = rng.permutation(n) % _column_folds(n)
        for group in range(_column_folds(n)):
            errors += self._predict(rows, groups == group, Hs)
        return result | {"held_out": errors}

    def _fit(self, block: Block, ks: Sequence[int], restart: int) -> tuple[list[Any], Any]:
        if (data := block.prepare(repeated=True)) is None:
            return [np.zeros((k, self.shape[1])) for k in ks], np.zeros(len(ks))
        deadline = self.whole.stopping.deadline
        problems = [posed(data, k, block.options, deadline) for k in ks]
        # A spectral start needs k rows and columns, which X may have and a fold not.
        init = block.options["init"] if max(ks) <= min(data.matrix.shape) else None
        runs = run_batch([(p, restart) for p in problems], init, self.seed)
        return [run.H for run in runs], self._unit(data) * np.array([r.objective for r in runs])

    def _predict(self, rows: Block, hidden: Any, Hs: list[Any]) -> Any:
        """Each H's loss on the hidden columns, with weights from the others."""
        beta, xp = self.whole.goal.beta, self.whole.data.matrix.device.xp
        seen = rows.take(np.flatnonzero(~hidden), 1)
        known, scored = seen.prepare(), rows.take(np.flatnonzero(hidden), 1).prepare()
        losses = np.zeros(len(Hs))
        if known is None or scored is None:
            return losses
        for i, H in enumerate(Hs):
            units = Units.of(known, H)
            V = np.ldexp(H, units.V).T
            penalty = units.penalty(seen.options["l1"][0], seen.options["l2"][0], beta, units.W)
            W = best_weights(known.matrix, xp.asarray(V[~hidden]), beta, penalty)[0]
            if beta <= 1:  # a row with nothing to go by is still not impossible
                W[~W.any(axis=1)] = SMOOTHING * W.mean(axis=0)
            W *= scored.found.scale / known.found.scale
            losses[i] = _loss(scored, W, xp.asarray(V[hidden]), beta)
        return losses * self._unit(scored)

    def _unit(self, part: Prepared) -> float:
        """The whole's loss for one unit of a part's."""
        whole = self.whole.data
        scale = (whole.found.scale / part.found.scale) ** self.whole.goal.beta
        return float(scale * part.weight / whole.weight)


def _smoothed(H: Any) -> Any:
    masses = H.sum(axis=1, keepdims=True)
    general = (H / np.where(masses > 0, masses, 1)).mean(axis=0)
    return H + SMOOTHING * masses * (general + SMOOTHING / H.shape[1])


def _loss(data: Prepared, W: Any, V: Any, beta: float) -> float:
    X = data.matrix
    if beta == 2:
        return frobenius_loss(X, W, V)
    return X.divergence(W, V, beta)
