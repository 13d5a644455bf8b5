"""Running many fits: spreading them over workers, progress, checkpoints and the time limit."""

import os
import threading
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple, Self

from conefactor.fit.options import check_progress
from conefactor.fit.problem import Problem
from conefactor.kernels.runtime.threads import parallel_map
from conefactor.selection.checkpoints import Arrays, Checkpoints, fingerprint
from conefactor.selection.placement import on_workers

if TYPE_CHECKING:
    from distributed import Client

Progress = Callable[[int, int], object]


class Task(NamedTuple):
    """A batch of fits. What ``work`` gives depends on its name alone, wherever it runs."""

    name: str
    fits: int
    work: Callable[[], Arrays]


class Sweep:
    """Does each task once, and keeps the results by name.

    The problem and the purpose say which checkpoints are its own. Past the problem's deadline,
    only tasks that are needed still start. Use it in a ``with`` block.
    """

    def __init__(
        self,
        problem: Problem,
        purpose: tuple[str | int | None, ...],
        folder: str | os.PathLike[str] | None,
        progress: Progress | None,
        client: "Client | None",
    ) -> None:
        check_progress(progress)
        self._client = client
        self._checkpoints = None
        if folder is not None:
            self._checkpoints = Checkpoints(folder, fingerprint(problem, purpose))
        self._progress = progress
        self._stopping = problem.stopping
        self._threaded = problem.data.matrix.storage == "memory"
        self._lock = threading.Lock()
        self.results: dict[str, Arrays] = {}
        self._done = self._planned = 0
        self.cut_short = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._checkpoints:
            with self._lock:
                self._checkpoints.flush()

    def run(self, tasks: Sequence[Task], side_by_side: bool, needed: int = 0) -> None:
        """Do the tasks that no checkpoint holds. The first ``needed`` are done even if late."""
        self._planned += sum(task.fits for task in tasks)
        self._resume(tasks)
        must = {task.name for task in tasks[:needed]}
        left = [task for task in tasks if task.name not in self.results]

        def wanted(number: int) -> bool:
            return left[number].name in must or not self._stopping.out_of_time()

        def do(number: int) -> None:
            if wanted(number):
                self._finished(left[number], left[number].work())

        if self._client is not None:
            works = [task.work for task in left]
            on_workers(self._client, works, wanted, lambda n, done: self._finished(left[n], done))
        elif side_by_side and self._threaded:
            parallel_map(do, range(len(left)))
        else:
            for number in range(len(left)):
                do(number)
        self.cut_short = self._stopping.out_of_time()

    def _resume(self, tasks: Sequence[Task]) -> None:
        for task in tasks:
            if self._checkpoints and task.name in self._checkpoints.saved:
                self._count(task, self._checkpoints.saved.pop(task.name))

    def _finished(self, task: Task, arrays: Arrays) -> None:
        with self._lock:
            # Past the deadline, the task's fits may have been cut short.
            if self._checkpoints and not self._stopping.out_of_time():
                self._checkpoints.add(task.name, arrays)
            self._count(task, arrays)

    def _count(self, task: Task, arrays: Arrays) -> None:
        self.results[task.name] = arrays
        self._done += task.fits
        if self._progress:
            self._progress(self._done, self._planned)
