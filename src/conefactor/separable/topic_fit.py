"""Topics as a ``Factorization`` with names, which can be saved, drawn and applied to new counts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from conefactor.arrays import Array
from conefactor.files.labelled import LabelledMatrix
from conefactor.fit import options
from conefactor.fit.factorize import factorize
from conefactor.fit.finish import reordered, size_order
from conefactor.kernels.runtime.threads import all_cores
from conefactor.matrix.prepare import prepare
from conefactor.results import Factorization
from conefactor.separable.anchor_words import as_shares
from conefactor.separable.fits import leaders
from conefactor.separable.polish import TOP
from conefactor.separable.topics import coherence, counts_of, find_topics, refitted


@dataclass(frozen=True, eq=False)
class TopicFit:
    """``counts`` ≈ W H over the words that the topics use: H is P(word | topic), and W tokens."""

    fit: Factorization
    counts: LabelledMatrix
    anchors: list[str]
    common: list[str]
    coherence: Array
    correlations: Array

    def top_documents(self, count: int) -> list[list[int]]:
        """For each topic, the documents with the largest share of it. Short ones count less."""
        lengths = self.fit.W.sum(axis=1)
        scores = self.fit.W.T / (lengths + np.median(lengths[lengths > 0]) / 2)
        return leaders(scores, count)


def topic_fit(
    matrix: LabelledMatrix,
    k: int,
    *,
    anchors: Sequence[Sequence[str]],
    keep_common: bool,
    seed: int,
) -> TopicFit:
    """Topics of counts whose columns have names: anchor topics, and then a KL fit from those."""
    words = np.array(matrix.column_names, dtype=object)
    with all_cores():
        X = counts_of(prepare(matrix, repeated=False))
        topics = find_topics(
            X,
            k,
            anchors=anchors,
            vocabulary=matrix.column_names,
            keep_common=keep_common,
            seed=options.seed(seed),
        )
        used = np.flatnonzero(topics.components.any(axis=0))
        counts = LabelledMatrix(
            X[:, used], matrix.row_names, tuple(words[used]), matrix.description
        )
        fit = factorize(counts, k, loss="kl", init=(None, topics.components[:, used]))
    tokens, H = fit.W * fit.H.sum(axis=1), as_shares(fit.H)
    over_all_words = np.zeros_like(topics.components)
    over_all_words[:, used] = H
    topics = refitted(topics, X, tokens, over_all_words, len(anchors))
    order = size_order(fit, len(anchors))
    recorded = {"method": "anchor topics", "loss": "kl", "keep_common": keep_common, "seed": seed}
    return TopicFit(
        reordered(replace(fit, W=tokens, H=H, options=recorded), order),
        counts,
        words[topics.anchors[order]].tolist(),
        words[topics.common].tolist(),
        coherence(counts.X, H[order], TOP),
        topics.correlations[np.ix_(order, order)],
    )
