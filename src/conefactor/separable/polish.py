"""From anchor topics to topics that a reader would keep.

On real text, anchor topics come out much alike, for three reasons. Second moments are noisy, which
a few steps on the KL loss mend. The most frequent words belong to every topic, so those are set
aside. And text that is pasted into many documents takes up several anchors, so twin topics are
merged, and the largest are split to make up the number.

Topics are held as masses: words x topics, the number of each word's tokens that each topic has.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from conefactor.arrays import Array, Booleans, Integers
from conefactor.fit.loop import iterate
from conefactor.fit.precision import SINGLE
from conefactor.fit.rules import Rules
from conefactor.fit.rules.mu import MU
from conefactor.fit.stopping import Stopping
from conefactor.kernels.device import CPU
from conefactor.matrix.storage.base import Matrix
from conefactor.model import KL, FactorModel, Factors
from conefactor.separable.anchor_words import as_shares
from conefactor.separable.fits import remade

LONG = 0.95  # documents beyond this quantile of length count no more than one at it
# Of the information that an anchor has about the topic, what a frequent word needs to be kept. A
# word that is even over half of 20 topics has 0.23.
TELLING = 0.16
TOP = 10  # the words of a topic that a reader looks at
TWINS = 0.8  # a cosine above this makes two topics one
TOL = 1e-3  # a smaller one takes twice the steps, for no gain in coherence


class _KeepingZeros(MU):
    lift = 0  # a word that was given as one topic's anchor stays out of the others


class Polished(NamedTuple):
    """The tokens that each topic has, of each document and of each word."""

    documents: Array
    masses: Array
    steps: int


def top_words(components: Array, count: int) -> Integers:
    """For each row, the columns of its largest entries, largest first."""
    count = min(count, components.shape[1])
    top = np.sort(np.argpartition(-components, count - 1, axis=1)[:, :count], axis=1)
    order = np.argsort(-np.take_along_axis(components, top, axis=1), axis=1, kind="stable")
    return np.take_along_axis(top, order, axis=1)


def set_aside(masses: Array, suspects: Integers) -> None:
    """Zero the suspects that say little about the topic."""
    shares = masses.sum(axis=0) / masses.sum() + 1e-30
    posteriors = as_shares(masses[suspects] + 1e-30)
    information = (posteriors * np.log(posteriors / shares)).sum(axis=1)
    masses[suspects[information < TELLING * -(shares @ np.log(shares))]] = 0


def set_aside_crowding(masses: Array, suspects: Integers) -> None:
    """Zero the suspects that are among the top words of many topics."""
    lists = np.bincount(top_words(masses.T, TOP).ravel(), minlength=len(masses))
    masses[suspects[lists[suspects] >= max(5, masses.shape[1] / 3)]] = 0


def evened(counts: csr_array, used: Booleans) -> Matrix:
    """The counts of the words in use, with the longest documents scaled down."""
    lengths = counts @ used
    limit = np.quantile(lengths[lengths > 0], LONG)
    values = np.repeat(limit / np.maximum(lengths, limit), np.diff(counts.indptr))
    values *= counts.data * used[counts.indices]
    parts = values, counts.indices.copy(), counts.indptr.copy()
    kept = csr_array(parts, counts.shape)
    kept.eliminate_zeros()
    return remade(kept)[0]


def begun(X: Matrix, masses: Array) -> Polished:
    """Each token is shared among the topics as its word is."""
    return Polished(X.matmul(as_shares(masses).astype(np.float32)).astype(np.float64), masses, 0)


def stepped(X: Matrix, state: Polished, steps: int) -> Polished:
    """After so many multiplicative steps, or fewer if they gain little."""
    W, masses, done = state
    start = Factors(np.maximum(W, 1e-16), np.maximum(masses / masses.sum(axis=0), 1e-16))
    limits = Stopping(TOL, steps + 1, 0, rough=True)  # the loop's first iteration moves only W
    rule = _KeepingZeros(CPU, KL, FactorModel())
    run = iterate(X, start, Rules(rule, rule), limits, [SINGLE])
    W = run.W.astype(np.float64)
    V = run.V * masses.any(axis=1, keepdims=True).astype(np.float64)
    return Polished(W * V.sum(axis=0), V * W.sum(axis=0), done + len(run.history) - 1)


def _twins(masses: Array, first: int) -> tuple[int, int] | None:
    """Two topics that are much more alike than most, the second at least number ``first``."""
    gram = masses.T @ masses
    k = masses.shape[1]
    lengths = np.sqrt(gram.diagonal()) + 1e-150
    cosines = np.triu(gram / np.outer(lengths, lengths), 1)
    if k < 4 or np.median(cosines[np.triu_indices(k, 1)]) > TWINS / 3:
        return None
    cosines[:, :first] = 0
    return divmod(int(cosines.argmax()), k) if cosines.max() > TWINS else None


def replace_twins(state: Polished, core: Integers, places: Array, first: int) -> list[int]:
    """Merge twins and split large topics, in place, from number ``first`` on. Gives those split.

    A topic is split across the direction in which its core words' places vary most.
    """
    W, masses, _ = state
    sizes = masses.sum(axis=0)
    changed: list[int] = []
    sizes[:first] = 0
    while (pair := _twins(masses[core], first)) and pair[1] not in changed:
        kept, spare = pair
        sizes[[kept, spare]] = 0
        if not sizes[largest := int(sizes.argmax())]:
            break
        weights = masses[core, largest] / masses[core, largest].sum()
        centred = places - weights @ places
        values, vectors = np.linalg.eigh(centred.T @ (weights[:, None] * centred))
        side = np.full(len(masses), 0.5)
        side[core] += 0.45 * np.tanh(2 * centred @ vectors[:, -1] / np.sqrt(values[-1] + 1e-300))
        for F, share in ((W, 0.5), (masses, side)):
            F[:, kept] += F[:, spare]
            F[:, spare] = share * F[:, largest]
            F[:, largest] *= 1 - share
        sizes[largest] = 0
        changed += [spare, largest]
    return changed
