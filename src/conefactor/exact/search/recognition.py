"""Exact numbers from many of their digits: by continued fractions, and by lattice reduction.

A guess counts if it matches to far more bits than its own length would give by chance. The caller
then checks the whole result exactly.
"""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Literal

import numpy as np
from flint import fmpz_mat

from conefactor.certificates.number_field import Algebraic, NumberField
from conefactor.clock import Clock
from conefactor.errors import InputError
from conefactor.geometry.rational import Fractions

UNSURE = 50  # bits at the end of a value
NEW_DEGREES = 2, 3, 4
SQUARE_FREE = 2000  # a quadratic field gets the square root of a number up to this, if it has one


def approximated(x: Fraction | Algebraic | int, bits: int) -> int:
    """x times 2 to these bits, to within about 1."""
    value = x.approximation(2 * bits)[0] if isinstance(x, Algebraic) else x
    return math.floor(value * (1 << bits))


def _fraction(x: Fraction, bits: int) -> Fraction | None:
    found = x.limit_denominator(2 ** (bits // 2 - 40))
    return found if abs(found - x) * 2 ** (bits - UNSURE) <= 1 else None


def _relation(values: Sequence[Fraction], bits: int) -> list[int] | None:
    """Short integers whose products with the values add up to zero; the last is not zero."""
    size, sure = len(values), bits - UNSURE
    rows = [
        [*(int(i == j) for j in range(size)), math.floor(x * 2**sure)] for i, x in enumerate(values)
    ]
    *found, _ = map(int, fmpz_mat(rows).lll().tolist()[0])
    length = sum(c.bit_length() for c in found)
    return found if found[-1] and length + 2 * size < 0.8 * sure else None


def _field_of(x: Fraction, bits: int) -> NumberField | None:
    """A field of low degree that holds x."""
    relations = (_relation([x**i for i in range(degree + 1)], bits) for degree in NEW_DEGREES)
    if (p := next(filter(None, relations), None)) is None:
        return None
    discriminant = max(p[1] ** 2 - 4 * p[0] * p[2], 0)
    for d in range(2, SQUARE_FREE if len(p) == 3 else 0):
        if math.isqrt(d * discriminant) ** 2 == d * discriminant and math.isqrt(d) ** 2 != d:
            return NumberField([-d, 0, 1], math.isqrt(d), math.isqrt(d) + 1)
    low = Fraction(math.floor(x * 10**12), 10**12)
    try:
        return NumberField(p, low, low + Fraction(1, 10**12))
    except InputError:  # it is past the checker's limits
        return None


def _in_field(x: Fraction, field: NumberField, bits: int) -> Algebraic | None:
    root = Fraction(field.near(2 * bits), 4**bits)
    found = _relation([*(root**i for i in range(field.degree)), x], bits)
    return field.number(Fraction(-c, found[-1]) for c in found[:-1]) if found else None


def recognised(
    values: Fractions, bits: int, field: NumberField | Literal["any"] | None, clock: Clock
) -> Fractions | None:
    """The exact numbers that are given to so many bits; None if one of them is not recognised."""
    found = np.empty_like(values)
    known: dict[int, Fraction | Algebraic | None] = {}
    for place, x in np.ndenumerate(values):
        if (key := math.floor(x * 2**100)) not in known:
            known[key] = _fraction(x, bits)
            if known[key] is None and field and clock.left:
                field = _field_of(x, bits) if field == "any" else field
                known[key] = _in_field(x, field, bits) if field else None
        if known[key] is None:
            return None
        found[place] = known[key]
    return found
