"""Lining up two labelled things by their names."""

from collections import Counter
from collections.abc import Sequence

from conefactor.errors import InputError


def positions(wanted: Sequence[str], available: Sequence[str], lacking: str) -> list[int]:
    """Where each wanted name stands among the available ones, if need be in another letter case.

    ``lacking`` starts the error, as in "new.csv lacks columns of the fit".
    """
    if tuple(wanted) == tuple(available):
        return list(range(len(wanted)))
    keys, pool = wanted, available
    if not {*keys} <= {*pool}:
        keys = [name.casefold() for name in keys]
        pool = [name.casefold() for name in pool]
    counts = Counter(pool)
    asked = Counter(keys)
    if absent := [name for name, key in zip(wanted, keys, strict=True) if not counts[key]]:
        listed = ", ".join(repr(name[:40]) for name in absent[:3])
        raise InputError(
            f"{lacking}: {len(absent):,} of {len(wanted):,}, such as {listed}. Check the spelling, "
            "and whether rows and columns are swapped."
        )
    if repeated := [key for key in keys if counts[key] > 1 or asked[key] > 1]:
        raise InputError(
            f"The name {repeated[0][:40]!r} occurs twice, so names cannot be matched. "
            "Make them distinct, or give them in the same order."
        )
    place = {key: index for index, key in enumerate(pool)}
    return [place[key] for key in keys]
