"""A fit's options, checked and put into the matrix's units."""

import time
from dataclasses import dataclass
from typing import Any

import numpy as np

from conefactor.errors import InputError
from conefactor.fit import options
from conefactor.fit.objective import Objective, Units, size_of
from conefactor.fit.rules import Rule, rule_named
from conefactor.fit.stopping import DIRECT, DOUBLE, ROUGH, SINGLE, Precision, Stopping
from conefactor.matrix.input.checks import checked_factor
from conefactor.matrix.prepare import Prepared
from conefactor.matrix.storage.support import STORAGES

# With a smaller mean weight, filling the gaps from the model takes more steps than it saves.
WELL_COVERED = 0.4
FAINT = 1e-13  # of the largest entry


@dataclass(frozen=True)
class Problem:
    """All that a search needs. ``given`` is the caller's W and H, either of which may be None."""

    data: Prepared
    k: int
    goal: Objective
    units: Units
    rule: Rule
    precisions: list[Precision]
    stopping: Stopping
    given: tuple[Any, Any]
    fixed: Any


def _method(data: Prepared, beta: float, method: str | None) -> type[Rule]:
    whole_columns = STORAGES[data.matrix.storage].newton
    if method is None:
        method = "hals" if beta == 2 else "mu"
        method = "newton" if data.coverage < WELL_COVERED and whole_columns else method
    elif method == "anls" and beta == 2 and not data.matrix.complete and whole_columns:
        method = "newton"  # which solves each row's own least-squares problem
    rule = rule_named(str(method))
    if rule.frobenius_only and beta != 2:
        raise InputError(
            f"method={method!r} fits the Frobenius loss only, not {options.loss_name(beta)!r}. "
            "Leave method out."
        )
    return rule


def _has_faint_lines(data: Prepared) -> bool:
    """Whether a whole row or column would need factors below the floor that float32 sets."""
    if data.found.least_positive >= FAINT:
        return False
    X = data.matrix
    means = (X.device.to_host(A.row_sums(1)) / A.shape[1] for A in (X, X.T))
    return any(((mean > 0) & (mean < FAINT)).any() for mean in means)


def _precisions(data: Prepared, beta: float, rule: type[Rule]) -> list[Precision]:
    """Float32 first, unless powers of the data would overflow it or cancel in it."""
    in_range = 0 <= beta <= 3 and (beta >= 1 or data.found.least_positive > 1e-25)
    well_apart = beta in (0, 1) or abs(beta * (beta - 1)) > 0.05
    single = data.single and rule.single_precision and in_range and well_apart
    single = single and (beta >= 2 or not _has_faint_lines(data))
    rough = single and beta == 2 and data.matrix.rough() is not None
    return [ROUGH] * rough + [SINGLE] * single + [DOUBLE] + [DIRECT] * (beta == 2)


def _given(init: Any, k: int, data: Prepared) -> tuple[Any, Any]:
    if init is None or isinstance(init, str):
        return None, None
    if (
        not isinstance(init, tuple | list)
        or len(init) != 2
        or (init[0] is None and init[1] is None)
    ):
        raise InputError(
            "init must be a start's name or a pair (W, H) of starting factors; one of the two may "
            "be None."
        )
    (W, H), (m, n) = init, data.matrix.shape
    return (
        None if W is None else checked_factor(W, "W", (m, k)),
        None if H is None else checked_factor(H, "H", (k, n), data.column_names),
    )


def pose(
    data: Prepared,
    k: int,
    *,
    loss: Any,
    method: str | None,
    init: Any,
    fixed: Any,
    l1: Any,
    l2: Any,
    tol: float,
    max_iter: int,
    time_limit: float | None,
) -> Problem:
    """Check the options, as ``factorize`` documents them, against each other and the data."""
    k, beta = options.count(k, "k", options.MAX_K), options.beta_of(loss)
    options.check_zeros(data, beta)
    X = data.matrix
    X.check_fit(k, beta, method)
    given = _given(init, k, data)
    if fixed is not None:
        fixed = checked_factor(fixed, "fixed", (None, X.shape[1]), data.column_names)
        if len(fixed) > k:
            raise InputError(f"fixed has {len(fixed)} rows, but k, which counts them, is {k}.")
    units = Units.of(data, given[1] if fixed is None else fixed)
    (l1_W, l1_H), (l2_W, l2_H) = options.per_factor(l1, "l1"), options.per_factor(l2, "l2")
    goal = Objective(
        beta,
        units.penalty(l1_W, l2_W, beta, units.W),
        units.penalty(l1_H, l2_H, beta, units.V),
        0 if fixed is None else len(fixed),
    )
    seconds = np.inf if time_limit is None else options.amount(time_limit, "time_limit")
    stopping = Stopping(
        min(options.amount(tol, "tol"), 1.0),
        options.count(max_iter, "max_iter"),
        size_of(data, beta),
        time.monotonic() + seconds,
        quick=beta == 2 and X.complete and method != "mu",
    )
    rule = _method(data, beta, method)
    precisions = _precisions(data, beta, rule)
    return Problem(data, k, goal, units, rule(X.device, beta), precisions, stopping, given, fixed)
