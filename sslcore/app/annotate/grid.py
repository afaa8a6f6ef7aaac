"""Labelling a dozen picks at once."""

import uuid

import streamlit as st

from sslcore.annotation.queue import Offer, offers, still_open, why_no_offers
from sslcore.annotation.session import SessionState
from sslcore.app.gallery import Tile, gallery
from sslcore.app.images import index_images
from sslcore.app.notices import action, notify
from sslcore.app.state import app_state
from sslcore.app.widgets import synced
from sslcore.wording import counted
from sslcore.workspace.annotations import Annotations
from sslcore.workspace.history import Action, Event
from sslcore.workspace.project import Project

GRID_SIZE, GRID_COLUMNS = 12, 6
SKIP, EXCLUDE = "(skip)", "(none of these)"


class Draft:
    """A batch and what is filled in for it. It stays as it is until saved, whatever the model does meanwhile."""

    def __init__(self, batch: list[Offer], now: Annotations) -> None:
        self.id, self.offers, self._now = uuid.uuid4().hex, batch, now
        self._given = {offer.row: (offer.guess, _renames(now)) for offer in batch}

    def follow(self, now: Annotations) -> None:
        """Images dealt with elsewhere leave."""
        is_open, self._now = still_open(now), now
        self.offers = [offer for offer in self.offers if is_open[offer.row]]

    def choose(self, row: int, name: str | None) -> None:
        self._given[row] = name, _renames(self._now)

    @property
    def choices(self) -> dict[int, str | None]:
        """Each follows its class through the renames and merges that were made or undone since it was chosen."""
        now, found = _renames(self._now), {}
        for row, (name, then) in self._given.items():
            for undone in (each for each in reversed(then) if each not in now):
                if name == undone.target and name not in self._now.data.classes:
                    name = undone.value
            for made in (each for each in now if each not in then):
                name = made.target if name == made.value else name
            found[row] = name
        return found


def _renames(now: Annotations) -> list[Event]:
    return [change.events[0] for change in now.timeline.done if change.events[0].action == Action.RENAME_CLASS]


def grid(project: Project, state: SessionState) -> None:
    now, index, drafts = (project.annotations(), index_images(project.raw), app_state().open_dataset(project).drafts)
    if draft := drafts.get(state.strategy):
        draft.follow(now)
    if not (draft and draft.offers):
        is_current = state.annotations.revision == now.revision
        draft = drafts[state.strategy] = Draft(offers(state, now)[:GRID_SIZE] if is_current else [], now)
    if not draft.offers:
        st.info(why_no_offers(state, now))
        return

    choices = draft.choices
    typed = [name for name in choices.values() if name and name not in (SKIP, EXCLUDE)]
    options = list(dict.fromkeys([*now.data.classes, *typed, SKIP, EXCLUDE]))
    for start in range(0, len(draft.offers), GRID_COLUMNS):
        for column, offer in zip(st.columns(GRID_COLUMNS), draft.offers[start:], strict=False):
            with column:
                gallery(index, [Tile(offer.row, offer.reason)], "single")
                _class_select(draft, offer.row, choices[offer.row], options)
    with st.container(horizontal=True, vertical_alignment="center"):
        st.button("Save these labels", type="primary", key=f"save-{draft.id}", on_click=_save, args=(project, draft))
        st.caption("The model's guesses are filled in. Correct the wrong ones; hover for why each was picked.")


def _class_select(draft: Draft, row: int, choice: str | None, options: list[str]) -> None:
    st.selectbox(
        f"Class of image {row}",
        options,
        options.index(choice) if choice else None,
        label_visibility="collapsed",
        accept_new_options=True,
        placeholder="Class",
        **synced(f"choice-{row}", choice, lambda name: draft.choose(row, name), draft.id),
    )


def _save(project: Project, draft: Draft) -> None:
    with action():
        draft.follow(project.annotations())
        chosen = {offer.row: name for offer in draft.offers if (name := draft.choices[offer.row])}
        if not chosen:
            notify("Nothing is filled in that is not saved already.", "info")
            return
        labels = {row: name for row, name in chosen.items() if name not in (SKIP, EXCLUDE)}
        skipped, excluded = ([row for row, name in chosen.items() if name == mark] for mark in (SKIP, EXCLUDE))
        project.mark(labels, skip=skipped, exclude=excluded, origin="grid", batch=draft.id)
        empty, draft.offers = len(draft.offers) - len(chosen), []
        left = f" Left without one: {counted(empty, 'image')}." if empty else ""
        notify(f"Saved {counted(len(labels), 'label')}.{left}")
