"""The list of projects, to open, rename and delete."""

import streamlit as st

from sslcore import api
from sslcore.api import background
from sslcore.api.projects import work_of
from sslcore.app import view_state
from sslcore.app.choosing import choose_source, read_again
from sslcore.app.notices import action, ask, close_dialog, confirm_deleting, notify
from sslcore.app.state import app_state
from sslcore.app.text import plain
from sslcore.errors import UserError
from sslcore.wording import counted
from sslcore.workspace.catalogue import LONGEST_NAME, ProjectEntry
from sslcore.workspace.project import Project

MOST_WITHOUT_SCROLLING = 4


def project_list(opened: Project | None) -> None:
    entries = api.list_projects()
    with st.container(border=True):
        st.markdown("**Projects**")
        if not entries:
            st.caption("Each folder or upload that you open becomes a project, with its own labels and runs.")
        is_long = len(entries) > MOST_WITHOUT_SCROLLING
        with st.container(height=280 if is_long else "content", border=False, gap="xsmall"):
            for entry in entries:
                _row(entry, is_open=bool(opened and opened.id == entry.id))


def _row(entry: ProjectEntry, is_open: bool) -> None:
    where = "uploaded" if entry.is_upload else "built in" if entry.is_built_in else entry.source
    with st.container(gap=None, key=f"project-{entry.id}"):
        with st.container(horizontal=True, vertical_alignment="center", gap="small"):
            st.markdown(f"**{plain(entry.name)}**" + (" :blue-badge[open]" if is_open else ""), width="stretch")
            if not is_open:
                st.button("Open", type="tertiary", key=f"open-{entry.id}", on_click=choose_source, args=(entry.source,))
            st.button("Rename", type="tertiary", key=f"rename-{entry.id}", on_click=_ask_for_name, args=(entry,))
            st.button("Delete", type="tertiary", key=f"delete-{entry.id}", on_click=_ask_to_delete, args=(entry,))
        place = f"not found at {entry.source}" if entry.is_away else where
        st.caption(plain(f"{counted(entry.count_labels(), 'label')} given · {place}"))


def _ask_for_name(entry: ProjectEntry) -> None:
    def rename() -> None:
        with action():
            app_state().catalogue.rename(entry.id, st.session_state[key])
            close_dialog()
            notify(f"Renamed “{entry.name}”.")

    def draw() -> None:
        with st.form("rename-project", border=False):
            st.text_input("Project name", entry.name, LONGEST_NAME, key=key)
            st.form_submit_button("Save the name", type="primary", on_click=rename)

    key = f"name-of-{entry.id}"
    ask("Rename the project", draw)


def _ask_to_delete(entry: ProjectEntry) -> None:
    def delete() -> None:
        if background.is_working_on(app_state().scheduler, entry.id):
            raise UserError(f"“{entry.name}” has a run or a study going. Stop it first.")
        api.delete_project(entry)
        app_state().forget(entry)
        if view_state.get("data") == entry.source:
            view_state.put_data(None)
            read_again()

    runs, studies = work_of(entry)
    counts = {"label": entry.count_labels(), "run": sum(not run.in_study for run in runs), "comparison": len(studies)}
    opened = ", ".join(counted(count, noun) for noun, count in counts.items() if count) or "no labels or runs"
    files = "The uploaded images go too." if entry.is_upload else "The images stay where they are."
    consequence = f"It holds {opened}. {files}"
    confirm_deleting(f"the project “{entry.name}”", consequence, delete)
