"""Fork and join inside a kernel, without the GIL.

A fit calls thousands of kernels that each take 10 to 1,000 microseconds. Handing one to a sleeping
Python thread costs about 50, and more with every thread that queues for the GIL. So helpers wait
in compiled code, watching a board. The caller's ``claim`` posts the running kernel's own address
and arguments there, helpers call it too, and all take blocks until none is left. A helper that has
seen no work for a moment goes back to sleep in the pool.
"""

import sys
import threading
from functools import cache
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.imputils import RefType, iternext_impl
from numba.extending import lower_builtin, models, register_model

from conefactor.kernels.runtime.jit import kernel
from conefactor.kernels.runtime.memory import first
from conefactor.kernels.runtime.simd import I32, I64, call, primitive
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


def _cell(builder: Any, cells: Any, index: int) -> Any:
    return builder.gep(cells, [I64(index)])


def _add(builder: Any, cells: Any, index: int, amount: int) -> Any:
    return builder.atomic_rmw("add", _cell(builder, cells, index), I64(amount), "seq_cst")


def _swap(builder: Any, cells: Any, index: int, value: Any) -> Any:
    return builder.atomic_rmw("xchg", _cell(builder, cells, index), value, "seq_cst")


def _positive(builder: Any, cells: Any, index: int) -> Any:
    value = builder.load_atomic(_cell(builder, cells, index), "seq_cst", 8)
    return builder.icmp_signed(">", value, I64(0))


class _Blocks(types.SimpleIteratorType):  # type: ignore[misc]
    """The Numba type of ``claim``'s result: the queue, and whether this thread leads."""


@register_model(_Blocks)
class _BlocksModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, blocks: _Blocks) -> None:
        super().__init__(manager, blocks, ir.LiteralStructType([_CELLS, ir.IntType(1)]))


def _post(builder: Any, queue: Any, helpers: Any) -> None:
    """Emit the posting of the kernel being compiled, with the arguments that it was called with."""
    running = builder.function
    arguments = cgutils.alloca_once_value(
        builder, cgutils.make_anonymous_struct(builder, running.args)
    )
    job = ir.Function(builder.module, _JOB, builder.module.get_unique_name("job"))
    job.linkage = "internal"
    inner = ir.IRBuilder(job.append_basic_block())
    packed = inner.load(inner.inttoptr(job.args[0], arguments.type))
    inner.call(running, [inner.extract_value(packed, n) for n in range(len(running.args))])
    inner.ret_void()

    board = builder.inttoptr(builder.load(_cell(builder, queue, BOARD)), _CELLS)
    builder.store(builder.ptrtoint(job, I64), _cell(builder, board, FUNCTION))
    builder.store(builder.ptrtoint(arguments, I64), _cell(builder, board, ARGUMENTS))
    _swap(builder, board, TICKETS, helpers)


def _join(builder: Any, queue: Any) -> None:
    """Emit the leader's wait for its helpers to leave the kernel."""
    address = builder.load(_cell(builder, queue, BOARD))
    with builder.if_then(builder.icmp_signed("!=", address, I64(0))):
        board = builder.inttoptr(address, _CELLS)
        _swap(builder, board, TICKETS, I64(0))
        look, wait, done = (builder.append_basic_block() for _ in range(3))
        builder.branch(look)
        builder.position_at_end(look)
        builder.cbranch(_positive(builder, board, BUSY), wait, done)
        builder.position_at_end(wait)
        call(builder, _YIELD, I32)
        builder.branch(look)
        builder.position_at_end(done)


@primitive
def claim(queue: Any) -> Any:
    """Iterate over the blocks that this thread takes; no other thread gets the same ones.

    Use it once, in the kernel itself, and never leave the loop early.
    """

    def emit(context: Any, builder: Any, value: Any) -> Any:
        cells = first(queue)[1](context, builder, value)
        helpers = _swap(builder, cells, HELPERS, I64(-1))
        with builder.if_then(builder.icmp_signed(">", helpers, I64(0))):
            _post(builder, cells, helpers)
        leads = builder.icmp_signed(">=", helpers, I64(0))
        return cgutils.make_anonymous_struct(builder, [cells, leads])

    return _Blocks("Blocks", types.int64), emit


@lower_builtin("iternext", _Blocks)  # type: ignore[untyped-decorator]
@iternext_impl(RefType.UNTRACKED)  # type: ignore[untyped-decorator]
def _next_block(_: Any, builder: Any, __: Any, values: Any, result: Any) -> None:
    queue, leads = (builder.extract_value(values[0], n) for n in range(2))
    some_left = builder.icmp_signed(">", _add(builder, queue, LEFT, -1), I64(0))
    result.set_valid(some_left)
    end = builder.select(leads, _cell(builder, queue, FRONT), _cell(builder, queue, BACK))
    result.yield_(
        builder.atomic_rmw("add", end, builder.select(leads, I64(1), I64(-1)), "monotonic")
    )
    with builder.if_then(builder.and_(leads, builder.not_(some_left))):
        _join(builder, queue)


@primitive
def _help_once(board: Any) -> Any:
    """Run the posted kernel if there is a ticket for it; whether anything was on the board."""

    def emit(context: Any, b: Any, value: Any) -> Any:
        cells = first(board)[1](context, b, value)
        posted = _positive(b, cells, TICKETS)
        with b.if_then(posted):
            _add(b, cells, BUSY, 1)
            with b.if_then(b.icmp_signed(">", _add(b, cells, TICKETS, -1), I64(0))):
                job = b.inttoptr(b.load(_cell(b, cells, FUNCTION)), _JOB.as_pointer())
                b.call(job, [b.load(_cell(b, cells, ARGUMENTS))])
            _add(b, cells, BUSY, -1)
        call(b, _YIELD, I32)
        return posted

    return types.boolean, emit


@kernel
def _serve(board: Any, patience: int) -> None:
    idle = 0
    while idle < patience:
        idle = 0 if _help_once(board) else idle + 1


class Crew:
    """The helpers of one calling thread."""

    def __init__(self, pool: Pool) -> None:
        self._pool, self._board = pool, np.zeros(4, np.int64)
        self._address = self._board.ctypes.data
        self._awake: list[None] = []  # an item for each helper; lists change atomically
        self._working = False
        _serve(self._board, 0)  # compile it here, where Ctrl-C and errors reach the caller

    def _help(self) -> None:
        _serve(self._board, PATIENCE)
        while self._working:
            _serve(self._board, PATIENCE)
        self._awake.pop()

    def run(self, compiled: Any, blocks: range, helpers: int, arguments: Any) -> None:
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


class _Crews(threading.local):
    crew: Crew | None = None


@cache
def _crews(pool: Pool) -> _Crews:
    return _Crews()


def crew_in(pool: Pool) -> Crew:
    """This thread's crew. A forked child has a new pool, and so gets new crews."""
    crews = _crews(pool)
    crews.crew = crews.crew or Crew(pool)
    return crews.crew


def alone(blocks: int) -> Any:
    """The queue for a kernel that runs all its blocks on the calling thread."""
    queue = np.zeros(5, np.int64)
    queue[LEFT] = blocks
    return queue
