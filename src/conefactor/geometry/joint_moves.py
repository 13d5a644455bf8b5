"""Changes of basis in which all components move at once, so that each makes room for the others.

With H's rows summing to 1, they are the Q whose rows sum to 1 with Q H >= 0 and W Q^-1 >= 0. For
each component, sequential quadratic programming seeks the least and the largest share of the total.
It sees only the lines of W and H that have got in the way so far.
"""

import time
from collections.abc import Iterator

import numpy as np

from conefactor.arrays import Floats

MAX_COMPONENTS = 5  # the work grows like k^7
ROUNDS = 8
REACH = 1.0  # the most of another component that one may take in or give up
SLACK = 1e-7


def joint_moves(V: Floats, W: Floats, share: Floats, deadline: float) -> Iterator[Floats]:
    """Feasible Q, each with its rows in the components' order.

    V (H transposed) and W come from factors whose columns sum to 1, by scaling rows.
    """
    k = len(share)
    if not 3 <= k <= MAX_COMPONENTS:
        return
    W = W * share
    W /= W.sum(axis=1, keepdims=True)
    working = [np.unique(np.r_[F.argmin(axis=0), F.argmax(axis=0)]) for F in (V, W)]
    for goal in np.vstack([np.eye(k), -np.eye(k)]):
        for _ in range(ROUNDS):
            if time.monotonic() > deadline:
                return
            Q = _extreme(V[working[0]], W[working[1]], share, goal)
            if Q is None:
                break
            moved = V @ Q.T, W @ np.linalg.inv(Q)
            if min(F.min() for F in moved) > -SLACK:
                if _keeps_order(Q):
                    yield Q
                break
            worst = [F.argmin(axis=0)[F.min(axis=0) <= -SLACK] for F in moved]
            working = [np.union1d(*rows) for rows in zip(working, worst, strict=True)]


def _keeps_order(Q: Floats) -> bool:
    """Whether each new component is made of its old self more than of any other."""
    overlaps = Q * np.linalg.inv(Q).T
    return bool((overlaps.argmax(axis=1) == np.arange(len(Q))).all())


def _extreme(V: Floats, W: Floats, share: Floats, goal: Floats) -> Floats | None:
    """A local minimum of ``share @ inv(Q) @ goal``, from Q = I."""
    from scipy.optimize import minimize  # slow to import, and most fits do not get here

    k = len(share)
    eye = np.eye(k)
    # Unknown (i, j) moves component i towards component j.
    steps = np.array(
        [np.outer(eye[i], eye[j] - eye[i]) for i in range(k) for j in range(k) if i != j]
    )
    V_slopes = (steps @ V.T).reshape(len(steps), -1).T

    def basis(x: Floats) -> Floats:
        return np.asarray(eye + np.tensordot(x, steps, 1))

    def inverse_slopes(x: Floats) -> Floats:
        inverse = np.linalg.inv(basis(x))
        return np.asarray(-inverse @ steps @ inverse)

    constraints = {
        "type": "ineq",
        "fun": lambda x: np.r_[(basis(x) @ V.T).ravel(), (W @ np.linalg.inv(basis(x))).ravel()],
        "jac": lambda x: np.vstack([V_slopes, (W @ inverse_slopes(x)).reshape(len(x), -1).T]),
    }
    try:
        found = minimize(
            lambda x: share @ np.linalg.solve(basis(x), goal),
            np.zeros(len(steps)),
            jac=lambda x: share @ inverse_slopes(x) @ goal,
            method="SLSQP",
            bounds=[(-REACH, REACH)] * len(steps),
            constraints=constraints,
            options={"maxiter": 30, "ftol": 1e-8},
        )
        return basis(found.x) if np.linalg.cond(basis(found.x)) < 1e6 else None
    except np.linalg.LinAlgError:
        return None
