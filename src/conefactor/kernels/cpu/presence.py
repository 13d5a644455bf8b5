"""Draws from the posterior of one row's weights, each of which is absent or has a prior amount.

A move changes one weight and shifts the other present ones to make up for it, along the direction
d = e_c - G⁻¹ g_c in which a quadratic model of the loss rises least. So similar components trade
places freely, and a move can add or drop one. Its proposal is zero, or a draw from that model or
from the prior. It is accepted by the model first, and then by the loss itself (delayed acceptance,
Christen and Fox 2005), so the draws are exact, and most moves never touch the row's entries.
"""

import math
from typing import NamedTuple

import numpy as np

from conefactor.arrays import Floats, Integers
from conefactor.kernels.runtime.blocks import BlockKernel, block_size, claim
from conefactor.kernels.runtime.entry_loss import EntryLoss
from conefactor.kernels.runtime.jit import lean
from conefactor.kernels.runtime.memory import Pointer, after, item, load, release, scratch
from conefactor.kernels.runtime.simd import LANES, VECTOR_BYTES, Vector, total, zeros

FROM_PRIOR = 0.25  # of the proposals
HOPELESS = -9.0  # log odds below which an absent component is not even proposed
SURE = 6.0  # the most that a proposal's log odds may be
FLOOR = 1e-6  # of the point at which the loss is modelled: added to the fitted value


class _Chain(NamedTuple):
    """One row's state. The first ``counts[0]`` of ``present`` are the components with a weight."""

    w: Pointer[float]
    present: Pointer[int]
    counts: Pointer[int]  # and the state of the random numbers
    target: Pointer[float]  # the model is w G w / 2 - target·w
    diagonal: Pointer[float]  # of G
    gram: Pointer[float]  # those of G's rows that are ``known``
    known: Pointer[int]
    inverse: Pointer[float]  # of G's part for the present components
    direction: Pointer[float]
    odds: Pointer[float]  # the prior: log odds of presence, and the log amount's centre and spread
    centre: Pointer[float]
    spread: Pointer[float]
    x: Pointer[Vector]
    weight: Pointer[Vector]
    precision: Pointer[Vector]
    y: Pointer[Vector]  # the fitted values, and after them a move's
    loss: Pointer[float]  # at y


@lean
def _uniform(s: _Chain) -> float:
    """From 0 to 1, by SplitMix64."""
    s.counts[1] += -0x61C8864680B583EB
    z = np.uint64(s.counts[1])
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return (float((z ^ (z >> np.uint64(31))) >> np.uint64(11)) + 0.5) / 2.0**53


@lean
def _student(s: _Chain) -> float:
    """Student's t with 4 degrees of freedom, by its quantile function."""
    p = _uniform(s)
    root = math.sqrt(4 * p * (1 - p))
    size = 2 * math.sqrt(max(math.cos(math.acos(root) / 3) / root - 1, 0.0))
    return size if p > 0.5 else -size


@lean
def _density(z: float) -> float:
    """That of ``_student``."""
    base = 1 + z * z / 4
    return 0.375 / (base * base * math.sqrt(base))


@lean
def _slab(s: _Chain, c: int, amount: float) -> float:
    """The prior density of a present component's weight."""
    return _density((math.log(amount) - s.centre[c]) / s.spread[c]) / (s.spread[c] * amount)


@lean
def _aim(s: _Chain, c: int, k: int) -> float:
    """Set the direction for a component that is not in the inverse, and give its curvature."""
    curvature = s.diagonal[c]
    for a in range(s.counts[0]):
        summed = 0.0
        for b in range(s.counts[0]):
            summed -= s.inverse[a * k + b] * s.gram[s.present[b] * k + c]
        s.direction[a] = summed
        curvature += summed * s.gram[s.present[a] * k + c]
    return max(curvature, 1e-13 * s.diagonal[c])


@lean
def _add(s: _Chain, c: int, curvature: float, H: Floats, zero: Vector) -> None:
    """Put the component into the inverse, after ``_aim``."""
    k, last = len(H), s.counts[0]
    for d in range(0 if s.known[c] else k):
        summed = zero
        for t in range((H.shape[1] + LANES - 1) // LANES):
            summed += s.precision[t] * load(H, c, t * LANES, zero) * load(H, d, t * LANES, zero)
        s.gram[c * k + d] = total(summed)
    s.known[c] = 1
    s.direction[last] = 1.0
    for a in range(last + 1):
        s.inverse[a * k + last] = s.inverse[last * k + a] = 0.0
    for a in range(last + 1):
        for b in range(last + 1):
            s.inverse[a * k + b] += s.direction[a] * s.direction[b] / curvature
    s.present[last] = c
    s.counts[0] += 1


@lean
def _remove(s: _Chain, c: int, k: int) -> None:
    """Take the component out of the inverse. The last one takes its place."""
    last = s.counts[0] - 1
    place = 0
    while s.present[place] != c:
        place += 1
    for a in range(last + 1):
        s.direction[a] = s.inverse[place * k + a]
    for a in range(last + 1):
        for b in range(last + 1):
            s.inverse[a * k + b] -= s.direction[a] * s.direction[b] / s.direction[place]
    for a in range(last + 1):
        s.inverse[place * k + a] = s.inverse[last * k + a]
    for a in range(last + 1):
        s.inverse[a * k + place] = s.inverse[a * k + last]
    s.present[place] = s.present[last]
    s.counts[0] = last


@lean
def _excess(s: _Chain, c: int, t: float, best: float, curvature: float, odds: float) -> float:
    """The logarithm of the posterior over the proposal, for the weight t alone."""
    if t == 0:
        return 0.0
    slab, root = _slab(s, c, t), math.sqrt(curvature)
    centre = max(best, 0.0)
    folded = _density((t - centre) * root) + _density((t + centre) * root)
    proposal = FROM_PRIOR * slab + (1 - FROM_PRIOR) * root * folded
    return s.odds[c] - odds + math.log(slab / proposal) + curvature * t * (best - t / 2)


@lean
def _loss_after(s: _Chain, c: int, step: float, H: Floats, loss: EntryLoss, zero: Vector) -> float:
    """The loss after a step along the direction, whose fitted values are kept after y."""
    count = (H.shape[1] + LANES - 1) // LANES
    summed = zero
    for t in range(count):
        change = load(H, c, t * LANES, zero)
        for a in range(s.counts[0]):
            change += s.direction[a] * load(H, s.present[a], t * LANES, zero)
        s.y[count + t] = s.y[t] + step * change
        summed += s.weight[t] * loss.value(s.x[t], s.y[count + t])
    return total(summed)


@lean
def _move(s: _Chain, c: int, curvature: float, H: Floats, loss: EntryLoss, zero: Vector) -> None:
    """Propose another weight for the component, after ``_aim``."""
    now = s.w[c]
    pull = s.target[c]
    for a in range(s.counts[0]):
        pull += s.direction[a] * s.target[s.present[a]]
    best, width = pull / curvature, 1 / math.sqrt(curvature)
    # The proposal's odds are the posterior's, roughly, and do not depend on the present weight.
    likely = min(max(best, 0.0) + width / 2, 1e300)
    gain = best * abs(best) * curvature / 2 if best > 0 else -math.log1p(-best / width)
    odds = s.odds[c] + gain + math.log(min(2.5 * width * _slab(s, c, likely), 1.0) + 1e-3)
    if odds < HOPELESS and now == 0:
        return
    odds = min(max(odds, HOPELESS), SURE)
    t = 0.0
    if _uniform(s) * (1 + math.exp(-odds)) < 1:
        z = _student(s)
        by_prior = _uniform(s) < FROM_PRIOR
        t = math.exp(s.centre[c] + s.spread[c] * z) if by_prior else abs(max(best, 0.0) + width * z)
    if t == now:
        return
    step = t - now
    priors = 1.0
    for a in range(s.counts[0]):
        other = s.present[a]
        moved = s.w[other] + step * s.direction[a]
        if moved <= 0:
            return
        priors *= _slab(s, other, moved) / _slab(s, other, s.w[other])
    ratio = _excess(s, c, t, best, curvature, odds) - _excess(s, c, now, best, curvature, odds)
    if not _uniform(s) < priors * math.exp(ratio):
        return
    if not loss.quadratic:
        value = _loss_after(s, c, step, H, loss, zero)
        modelled = curvature * step * ((t + now) / 2 - best)
        if not _uniform(s) < math.exp(modelled - (value - s.loss[0])):
            return
        s.loss[0] = value
        count = (H.shape[1] + LANES - 1) // LANES
        for e in range(count):
            s.y[e] = s.y[count + e]
    s.w[c] = t
    for a in range(s.counts[0]):
        s.w[s.present[a]] += step * s.direction[a]


@lean
def _model(
    s: _Chain, i: int, X: Floats, Y: Floats, P: Floats, H: Floats, loss: EntryLoss, zero: Vector
) -> None:
    """Take up row i, and model its loss about Y."""
    count = (H.shape[1] + LANES - 1) // LANES
    size = 1e-100
    for t in range(count):
        about = load(Y, i, t * LANES, zero) + 1e-60
        s.x[t], s.precision[t] = load(X, i, t * LANES, zero), load(P, i, t * LANES, zero)
        s.weight[t] = s.precision[t] / loss.curvature(about, about)
        numerator, denominator = loss.gradient_parts(s.x[t], about)
        s.y[count + t] = s.precision[t] * about + s.weight[t] * (numerator - denominator)
        s.y[t] = about * FLOOR
        size += total(about)
    for c in range(len(H)):
        target = square = zero
        for t in range(count):
            h = load(H, c, t * LANES, zero)
            target += h * s.y[count + t]
            square += h * h * s.precision[t]
            s.y[t] += s.w[c] * h
        s.target[c] = total(target)
        s.diagonal[c] = total(square) + 0.01 / (size * size)  # for components that are not seen
        s.known[c] = 0
    s.counts[0] = 0
    s.loss[0] = _loss_after(s, 0, 0.0, H, loss, zero)


@BlockKernel
def _sample(
    queue: Integers,
    X: Floats,
    H: Floats,
    loss: EntryLoss,
    Y: Floats,
    P: Floats,
    priors: Floats,
    W: Floats,
    draws: Floats,
    seeds: Integers,
    burn: int,
    size: int,
) -> None:
    k = len(H)
    zero = zeros(H, VECTOR_BYTES)
    count = (H.shape[1] + LANES - 1) // LANES
    x, w, present = scratch(zero, 5 * count), scratch(0.0, (2 * k + 8) * k), scratch(k, 2 * k + 2)
    s = _Chain(
        w,
        present,
        after(present, 2 * k),
        after(w, k),
        after(w, 2 * k),
        after(w, 8 * k),
        after(present, k),
        after(w, (k + 8) * k),
        after(w, 3 * k),
        after(w, 4 * k),
        after(w, 5 * k),
        after(w, 6 * k),
        x,
        after(x, count),
        after(x, 2 * count),
        after(x, 3 * count),
        after(w, 7 * k),
    )
    for block in claim(queue):
        for i in range(block * size, min((block + 1) * size, len(X))):
            s.counts[1] = seeds[i]
            for c in range(k):
                s.w[c] = item(W, i, c)
            for c in range(3 * k):
                s.odds[c] = item(priors, i, c)
            _model(s, i, X, Y, P, H, loss, zero)
            for sweep in range(-burn, draws.shape[1] // k):
                if (sweep + burn) % 16 == 0:  # rounding errors gather in the inverse
                    s.counts[0] = 0
                    for c in range(k):
                        if s.w[c]:
                            _add(s, c, _aim(s, c, k), H, zero)
                for c in range(k):
                    if s.w[c]:
                        _remove(s, c, k)
                    elif s.odds[c] == -math.inf:
                        continue
                    curvature = _aim(s, c, k)
                    _move(s, c, curvature, H, loss, zero)
                    if s.w[c]:
                        _add(s, c, curvature, H, zero)
                for c in range(k if sweep >= 0 else 0):
                    draws[i, sweep * k + c] = s.w[c]
            for c in range(k):
                W[i, c] = s.w[c]
    release(x)
    release(w)
    release(present)


def sample(
    X: Floats,
    H: Floats,
    loss: EntryLoss,
    about: Floats,
    precisions: Floats,
    priors: Floats,
    W: Floats,
    rng: np.random.Generator,
    burn: int,
    count: int,
) -> Floats:
    """Rows x ``count`` x k draws, which follow ``burn`` others. W holds the first and the last.

    Each entry's loss is weighted to have this precision where its fitted value is ``about``. A
    row's ``priors`` are k log odds of presence, then k centres and k spreads of the log weight,
    which follows Student's t. All arrays are contiguous.
    """
    m, k = W.shape
    draws = np.empty((m, count * k))
    work = m * (burn + count) * (5e3 * k + 500.0 * X.shape[1])
    size = block_size(m, work)
    seeds = rng.integers(2**63, size=m)
    _sample(-(-m // size), work, X, H, loss, about, precisions, priors, W, draws, seeds, burn, size)
    return draws.reshape(m, count, k)
