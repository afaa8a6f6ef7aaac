"""Labelling a dozen picks at once."""

import uuid

import streamlit as st

from sslcore.runs.annotator import State
from sslcore.ui.annotate.queue import Offer, offers, still_open, why_no_offers
from sslcore.ui.gallery import Tile, gallery
from sslcore.ui.library import library
from sslcore.ui.notices import action, notify
from sslcore.ui.widgets import synced
from sslcore.wording import counted
from sslcore.workspace.annotations import Annotations
from sslcore.workspace.project import Project

GRID_SIZE, GRID_COLUMNS = 12, 6
SKIP, EXCLUDE = "(skip)", "(none of these)"


class Draft:
    """A batch and what is filled in for it. It stays as it is until saved, whatever the model does meanwhile."""

    def __init__(self, batch: list[Offer], classes: list[str]) -> None:
        self.id, self.offers, self._classes = uuid.uuid4().hex, batch, classes
        self.choices = {offer.row: offer.guess for offer in batch}

    def follow(self, now: Annotations) -> None:
        """Images dealt with elsewhere leave. A choice follows its class through a rename, and is emptied by a merge."""
        is_open, before, self._classes = still_open(now), self._classes, now.data.classes
        self.offers = [offer for offer in self.offers if is_open[offer.row]]
        renamed = dict(zip(before, self._classes, strict=True)) if len(before) == len(self._classes) else {}
        gone = set(before) - set(self._classes)
        self.choices |= {row: renamed.get(str(name)) for row, name in self.choices.items() if name in gone}


def grid(project: Project, state: State) -> None:
    now, album, drafts = project.annotations(), library().album(project.raw), library().held(project).drafts
    if draft := drafts.get(state.strategy):
        draft.follow(now)
    if not (draft and draft.offers):
        is_current = state.annotations.revision == now.revision
        draft = drafts[state.strategy] = Draft(offers(state, now)[:GRID_SIZE] if is_current else [], now.data.classes)
    if not draft.offers:
        st.info(why_no_offers(state, now))
        return

    typed = [name for name in draft.choices.values() if name and name not in (SKIP, EXCLUDE)]
    options = list(dict.fromkeys([*now.data.classes, *typed, SKIP, EXCLUDE]))
    for start in range(0, len(draft.offers), GRID_COLUMNS):
        for column, offer in zip(st.columns(GRID_COLUMNS), draft.offers[start:], strict=False):
            with column:
                gallery(album, [Tile(offer.row, offer.reason)], "single")
                _class_select(draft, offer.row, options)
    with st.container(horizontal=True, vertical_alignment="center"):
        st.button("Save these labels", type="primary", key=f"save-{draft.id}", on_click=_save, args=(project, draft))
        st.caption("The model's guesses are filled in. Correct the wrong ones; hover for why each was picked.")


def _class_select(draft: Draft, row: int, options: list[str]) -> None:
    choice = draft.choices[row]
    st.selectbox(
        f"Class of image {row}",
        options,
        options.index(choice) if choice else None,
        label_visibility="collapsed",
        accept_new_options=True,
        placeholder="Class",
        **synced(f"choice-{row}", choice, lambda name: draft.choices.update({row: name}), draft.id),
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
        project.mark(labels, skip=skipped, exclude=excluded, source="grid", batch=draft.id)
        draft.offers = []
        notify(f"Saved {counted(len(labels), 'label')}.")
