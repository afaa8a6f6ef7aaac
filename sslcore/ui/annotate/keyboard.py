"""Labelling one image at a time, by key."""

import base64
from typing import Any

import numpy as np
import streamlit as st

from sslcore.data.dataset import UNLABELLED
from sslcore.figures.palette import class_colour
from sslcore.runs.annotator import QUEUE_LENGTH, Annotator, State
from sslcore.ui.annotate.keys import KEYBOARD
from sslcore.ui.annotate.queue import NONE_LEFT, Offer, offers, still_open, why_no_offers
from sslcore.ui.library import Album, library
from sslcore.ui.server import FULL, PREVIEW, STATIC
from sslcore.wording import counted
from sslcore.workspace.annotations import SPOT_CHECK
from sslcore.workspace.history import Change

UNDO_DEPTH = 20  # changes that the browser can step through before it hears from the server again

_component = st.components.v2.component(
    "sslcore_labeller",
    html=(STATIC / "labeller.html").read_text(encoding="utf-8"),
    js=(STATIC / "labeller.js").read_text(encoding="utf-8"),
    isolate_styles=False,
)


def keyboard(annotator: Annotator, state: State | None, is_spot_check: bool) -> None:
    """A spot-check shows random images with no hint from the model, which would sway the answer."""
    project, source = annotator.project, SPOT_CHECK if is_spot_check else KEYBOARD
    album, now = library().album(project.raw), project.annotations()
    if is_spot_check:
        reason = "Drawn at random to measure the model. It stays out of training."
        queue = [Offer(row, reason, None, []) for row in now.spot_check_queue()[:QUEUE_LENGTH].tolist()]
        status = f"{counted(len(now.data.test), 'image')} checked. All saved."
    else:
        queue = offers(state, now) if state else []
        status = f"{counted(int(np.sum(now.data.labels != UNLABELLED)), 'label')}. All saved."
    if state is None or state.annotations.revision != now.revision:
        status += " The model is catching up."

    def step(change: Change) -> dict[str, Any]:
        """An image that was dealt with here comes back when that is undone."""
        row = project.rows.get(str(change.events[0].path)) if change.events[0].source == source else None
        return {"id": change.batch, "item": None if row is None else _item(Offer(row, "", None, []), album)}

    data = {
        "project": project.id,
        "revision": now.revision,
        "source": source,
        "album": album.key,
        "open": base64.b64encode(np.packbits(still_open(now)).tobytes()).decode(),
        "queue": [_item(offer, album) for offer in queue],
        "queueName": source if is_spot_check or state is None else state.strategy,
        "classes": [{"name": name, "colour": class_colour(label)} for label, name in enumerate(now.data.classes)],
        "done": list(map(step, now.timeline.done[-UNDO_DEPTH:])),
        "undone": list(map(step, now.timeline.undone[-UNDO_DEPTH:])),
        "returned": now.revision if st.session_state.get("undid_at") == now.revision else None,
        "status": status,
        "emptyText": NONE_LEFT if is_spot_check else why_no_offers(state, now),
    }
    # The queue stays put when the rest of a folder arrives.
    _component(key=f"{source}-{project.id}-{library().held(project).fingerprint}", data=data)


def _item(offer: Offer, album: Album) -> dict[str, Any]:
    nearest = [
        {"thumbnail": album.url(row), "label": name, "colour": class_colour(label)}
        for row, label, name in offer.nearest
    ]
    urls = {
        "thumbnail": album.url(offer.row),
        "preview": album.url(offer.row, PREVIEW),
        "full": album.url(offer.row, FULL),
    }
    return {
        "path": album.data.paths[offer.row],
        "album": album.key,
        "row": offer.row,
        "reason": offer.reason,
        "guess": offer.guess,
        "nearest": nearest,
    } | urls
