"""Changes to the labels, from whichever tab or process: undoing them, and keeping a page in step with them."""

import streamlit as st

from sslcore.app.notices import action, notify
from sslcore.app.text import mistakes_shown, plain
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
    return entry and (entry.name, entry.source, entry.is_away, entry.sample, project.revision)


@st.fragment(run_every=POLL_SECONDS)
@mistakes_shown()
def undo_buttons(project: Project) -> None:
    # Streamlit can report one click twice, so each button serves once.
    turn = st.session_state.setdefault("undo-turn", 0)

    def move(step: str) -> None:
        with action():
            if st.session_state["undo-turn"] == turn:
                st.session_state["undo-turn"] += 1
                notify(stepped(step, project.undo() if step == "undo" else project.redo()), step)
                st.session_state.undid_at = project.revision if step == "undo" else None

    done, undone = project.annotations().timeline
    with st.container(horizontal=True, horizontal_alignment="right", gap="xsmall"):
        for step, changes in (("undo", done), ("redo", undone)):
            about = f"{step.capitalize()} {changes[-1].describe()}" if changes else stepped(step, None)
            st.button(
                step.capitalize(),
                key=f"{step}-{turn}",
                icon=f":material/{step}:",
                on_click=move,
                args=(step,),
                disabled=not changes,
                help=plain(about),
            )
