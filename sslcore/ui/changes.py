"""Changes to the labels, from whichever tab or process: undoing them, and keeping a page in step with them."""

import streamlit as st

from sslcore.ui.notices import action, notify
from sslcore.ui.text import mistakes_shown, plain
from sslcore.wording import stepped
from sslcore.workspace.catalogue import Catalogue
from sslcore.workspace.project import Project

POLL_SECONDS = 1.0


def follow_changes(project: Project) -> None:
    """Draw the page again when the project changes."""
    _watch(project, _stamp(project))


@st.fragment(run_every=2 * POLL_SECONDS)
@mistakes_shown()
def _watch(project: Project, stamp: object) -> None:
    if _stamp(project) != stamp:
        st.rerun()


def _stamp(project: Project) -> object:
    entry = Catalogue(project.workspace).get(project.id)
    return entry and (entry.name, entry.source, entry.sample, project.revision)


@st.fragment(run_every=POLL_SECONDS)
@mistakes_shown()
def undo_buttons(project: Project) -> None:
    def undo() -> None:
        with action():
            notify(stepped("undo", project.undo()), "undo")
            st.session_state.undid_at = project.revision

    def redo() -> None:
        with action():
            notify(stepped("redo", project.redo()), "redo")

    done, undone = project.annotations().timeline
    with st.container(horizontal=True, horizontal_alignment="right", gap="xsmall"):
        for label, move, changes in (("Undo", undo, done), ("Redo", redo, undone)):
            st.button(
                label,
                key=label.lower(),
                icon=f":material/{label.lower()}:",
                on_click=move,
                disabled=not changes,
                help=plain(f"{label} {changes[-1].describe()}" if changes else f"There is nothing to {label.lower()}"),
            )
