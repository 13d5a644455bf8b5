"""Newton's method on one row of W, for any loss and any weights.

The row w lowers  sum_j u_j d(x_j, v_j·w) + linear·w + ridge·w²/2  over w >= 0. A step minimises
the quadratic model exactly, on the entries that are positive or want to grow, and a long step is
halved until the objective falls. The Hessian is kept while the model V w has hardly moved. For
least squares the quadratic model is the objective, and one step solves the row.

Lanes run across the row's entries, so each call is independent of every other row.
"""

from typing import NamedTuple

from conefactor.kernels.cpu.least_squares import LANES, row_vectors, solve_row, work_vectors
from conefactor.kernels.cpu.tiles import add_gram
from conefactor.kernels.runtime.elementary import sqrt
from conefactor.kernels.runtime.entry_loss import EntryLoss, weighted
from conefactor.kernels.runtime.jit import inlined, lean
from conefactor.kernels.runtime.memory import Pointer, after, numbers, release, scratch
from conefactor.kernels.runtime.simd import Vector, greatest, maximum, total, where_above

PANEL = 32  # vectors of entries that go into the Hessian at once
WARM_UP = 8  # multiplicative steps from a flat start, each far cheaper than Newton's
DAMPING = 1e-11  # of the Hessian's diagonal: it settles rows with fewer entries than unknowns
CLOSE = 1e-11  # a squared step this small beside w, in the Hessian's norm, is the last
SHORT = 0.2  # while no entry of the model moves by this share, the quadratic model is good
FLOOR = 1e-14  # the least model, relative to the entry, or for a zero to the row's largest
NEGLIGIBLE = 1e-6  # a KL start's entries with a smaller share of the row begin at zero
# A row with fewer entries than unknowns can be fitted exactly by huge numbers, which predict its
# gaps absurdly. A damped step is held back as if this many more average entries agreed with w.
ANCHORS = 0.5


class Space(NamedTuple):
    """One thread's scratch space. The caller fills the first four."""

    x: Pointer[Vector]  # the row's entries
    u: Pointer[Vector]  # their weights: zero past the end
    v: Pointer[Vector]  # for each vector of entries, k vectors of V
    w: Pointer[float]  # k numbers: the start, then the answer; k each of slope, p, z, move follow
    y: Pointer[Vector]  # the model V w
    dy: Pointer[Vector]  # the curvature at each entry, and later the model's change
    panel: Pointer[Vector]
    sums: Pointer[Vector]
    gram: Pointer[Vector]
    indices: Pointer[int]


class _Change(NamedTuple):
    """What a whole step does to the objective."""

    descent: float  # its fall, to first order
    slope: float  # of the penalties
    curve: float  # of the penalties


@lean
def make_space(entries: int, k: int, zero: Vector) -> Space:
    count = entries // LANES + 1
    width = row_vectors(k)
    squares = (k + 1) * width + work_vectors(k)
    size = count * (k + 4) + PANEL * (k + 1) + 2 * k + squares + 5 * width
    x = scratch(zero, size)
    for t in range(size):
        x[t] = zero
    u, y, dy = after(x, count), after(x, 2 * count), after(x, 3 * count)
    v = after(x, 4 * count)
    panel = after(v, count * k)
    sums = after(panel, PANEL * (k + 1))
    gram = after(sums, 2 * k)
    w = numbers(after(gram, squares))
    return Space(x, u, v, w, y, dy, panel, sums, gram, scratch(k, 2 * k + 2))


@lean
def release_space(space: Space) -> None:
    release(space.x)
    release(space.indices)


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
        y = _floored(x[t], s.y[t], loss, largest)
        numerator, denominator = loss.gradient_parts(x[t], y)
        s.dy[t] = weighted(loss.curvature(x[t], y), y, u[t])
        numerator, denominator = weighted(numerator, y, u[t]), weighted(denominator, y, u[t])
        for c in range(k):
            sums[c] += numerator * v[t * k + c]
        for c in range(0 if loss.unit_denominator else k):
            sums[k + c] += denominator * v[t * k + c]


@lean
def _hessian(s: Space, count: int, k: int, size: int, ridge: Pointer[float], zero: Vector) -> None:
    """The Hessian in the first ``size`` of ``indices``, as ``solve_row`` takes it."""
    even = size + size % 2
    stride = row_vectors(size) * LANES
    hessian = numbers(s.gram)
    for t in range(even * row_vectors(size)):
        s.gram[t] = zero
    entries = zero
    for start in range(0, count, PANEL):
        runs = min(PANEL, count - start)
        for r in range(runs):
            root = sqrt(s.dy[start + r])
            entries += where_above(s.u[start + r], 0, 1, 0)
            s.panel[r * even + even - 1] = zero
            for a in range(size):
                s.panel[r * even + a] = root * s.v[(start + r) * k + s.indices[a]]
        add_gram(hessian, stride, s.panel, runs, even, zero)
    typical = 0.0  # one entry's curvature, in units of the damping
    for a in range(size):
        if ridge[k + s.indices[a]] > 0:
            typical += hessian[a * stride + a] / (ridge[k + s.indices[a]] * size)
    typical *= ANCHORS / max(total(entries), 1.0)
    for a in range(size):
        added = ridge[s.indices[a]] + typical * ridge[k + s.indices[a]]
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
    while step > 1e-9:
        change = _divergence(s, count, step, loss, largest, zero) - before
        if change + step * (whole.slope + step * whole.curve) <= -1e-4 * step * whole.descent:
            return step, moved
        step /= 2
    return 0.0, moved


@lean
def _begin(
    s: Space,
    count: int,
    k: int,
    loss: EntryLoss,
    linear: Pointer[float],
    cold: bool,
    fixed: int,
    zero: Vector,
) -> float:
    """Drop the entries that V cannot reach, and choose a flat start if ``cold``.

    Gives the size of the row's entries; or zero if the row is done, since nothing makes it grow.
    """
    ones = after(s.w, k)
    for c in range(k):
        ones[c] = 1.0
    _combine(s.y, s.v, count, k, ones, zero)
    mass = flat = top = zero
    for t in range(count):
        s.u[t] = where_above(s.y[t], 0, s.u[t], 0)
        s.x[t] = where_above(s.u[t], 0, s.x[t], 0)
        mass = mass + s.u[t] * s.x[t]
        flat = flat + s.u[t] * s.y[t]
        top = maximum(top, s.x[t])
    largest = greatest(top)
    grows = largest > 0
    for c in range(fixed, k):
        grows |= linear[c] < 0
    if cold or not grows:
        level = total(mass) / total(flat) if largest > 0 and not loss.quadratic else 0.0
        for c in range(fixed, k):
            s.w[c] = level
    return largest if largest > 0 else 1.0 * grows


@inlined
def _drop_negligible(w: Pointer[float], k: int, linear: Pointer[float], fixed: int) -> None:
    """Zero the entries with a negligible share of the model's sum."""
    mass = 0.0
    for c in range(k):
        mass += w[c] * linear[c]
    for c in range(fixed, k):
        w[c] *= w[c] * linear[c] > NEGLIGIBLE * mass


@inlined
def _quadratic_model(
    gram: Pointer[Vector],
    w: Pointer[float],
    slope: Pointer[float],
    free: Pointer[int],
    size: int,
    z: Pointer[float],
    p: Pointer[float],
) -> float:
    """Fill ``solve_row``'s start z and right-hand side p; z's square in the Hessian's norm."""
    stride = row_vectors(size) * LANES
    for a in range(size):
        z[a] = w[free[a]]
    norm = 0.0
    for a in range(size):
        product = 0.0
        for b in range(size):
            product += numbers(gram)[a * stride + b] * z[b]
        p[a] = product - slope[free[a]]
        norm += product * z[a]
    return norm


@inlined
def _direction(
    w: Pointer[float],
    k: int,
    free: Pointer[int],
    size: int,
    linear: Pointer[float],
    ridge: Pointer[float],
) -> _Change:
    """Fill ``move`` with the way from w to z."""
    slope, z, move = after(w, k), after(w, 3 * k), after(w, 4 * k)
    for c in range(k):
        move[c] = 0.0
    descent = penalty_slope = penalty_curve = 0.0
    for a in range(size):
        c = free[a]
        move[c] = z[a] - w[c]
        descent -= move[c] * slope[c]
        penalty_slope += move[c] * (linear[c] + ridge[c] * w[c])
        penalty_curve += move[c] * move[c] * ridge[c] / 2
    return _Change(descent, penalty_slope, penalty_curve)


@inlined
def _slopes(
    w: Pointer[float],
    k: int,
    sums: Pointer[Vector],
    linear: Pointer[float],
    ridge: Pointer[float],
    fixed: int,
    warming: bool,
) -> int:
    """Fill ``slope``, with a multiplicative step if ``warming``; how many entries want to move."""
    slope = after(w, k)
    wanted = 0
    for c in range(fixed, k):
        numerator = total(sums[c])
        denominator = total(sums[k + c]) + linear[c] + ridge[c] * w[c]
        if warming:
            w[c] *= numerator / denominator if denominator > 0 else 0.0
        slope[c] = denominator - numerator
        wanted += w[c] > 0 or slope[c] < 0
    return wanted


@lean
def improve_row(
    s: Space,
    count: int,
    k: int,
    loss: EntryLoss,
    steep: bool,
    linear: Pointer[float],
    ridge: Pointer[float],
    cold: bool,
    steps: int,
    fixed: int,
    zero: Vector,
) -> bool:
    """Take up to ``steps`` steps from ``s.w``, or from scratch if ``cold``; whether it converged.

    With a unit denominator, ``linear`` includes the weighted sums of V's columns over the whole
    row, so the row's zeros need not be among the ``count`` vectors of entries. ``ridge`` is
    followed by k numbers for damping: zeros, or the mean squares of V's columns.
    """
    largest = _begin(s, count, k, loss, linear, cold, fixed, zero)
    if largest == 0:
        return True
    w = s.w
    slope, p, z, move = after(w, k), after(w, 2 * k), after(w, 3 * k), after(w, 4 * k)
    free = s.indices
    work = after(s.gram, (k + 1) * row_vectors(k))
    size = 0  # of the Hessian
    drift = SHORT  # how far the model has moved since the Hessian was made
    for turn in range(-WARM_UP if cold and not loss.quadratic else 0, steps):
        if turn == 0 and loss.unit_denominator and steps > 1:
            _drop_negligible(w, k, linear, fixed)
        if drift >= SHORT:
            _combine(s.y, s.v, count, k, w, zero)
        _gradient(s, count, k, loss, largest, zero)
        wanted = _slopes(w, k, s.sums, linear, ridge, fixed, turn < 0)
        if turn < 0:
            continue
        if wanted == 0:
            return True
        for a in range(size):
            wanted -= w[free[a]] > 0 or slope[free[a]] < 0
        if wanted or drift >= SHORT:
            size = 0
            for c in range(fixed, k):
                free[size] = c
                size += w[c] > 0 or slope[c] < 0
            _hessian(s, count, k, size, ridge, zero)
            drift = 0.0

        norm = _quadratic_model(s.gram, w, slope, free, size, z, p)
        solved = solve_row(s.gram, p, z, size, work, after(free, k + 1), zero)
        whole = _direction(w, k, free, size, linear, ridge)
        done = whole.descent <= CLOSE * norm or (loss.quadratic and (cold or size == k - fixed))
        step = 1.0
        moved = SHORT
        if not done and not loss.quadratic:
            _combine(s.dy, s.v, count, k, move, zero)
            step, moved = _step_length(s, count, loss, steep, largest, whole, zero)
            for t in range(count):
                s.y[t] += step * s.dy[t]
        drift += moved
        for c in range(k):
            w[c] = max(0.0, w[c] + step * move[c])
        if done or step == 0:
            return solved
    return False
