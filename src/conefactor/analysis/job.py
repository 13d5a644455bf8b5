"""One call of ``analyze``: what the caller asked for, and the choices that fill in the rest."""

import os
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from conefactor.fit.factorize import Interrupted, factorize
from conefactor.matrix.input.table import Table, turned
from conefactor.results import Choice, Factorization
from conefactor.results.preparation import Preparation
from conefactor.results.selection import RankSelection
from conefactor.selection.consensus import consensus
from conefactor.selection.rank import select_rank

Progress = Callable[[Choice | str], object]


class Unfinished(Interrupted):
    """Ctrl-C in the last fit. One in an earlier step leaves no fit that stands for the analysis."""


@dataclass
class Job:
    """``options`` are those of ``factorize``, and ``own`` those of a preset or of the last fit."""

    k: int | None
    options: dict[str, Any]
    own: dict[str, Any]
    checkpoint: str | os.PathLike[str] | None = None
    progress: Progress | None = None
    preset: str = "none"
    choices: list[Choice] = field(default_factory=list)
    selection: RankSelection | None = None
    preparation: Preparation | None = None
    started: float = field(default_factory=time.monotonic)

    def show(self, event: Choice | str) -> None:
        if self.progress:
            self.progress(event)

    def say(self, option: str, value: str | float, reason: str) -> None:
        """Record a choice."""
        self.choices.append(Choice(option, value, reason))
        self.show(self.choices[-1])

    def default(self, option: str, value: str | float, reason: str) -> None:
        """Choose an option of ``factorize``, unless the caller has."""
        if self.options.get(option) is None:
            self.options[option] = value
            self.say(option, value, reason)

    def transposed(self, table: Table, reason: str) -> Table:
        """The table the other way round. Any weights and uncertainties turn with it."""
        self.say("preset", self.preset, reason)
        for name in self.options.keys() & {"weights", "uncertainty"}:
            self.options[name] = turned(self.options[name], name)
        return table.in_memory().transposed()

    def within_time(self, share: float = 1) -> dict[str, Any]:
        """The options, with this share of the time that is left; but the last fit gets some."""
        if (limit := self.options.get("time_limit")) is None:
            return self.options
        left = max(self.started + limit - time.monotonic(), limit / 4)
        return self.options | {"time_limit": share * left}

    def selected(self, selection: RankSelection) -> int:
        self.selection = selection
        self.say("k", selection.best, selection.reason)
        return selection.best

    def rank(self, X: Table, **options: float) -> int:
        """The caller's k, or the one that ``select_rank`` recommends."""
        if self.k is not None:
            return self.k
        settings: dict[str, Any] = self.within_time(1 / 2) | options
        selection = select_rank(
            X,
            checkpoint=self.checkpoint,
            progress=lambda done, planned: self.show(f"choosing k, {done:,} of {planned:,} fits"),
            **settings,
        )
        return self.selected(selection)

    def fit(self, X: Table) -> Factorization:
        """Choose k if need be, and fit: once, or by consensus."""
        k = self.rank(X)
        options = self.within_time() | {n: v for n, v in self.own.items() if n == "restarts"}
        if self.own.get("consensus"):
            return consensus(
                X,
                k,
                checkpoint=self.checkpoint,
                progress=lambda done, planned: self.show(f"consensus, {done} of {planned} fits"),
                **options,
            )

        def show(step: int, value: float) -> None:
            self.show(f"iteration {step}, objective {value:.6g}")

        try:
            return factorize(X, k, progress=self.progress and show, **options)
        except Interrupted as interruption:
            raise Unfinished(self.finished(interruption.fit)) from None

    def by_consensus(self, reason: str) -> None:
        """Choose a consensus, unless the caller has decided on that or asked for one start."""
        if "consensus" not in self.own and self.own.get("restarts") != 1:
            self.own["consensus"] = True
            self.say("consensus", "yes", reason)

    def finished(self, fit: Factorization) -> Factorization:
        """The fit, with what led to it."""
        return replace(
            fit,
            options=fit.options | ({} if self.preset == "none" else {"preset": self.preset}),
            preparation=self.preparation or fit.preparation,
            selection=self.selection,
            choices=tuple(self.choices),
        )
