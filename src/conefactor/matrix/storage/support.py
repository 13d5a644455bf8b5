"""What each storage can fit. The refusals, the tests and the docs' table all come from here."""

from typing import NamedTuple

from conefactor.errors import InputError


class Support(NamedTuple):
    """One storage's row of the table."""

    place: str
    way_out: str = ""
    betas: tuple[float, ...] | None = None  # None: any
    missing: bool = True
    weights: bool = True
    newton: bool = True  # that method reads whole columns of X


_LOAD, _CPU = "Load X into memory", 'Pass device="cpu"'

STORAGES = {
    "memory": Support("in memory"),
    "disk": Support("from disk", _LOAD, weights=False, newton=False),
    "dask": Support("on Dask", _LOAD, weights=False, newton=False),
    "gpu": Support("on a GPU", _CPU, missing=False, weights=False, newton=False),
    "sparse gpu": Support(
        "sparse, on a GPU", _CPU, betas=(2, 1), missing=False, weights=False, newton=False
    ),
}


def check_support(
    storage: str,
    *,
    beta: float = 2,
    method: str | None = None,
    missing: bool = False,
    weights: bool = False,
) -> None:
    """Refuse a fit that the storage cannot make."""
    row = STORAGES[storage]
    if missing and not row.missing:
        what = "Missing values are"
    elif weights and not row.weights:
        what = "Weights are"
    elif row.betas is not None and beta not in row.betas:
        what = f"The loss with beta={beta:g} is"
    elif method == "newton" and not row.newton:
        what = 'method="newton" is'
    else:
        return
    raise InputError(f"{what} not supported {row.place}. {row.way_out}.")


def as_markdown() -> str:
    """The table, as the docs show it."""
    lines = ['| X | losses | `missing` | `weights` | `method="newton"` |', "|---|---|---|---|---|"]
    for row in STORAGES.values():
        losses = "all" if row.betas is None else "beta " + " and ".join(map(str, row.betas))
        answers = ("yes" if yes else "no" for yes in (row.missing, row.weights, row.newton))
        lines.append(f"| {row.place} | {losses} | {' | '.join(answers)} |")
    return "\n".join(lines)
