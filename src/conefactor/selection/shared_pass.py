"""Several fits of one matrix, in step, so that one read of X serves them all.

For small k, X V is bound by reading X: on a dense 20,000 x 2,000 matrix, 64 columns of V take 1.8
times as long as 8. So each fit runs the usual loop in a thread of its own, on a stand-in for X
whose ``matmul`` waits. Once all are waiting, the caller's thread multiplies X by their factors side
by side. Who shares a product depends on the fits alone, never on timing, so results repeat.
``benchmarks/selection.py`` measures the gain.
"""

import queue
import threading
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from conefactor.matrix.storage.base import Matrix

Result = TypeVar("Result")


class _Request(NamedTuple):
    member: int
    transposed: bool
    V: Any
    reply: "queue.SimpleQueue[Any]"


class _Abandoned(Exception):
    """Ends a fit whose products will never come."""


class _StandIn:
    """X, or its transpose, as one fit sees it."""

    def __init__(self, X: Matrix, transposed: bool, ask: Callable[[bool, Any], Any]) -> None:
        self._X, self._transposed, self._ask = X, transposed, ask

    def __getattr__(self, name: str) -> Any:
        return getattr(self._X, name)

    @property
    def T(self) -> "_StandIn":
        return _StandIn(self._X.T, not self._transposed, self._ask)

    def matmul(self, V: Any) -> Any:
        return self._ask(self._transposed, V)

    def map_rows(self, step: Callable[..., Any], *arguments: Any) -> Any:
        return step(self, *arguments)

    def restrict(self, rows: Any, columns: Any) -> None:
        return None  # or each fit would leave with a copy of its own


def _serve(X: Matrix, waiting: list[_Request]) -> list[_Request]:
    """Answer the commonest kind of request. Those left over fall into step by waiting."""
    waiting.sort(key=lambda request: request.member)
    kinds = [(request.transposed, request.V.dtype) for request in waiting]
    chosen = max(kinds, key=kinds.count)
    served = [request for request, kind in zip(waiting, kinds, strict=True) if kind == chosen]
    wide = X.device.xp.concatenate([request.V.T for request in served]).T
    products = (X.T if chosen[0] else X).matmul(wide)
    ends = np.cumsum([request.V.shape[1] for request in served])
    for request, end in zip(served, ends, strict=True):
        request.reply.put(products[:, end - request.V.shape[1] : end])
    return [request for request, kind in zip(waiting, kinds, strict=True) if kind != chosen]


def in_step(X: Matrix, fits: Sequence[Callable[[Any], Result]]) -> list[Result]:
    """``[fit(X) for fit in fits]``, with their products shared."""
    posted: queue.SimpleQueue[_Request | BaseException | None] = queue.SimpleQueue()
    replies: list[queue.SimpleQueue[Any]] = [queue.SimpleQueue() for _ in fits]
    results: list[Any] = [None] * len(fits)

    def run(member: int) -> None:
        def ask(transposed: bool, V: Any) -> Any:
            posted.put(_Request(member, transposed, V, replies[member]))
            if (product := replies[member].get()) is None:
                raise _Abandoned
            return product

        try:
            results[member] = fits[member](_StandIn(X, False, ask))
            posted.put(None)
        except BaseException as error:
            posted.put(error)

    running, waiting = len(fits), []
    try:
        for member in range(running):
            threading.Thread(target=run, args=(member,), name="conefactor", daemon=True).start()
        while running:
            message = posted.get()
            if isinstance(message, BaseException):
                raise message
            if message is None:
                running -= 1
            else:
                waiting.append(message)
            if 0 < len(waiting) == running:
                waiting = _serve(X, waiting)
    finally:
        for reply in replies:
            reply.put(None)
    return results
