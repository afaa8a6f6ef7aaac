"""The model's picks, as offered to a person right now."""

from typing import NamedTuple

import numpy as np

from sslcore.annotation.session import SessionState
from sslcore.data.dataset import UNLABELLED, Role
from sslcore.workspace.annotations import Annotations

NONE_LEFT = "No images are left to label."


class Offer(NamedTuple):
    row: int  # in the whole data set
    reason: str
    guess: str | None
    nearest: list[tuple[int, int, str]]  # labelled images: row, label and class name


def still_open(now: Annotations) -> np.ndarray:
    return (now.data.labels == UNLABELLED) & (now.data.roles == Role.POOL) & ~now.rejected


def why_no_offers(state: SessionState | None, now: Annotations) -> str:
    is_final = state and state.annotations.revision == now.revision and not state.is_partial
    return NONE_LEFT if is_final else "Choosing the next images…"


def offers(state: SessionState, now: Annotations) -> list[Offer]:
    """The model may lag behind the labels, so what has been dealt with since is left out."""
    pool, data, is_open = state.annotations.data.pool, now.data, still_open(now)
    found = []
    for pick in state.picks:
        if is_open[pool[pick.row]]:
            guess, _ = state.fitted.context.guess(pick.row)
            agreeing = (state.agreeing or {}).get(pool[pick.row])
            reason = pick.reason + (f" Also favoured by {', '.join(agreeing)}." if agreeing else "")
            labelled = [(row, data.labels[row]) for row in pool[pick.nearest_labelled].tolist()]
            nearest = [(row, int(label), data.classes[label]) for row, label in labelled if label != UNLABELLED]
            found.append(Offer(int(pool[pick.row]), reason, guess if guess in data.classes else None, nearest))
    return found
