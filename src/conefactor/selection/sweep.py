"""Running many fits: spreading them over workers, progress, checkpoints and the time limit."""

import os
import threading
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

from conefactor.fit.options import check_progress
from conefactor.fit.problem import Problem
from conefactor.kernels.runtime.threads import parallel_map
from conefactor.selection.checkpoints import Arrays, Checkpoints, fingerprint
from conefactor.selection.placement import on_workers

Progress = Callable[[int, int], object]


class Task(NamedTuple):
    """A batch of fits. What ``work`` gives depends on its name alone, wherever it runs."""

    name: str
    fits: int
    work: Callable[[], Arrays]


def spread(
    tasks: Sequence[Task],
    wanted: Callable[[Task], bool],
    finished: Callable[[Task, Arrays], None],
    side_by_side: bool,
    client: Any = None,
) -> None:
    """Do each task that is still wanted when its turn comes, and hand on its result."""

    def do(task: Task) -> None:
        if wanted(task):
            finished(task, task.work())

    if client is not None:
        works = [task.work for task in tasks]
        on_workers(client, works, lambda n: wanted(tasks[n]), lambda n, r: finished(tasks[n], r))
    elif side_by_side:
        parallel_map(do, tasks)
    else:
        for task in tasks:
            do(task)


class Sweep:
    """Does each task once, and keeps the results by name.

    The problem and the settings say which checkpoints are its own. Past the problem's deadline,
    only tasks that are needed still start. Use it in a ``with`` block.
    """

    def __init__(
        self,
        problem: Problem,
        settings: tuple[str | int | None, ...],
        folder: str | os.PathLike[str] | None,
        progress: Progress | None,
        client: Any = None,
    ) -> None:
        check_progress(progress)
        self._client = client
        self._checkpoints = None
        if folder is not None:
            self._checkpoints = Checkpoints(folder, fingerprint(problem, settings))
        self._progress, self._stopping = progress, problem.stopping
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
        saved = self._checkpoints.found if self._checkpoints else {}
        for task in tasks:
            if task.name in saved:
                self._count(task, saved.pop(task.name))
        must = {task.name for task in tasks[:needed]}
        spread(
            [task for task in tasks if task.name not in self.results],
            lambda task: task.name in must or not self._stopping.out_of_time(),
            self._finished,
            side_by_side and self._threaded,
            self._client,
        )
        self.cut_short = self._stopping.out_of_time()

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
