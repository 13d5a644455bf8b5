"""Newton's method on one row of W, for any loss and any weights.

The row w lowers  sum_j u_j d(x_j, v_j·w) + linear·w + ridge·w²/2 + w bend wᵀ/2  over w >= 0. A step
minimises the quadratic model exactly, on the entries that are positive or want to grow, and a long
step is halved until the objective falls. The Hessian is kept while the model V w has hardly moved.
For least squares the quadratic model is the objective, and one step solves the row.

Lanes run across the row's entries, so each call is independent of every other row.
"""

from typing import NamedTuple

from conefactor.kernels.cpu.least_squares import row_vectors, solve_row, work_vectors
from conefactor.kernels.cpu.tiles import add_gram
from conefactor.kernels.runtime.elementary import sqrt
from conefactor.kernels.runtime.entry_loss import EntryLoss, weighted
from conefactor.kernels.runtime.jit import inlined, lean
from conefactor.kernels.runtime.memory import Pointer, after, numbers, release, scratch
from conefactor.kernels.runtime.simd import LANES, Vector, greatest, maximum, total, where_above

PANEL = 32  # vectors of entries that go into the Hessian at once
WARM_UP = 8  # multiplicative steps from a flat start, each far cheaper than Newton's
DAMPING = 1e-11  # of the Hessian's diagonal: it settles rows with fewer entries than unknowns
CLOSE = 1e-11  # a squared step this small beside w, in the Hessian's norm, is the last
SHORT = 0.2  # while no entry of the model moves by this share, the quadratic model is good
SHORTEST = 1e-9  # no shorter step gains more than a rounding error
SUFFICIENT = 1e-4  # of the descent that the slope promises, what a trial must gain
FLOOR = 1e-14  # the least model, relative to the entry, or for a zero to the row's largest
NEGLIGIBLE = 1e-6  # a KL start's entries with a smaller share of the row begin at zero
# A row with fewer entries than unknowns can be fitted exactly by huge numbers, which predict its
# gaps absurdly. A damped step is held back as if this many more average entries agreed with w.
ANCHORS = 0.5


class Space(NamedTuple):
    """One thread's scratch space. The caller fills the first six."""

    x: Pointer[Vector]  # the row's entries
    u: Pointer[Vector]  # their weights: zero past the end
    v: Pointer[Vector]  # for each vector of entries, k vectors of V
    w: Pointer[float]  # k numbers: the start, and then the answer
    linear: Pointer[float]  # with a unit denominator, V's weighted sums over the row are added
    bend: Pointer[float]  # k x k, if ``bent``
    ridge: Pointer[float]  # and k more for damping: zeros, or the mean squares of V's columns
    slope: Pointer[float]  # of the objective
    move: Pointer[float]  # the whole step
    y: Pointer[Vector]  # the model V w
    dy: Pointer[Vector]  # the curvature at each entry, and later the model's change
    panel: Pointer[Vector]
    sums: Pointer[Vector]
    gram: Pointer[Vector]
    free: Pointer[int]  # the entries of w that the Hessian covers
    bent: bool


class _Change(NamedTuple):
    """What a whole step does to the objective."""

    descent: float  # its fall, to first order
    slope: float  # of the penalties
    curve: float  # of the penalties


@lean
def make_space(entries: int, k: int, ridge: Pointer[float], bent: bool, zero: Vector) -> Space:
    count = entries // LANES + 1
    width = row_vectors(k)
    squares = (k + 1) * width + work_vectors(k)
    size = count * (k + 4) + PANEL * (k + 1) + 2 * k + squares + (6 + k * bent) * width
    x = scratch(zero, size)
    for t in range(size):
        x[t] = zero
    u, y, dy = after(x, count), after(x, 2 * count), after(x, 3 * count)
    v = after(x, 4 * count)
    panel = after(v, count * k)
    sums = after(panel, PANEL * (k + 1))
    gram = after(sums, 2 * k)
    w = numbers(after(gram, squares))
    linear, slope, move = after(w, k), after(w, 2 * k), after(w, 3 * k)
    free = scratch(k, 2 * k + 2)
    bend = after(w, 6 * k)
    return Space(x, u, v, w, linear, bend, ridge, slope, move, y, dy, panel, sums, gram, free, bent)


@lean
def release_space(space: Space) -> None:
    release(space.x)
    release(space.free)


@lean
def _combine(
    out: Pointer[Vector], v: Pointer[Vector], count: int, k: int, w: Pointer[float], zero: Vector
) -> None:
    """``out = V w`` at the row's entries."""
    for t in range(count):
        summed = zero
        for c in range(k):
            summed += w[c] * v[t * k + c]
        out[t] = summed


@inlined
def _floored(x: Vector, y: Vector, loss: EntryLoss, largest: float) -> Vector:
    return y if loss.quadratic else maximum(y, where_above(x, 0, x, largest) * FLOOR)


@lean
def _gradient(s: Space, count: int, k: int, loss: EntryLoss, largest: float, zero: Vector) -> None:
    """Sum each component's numerator and denominator, and leave the curvatures in ``dy``."""
    x, u, v, sums = s.x, s.u, s.v, s.sums
    for c in range(2 * k):
        sums[c] = zero
    for t in range(count):
        # The step starts from the floor too, or one that rises from below it would gain nothing.
        s.y[t] = y = _floored(x[t], s.y[t], loss, largest)
        numerator, denominator = loss.gradient_parts(x[t], y)
        s.dy[t] = weighted(loss.curvature(x[t], y), y, u[t])
        numerator, denominator = weighted(numerator, y, u[t]), weighted(denominator, y, u[t])
        for c in range(k):
            sums[c] += numerator * v[t * k + c]
        for c in range(0 if loss.unit_denominator else k):
            sums[k + c] += denominator * v[t * k + c]


@lean
def _hessian(s: Space, count: int, k: int, size: int, zero: Vector) -> None:
    """The Hessian in the first ``size`` of ``free``, as ``solve_row`` takes it."""
    even = size + size % 2
    stride = row_vectors(size) * LANES
    hessian = numbers(s.gram)
    for t in range(even * row_vectors(size)):
        s.gram[t] = zero
    entries = slack = zero
    for start in range(0, count, PANEL):
        runs = min(PANEL, count - start)
        for r in range(runs):
            root = sqrt(s.dy[start + r])
            entries += where_above(root, 0, 1, 0)
            slack += where_above(root, 0, 1 / s.dy[start + r], 0)
            s.panel[r * even + even - 1] = zero
            for a in range(size):
                s.panel[r * even + a] = root * s.v[(start + r) * k + s.free[a]]
        add_gram(hessian, stride, s.panel, runs, even, zero)
    # The harmonic mean, since where curvatures span decades the plain mean would stall the row.
    typical = ANCHORS * total(entries) / max(total(slack), 1e-300)
    for a in range(size):
        for b in range(a, size if s.bent else 0):
            hessian[a * stride + b] += s.bend[s.free[a] * k + s.free[b]]
        added = s.ridge[s.free[a]] + typical * s.ridge[k + s.free[a]]
        hessian[a * stride + a] = (hessian[a * stride + a] + added) * (1 + DAMPING)
        for b in range(a):
            hessian[a * stride + b] = hessian[b * stride + a]


@lean
def _divergence(
    s: Space, count: int, step: float, loss: EntryLoss, largest: float, zero: Vector
) -> float:
    lost = zero
    for t in range(count):
        y = _floored(s.x[t], s.y[t] + step * s.dy[t], loss, largest)
        if loss.unit_denominator:
            lost -= weighted(y, s.x[t], s.u[t])  # the sum of the model is in the linear term
        lost += weighted(loss.value(s.x[t], y), s.x[t], s.u[t])
    return total(lost)


@lean
def _step_length(
    s: Space, count: int, loss: EntryLoss, steep: bool, largest: float, whole: _Change, zero: Vector
) -> tuple[float, float]:
    """How much of the change ``dy`` to take, and the largest share by which the model then moves.

    The length is zero if no step gains more than a rounding error.
    """
    fall = rise = zero
    for t in range(count):
        counts = s.x[t] if loss.unit_denominator else s.u[t]
        share = where_above(counts, 0, s.dy[t] / maximum(s.y[t], s.x[t] * FLOOR), 0)
        rise = maximum(maximum(share, zero - share), rise)
        fall = maximum(where_above(s.x[t], 0, zero - share, 0), fall)
    moved = greatest(rise)
    if moved < SHORT:
        return 1.0, moved
    # No positive entry's model may lose over nine tenths of itself at once.
    step = 0.9 / max(greatest(fall), 0.9) if steep else 1.0
    before = _divergence(s, count, 0.0, loss, largest, zero)
    while step > SHORTEST:
        change = _divergence(s, count, step, loss, largest, zero) - before
        if change + step * (whole.slope + step * whole.curve) <= -SUFFICIENT * step * whole.descent:
            return step, moved
        step /= 2
    return 0.0, moved


@lean
def _begin(
    s: Space, count: int, k: int, loss: EntryLoss, cold: bool, fixed: int, zero: Vector
) -> float:
    """Drop the entries that V cannot reach, and choose a flat start if ``cold``.

    Gives the size of the row's entries; or zero if the row is done, since nothing makes it grow.
    """
    ones = s.slope
    for c in range(k):
        ones[c] = 1.0
    _combine(s.y, s.v, count, k, ones, zero)
    mass = flat = top = zero
    for t in range(count):
        s.u[t] = where_above(s.y[t], 0, s.u[t], 0)
        s.x[t] = where_above(s.u[t], 0, s.x[t], 0)
        mass += s.u[t] * s.x[t]
        flat += s.u[t] * s.y[t]
        top = maximum(top, s.x[t])
    largest = greatest(top)
    grows = largest > 0 or s.bent
    for c in range(fixed, k):
        grows |= s.linear[c] < 0
    if cold or not grows:
        level = total(mass) / total(flat) if largest > 0 and not loss.quadratic else 0.0
        for c in range(fixed, k):
            s.w[c] = level
    return largest if largest > 0 else 1.0 * grows


@inlined
def _drop_negligible(s: Space, k: int, fixed: int) -> None:
    """Zero the entries with a negligible share of the model's sum."""
    mass = 0.0
    for c in range(k):
        mass += s.w[c] * s.linear[c]
    for c in range(fixed, k):
        s.w[c] *= s.w[c] * s.linear[c] > NEGLIGIBLE * mass


@inlined
def _minimise_model(
    s: Space, k: int, size: int, z: Pointer[float], zero: Vector
) -> tuple[bool, float]:
    """Put the quadratic model's minimum in z; whether it is exact, and w's square in its norm."""
    stride = row_vectors(size) * LANES
    p = after(z, k)
    for a in range(size):
        z[a] = s.w[s.free[a]]
    norm = 0.0
    for a in range(size):
        product = 0.0
        for b in range(size):
            product += numbers(s.gram)[a * stride + b] * z[b]
        p[a] = product - s.slope[s.free[a]]
        norm += product * z[a]
    work = after(s.gram, (k + 1) * row_vectors(k))
    return solve_row(s.gram, p, z, size, work, after(s.free, k + 1), zero), norm


@lean
def _bent(s: Space, k: int, c: int, w: Pointer[float]) -> float:
    """Entry c of the penalties' curvature times w."""
    product = s.ridge[c] * w[c]
    for d in range(k * s.bent):
        product += s.bend[c * k + d] * w[d]
    return product


@inlined
def _direction(s: Space, k: int, size: int, z: Pointer[float]) -> _Change:
    """Fill ``move`` with the way from w to z."""
    for c in range(k):
        s.move[c] = 0.0
    descent = penalty_slope = penalty_curve = 0.0
    for a in range(size):
        c = s.free[a]
        s.move[c] = z[a] - s.w[c]
    for a in range(size):
        c = s.free[a]
        descent -= s.move[c] * s.slope[c]
        penalty_slope += s.move[c] * (s.linear[c] + _bent(s, k, c, s.w))
        penalty_curve += s.move[c] * _bent(s, k, c, s.move) / 2
    return _Change(descent, penalty_slope, penalty_curve)


@inlined
def _slopes(s: Space, k: int, fixed: int, warming: bool) -> int:
    """Fill ``slope``, with a multiplicative step if ``warming``; how many entries want to move."""
    wanted = 0
    for c in range(fixed, k):
        numerator = total(s.sums[c])
        denominator = total(s.sums[k + c]) + s.linear[c] + _bent(s, k, c, s.w)
        if warming:
            s.w[c] *= numerator / denominator if denominator > 0 else 0.0
        s.slope[c] = denominator - numerator
        wanted += s.w[c] > 0 or s.slope[c] < 0
    return wanted


@lean
def improve_row(
    s: Space,
    count: int,
    k: int,
    loss: EntryLoss,
    steep: bool,
    cold: bool,
    steps: int,
    fixed: int,
    zero: Vector,
) -> bool:
    """Take up to ``steps`` steps from ``s.w``, or from scratch if ``cold``; whether it converged.

    With a unit denominator, the row's zeros need not be among the ``count`` vectors of entries.
    """
    largest = _begin(s, count, k, loss, cold, fixed, zero)
    if largest == 0:
        return True
    z = after(s.move, k)  # room for 2 k numbers
    size = 0  # of the Hessian
    drift = SHORT  # how far the model has moved since the Hessian was made
    for turn in range(-WARM_UP if cold and not loss.quadratic else 0, steps):
        if turn == 0 and loss.unit_denominator and steps > 1 and not s.bent:
            _drop_negligible(s, k, fixed)
        if drift >= SHORT:
            _combine(s.y, s.v, count, k, s.w, zero)
        _gradient(s, count, k, loss, largest, zero)
        wanted = _slopes(s, k, fixed, turn < 0)
        if turn < 0:
            continue
        if wanted == 0:
            return True
        for a in range(size):
            wanted -= s.w[s.free[a]] > 0 or s.slope[s.free[a]] < 0
        if wanted or drift >= SHORT:
            size = 0
            for c in range(fixed, k):
                s.free[size] = c
                size += s.w[c] > 0 or s.slope[c] < 0
            _hessian(s, count, k, size, zero)
            drift = 0.0

        solved, norm = _minimise_model(s, k, size, z, zero)
        whole = _direction(s, k, size, z)
        done = whole.descent <= CLOSE * norm or (loss.quadratic and (cold or size == k - fixed))
        step = 1.0
        moved = SHORT
        if not done and not loss.quadratic:
            _combine(s.dy, s.v, count, k, s.move, zero)
            step, moved = _step_length(s, count, loss, steep, largest, whole, zero)
            for t in range(count):
                s.y[t] += step * s.dy[t]
        drift += moved
        for c in range(k):
            s.w[c] = max(0.0, s.w[c] + step * s.move[c])
        if done or step == 0:
            return solved
    return False
