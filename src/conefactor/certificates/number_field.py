"""Real algebraic numbers: polynomials with rational coefficients in one real root.

The root is given by a polynomial and an interval that holds no other of its roots. A number that
reduces to the zero polynomial is zero. Any other gets its sign from its value near the root, which
is approached until that leaves no doubt. So nothing rests on the polynomial's being irreducible.
"""

import math
from collections.abc import Iterable, Sequence
from fractions import Fraction
from functools import cached_property, total_ordering
from itertools import pairwise, zip_longest
from numbers import Rational

from conefactor.certificates.budget import cost, spend
from conefactor.errors import InputError

MAX_DEGREE = 64
MAX_COEFFICIENT = 10**40  # of a field's polynomial, and of its interval's fractions
MAX_BITS = 150_000  # in a number's coefficient
PRECISIONS = 64, 256, 1024, 4096  # bits of the root
MAX_VALUE_BITS = 66_000  # of the root, times the degree

Polynomial = list[Fraction]  # from the constant up, and with no zero at the end


def _trimmed(coefficients: Iterable[Fraction | int]) -> Polynomial:
    p = list(map(Fraction, coefficients))
    while p and not p[-1]:
        p.pop()
    return p


def _at(p: Sequence[int], top: int, bottom: int) -> int:
    """The value at top / bottom, times bottom to the degree."""
    total, power = 0, 1
    for c in reversed(p):
        total = total * top + c * power
        power *= bottom
    return total


def weight(x: "Fraction | Algebraic") -> int:
    """The steps of one operation on fractions as long as x. An ``Algebraic`` counts its own."""
    if isinstance(x, Algebraic):
        return 0
    return 100 + 2 * cost(x.numerator.bit_length() + x.denominator.bit_length())


def _divided(a: Polynomial, b: Polynomial) -> tuple[Polynomial, Polynomial]:
    """The quotient and the remainder."""
    rest, quotient = [*a], []
    spend(3 * len(b) * (len(a) - len(b) + 1) * max(map(weight, (*a, *b))))
    while len(rest) >= len(b):
        quotient.append(share := rest.pop() / b[-1])
        for i, c in enumerate(b[:-1], len(rest) + 1 - len(b)):
            rest[i] -= share * c
    if any(c.denominator.bit_length() + c.numerator.bit_length() > MAX_BITS for c in rest):
        raise InputError("An algebraic number is too long to divide by. Give shorter ones.")
    return quotient[::-1], _trimmed(rest)


def _count_roots(p: Polynomial, low: Fraction, high: Fraction) -> int:
    """By Sturm's theorem; neither end is a root."""
    chain = [p, [i * c for i, c in enumerate(p)][1:]]
    while rest := _divided(chain[-2], chain[-1])[1]:
        chain.append([-c / abs(rest[-1]) for c in rest])

    def changes(x: Fraction) -> int:
        values = (sum(c * x**i for i, c in enumerate(q)) for q in chain)
        return sum(a != b for a, b in pairwise(value > 0 for value in values if value))

    return changes(low) - changes(high)


class NumberField:
    """The rationals with one real root of a polynomial.

    Args:
        polynomial: its whole coefficients, from the constant up. It should be irreducible.
        low, high: rationals between which it has one root, and changes sign.

    >>> root = NumberField([-2, 0, 1], 1, 2).root
    >>> print(root * root, 1 / (1 + root), root > Fraction(7, 5))
    2 -1 + a True
    """

    def __init__(
        self, polynomial: Iterable[int], low: Fraction | int | str, high: Fraction | int | str
    ) -> None:
        p = _trimmed(polynomial)
        self.low, self.high = Fraction(low), Fraction(high)
        self.polynomial = tuple(c.numerator for c in p)
        self.degree = len(p) - 1
        parts = [*self.polynomial, *self.low.as_integer_ratio(), *self.high.as_integer_ratio()]
        whole = all(c.denominator == 1 for c in p) and max(map(abs, parts)) <= MAX_COEFFICIENT
        if not (whole and 2 <= self.degree <= MAX_DEGREE):
            raise InputError(
                f"A number field needs a polynomial of degree 2 to {MAX_DEGREE} with whole "
                "coefficients. These, and the interval's ends, may have up to 40 digits."
            )
        ends = [_at(self.polynomial, *x.as_integer_ratio()) for x in (self.low, self.high)]
        if ends[0] * ends[1] >= 0 or _count_roots(p, self.low, self.high) != 1:
            raise InputError(
                f"The polynomial must have one root from {self.low} to {self.high}, and change "
                "sign there. Give another interval."
            )
        self._rises = ends[1] > 0
        self._near: dict[int, int] = {}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, NumberField) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)

    def __repr__(self) -> str:
        polynomial = _spelt(map(Fraction, self.polynomial))
        return f"Q(a), for the root a of {polynomial} between {self.low} and {self.high}"

    @property
    def _key(self) -> tuple[tuple[int, ...], Fraction, Fraction]:
        return self.polynomial, self.low, self.high

    @property
    def root(self) -> "Algebraic":
        return self.number([0, 1])

    def number(self, coefficients: Iterable[Fraction | int]) -> "Algebraic":
        """The polynomial in the root that has these coefficients, from the constant up."""
        p = _trimmed(coefficients)
        common = math.lcm(*(c.denominator for c in p))
        return Algebraic(self, [c.numerator * (common // c.denominator) for c in p], common)

    def near(self, bits: int) -> int:
        """The root times 2 to these bits, to within 1; by bisection."""
        if bits not in self._near:
            below, above = math.floor(self.low * 2**bits), math.ceil(self.high * 2**bits)
            while above - below > 1:  # the middle is strictly between low and high
                middle = (below + above) // 2
                past = (_at(self.polynomial, middle, 1 << bits) > 0) == self._rises
                below, above = (below, middle) if past else (middle, above)
            self._near[bits] = below
        return self._near[bits]


@total_ordering
class Algebraic:
    """A number of a ``NumberField``. It mixes with integers and fractions in + - * / and <."""

    def __init__(self, field: NumberField, numerators: list[int], denominator: int = 1) -> None:
        *lower, leading = field.polynomial
        while len(numerators) > field.degree or (numerators and not numerators[-1]):
            if top := numerators.pop():
                numerators, denominator = [leading * c for c in numerators], leading * denominator
                for i, c in enumerate(lower, len(numerators) - field.degree):
                    numerators[i] -= top * c
        divisor = math.gcd(denominator, *numerators) * (1 if denominator > 0 else -1)
        self.field = field
        self._numerators = [c // divisor for c in numerators]
        self._denominator = denominator // divisor
        bits = max(map(int.bit_length, (denominator, *numerators)))
        spend(300 + 2 * field.degree * (len(numerators) + 1) * cost(bits // 2))
        if bits > MAX_BITS:
            raise InputError("An algebraic number has grown too long. Give shorter ones.")

    @property
    def coefficients(self) -> Polynomial:
        """Those of the root's powers, from the constant up. Zero has none."""
        return [Fraction(c, self._denominator) for c in self._numerators]

    def _lifted(self, other: "Operand") -> "Algebraic":
        if not isinstance(other, Algebraic):
            return Algebraic(self.field, [int(other.numerator)], int(other.denominator))
        if other.field is not self.field and other.field != self.field:
            raise InputError(f"Numbers of {self.field} and of {other.field} do not mix. Use one.")
        return other

    def __add__(self, other: "Operand") -> "Algebraic":
        if not isinstance(other, Algebraic | Rational):
            return NotImplemented
        other = self._lifted(other)
        p, q = self._denominator, other._denominator
        pairs = zip_longest(self._numerators, other._numerators, fillvalue=0)
        return Algebraic(self.field, [a * q + b * p for a, b in pairs], p * q)

    def __mul__(self, other: "Operand") -> "Algebraic":
        if not isinstance(other, Algebraic | Rational):
            return NotImplemented
        other = self._lifted(other)
        product = [0] * (len(self._numerators) + len(other._numerators))
        for i, a in enumerate(self._numerators):
            for j, b in enumerate(other._numerators if a else (), i):
                product[j] += a * b
        return Algebraic(self.field, product, self._denominator * other._denominator)

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> "Algebraic":
        return self * -1

    def __abs__(self) -> "Algebraic":
        return self * self.sign

    def __sub__(self, other: "Operand") -> "Algebraic":
        return self + -other

    def __rsub__(self, other: "Operand") -> "Algebraic":
        return -self + other

    def __pow__(self, exponent: int) -> "Algebraic":
        base = self if exponent >= 0 else self._inverse
        return math.prod([base] * abs(exponent), start=self._lifted(1))

    def __truediv__(self, other: "Operand") -> "Algebraic":
        if not (isinstance(other, Algebraic) or hasattr(other, "denominator")):
            return NotImplemented
        return self * self._lifted(other)._inverse

    def __rtruediv__(self, other: "Operand") -> "Algebraic":
        return self._inverse * other

    @cached_property
    def _inverse(self) -> "Algebraic":
        """By Euclid's algorithm: at the root, a remainder is its multiplier times this number."""
        if not self:
            raise ZeroDivisionError("division by zero")
        earlier, rest = _trimmed(self.field.polynomial), self.coefficients
        before, multiplier = self._lifted(0), self._lifted(1)
        while len(rest) > 1:
            multiplier, rest = multiplier * (1 / rest[-1]), [c / rest[-1] for c in rest]
            quotient, following = _divided(earlier, rest)
            before, multiplier = multiplier, before - self.field.number(quotient) * multiplier
            earlier, rest = rest, following
        if not rest:
            raise InputError(f"The polynomial of {self.field} has a factor. Give the minimal one.")
        return multiplier * (1 / rest[0])

    def approximation(self, bits: int) -> tuple[Fraction, Fraction]:
        """Its value at the root's first bits, and the mean value theorem's bound on the error."""
        p, x = self._numerators, self.field.near(bits)
        spend(500 + 3 * cost(bits * len(p) + max(map(int.bit_length, p), default=0)))
        value = Fraction(_at(p, x, 1 << bits), self._denominator << bits * max(len(p) - 1, 0))
        slope = _at([i * abs(c) for i, c in enumerate(p)][1:], (abs(x) >> bits) + 2, 1)
        return value, Fraction(slope, self._denominator << bits)

    def _value(self, margin: int) -> Fraction:
        """An approximation that is this many times its error."""
        for bits in (bits for bits in PRECISIONS if bits * self.field.degree <= MAX_VALUE_BITS):
            value, error = self.approximation(bits)
            if abs(value) > margin * error or not error:
                return value
        raise InputError(
            f"A number of {self.field} is too near 0 to tell. Is the polynomial minimal?"
        )

    @cached_property
    def sign(self) -> int:
        value = self._value(1)
        return (value > 0) - (value < 0)

    def __float__(self) -> float:
        return float(self._value(2**60))

    def __bool__(self) -> bool:
        return bool(self.sign)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Algebraic | int | Fraction):
            return NotImplemented
        return not (self - other if other else self)

    def __lt__(self, other: "Operand") -> bool:
        if not (isinstance(other, Algebraic) or hasattr(other, "denominator")):
            return NotImplemented
        return (self - other if other else self).sign < 0

    def __hash__(self) -> int:
        p = self.coefficients
        return hash(tuple(p) if p[1:] else sum(p))

    def __repr__(self) -> str:
        return _spelt(self.coefficients)


Operand = Algebraic | Fraction | int


def _spelt(coefficients: Iterable[Fraction]) -> str:
    """Such as ``1/2 - 3*a + a^2``."""
    terms = []
    for i, c in enumerate(coefficients):
        power = "a" * (i > 0) + f"^{i}" * (i > 1)
        size = power if abs(c) == 1 and i else f"{abs(c)}{'*' * (i > 0)}{power}"
        terms += [f"{'-' if c < 0 else '+'} {size}"] * bool(c)
    text = " ".join(terms).removeprefix("+ ")
    return f"-{text[2:]}" if text.startswith("-") else text or "0"
