"""``cupyx.jit`` on the CPU: a kernel's own Python runs once for every thread of the launch.

A thread is a generator that yields at barriers and shuffles. It is an error to index out of bounds,
to leave a barrier or a shuffle to only some threads, to read what was never written, or to touch a
shared cell that another thread has written since the last barrier (or to write one that it read).
"""

import ast
import inspect
import textwrap
from itertools import product
from types import SimpleNamespace

import numpy as np

from .arrays import ndarray

WARP = 32
CPP_KEYWORDS = {"auto", "case", "char", "default", "delete", "do", "long", "new", "short", "this"}
launches = []  # (module, the function that made the kernel, its constants, the arguments' types)
now = SimpleNamespace(thread=0, threads=0, shared=[], taken={})
threadIdx = SimpleNamespace()
blockIdx = SimpleNamespace()


class _Global:
    def __init__(self, numbers):
        self.numbers = numbers
        self.shape = numbers.shape
        self.size = numbers.size

    def _checked(self, index):
        places = index if type(index) is tuple else (index,)
        assert len(places) == len(self.shape)
        assert min(places) >= 0
        return index

    def __getitem__(self, index):
        return self.numbers[self._checked(index)]

    def __setitem__(self, index, value):
        self.numbers[self._checked(index)] = value


class registers:
    def __init__(self, dtype, size):
        self.dtype = dtype
        self.size = size
        self.cells = {}

    def __getitem__(self, index):
        return self.cells[index]

    def __setitem__(self, index, value):
        assert 0 <= index < self.size
        self.cells[index] = self.dtype(value)


class _Shared(registers):
    def __init__(self, dtype, size):
        super().__init__(dtype, size)
        self.writers = {}
        self.readers = {}

    def __getitem__(self, index):
        assert self.writers.get(index, now.thread) == now.thread, "a race in shared memory"
        self.readers.setdefault(index, now.thread)
        return self.cells[index]

    def __setitem__(self, index, value):
        assert self.writers.setdefault(index, now.thread) == now.thread, "a race in shared memory"
        assert self.readers.get(index, now.thread) == now.thread, "a race in shared memory"
        super().__setitem__(index, value)


def shared_memory(dtype, size, alignment=None):
    number = now.taken[now.thread] = now.taken.get(now.thread, -1) + 1
    if number == len(now.shared):
        now.shared.append(_Shared(dtype, size))
    return now.shared[number]


class _Yielding(ast.NodeTransformer):
    def visit_Call(self, node):
        self.generic_visit(node)
        if ast.unparse(node.func) in ("jit.syncthreads", "jit.shfl_xor_sync"):
            return ast.Yield(ast.Tuple([ast.Constant(node.lineno), *node.args[1:]], ast.Load()))
        return node


def _to_barrier(warp):
    """Run a warp's threads to their next barrier; the line of that, or None at their end."""
    replies = [None] * WARP
    while True:
        stops = []
        for (number, thread), reply in zip(warp, replies, strict=True):
            now.thread = threadIdx.x = number
            try:
                stops.append(thread.send(reply))
            except StopIteration:
                stops.append((None,))
        assert len({stop[0] for stop in stops}) == 1, "the lanes of a warp went separate ways"
        if len(stops[0]) == 1:
            return stops[0][0]
        replies = [stops[lane ^ stop[2]][1] for lane, stop in enumerate(stops)]


def _run_block(function, arguments):
    now.shared = []
    now.taken = {}
    if not inspect.isgeneratorfunction(function):
        for number in range(now.threads):
            now.thread = threadIdx.x = number
            function(*arguments)
        return
    threads = [(number, function(*arguments)) for number in range(now.threads)]
    while True:
        lines = {_to_barrier(threads[t : t + WARP]) for t in range(0, now.threads, WARP)}
        assert len(lines) == 1, "only some threads reached a barrier"
        if lines == {None}:
            return
        for array in now.shared:
            array.writers = {}
            array.readers = {}


def _type_of(argument):
    if isinstance(argument, ndarray):
        return argument.dtype.name, argument.ndim, argument.flags.c_contiguous
    assert type(argument) is bool or isinstance(argument, np.generic), "CuPy would narrow it"
    return (np.dtype(type(argument)).name,)


class Kernel:
    def __init__(self, function, maker):
        assert CPP_KEYWORDS.isdisjoint(function.__code__.co_varnames)
        closure = inspect.getclosurevars(function)
        names = function.__globals__ | closure.nonlocals
        names = {name: getattr(value, "in_kernels", value) for name, value in names.items()}
        tree = _Yielding().visit(ast.parse(textwrap.dedent(inspect.getsource(function))))
        tree.body[0].decorator_list = []
        ast.increment_lineno(ast.fix_missing_locations(tree), function.__code__.co_firstlineno - 1)
        exec(compile(tree, function.__code__.co_filename, "exec"), names, made := {})
        self.in_kernels = made[function.__name__]
        if maker:
            constants = tuple(getattr(value, "__name__", value) for value in maker["constants"])
            self.name = function.__module__, maker["make"].__name__, constants

    def __getitem__(self, sizes):
        grid, threads = sizes
        assert all(type(size) is int and size > 0 for size in (*grid, threads))
        assert grid[1] < 2**16

        def launch(*arguments):
            launches.append((*self.name, tuple(map(_type_of, arguments))))
            self.run(grid, threads, arguments)

        return launch

    def run(self, grid, threads, arguments):
        arguments = [_Global(a.numbers) if isinstance(a, ndarray) else a for a in arguments]
        now.threads = threads
        with np.errstate(all="ignore"):
            for blockIdx.x, blockIdx.y in product(*map(range, grid)):
                _run_block(self.in_kernels, arguments)


def rawkernel(device):
    caller = inspect.currentframe().f_back.f_back  # unless of a subroutine, ``language.kernel``
    maker = None if device else caller.f_locals
    return lambda function: Kernel(function, maker)


NAMESPACE = {
    "rawkernel": rawkernel,
    "threadIdx": threadIdx,
    "blockIdx": blockIdx,
    "grid": lambda _: blockIdx.x * now.threads + threadIdx.x,
    "range": lambda *bounds, unroll: range(*bounds),
    "shared_memory": shared_memory,
}
