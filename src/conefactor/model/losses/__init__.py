"""Losses, one a file. ``LOSSES`` holds those that have a name."""

from conefactor.model.loss import Loss
from conefactor.model.losses.beta import Beta
from conefactor.model.losses.frobenius import Frobenius
from conefactor.model.losses.itakura_saito import ItakuraSaito
from conefactor.model.losses.kullback_leibler import KullbackLeibler

__all__ = ["Beta", "Frobenius", "ItakuraSaito", "KullbackLeibler"]

FROBENIUS = Frobenius()
KL = KullbackLeibler()
LOSSES = {"frobenius": FROBENIUS, "kl": KL, "is": ItakuraSaito()}


def name_of(loss: Loss) -> str | float:
    """What a result records: the name or beta that gives this loss, or else its class's name."""
    if type(loss) is Beta:
        return loss.parameter
    return next((name for name, own in LOSSES.items() if own == loss), type(loss).__name__)


def beta_divergence(beta: float) -> Beta:
    """The loss for a beta, with the quicker formulas if it has a name."""
    return next((loss for loss in LOSSES.values() if loss.degree == beta), Beta(beta))
