"""What a reader of a fit should distrust, as far as the fit itself shows it."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from conefactor.results.factorization import Factorization, on_host
from conefactor.results.ranking import normalised

STABLE = 0.8  # the least stability of a component that restarts agree on
LONE = 0.5  # of the sum of a component's proportions, what is in one sample
NEARLY_ALL = 0.9  # of W H, or under least squares of its squares, what is in one row or column
MANY = 5  # samples or features: with fewer, one may well have most
RARE = 5  # samples: a component in fewer is known from those alone
SURE = 0.9
_LISTED = 12

_FLAT_ADVICE = (
    "The loss is so flat that very different components fit almost equally well, so do not read "
    "much into their details. A lower k, known components or an l1 penalty would pin them; a "
    "smaller tol follows the drift further."
)


def listed(fit: Factorization, components: Iterable[int]) -> str:
    """Such as "components 0, 3"."""
    labels = fit.labels
    chosen = [labels[c][:40] for c in components]
    more = f" and {len(chosen) - _LISTED:,} more" if chosen[_LISTED:] else ""
    return f"component{'s' * (len(chosen) > 1)} {', '.join(chosen[:_LISTED])}{more}"


def named(what: str, names: Sequence[str] | None, place: int) -> str:
    """Such as "sample 'PD4199a'"."""
    return f"{what} {names[place][:40]!r}" if names else f"{what} {place}"


def _of_shape(fit: Factorization) -> Iterator[str]:
    """What a misread file looks like."""
    W, H = (on_host(F).astype(np.float64) for F in (fit.W, fit.H))
    m, n = len(W), H.shape[1]
    if fit.k > min(m, n) and not (fit.names or fit.of_catalogue):
        yield (
            f"There are {fit.k:,} components for {m:,} samples and {n:,} features, so any data "
            "would be fitted exactly. Lower k, or check how the file was read."
        )
    if fit.Q is not None or fit.of_catalogue:  # large entries count no more there
        return
    W, V = W / (W.max() or 1), H.T / (H.max() or 1)
    for what, names, F, G in ("sample", fit.row_names, W, V), ("feature", fit.column_names, V, W):
        sizes = np.vecdot(F, F @ (G.T @ G)) if fit.least_squares else F @ G.sum(axis=0)
        parts = normalised(sizes, 0)
        if len(F) >= MANY and parts.max() > NEARLY_ALL:
            yield (
                f"The {named(what, names, int(parts.argmax()))} carries {parts.max():.1%} of "
                "the fit, which may then say little about the rest. If it is an id, a total or "
                "an axis, leave it out; if it is data, rescale it."
            )


def _of_ending(fit: Factorization) -> Iterator[str]:
    if fit.stop_reason == "flat":
        yield f"Still drifting: {listed(fit, fit.drifting)}. {_FLAT_ADVICE}"
    elif not fit.converged:
        how = "interrupted" if fit.stop_reason == "interrupted" else f"stopped by {fit.stop_reason}"
        yield f"The fit was {how} before it converged."


def _of_components(fit: Factorization) -> Iterator[str]:
    if fit.selection and not fit.selection.clear:
        yield "The data do not single out one k. Compare the fits with a few more and a few fewer."
    if fit.dead:
        yield f"Nothing is left of {listed(fit, fit.dead)}. Try a lower k."
    if fit.redundant:
        yield f"The others can stand in for {listed(fit, fit.redundant)}. Try a lower k."
    if fit.stability is not None and (unstable := np.flatnonzero(fit.stability < STABLE)).size:
        yield f"Restarts disagree on {listed(fit, unstable)}: stability is under {STABLE}."
    if fit.of_catalogue or len(fit.W) < 4 * RARE:
        return
    found = [c for c, name in enumerate(fit.labels) if name == str(c)]
    parts = normalised(fit.proportions.T, 0)
    counts = np.count_nonzero(parts, axis=1)
    if rare := [c for c in found if 0 < counts[c] < RARE or parts[c].max() > LONE]:
        sample = named("sample", fit.row_names, int(parts[rare[0]].argmax()))
        yield (
            f"Very few samples, such as {sample}, shape {listed(fit, rare)}. What is peculiar to "
            "those samples may have been taken for a component."
        )


def _of_calls(fit: Factorization) -> Iterator[str]:
    if fit.presence is None:
        return
    called = on_host(fit.W) > 0
    unsure = np.sum(called & (fit.presence < SURE), axis=0)
    if most := [c for c in np.argsort(-unsure, kind="stable")[:3] if unsure[c]]:
        yield (
            f"Of {called.sum():,} findings of a component in a sample, {unsure.sum():,} are less "
            f"than {SURE:.0%} sure; most of all those of {listed(fit, most)}."
        )


def doubts(fit: Factorization) -> list[str]:
    """In sentences, with the gravest first."""
    return [*_of_shape(fit), *_of_ending(fit), *_of_components(fit), *_of_calls(fit)]
