"""Update rules, one a file. ``method="name"`` is the class ``Method`` of ``name.py``.

A rule is half a step: it improves one factor F with the other held still, and the loop runs it on
X.T for the other half.
"""

import importlib
import pkgutil
from abc import ABC, abstractmethod
from functools import cache
from typing import Any, ClassVar

from conefactor.errors import InputError
from conefactor.fit.objective import Factor, Penalty
from conefactor.kernels.device import Device
from conefactor.matrix.storage.base import Matrix, Parts


class Rule(ABC):
    """Half a step, in two stages: read X, then move the factor."""

    frobenius_only: ClassVar[bool] = False
    needs_positive_start: ClassVar[bool] = False  # a zero would stay a zero
    single_precision: ClassVar[bool] = True  # whether the rule can work in float32

    def __init__(self, device: Device, beta: float) -> None:
        self.device, self.beta = device, beta

    def begin(self, X: Matrix, F: Any) -> Factor:
        """A starting factor, as the rule keeps it."""
        return Factor(F)

    @abstractmethod
    def parts(self, X: Matrix, F: Factor, other: Factor, measure: bool) -> Parts:
        """All that ``improve`` needs of X ≈ F otherᵀ, and on request the divergence there.

        That is asked for only when ``other`` has just been improved against F.
        """

    @abstractmethod
    def improve(
        self, F: Factor, parts: Parts, penalty: Penalty, fixed: int, momentum: float
    ) -> Factor:
        """The next F; the parts may be overwritten. With no momentum, the objective cannot rise."""


@cache
def names() -> tuple[str, ...]:
    """Every method."""
    return tuple(module.name for module in pkgutil.iter_modules(__path__))


@cache
def rule_named(name: str) -> type[Rule]:
    """The rule for a method."""
    if name not in names():
        raise InputError(f"method is {name!r}; it must be one of {', '.join(names())}.")
    return importlib.import_module(f"{__name__}.{name}").Method  # type: ignore[no-any-return]
