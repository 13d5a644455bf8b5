"""The time limit of a search."""

import math
import numbers
import time

from conefactor.errors import InputError


class OutOfTime(Exception):
    """The time limit has passed. Public functions catch this and answer "unknown"."""


class Clock:
    """A deadline, ``time_limit`` seconds from now; None means never."""

    def __init__(self, time_limit: float | None = None) -> None:
        if time_limit is not None and not (
            isinstance(time_limit, numbers.Real) and float(time_limit) >= 0
        ):
            raise InputError(f"time_limit is {time_limit!r}. Give seconds, or None for no limit.")
        self.deadline = time.monotonic() + (math.inf if time_limit is None else time_limit)

    @property
    def left(self) -> float:
        return max(self.deadline - time.monotonic(), 0.0)

    def check(self) -> None:
        if time.monotonic() >= self.deadline:
            raise OutOfTime
