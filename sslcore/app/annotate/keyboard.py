"""Labelling one image at a time, by key."""

import base64
from typing import Any

import numpy as np
import streamlit as st

from sslcore.annotation.queue import NONE_LEFT, Offer, offers, still_open, why_no_offers
from sslcore.annotation.session import QUEUE_LENGTH, AnnotationSession, SessionState
from sslcore.app import STATIC
from sslcore.app.annotate.keys import KEYBOARD
from sslcore.app.images import FULL, PREVIEW, ImageIndex, index_images
from sslcore.app.state import app_state
from sslcore.data.dataset import UNLABELLED
from sslcore.viz.palette import class_colour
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


def keyboard(session: AnnotationSession, state: SessionState | None, is_spot_check: bool) -> None:
    """A spot-check shows random images with no hint from the model, which would sway the answer."""
    project, origin = session.project, SPOT_CHECK if is_spot_check else KEYBOARD
    index, now = index_images(project.raw), project.annotations()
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
        row = project.rows.get(str(change.events[0].path)) if change.events[0].origin == origin else None
        return {"id": change.batch, "item": None if row is None else _item(Offer(row, "", None, []), index)}

    data = {
        "project": project.id,
        "revision": now.revision,
        "origin": origin,
        "imageIndex": index.key,
        "open": base64.b64encode(np.packbits(still_open(now)).tobytes()).decode(),
        "queue": [_item(offer, index) for offer in queue],
        "queueName": origin if is_spot_check or state is None else state.strategy,
        "classes": [{"name": name, "colour": class_colour(label)} for label, name in enumerate(now.data.classes)],
        "done": list(map(step, now.timeline.done[-UNDO_DEPTH:])),
        "undone": list(map(step, now.timeline.undone[-UNDO_DEPTH:])),
        "returned": now.revision if st.session_state.get("undid_at") == now.revision else None,
        "status": status,
        "emptyText": NONE_LEFT if is_spot_check else why_no_offers(state, now),
    }
    # The queue stays put when the rest of a folder arrives.
    _component(key=f"{origin}-{project.id}-{app_state().open_dataset(project).fingerprint}", data=data)


def _item(offer: Offer, index: ImageIndex) -> dict[str, Any]:
    nearest = [
        {"thumbnail": index.url(row), "label": name, "colour": class_colour(label)}
        for row, label, name in offer.nearest
    ]
    urls = {
        "thumbnail": index.url(offer.row),
        "preview": index.url(offer.row, PREVIEW),
        "full": index.url(offer.row, FULL),
    }
    return {
        "path": index.data.paths[offer.row],
        "imageIndex": index.key,
        "row": offer.row,
        "reason": offer.reason,
        "guess": offer.guess,
        "nearest": nearest,
    } | urls
