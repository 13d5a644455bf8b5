"""A loss, as a kernel's argument.

At run time it is one float, its parameter. Its class goes into the argument's type, so a kernel is
compiled for each class, with that class's formulas inlined.
"""

import math
from abc import ABC, abstractmethod
from functools import cache
from typing import ClassVar

from llvmlite import ir
from numba import types
from numba.core.pythonapi import _UnboxContext
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    NativeValue,
    infer_getattr,
    lower_getattr_generic,
    models,
    overload_method,
    register_model,
    unbox,
)

from conefactor.arrays import FloatType
from conefactor.kernels.runtime.jit import INLINED, inlined, source_stamp
from conefactor.kernels.runtime.simd import Vector, where_above

LEAST_CURVATURE = 0.1  # where d is not convex, this share of its curvature at x = y stands in


class EntryLoss(ABC):
    """The loss d(x, y) of an entry x whose model is y > 0, with lanes across entries.

    The three formulas are compiled. They may use arithmetic, the functions of ``simd`` and
    ``elementary``, ``self.parameter`` and each other.
    """

    parameter: float
    cost: ClassVar[int] = 25  # of the formulas, in multiply-adds; it only decides when threads pay
    quadratic: ClassVar[bool] = False  # d is (x - y)² / 2, so Gram matrices give its sum
    unit_denominator: ClassVar[bool] = False  # d(0, y) is y, so X's zeros need no visit

    @abstractmethod
    def value(self, x: Vector, y: Vector) -> Vector:
        """d(x, y), which is least, and zero, at y = x."""

    @abstractmethod
    def gradient_parts(self, x: Vector, y: Vector) -> tuple[Vector, Vector]:
        """A numerator and a denominator >= 0; the derivative in y is the second less the first."""

    @abstractmethod
    def curvature(self, x: Vector, y: Vector) -> Vector:
        """The second derivative in y; or more, where that is too little for Newton's method."""


_ATTRIBUTES = {
    "parameter": types.float64,
    "quadratic": types.bool_,
    "unit_denominator": types.bool_,
}
_CLASSES: dict[str, type[EntryLoss]] = {}  # kept apart, since Numba writes its types to its cache


class LossType(types.Type):  # type: ignore[misc]
    """Only our own losses are ``cacheable``: we cannot tell when another's formulas change."""

    def __init__(self, name: str, cacheable: bool) -> None:
        self.cacheable = cacheable
        super().__init__(name)


@cache
def loss_type(kind: type[EntryLoss]) -> LossType:
    ours = kind.__module__.startswith("conefactor.")
    modules = {base.__module__ for base in kind.__mro__ if issubclass(base, EntryLoss)}
    stamp = sum(sum(source_stamp(module)) for module in modules) if ours else id(kind)
    name = f"{kind.__name__}_{stamp:x}"
    _CLASSES[name] = kind
    return LossType(name, ours)


@register_model(LossType)
class _LossModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: object, loss: LossType) -> None:
        super().__init__(manager, loss, ir.DoubleType())


@unbox(LossType)  # type: ignore[untyped-decorator]
def _unbox(_: LossType, loss: ir.Value, context: _UnboxContext) -> NativeValue:
    parameter = context.pyapi.object_getattr_string(loss, "parameter")
    native = context.unbox(types.float64, parameter)
    context.pyapi.decref(parameter)
    return native


@infer_getattr
class _LossAttributes(AttributeTemplate):  # type: ignore[misc]
    key = LossType

    def generic_resolve(self, _: LossType, name: str) -> types.Type | None:
        return _ATTRIBUTES.get(name)


@lower_getattr_generic(LossType)  # type: ignore[untyped-decorator]
def _attribute(_: object, __: object, loss: LossType, value: ir.Value, name: str) -> ir.Value:
    return value if name == "parameter" else ir.IntType(1)(getattr(_CLASSES[loss.name], name))


def _expose(formula: str) -> None:
    overload = overload_method(LossType, formula, jit_options=INLINED, strict=False)
    overload(lambda self, x, y: getattr(_CLASSES[self.name], formula))


for _formula in "value", "gradient_parts", "curvature":
    _expose(_formula)


def model_floor(dtype: FloatType) -> float:
    """What is added to y so that nothing is divided by zero; X's largest entry is about 1."""
    return 1e-30 if dtype.itemsize == 4 else 1e-75


@inlined
def weighted(value: Vector, x: Vector, weight: Vector) -> Vector:
    """``weight * value``, and zero where x is NaN or has no weight, whatever the value."""
    return where_above(x, -math.inf, where_above(weight, 0, value * weight, 0), 0)
