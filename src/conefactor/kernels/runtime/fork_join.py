"""Fork and join inside a kernel, without the GIL.

A fit calls thousands of kernels that each take 10 to 1,000 microseconds. Handing one to a sleeping
Python thread costs about 50, and more with every thread that queues for the GIL. So helpers wait
in compiled code, watching a board. The caller's ``claim`` posts the running kernel's own address
and arguments there, helpers call it too, and all take blocks until none is left. A helper that has
seen no work for a moment goes back to sleep in the pool.
"""

import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from functools import cache

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.imputils import RefType, _IternextResult, iternext_impl
from numba.extending import lower_builtin, models, register_model

from conefactor.arrays import Integers
from conefactor.kernels.runtime.jit import kernel
from conefactor.kernels.runtime.primitives import I32, I64, ArrayValue, Primitive, call
from conefactor.kernels.runtime.threads import Pool

# A queue is an int64 array. The leader takes blocks from the front and helpers from the back, so
# that a core tends to meet the same rows of X, still in its cache, in every pass.
FRONT, BACK, LEFT, HELPERS, BOARD = range(5)
# A board is another. Helpers take tickets, and count themselves as busy while they may hold one.
TICKETS, BUSY, FUNCTION, ARGUMENTS = range(4)

PATIENCE = 1000  # looks at an idle board, about half a millisecond, before a helper sleeps
_YIELD = "SwitchToThread" if sys.platform == "win32" else "sched_yield"
_CELLS = I64.as_pointer()
_JOB = ir.FunctionType(ir.VoidType(), [I64])


def _cell(b: ir.IRBuilder, cells: ir.Value, index: int) -> ir.Value:
    return b.gep(cells, [I64(index)])


def _add(b: ir.IRBuilder, cells: ir.Value, index: int, amount: int) -> ir.Value:
    return b.atomic_rmw("add", _cell(b, cells, index), I64(amount), "seq_cst")


def _swap(b: ir.IRBuilder, cells: ir.Value, index: int, value: ir.Value) -> ir.Value:
    return b.atomic_rmw("xchg", _cell(b, cells, index), value, "seq_cst")


def _positive(b: ir.IRBuilder, cells: ir.Value, index: int) -> ir.Value:
    value = b.load_atomic(_cell(b, cells, index), "seq_cst", 8)
    return b.icmp_signed(">", value, I64(0))


class _Blocks(types.SimpleIteratorType):  # type: ignore[misc]
    """The Numba type of ``claim``'s result: the queue, and whether this thread leads."""


@register_model(_Blocks)
class _BlocksModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: object, blocks: _Blocks) -> None:
        super().__init__(manager, blocks, ir.LiteralStructType([_CELLS, ir.IntType(1)]))


def _post(b: ir.IRBuilder, queue: ir.Value, helpers: ir.Value) -> None:
    """Emit the posting of the kernel being compiled, with the arguments that it was called with."""
    running = b.function
    arguments = cgutils.alloca_once_value(b, cgutils.make_anonymous_struct(b, running.args))
    job = ir.Function(b.module, _JOB, b.module.get_unique_name("job"))
    job.linkage = "internal"
    inner = ir.IRBuilder(job.append_basic_block())
    packed = inner.load(inner.inttoptr(job.args[0], arguments.type))
    inner.call(running, [inner.extract_value(packed, n) for n in range(len(running.args))])
    inner.ret_void()

    board = b.inttoptr(b.load(_cell(b, queue, BOARD)), _CELLS)
    b.store(b.ptrtoint(job, I64), _cell(b, board, FUNCTION))
    b.store(b.ptrtoint(arguments, I64), _cell(b, board, ARGUMENTS))
    _swap(b, board, TICKETS, helpers)


def _join(b: ir.IRBuilder, queue: ir.Value) -> None:
    """Emit the leader's wait for its helpers to leave the kernel."""
    address = b.load(_cell(b, queue, BOARD))
    with b.if_then(b.icmp_signed("!=", address, I64(0))):
        board = b.inttoptr(address, _CELLS)
        _swap(b, board, TICKETS, I64(0))
        look, wait, done = (b.append_basic_block() for _ in range(3))
        b.branch(look)
        b.position_at_end(look)
        b.cbranch(_positive(b, board, BUSY), wait, done)
        b.position_at_end(wait)
        call(b, _YIELD, I32)
        b.branch(look)
        b.position_at_end(done)


@Primitive[[Integers], Iterator[int]](_Blocks("Blocks", types.int64))
def claim(b: ir.IRBuilder, queue: ArrayValue) -> ir.Value:
    """Iterate over the blocks that this thread takes; no other thread gets the same ones.

    Use it once, in the kernel itself, and never leave the loop early.
    """
    cells = queue.data
    helpers = _swap(b, cells, HELPERS, I64(-1))
    with b.if_then(b.icmp_signed(">", helpers, I64(0))):
        _post(b, cells, helpers)
    leads = b.icmp_signed(">=", helpers, I64(0))
    return cgutils.make_anonymous_struct(b, [cells, leads])


@lower_builtin("iternext", _Blocks)  # type: ignore[untyped-decorator]
@iternext_impl(RefType.UNTRACKED)  # type: ignore[untyped-decorator]
def _next_block(
    _: object, b: ir.IRBuilder, __: object, values: Sequence[ir.Value], result: _IternextResult
) -> None:
    queue, leads = (b.extract_value(values[0], n) for n in range(2))
    some_left = b.icmp_signed(">", _add(b, queue, LEFT, -1), I64(0))
    result.set_valid(some_left)
    end = b.select(leads, _cell(b, queue, FRONT), _cell(b, queue, BACK))
    result.yield_(b.atomic_rmw("add", end, b.select(leads, I64(1), I64(-1)), "monotonic"))
    with b.if_then(b.and_(leads, b.not_(some_left))):
        _join(b, queue)


@Primitive[[Integers], bool](types.boolean)
def _help_once(b: ir.IRBuilder, board: ArrayValue) -> ir.Value:
    """Run the posted kernel if there is a ticket for it; whether anything was on the board."""
    cells = board.data
    posted = _positive(b, cells, TICKETS)
    with b.if_then(posted):
        _add(b, cells, BUSY, 1)
        with b.if_then(b.icmp_signed(">", _add(b, cells, TICKETS, -1), I64(0))):
            job = b.inttoptr(b.load(_cell(b, cells, FUNCTION)), _JOB.as_pointer())
            b.call(job, [b.load(_cell(b, cells, ARGUMENTS))])
        _add(b, cells, BUSY, -1)
    call(b, _YIELD, I32)
    return posted


@kernel
def _serve(board: Integers, patience: int) -> None:
    idle = 0
    while idle < patience:
        idle = 0 if _help_once(board) else idle + 1


class ForkJoin:
    """The helpers of one calling thread."""

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._board = np.zeros(4, np.int64)
        self._address = self._board.ctypes.data
        self._awake: list[None] = []  # an item for each helper; lists change atomically
        self._working = False
        _serve(self._board, 0)  # compile it here, where Ctrl-C and errors reach the caller

    def _help(self) -> None:
        _serve(self._board, PATIENCE)
        while self._working:
            _serve(self._board, PATIENCE)
        self._awake.pop()

    def run(
        self,
        compiled: Callable[..., None],
        blocks: range,
        helpers: int,
        arguments: Sequence[object],
    ) -> None:
        """Call a kernel on these blocks, with up to this many helpers."""
        queue = np.array((blocks[0], blocks[-1], len(blocks), helpers, self._address), np.int64)
        self._working = True
        try:
            while len(self._awake) < helpers:
                self._awake.append(None)
                self._pool.submit(self._help, helpers)
            compiled(queue, *arguments)
        finally:
            self._working = False


class _PerThread(threading.local):
    fork_join: ForkJoin | None = None


@cache
def _per_thread(pool: Pool) -> _PerThread:
    return _PerThread()


def fork_join_in(pool: Pool) -> ForkJoin:
    """This thread's helpers. A forked child has a new pool, and so gets new ones."""
    own = _per_thread(pool)
    own.fork_join = own.fork_join or ForkJoin(pool)
    return own.fork_join


def alone(blocks: int) -> Integers:
    """The queue for a kernel that runs all its blocks on the calling thread."""
    queue = np.zeros(5, np.int64)
    queue[LEFT] = blocks
    return queue
