"""Opening a path, uploading, and bringing labels in."""

from collections import Counter

import streamlit as st

from sslcore.ui.choosing import choose_source
from sslcore.ui.exporting import label_import
from sslcore.ui.library import library
from sslcore.ui.text import mistakes_shown
from sslcore.workspace.project import Project
from sslcore.workspace.uploads import store_upload


def reread_button() -> None:
    st.button(
        "Read again",
        icon=":material/refresh:",
        on_click=lambda: st.session_state.pop("checked_source", None),
        help="Take in files that were added, changed or removed.",
    )


def open_panel(project: Project | None) -> None:
    with st.container(border=True):
        st.markdown("**Open your own**")
        with st.form("open-path", border=False):
            st.text_input("Path of a folder, zip or .npz", key="path", placeholder="~/Pictures/birds")
            st.form_submit_button("Open", type="primary", on_click=lambda: choose_source(st.session_state.path))
        turn = st.session_state.get("uploads", 0)
        files = st.file_uploader("Or upload images, a zip or an .npz", accept_multiple_files=True, key=f"files-{turn}")
        files += st.file_uploader("Or upload a folder", accept_multiple_files="directory", key=f"folder-{turn}")
        if files and st.button(f"Open the {len(files):,} uploaded", type="primary"):
            with mistakes_shown():
                names = _distinct([file.name for file in files])
                contents = {name: file.getvalue() for name, file in zip(names, files, strict=True)}
                choose_source(str(store_upload(library().workspace, contents)))
                st.session_state.uploads = turn + 1  # new keys empty the uploaders
                st.rerun()
    if project:
        with st.container(border=True):
            st.markdown("**Import labels**")
            label_import(project)


def _distinct(names: list[str]) -> list[str]:
    """Loose files from different folders can share a name, and none may be lost."""
    counts = Counter(names)
    return [f"{number}-{name}" if counts[name] > 1 else name for number, name in enumerate(names)]
