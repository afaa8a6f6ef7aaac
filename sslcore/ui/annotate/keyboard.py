"""Labelling one image at a time, by key."""

from typing import Any

import numpy as np
import streamlit as st

from sslcore.data.dataset import UNLABELLED
from sslcore.figures.palette import class_colour
from sslcore.runs.annotator import QUEUE_LENGTH, Annotator, State
from sslcore.ui.annotate.queue import NONE_LEFT, Offer, offers, why_no_offers
from sslcore.ui.library import Album, library
from sslcore.ui.server import FULL, PREVIEW, STATIC
from sslcore.ui.text import mistakes_shown
from sslcore.wording import counted
from sslcore.workspace.annotations import SPOT_CHECK

_component = st.components.v2.component(
    "sslcore_labeller",
    html=(STATIC / "labeller.html").read_text(encoding="utf-8"),
    js=(STATIC / "labeller.js").read_text(encoding="utf-8"),
    isolate_styles=False,
)


def keyboard(annotator: Annotator, state: State | None, is_spot_check: bool) -> None:
    """A spot-check shows random images with no hint from the model, which would sway the answer."""
    project, source = annotator.project, SPOT_CHECK if is_spot_check else "keyboard"
    album = library().album(project.raw)
    key = f"{source}-{library().held(project).fingerprint}"  # the queue stays put when the rest of a folder arrives
    _save(annotator, key, source)
    now = project.annotations()
    if is_spot_check:
        reason = "Drawn at random to measure the model. It stays out of training."
        queue = [Offer(row, reason, None, []) for row in now.spot_check_queue()[:QUEUE_LENGTH].tolist()]
        status = f"{counted(len(now.data.test), 'image')} checked. All saved."
    else:
        queue = offers(state, now) if state else []
        status = f"{counted(int(np.sum(now.data.labels != UNLABELLED)), 'label')}. All saved."
    is_current = state is not None and state.annotations.revision == now.revision
    data = {
        "queue": [_item(offer, album, annotator) for offer in queue],
        "queueName": source if is_spot_check or state is None else state.strategy,
        "classes": [{"name": name, "colour": class_colour(label)} for label, name in enumerate(now.data.classes)],
        "saved": [action["id"] for action in _sent(key) if action["id"] in st.session_state[f"{key}-saved"]],
        "status": status + " The model is catching up." * (not is_current),
        "emptyText": NONE_LEFT if is_spot_check else why_no_offers(state, now),
    }
    _component(key=key, data=data, on_actions_change=lambda: _save(annotator, key, source))


def _sent(key: str) -> list[dict[str, str]]:
    return st.session_state.get(key, {}).get("actions") or []


def _save(annotator: Annotator, key: str, source: str) -> None:
    """Store the browser's actions. Only those on disk are reported back as saved."""
    project, actions = annotator.project, _sent(key)
    saved = st.session_state.setdefault(f"{key}-saved", set())
    with mistakes_shown(as_toast=True):
        for action in (each for each in actions if each["id"] not in saved):
            if action["kind"] == "undo":
                project.undo(action["batch"])
            elif action["kind"] == "label":
                project.mark({action["path"]: action["label"]}, source=source, batch=action["id"])
            elif action["kind"] == "skip":
                project.mark(skip=[action["path"]], source=source, batch=action["id"])
            else:
                project.mark(exclude=[action["path"]], source=source, batch=action["id"])
            saved.add(action["id"])
    annotator.refresh()


def _item(offer: Offer, album: Album, annotator: Annotator) -> dict[str, Any]:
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
        "path": annotator.project.raw.paths[offer.row],
        "reason": offer.reason,
        "guess": offer.guess,
        "nearest": nearest,
    } | urls
