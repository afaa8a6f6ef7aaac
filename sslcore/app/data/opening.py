"""Opening a path, uploading, and bringing labels in."""

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from sslcore.app import view_state
from sslcore.app.choosing import choose_source, read_again
from sslcore.app.importing import label_import
from sslcore.app.lookalikes import add_to_project
from sslcore.app.notices import action
from sslcore.app.state import app_state
from sslcore.app.text import plain
from sslcore.workspace.catalogue import ProjectEntry
from sslcore.workspace.project import Project
from sslcore.workspace.uploads import store_upload, takes_more


def reread_button() -> None:
    about = "Take in files that were added, changed or removed."
    st.button("Read again", icon=":material/refresh:", on_click=read_again, help=about)


def open_panel(project: Project | None) -> None:
    with st.container(border=True):
        st.markdown("**Open your own**")
        with st.form("open-path", border=False):
            st.text_input(
                "Path of a folder or file",
                key="path",
                placeholder="~/Pictures/birds",
                help="A folder, a zip or tar archive, Parquet, or an .npz.",
            )
            st.form_submit_button("Open", type="primary", on_click=lambda: choose_source(st.session_state.path))
        turn = st.session_state.get("uploads", 0)
        files = st.file_uploader(
            "Or upload images, an archive, Parquet or an .npz", accept_multiple_files=True, key=f"files-{turn}"
        )
        files += st.file_uploader("Or upload a folder", accept_multiple_files="directory", key=f"folder-{turn}")
        if files:
            _upload_buttons(files, turn, project.entry if project else None)
    if project:
        with st.container(border=True):
            st.markdown("**Import labels**")
            label_import(project)


def _upload_buttons(files: list[UploadedFile], turn: int, project: ProjectEntry | None) -> None:
    def keep(into: ProjectEntry | None) -> None:
        with action():
            if st.session_state.get("uploads", 0) != turn:  # they were taken already
                return
            upload = store_upload(app_state().workspace, [(file.name, file.getvalue()) for file in files])
            st.session_state.uploads = turn + 1  # new keys empty the uploaders
            if into:
                add_to_project(into, upload)
            else:
                view_state.put_data(str(upload))

    with st.container(horizontal=True):
        if project and takes_more(project):
            st.button(plain(f"Add to “{project.name}”"), type="primary", on_click=keep, args=(project,))
            st.button("Start a new project", on_click=keep, args=(None,))
        else:
            st.button(f"Open the {len(files):,} uploaded", type="primary", on_click=keep, args=(None,))
    if project and not (project.is_upload or project.is_built_in):
        advice = f"To add to “{project.name}”, put the files in its folder and press Read again."
        st.caption(plain(f"This starts a new project. {advice}"))
