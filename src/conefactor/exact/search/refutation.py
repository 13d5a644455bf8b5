"""A SAT solver's answer: a model, or a proof in the form that ``certificates/resolution`` checks.

CaDiCaL, from the package python-sat, logs the clauses that it learns and forgets, but not why each
holds. So the log is replayed to find the hints, and what the contradiction does not need is cut
out.
"""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Self

import numpy as np

from conefactor.arrays import Booleans, Integers
from conefactor.clock import Clock

TURN = 2000  # conflicts
MAX_CONFLICTS = 400_000  # which make about 40 MB of certificate
CHECKED_A_SECOND = 8000  # conflicts, that are replayed and then checked twice


class Refutation:
    """One run of the solver, in a ``with`` block.

    Attributes:
        model: each variable's value, by its number, if the formula is satisfiable.
        proof: if it is not.
    """

    def __init__(self, clauses: list[list[int]], clock: Clock) -> None:
        from pysat.solvers import Cadical195

        self._clauses, self._clock = clauses, clock
        self._solver = Cadical195(bootstrap_with=clauses, with_proof=True)
        self.model: Booleans | None = None
        self.proof: Integers | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._solver.delete()

    def solve(self) -> Iterator[None]:
        """Yield after each turn. It gives up once a proof could not be checked in time."""
        conflicts = 0
        while (satisfiable := self._turn()) is None:
            conflicts += TURN
            if conflicts > min(MAX_CONFLICTS, self._clock.left * CHECKED_A_SECOND):
                return
            yield
        if satisfiable:
            self.model = np.array([0, *self._solver.get_model()]) > 0
        else:
            self.proof = _with_hints(self._clauses, self._solver.get_proof())
        yield

    def _turn(self) -> bool | None:
        self._solver.conf_budget(TURN)
        try:
            answer: bool | None = self._solver.solve_limited()
        except Exception as error:  # the package turns Ctrl-C into an error of its own
            if "interrupt" in str(error):
                raise KeyboardInterrupt from error
            raise
        return answer


def _with_hints(clauses: list[list[int]], log: Sequence[str]) -> Integers | None:
    from conefactor.kernels.cones.hints import replay  # it loads Numba

    given = np.fromiter(chain.from_iterable([*clause, 0] for clause in clauses), np.int64)
    logged = np.fromstring(" ".join([*log, "0"]).replace("d", ""), np.int64, sep=" ")
    literals = np.concatenate([given, logged])
    starts = np.append(0, np.flatnonzero(literals == 0) + 1)
    forgets = [False] * len(clauses) + [line.startswith("d") for line in log] + [False]
    keys = np.random.default_rng(0).integers(2**40, size=2 * np.abs(literals).max() + 1)
    held: dict[int, list[int]] = {}
    forgotten = np.full(len(forgets), -1)  # for a line that forgets a clause, that clause's line
    for line, key in enumerate(np.add.reduceat(keys[literals], starts[:-1]).tolist()):
        if not forgets[line]:
            held.setdefault(key, []).append(line)
        else:
            forgotten[line] = held[key].pop() if held.get(key) else line
    proof: Integers = replay(literals, starts, forgotten, len(clauses))
    return proof if len(proof) else None
