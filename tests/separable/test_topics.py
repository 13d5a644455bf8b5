import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from scipy.optimize import linear_sum_assignment

from conefactor import AnchorTopics, InputError
from conefactor.separable import polish
from conefactor.separable.cooccurrence import Cooccurrence, rectified

K, N = 4, 120
WORDS = [f"w{j}" for j in range(N)]


def planted(alpha=(0.2,) * K, m=1500):
    """Counts, topics and each document's mix. Word c is the anchor of topic c."""
    rng = np.random.default_rng(0)
    topics = rng.dirichlet(np.full(N, 0.3), K) + 0.002
    topics[:, :K] = 0.1 * np.eye(K)
    topics /= topics.sum(axis=1, keepdims=True)
    mixes = rng.dirichlet(alpha, m)
    return rng.multinomial(rng.integers(40, 160, m), mixes @ topics), topics, mixes


X, TOPICS, MIXES = planted()


def matched(found, truth):
    """For each true topic the found one, and the mean distance between them."""
    distances = np.abs(truth[:, None] - found).sum(axis=2)
    pairs = linear_sum_assignment(distances)
    return pairs[1], distances[pairs].mean()


@pytest.mark.parametrize("steps", [0, 30])
@pytest.mark.parametrize("store", [np.asarray, scipy.sparse.csr_array, scipy.sparse.csc_array])
def test_planted_topics_come_back(store, steps):
    model = AnchorTopics(K, polish=steps).fit(store(X))
    order, distance = matched(model.components_, TOPICS)
    assert distance < 0.1
    assert model.anchors_[order].tolist() == [0, 1, 2, 3]
    np.testing.assert_allclose(model.components_.sum(axis=1), 1)
    mixes = model.transform(store(X))
    np.testing.assert_allclose(mixes.sum(axis=1), 1)
    assert np.abs(mixes[:, order] - MIXES).mean() < 0.05
    assert (np.diff(model.topic_shares_) <= 0).all()


def test_weights_that_are_not_counts_give_the_same_topics():
    assert matched(AnchorTopics(K).fit(X / 137.0).components_, TOPICS)[1] < 0.12


def test_the_operator_is_the_share_of_pairs_of_tokens():
    counts = X[:50, :12]
    C = sum((np.outer(x, x) - np.diag(x)) / (x.sum() - 1) for x in counts if x.sum() > 1)
    C /= C.sum()
    operator = Cooccurrence(scipy.sparse.csr_array(counts * 1.0), integral=True)
    np.testing.assert_allclose(operator.frequencies, C.sum(axis=1))
    roots = np.sqrt(operator.frequencies)
    np.testing.assert_allclose(operator.matmul(np.eye(12)) * np.outer(roots, roots), C, atol=1e-14)


def test_rectifying_shrinks_the_negative_entries(monkeypatch):
    blocks = np.kron(np.eye(K), np.full(10, 0.3))[np.arange(200) % K] + 0.004
    counts = scipy.sparse.csr_array(np.random.default_rng(0).poisson(blocks) * 1.0)
    negative = []
    for rounds in (4, 0):
        monkeypatch.setattr("conefactor.separable.cooccurrence.ROUNDS", rounds)
        Q, values = rectified(Cooccurrence(counts, integral=True), K + 2, np.random.default_rng(0))
        assert values.min() > 0
        negative.append(np.linalg.norm(np.minimum(Q * values @ Q.T, 0)))
    assert negative[0] < negative[1] / 2


def test_no_matrix_of_words_by_words_is_formed():
    n = 30_000
    wide = scipy.sparse.hstack((X, scipy.sparse.random_array((1500, n), density=1e-3, rng=0) > 0))
    AnchorTopics(K).fit(X)  # compiles
    for steps in (0, 30):
        tracemalloc.start()
        AnchorTopics(K, polish=steps).fit(wide)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 1500 * n  # a byte for each entry


def test_common_words_are_set_aside_unless_kept():
    filler = np.random.default_rng(1).poisson(X.sum(axis=1)[:, None] * [0.4, 0.2])
    padded, words = np.hstack((X, filler)), [*WORDS, "the", "of"]
    model = AnchorTopics(K).fit(padded, vocabulary=words)
    assert model.common_words_[:2].tolist() == [N, N + 1]
    assert matched(model.components_[:, :N], TOPICS)[1] < 0.12
    kept = AnchorTopics(K, keep_common=True).fit(padded, vocabulary=words)
    assert kept.top_words(2) == [["the", "of"]] * K


@pytest.mark.parametrize("anchors", [["w3", "W1"], [3, 1], [["w3"], [1]], np.array([3, 1])])
def test_chosen_anchors_give_the_first_topics(anchors):
    model = AnchorTopics(K, anchors=anchors).fit(pd.DataFrame(X, columns=WORDS))
    assert model.anchors_[:2].tolist() == [3, 1]
    order, distance = matched(model.components_, TOPICS)
    assert (order[3], order[1]) == (0, 1)
    assert distance < 0.1


def test_a_group_of_anchors_belongs_to_one_topic():
    model = AnchorTopics(3, anchors=[[0, 1]]).fit(X)
    assert model.components_[0, :2].min() > 1e4 * model.components_[1:, :2].max()


def test_correlations_follow_the_mixes():
    rng = np.random.default_rng(0)
    mixes = np.repeat(rng.dirichlet([0.2, 0.2], 1500), 2, axis=1) * rng.gamma(2, 1, (1500, K))
    mixes /= mixes.sum(axis=1, keepdims=True)
    model = AnchorTopics(K).fit(rng.multinomial(300, mixes @ TOPICS))
    order = matched(model.components_, TOPICS)[0]
    found = model.topic_correlations_[np.ix_(order, order)]
    np.testing.assert_allclose(found, np.corrcoef(mixes.T), atol=0.15)


def test_coherence_is_npmi():
    model, present = AnchorTopics(K).fit(X), X > 0
    for score, (a, b) in zip(model.coherence(X, 2), model.top_words(2), strict=True):
        both = (present[:, a] & present[:, b]).mean()
        expected = np.log(both / present[:, a].mean() / present[:, b].mean()) / -np.log(both)
        assert score == pytest.approx(expected)
    assert model.coherence(np.eye(N)).tolist() == [-1] * K
    assert model.coherence(np.ones((3, N))).tolist() == [1] * K


def test_an_empty_document_gets_the_topics_shares():
    model = AnchorTopics(K).fit(X)
    np.testing.assert_allclose(model.transform(np.zeros((1, N)))[0], model.topic_shares_)


def test_twins_are_merged_and_the_largest_topic_is_split():
    blocks = np.kron(np.eye(5), np.ones((4, 1)))
    masses = blocks @ np.array(
        [[1, 1, 0, 0, 0], [0, 0, 1, 0, 0], [0, 0, 0, 1, 0], *[[0, 0, 0, 0, 3]] * 2]
    )
    before = masses.sum(axis=1)
    state = polish.Polished(np.ones((3, 5)), masses, 0)
    assert polish.replace_twins(state, np.arange(20), blocks, 0) == [1, 4]
    np.testing.assert_allclose(masses.sum(axis=1), before)
    assert sorted(masses.argmax(axis=0) // 4) == [0, 1, 2, 3, 4]


@pytest.mark.parametrize(
    ("model", "counts", "message"),
    [
        (AnchorTopics(2), np.zeros((5, 5)), "no usable words"),
        (AnchorTopics(2), np.eye(5), "no usable words"),
        (AnchorTopics(3), [[1, 2, 0, 0], [2, 4, 0, 0], [0, 0, 1, 1]], "at most 2 anchor words"),
        (AnchorTopics(9), X[:, :5], "at most 5 anchor words"),
        (AnchorTopics(2, anchors=["w1"]), X, "Give a vocabulary"),
        (AnchorTopics(2, anchors=["ww11"]), pd.DataFrame(X, columns=WORDS), "like it: w11"),
        (AnchorTopics(2, anchors=[N]), X, "from 0 to 119"),
        (AnchorTopics(2, anchors=[1, 1]), X, "twice"),
        (AnchorTopics(2, anchors=[0, 1, 2]), X, "Raise k"),
        (AnchorTopics(2, anchors="w1"), X, "a list"),
        (AnchorTopics(2, anchors=[0]), X * (np.arange(N) > 0), "in no document"),
        (AnchorTopics(2, polish=-1), X, "polish"),
    ],
)
def test_bad_input_is_named(model, counts, message):
    with pytest.raises(InputError, match=message):
        model.fit(counts)
