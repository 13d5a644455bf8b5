"""A fit's settings, checked against the data and put into the matrix's units."""

import math
import time
import warnings
from dataclasses import dataclass, replace

import numpy as np

from conefactor.arrays import Array
from conefactor.errors import ConefactorWarning, InputError
from conefactor.fit import options
from conefactor.fit.known import known_components
from conefactor.fit.learning.parameter import first_guess
from conefactor.fit.learning.volume import has_volume
from conefactor.fit.precision import DOUBLE, Precision, precisions_for
from conefactor.fit.rules import RULES, Rules, SomeRule, rule_for
from conefactor.fit.rules.anls import ANLS
from conefactor.fit.rules.cd import CD
from conefactor.fit.rules.mu import MU
from conefactor.fit.rules.newton import Newton
from conefactor.fit.settings import Settings
from conefactor.fit.stopping import Stopping
from conefactor.matrix.input.checks import checked_factor
from conefactor.matrix.prepare import Prepared
from conefactor.matrix.storage.support import STORAGES
from conefactor.model import FactorModel, Loss, Model, Units
from conefactor.model.constraints.by_columns import ByColumns
from conefactor.model.constraints.length import Length

# With a smaller mean weight, filling the gaps from the model takes more steps than it saves.
WELL_COVERED = 0.4
NEARLY_WHOLE = 0.8  # the same limit, for a fit with a prior
UNEVEN = 0.01  # filling is as slow if some entry has less than this share of the largest weight
ESCAPED = (
    "Only {0} is penalised, so the fit escapes the penalty by scaling {0} down and {1} up. "
    "Penalise both; or use factorize, in memory and with its default method, which holds {1}'s "
    "scale."
)


@dataclass(frozen=True)
class Given:
    """Some columns of W and rows of H, in the caller's units."""

    W: Array | None = None
    H: Array | None = None
    names: tuple[str, ...] | None = None

    def __bool__(self) -> bool:
        return self.W is not None or self.H is not None


@dataclass(frozen=True)
class Problem:
    """All that a search needs.

    Attributes:
        rules: they hold the model, in the matrix's units.
        start: the caller's own start, if there is one.
        fixed: the first columns of W and rows of H, where those are known.
    """

    data: Prepared
    k: int
    settings: Settings
    units: Units
    rules: Rules
    precisions: list[Precision]
    stopping: Stopping
    start: Given
    fixed: Given

    @property
    def model(self) -> Model:
        return self.rules.model

    @property
    def by_products(self) -> bool:
        """Whether the loop reads X by ``matmul`` alone, as least squares does."""
        by_grams = self.model.loss.quadratic and all(isinstance(rule, ANLS) for rule in self.rules)
        return by_grams and self.data.matrix.complete

    @property
    def shrinks(self) -> bool:
        return self.settings.shrink and self.data.has_gaps and self.data.stats.positives > 0

    @property
    def learns(self) -> bool:
        """Whether some of the model is learnt along with the factors."""
        return self.shrinks or has_volume(self.model) or self.settings.model.loss.unknown

    def for_faint_priors(self) -> "Problem":
        """The same problem, under the rules that suit it once shrinkage has faded."""
        # Exact steps are worth their cost then, as they are for mostly missing data.
        rules = _rules(
            replace(self.data, coverage=0), replace(self.settings, shrink=False), self.model
        )
        precisions = [p for p in precisions_for(self.data, rules) if p in self.precisions]
        return replace(self, rules=rules, precisions=precisions)

    def with_loss(self, loss: Loss) -> "Problem":
        """The same problem, with the parameter of this loss, which is in the matrix's units."""
        settings = replace(self.settings, loss=loss.in_units(-self.units.X), loss_parameter=None)
        return replace(
            self, settings=settings, rules=self.rules.serving(self.model._replace(loss=loss))
        )

    def until(self, deadline: float) -> "Problem":
        """The same problem, with this deadline in place of its own time limit."""
        return replace(self, stopping=replace(self.stopping, deadline=deadline))

    def at_random(self) -> "Problem":
        """The same problem, from a random start."""
        return replace(self, settings=replace(self.settings, init="random"), start=Given())


def units_for(data: Prepared, model: Model, largest_H: float = 0, largest_W: float = 0) -> Units:
    """Units in which X's largest entry is near 1, and so is that of H or W, if it is known.

    A constraint is likely to set its factor's size, so that factor keeps the caller's units.
    """
    power = data.power
    if model.W.holds_scale or model.V.holds_scale:
        return Units(power, power if model.W.holds_scale else 0, data.weight)
    if not largest_H:
        return Units(
            power, power + math.frexp(largest_W)[1] if largest_W else power // 2, data.weight
        )
    units = Units(power, -math.frexp(largest_H)[1], data.weight)
    if np.finfo(data.dtype).maxexp <= -units.W:
        raise InputError(
            f"X reaches {data.stats.largest:.3g} and the components only {largest_H:.3g}, so their "
            f"weights are too large for {data.dtype}. Scale the components up."
        )
    return units


def _rule(
    data: Prepared, loss: Loss, model: FactorModel, method: str | None, factor: str, shrinks: bool
) -> SomeRule:
    X = data.matrix
    by_rows = factor in STORAGES[X.storage].by_rows
    rule = rule_for(loss, model, method, factor, by_rows)
    # With gaps or weights, these rules only bound the loss. Newton's method solves each row's own.
    if issubclass(rule, ANLS) and by_rows and not (X.complete or model.constraint):
        poor_bound = data.coverage < WELL_COVERED or data.least_weight < UNEVEN
        rule = Newton if method == "anls" or (method is None and poor_bound) else rule
        # A prior keeps each row's problem well conditioned, which is all that CD lacks.
        even = data.least_weight >= UNEVEN
        rule = CD if method is None and shrinks and even and data.coverage < NEARLY_WHOLE else rule
    # At X's zeros such a loss rises infinitely steeply from 0, which would trap CD's exact zeros.
    if rule is CD and method is None and loss.degree < 1 and data.stats.positives < data.observed:
        rule = MU
    return rule(X.device, loss, model)


def _rules(data: Prepared, settings: Settings, model: Model) -> Rules:
    for_W, for_H = settings.methods
    shrinks = settings.shrink and data.has_gaps
    on_W = _rule(data, model.loss, model.W, for_W, "W", shrinks)
    return Rules(on_W, _rule(data, model.loss, model.V, for_H, "H", shrinks))


def _start(init: object, k: int, data: Prepared) -> Given:
    if init is None or isinstance(init, str):
        return Given()
    if not isinstance(init, tuple | list) or len(init) != 2 or all(F is None for F in init):
        raise InputError(
            "init must be a start's name or a pair (W, H) of starting factors; one of the two may "
            "be None."
        )
    W, H = init
    m, n = data.matrix.shape
    return Given(
        None if W is None else checked_factor(W, "W", (m, k)),
        None if H is None else checked_factor(H, "H", (k, n), data.column_names),
    )


def _fixed(settings: Settings, k: int, data: Prepared) -> Given:
    m, n = data.matrix.shape
    W = H = names = None
    if settings.fixed is not None:
        H, names = known_components(settings.fixed, data.column_names, n, "fixed", False)
        if len(H) > k:
            raise InputError(f"fixed has {len(H)} rows, but k, which counts them, is {k}.")
    if settings.fixed_W is not None:
        W = checked_factor(settings.fixed_W, "fixed_W", (m, None))
        if W.shape[1] > k:
            raise InputError(f"fixed_W has {W.shape[1]} columns, but k, which counts them, is {k}.")
    return Given(W, H, names)


def _largest(F: Array | None) -> float:
    return 0.0 if F is None else float(F.max())


def _stopping(data: Prepared, settings: Settings, rules: Rules) -> Stopping:
    limit = settings.time_limit
    seconds = math.inf if limit is None else options.amount(limit, "time_limit")
    loss = rules.model.loss
    return Stopping(
        min(options.amount(settings.tol, "tol"), 1.0),
        options.count(settings.max_iter, "max_iter"),
        data.size(loss),
        time.monotonic() + seconds,
    )


def _with_scale_held(data: Prepared, settings: Settings, model: Model) -> Model:
    """The model with the loose factor's components at length 1, where the fit can keep that."""
    on_W = model.loose == "W"
    own, method = (model.W, model.V)[not on_W], settings.methods[not on_W]
    shape = own.constraint if isinstance(own.constraint, ByColumns) else None
    held = own._replace(constraint=Length(shape))
    support = STORAGES[data.matrix.storage]
    in_reach = support.terms and (support.coupled_rows or (model.loss.smooth and not on_W))
    by_method = method is None or RULES[method].keeps_constraints
    if in_reach and by_method and own.constraint is shape:
        return model._replace(W=held) if on_W else model._replace(V=held)
    warnings.warn(ESCAPED.format("H" if on_W else "W", model.loose), ConefactorWarning, 5)
    return model


def make_problem(data: Prepared, k: int, settings: Settings) -> Problem:
    """Check k and the settings against the data, which they have prepared."""
    k = options.count(k, "k", options.MAX_K)
    loss, on_W, on_V = settings.model
    options.check_zeros(data, loss)
    data.matrix.check_room(k)
    start, fixed = _start(settings.init, k, data), _fixed(settings, k, data)
    if fixed.W is not None:
        on_W = on_W._replace(fixed=fixed.W.shape[1])
    if fixed.H is not None:
        on_V = on_V._replace(fixed=len(fixed.H))
    if fixed.H is not None and len(fixed.H) == k:
        options.check_l1_selects(options.per_factor(settings.l1, "l1")[0], loss, fixed.H, data)
    largest_H = _largest(fixed.H if fixed else start.H)
    if largest_H > float(np.finfo(data.dtype).max):
        raise InputError(
            f"The components reach {largest_H:.3g}, which is too large for X's {data.dtype}. "
            "Scale them down."
        )
    model = Model(loss, on_W, on_V)
    if settings.holds_scale and model.loose and model.fixed < k:
        model = _with_scale_held(data, settings, model)
    units = units_for(data, model, largest_H, _largest(fixed.W))
    model = model.in_units(units)
    rules = _rules(data, settings, model._replace(loss=first_guess(model.loss, data)))
    stopping = _stopping(data, settings, rules)
    precisions = precisions_for(data, rules)
    if loss.degree < 1 and not all(F is None or F.all() for F in (start.W, start.H)):
        precisions = [DOUBLE]  # the curvature at a model of zero would overflow float32
    return Problem(data, k, settings, units, rules, precisions, stopping, start, fixed)
