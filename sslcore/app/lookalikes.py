"""Asking what newly opened data is, when it has the images of another project."""

from pathlib import Path

import streamlit as st

from sslcore.app import view_state
from sslcore.app.notices import action, notify
from sslcore.app.state import app_state
from sslcore.app.text import plain
from sslcore.progress import silent
from sslcore.wording import counted
from sslcore.workspace.catalogue import ProjectEntry
from sslcore.workspace.identity import Lookalike, Relation
from sslcore.workspace.uploads import add_upload, takes_more


def ask_about(source: str, lookalike: Lookalike) -> None:
    other, name = lookalike.project, f"“{lookalike.project.name}”"
    is_upload = app_state().workspace.holds_upload(source)

    def settle(relation: Relation) -> None:
        with action():
            app_state().project(source, silent, relation=relation)

    def add() -> None:
        with action():
            add_to_project(other, Path(source))

    def offer(label: str, meaning: str, *answer: object) -> None:
        with st.container(horizontal=True, vertical_alignment="center"):
            st.button(label, width=210, on_click=answer[0], args=answer[1:])  # type: ignore[arg-type]
            st.markdown(plain(meaning), width="stretch")

    with st.container(border=True, width=820):
        st.subheader(plain(f"Is this {name} again?"), anchor=False)
        where = "was uploaded" if other.is_upload else f"is at {other.source}"
        where = f"is no longer at {other.source}" if other.is_away else where
        found = f"{'This upload' if is_upload else source} has {counted(lookalike.shared, 'image')}"
        st.markdown(plain(f"{found} that you worked on in {name}, which {where}."))
        if is_upload and takes_more(other) and Path(source).is_dir():
            offer("Add to that project", f"The new images join {name}, which keeps its labels.", add)
        elif not (other.is_built_in or other.is_upload):
            offer("It has moved", f"{name} goes on from here, with its labels and runs.", settle, Relation.MOVED)
        meaning = f"A new project starts from a copy of the labels. {name} stays as it is."
        offer("It is a copy", meaning, settle, Relation.COPY)
        offer("Start without them", "A new project starts with none of those labels.", settle, Relation.UNRELATED)


def add_to_project(project: ProjectEntry, upload: Path) -> None:
    source, added = add_upload(project, upload)
    app_state().project(source, silent, recheck=True)
    view_state.put_data(source)
    notify(f"Added {counted(added, 'new image')} to “{project.name}”.")
