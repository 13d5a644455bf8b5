"""Coordinate descent on every row of W, for any loss and any weights.

The row w lowers  sum_j u_j d(x_j, y_j) + linear·w + ridge·w²/2  with y = V w, one entry at a time
(Hsieh and Dhillon 2011). Let the entry's gradient be D - N, and its curvature h. Newton's step
g / h suits least squares, but a steep loss has a pole where some y_j is zero, so we take

    up by    (N - D) / h * N / D,
    down by  (D - N) / (h + r (D - N)),    where r is the largest v_j / y_j at a positive x_j.

For KL neither can pass the minimum. Both are exact for a single entry, so a zero comes back in one
step, and the model of a positive entry stays positive.

Lanes run across a group of rows. A row of a sparse matrix takes a segment of 1, 2, 4 or more lanes,
as its length calls for, so that short rows fill the vectors and long ones stay in the cache.
"""

from typing import NamedTuple

import numpy as np

from conefactor.arrays import Array, Floats, Integers
from conefactor.kernels.cpu.csr import Rows
from conefactor.kernels.cpu.row_solver import RowProblem
from conefactor.kernels.cpu.sparse_gradient import column_sums
from conefactor.kernels.cpu.sparse_product import row_major
from conefactor.kernels.runtime.blocks import BlockKernel, block_size, claim
from conefactor.kernels.runtime.entry_loss import EntryLoss, weighted
from conefactor.kernels.runtime.jit import inlined, lean
from conefactor.kernels.runtime.memory import (
    Pointer,
    after,
    first,
    first_index,
    gather_square,
    item,
    load,
    numbers,
    release,
    scratch,
    store,
)
from conefactor.kernels.runtime.simd import (
    REGISTER_BYTES,
    Vector,
    lane_numbers,
    lanes,
    maximum,
    segment_greatest,
    segment_total,
    total,
    where_above,
    zeros,
)

DEPTH = 24  # a row is spread over more lanes once it would take more vectors than this
KEPT = 1.001  # times r, so that no model loses all its digits in one step


class Group(NamedTuple):
    """One thread's scratch space, for a group of rows."""

    x: Pointer[Vector]  # their entries
    u: Pointer[Vector]  # the weights of those: zero past a row's end
    y: Pointer[Vector]
    w: Pointer[Vector]  # k vectors
    linear: Pointer[Vector]
    rows: Pointer[int]  # each lane's row


class Terms(NamedTuple):
    """What is the same for all groups."""

    k: int
    fixed: int
    floor: float
    steep: bool
    masked: bool
    measure: bool
    ridge: Pointer[float]


@lean
def _make_group(count: int, k: int, zero: Vector) -> Group:
    count += lanes(zero)
    x = scratch(zero, 3 * count + 2 * (k + lanes(zero)))
    w = after(x, 3 * count)
    linear = after(w, k + lanes(zero))
    return Group(x, after(x, count), after(x, 2 * count), w, linear, scratch(k, lanes(zero)))


@lean
def _gather(out: Pointer[Vector], stride: int, A: Array, rows: Pointer[int]) -> None:
    """``out[c * stride][lane] = A[rows[lane], c]``, and zeros up to a whole square."""
    for c in range(0, A.shape[1], lanes(out[0])):
        gather_square(A, rows, c, after(out, c * stride), stride)


@lean
def _read_rows(g: Group, W: Array, linear: Array, zero: Vector) -> None:
    _gather(g.w, 1, W, g.rows)
    if len(linear) > 1:
        _gather(g.linear, 1, linear, g.rows)
    else:
        for c in range(W.shape[1]):
            g.linear[c] = zero + item(linear, 0, c)


@lean
def _write_rows(g: Group, out: Array, count: int, segment: int, zero: Vector) -> None:
    for lane in range(0, count * segment, segment):
        for c in range(out.shape[1]):
            out[g.rows[lane], c] = numbers(g.w)[c * lanes(zero) + lane]


@inlined
def _step(
    w: Vector, numerator: Vector, denominator: Vector, curvature: Vector, ridge: float, pole: Vector
) -> Vector:
    """A loss that is not steep has a ``pole`` of zero, and gets Newton's step."""
    slope = denominator - numerator
    easing = where_above(pole * denominator, 0, denominator / numerator, 1)
    below = ridge + where_above(slope, 0, curvature + pole * slope * KEPT, curvature * easing)
    step = where_above(below, 0, (0 - slope) / below, where_above(0 - slope, 0, 0, 0 - w))
    return maximum(step, 0 - w)


@lean
def _descend(
    g: Group,
    count: int,
    v: Pointer[Vector] | Pointer[float],
    stride: int,
    segment: int,
    loss: EntryLoss,
    terms: Terms,
    zero: Vector,
) -> float:
    """One sweep. Component c is ``count`` items from ``v[c * stride]``. Gives the loss before it."""
    x, u, y, w = g.x, g.u, g.y, g.w
    floor = zero + terms.floor
    divergence = 0.0
    for t in range(count):
        y[t] = zero
    for c in range(0, terms.k, 2):
        one, two = after(v, c * stride), after(v, min(c + 1, terms.k - 1) * stride)
        second = w[c + 1] if c + 1 < terms.k else zero
        for t in range(count):
            y[t] += w[c] * one[t] + second * two[t]
    for start in range(0, count * terms.measure, 32):
        lost = zero
        for t in range(start, min(start + 32, count)):
            value = loss.value(x[t], maximum(y[t], floor))
            if loss.unit_denominator and not terms.masked:
                value -= y[t]
            lost += weighted(value, x[t], u[t])
        divergence += total(lost)

    step, moved = zero, v
    for c in range(terms.fixed, terms.k):
        own = after(v, c * stride)
        numerator = denominator = curvature = pole = zero
        if loss.unit_denominator and not terms.masked:
            for t in range(count):
                y[t] = model = maximum(y[t] + step * moved[t], floor)
                share = own[t] / model
                above = x[t] * share
                numerator += above
                curvature += above * share
                pole = where_above(x[t], 0, maximum(share, pole), pole)
        else:
            for t in range(count):
                y[t] = model = maximum(y[t] + step * moved[t], floor)
                above, below = loss.gradient_parts(x[t], model)
                reach = u[t] * own[t]
                numerator += above * reach
                denominator += below * reach
                curvature += loss.curvature(x[t], model) * reach * own[t]
                if not loss.quadratic:
                    pole = where_above(x[t], 0, maximum(own[t] * (1 / model), pole), pole)
            denominator = segment_total(denominator, segment)
        numerator = segment_total(numerator, segment) + maximum(0 - g.linear[c], 0)
        denominator += maximum(g.linear[c], 0) + terms.ridge[c] * w[c]
        curvature = segment_total(curvature, segment)
        pole = segment_greatest(pole, segment) if terms.steep else zero
        step = _step(w[c], numerator, denominator, curvature, terms.ridge[c], pole)
        w[c] += step
        moved = own
    return divergence


@lean
def _mask(g: Group, count: int) -> None:
    """NaN gets no weight, and an entry with no weight is zero."""
    for t in range(count):
        g.u[t] = where_above(g.x[t], -1, g.u[t], 0)
        g.x[t] = where_above(g.u[t], 0, g.x[t], 0)


@lean
def _read_entries(
    out: Pointer[Vector], A: Array, top: int, rows: Pointer[int], zero: Vector
) -> None:
    """``out[j][lane] = A[rows[lane], j]``, for rows that follow one another from ``top``."""
    if A.strides[1] == A.itemsize:
        _gather(out, 1, A, rows)
    else:
        for j in range(A.shape[1]):
            out[j] = load(A.T, j, top, zero)


@BlockKernel
def _dense(
    queue: Integers,
    X: Array,
    W: Array,
    loss: EntryLoss,
    scale: float,
    weights: Array,
    H: Array,
    linear: Array,
    ridge: Array,
    fixed: int,
    floor: float,
    steep: bool,
    masked: bool,
    measure: bool,
    out: Array,
    losses: Floats,
    rows: int,
) -> None:
    m, n = X.shape
    zero = zeros(W, REGISTER_BYTES)
    terms = Terms(W.shape[1], fixed, floor, steep, masked, measure, first(ridge))
    g = _make_group(n, terms.k, zero)
    for block in claim(queue):
        for top in range(block * rows, min(m, (block + 1) * rows), lanes(zero)):
            for lane in range(lanes(zero)):
                g.rows[lane] = min(top + lane, m - 1)
            _read_rows(g, W, linear, zero)
            _read_entries(g.x, X, top, g.rows, zero)
            if weights.size:
                _read_entries(g.u, weights, top, g.rows, zero)
            inside = where_above(lane_numbers(zero), m - top - 0.5, 0, 1)
            for t in range(n):
                g.x[t] *= scale
                g.u[t] = g.u[t] * inside if weights.size else inside
            _mask(g, n * masked)
            losses[block] += _descend(g, n, first(H), n, 1, loss, terms, zero)
            _write_rows(g, out, min(lanes(zero), m - top), 1, zero)
    release(g.x)
    release(g.rows)


class Groups(NamedTuple):
    """Group i is the rows ``order[starts[i] : starts[i + 1]]``, longest first.

    Each of them takes 2^shifts[i] lanes. Threads take the groups between two ``cuts`` at once.
    """

    order: Integers
    starts: Integers
    shifts: Integers
    cuts: Integers
    deepest: int

    @classmethod
    def of(cls, X: Rows) -> "Groups":
        width = REGISTER_BYTES // X.values.itemsize
        lengths = np.diff(X.starts)
        order = np.argsort(-lengths, kind="stable")
        lengths = lengths[order]
        shifts = np.searchsorted(DEPTH << np.arange(width.bit_length() - 1), lengths)
        place = np.arange(len(order)) - np.searchsorted(-shifts, -shifts)  # among rows of its shift
        starts = np.flatnonzero(place % (width >> shifts) == 0)
        depths = (lengths[starts] >> shifts[starts]) + 1
        work = np.cumsum(depths + 10)
        size = block_size(int(work[-1]), work[-1] * 16 * 300.0)
        cuts = np.append(
            np.unique(np.searchsorted(work, np.arange(0, work[-1], size))), len(starts)
        )
        return cls(order, np.append(starts, len(order)), shifts[starts], cuts, int(depths.max()))


@BlockKernel
def _sparse(
    queue: Integers,
    values: Array,
    W: Array,
    loss: EntryLoss,
    starts: Integers,
    columns: Integers,
    weights: Array,
    order: Integers,
    groups: Integers,
    shifts: Integers,
    cuts: Integers,
    deepest: int,
    V: Array,
    linear: Array,
    ridge: Array,
    fixed: int,
    floor: float,
    steep: bool,
    masked: bool,
    measure: bool,
    out: Array,
    losses: Floats,
) -> None:
    zero = zeros(W, REGISTER_BYTES)
    width = lanes(zero)
    terms = Terms(W.shape[1], fixed, floor, steep, masked, measure, first(ridge))
    g = _make_group(deepest, terms.k, zero)
    v = scratch(zero, (deepest + 1) * (terms.k + width))
    where = scratch(width, deepest * width)
    x, u = numbers(g.x), numbers(g.u)
    for block in claim(queue):
        for group in range(cuts[block], cuts[block + 1]):
            top, size = groups[group], groups[group + 1] - groups[group]
            shift = shifts[group]
            segment = 1 << shift
            count = (starts[order[top] + 1] - starts[order[top]] + segment - 1) >> shift
            for lane in range(width):
                g.rows[lane] = order[top + min(lane >> shift, size - 1)]
            for t in range(count):
                g.x[t] = g.u[t] = zero
            for e in range(count * width):
                where[e] = 0
            for r in range(size):
                start = starts[order[top + r]]
                value, column = after(first(values), start), after(first_index(columns), start)
                for e in range(starts[order[top + r] + 1] - start):
                    place = (e >> shift) * width + (r << shift) + (e & (segment - 1))
                    x[place] = value[e]
                    u[place] = first(weights)[start + e] if weights.size else 1.0
                    where[place] = column[e]
            stride = count | 1  # an even one would crowd the components into few sets of the cache
            for t in range(count):
                _gather(after(v, t), stride, V, after(where, t * width))
            _read_rows(g, W, linear, zero)
            losses[block] += _descend(g, count, v, stride, segment, loss, terms, zero)
            _write_rows(g, out, size, segment, zero)
    release(g.x)
    release(g.rows)
    release(v)
    release(where)


def _terms(
    W: Array, V: Array, problem: RowProblem, complete: bool, measure: bool
) -> tuple[object, ...]:
    """The kernels' arguments from ``linear`` to ``measure``."""
    by_sums = complete and problem.loss.unit_denominator
    linear = problem.linear + column_sums(V) if by_sums else problem.linear
    floor = 0.0 if problem.loss.quadratic else 1e-18 if W.itemsize == 4 else 1e-75
    arrays = np.ascontiguousarray(linear, W.dtype), problem.ridge.astype(W.dtype)
    return *arrays, problem.fixed, floor, problem.steep, not complete, measure


def _divergence(losses: Floats, W: Array, V: Array, problem: RowProblem, complete: bool) -> float:
    by_sums = complete and problem.loss.unit_denominator
    return float(losses.sum() + (column_sums(W) @ column_sums(V) if by_sums else 0))


def descend_dense(
    X: Array,
    scale: float,
    weights: Array | None,
    complete: bool,
    W: Array,
    V: Array,
    problem: RowProblem,
    measure: bool,
) -> tuple[Array, float]:
    """W after one sweep, and on request the divergence before it. Factors have one dtype."""
    m, n = X.shape
    work = m * (n + 16) * (W.shape[1] * 8 + problem.loss.cost)
    rows = block_size(m, work, 16)
    losses = np.zeros(-(-m // rows))
    W, out = row_major(W), np.empty(W.shape, W.dtype)
    weights = np.empty((0, 0), W.dtype) if weights is None else weights
    terms = _terms(W, V, problem, complete, measure)
    H = V.T.ravel()
    _dense(len(losses), work, X, W, problem.loss, scale, weights, H, *terms, out, losses, rows)
    return out, _divergence(losses, W, V, problem, complete) if measure else 0.0


def descend_sparse(
    X: Rows, groups: Groups, complete: bool, W: Array, V: Array, problem: RowProblem, measure: bool
) -> tuple[Array, float]:
    """As ``descend_dense``, over the stored entries; for KL they may be the ``complete`` matrix."""
    work = (len(X.values) + 16 * len(W)) * (W.shape[1] * 12 + 150)
    losses = np.zeros(len(groups.cuts) - 1)
    W, V, out = row_major(W), row_major(V), np.empty(W.shape, W.dtype)
    terms = _terms(W, V, problem, complete, measure)
    _sparse(len(losses), work, X.values, W, problem.loss, *X[1:], *groups, V, *terms, out, losses)
    return out, _divergence(losses, W, V, problem, complete) if measure else 0.0


@BlockKernel
def _overshoot(queue: Integers, best: Array, F: Array, momentum: float, size: int) -> None:
    zero = zeros(F, REGISTER_BYTES)
    for block in claim(queue):
        for j in range(block * size, min(F.shape[1], (block + 1) * size), lanes(zero)):
            b = load(best, 0, j, zero)
            store(best, 0, j, maximum(b + (b - load(F, 0, j, zero)) * momentum, b * 0.5))


def overshoot(best: Array, F: Array, momentum: float) -> Array:
    """``max(best + momentum (best - F), best / 2)``, written over ``best``, which is row-major."""
    size = block_size(F.size, F.size * 20.0, 64)
    _overshoot(
        -(-F.size // size), F.size * 20.0, best.reshape(1, -1), F.reshape(1, -1), momentum, size
    )
    return best
