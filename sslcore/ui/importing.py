"""Importing a label file: first what it would do, then one change that can be undone."""

from itertools import islice
from pathlib import Path

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from sslcore.exchange.matching import Problem
from sslcore.files import scratch_folder
from sslcore.ui.gallery import Tile, gallery
from sslcore.ui.library import library
from sslcore.ui.notices import action, notify
from sslcore.ui.text import mistakes_shown, plain
from sslcore.wording import counted
from sslcore.workspace.importing import LabelImport
from sslcore.workspace.project import Project

MOST_PICTURED = 6


def label_import(project: Project) -> None:
    turn = st.session_state.get("imports", 0)
    file = st.file_uploader(
        "Label file",
        type=["csv", "tsv", "txt", "xlsx", "json", "jsonl", "xml", "zip"],
        help="A table with a path and a label column, or an export of Label Studio, CVAT or sslcore.",
        key=f"label-file-{project.id}-{turn}",
    )
    if not file:
        return
    revision = project.revision

    def apply(planned: LabelImport) -> None:
        with action():
            if st.session_state.get("imports", 0) != turn:  # it was taken already
                return
            if project.revision != revision:
                notify("The labels have changed meanwhile. Look at the preview again.", "error")
                return
            project.apply_import(planned, batch=file.file_id)
            st.session_state.update({"imports": turn + 1, "import-menu": False})  # a new key empties the uploader
            notify(f"Imported {counted(planned.changed, 'label')}. Undo takes the import back.")

    with mistakes_shown():
        planned = _planned(project, file, revision)
        _preview(project, planned)
        if not (planned.changed or planned.file.groups):
            st.caption("This file changes nothing.")
            return
        with st.container(horizontal=True):
            kind = "secondary" if planned.replaced else "primary"
            st.button("Import these labels", type=kind, on_click=apply, args=(planned,))  # type: ignore[arg-type]
            if planned.replaced and planned.added and planned.folder_classes is None:
                only_new = planned.without_replacing()
                st.button(f"Add only the {len(planned.added):,} new", on_click=apply, args=(only_new,))


def _planned(project: Project, file: UploadedFile, revision: int) -> LabelImport:
    """Read once for each file and state of the labels."""
    if st.session_state.get("planned-import", (None,))[0] != (key := (file.file_id, id(project), revision)):
        with scratch_folder() as folder:
            (saved := folder / Path(file.name).name).write_bytes(file.getvalue())
            st.session_state["planned-import"] = key, project.preview_import(saved)
    return st.session_state["planned-import"][1]


def _preview(project: Project, planned: LabelImport) -> None:
    st.markdown(plain(f"Nothing is stored yet. {planned.describe()}"))
    if planned.replaced:
        st.warning(f"It would replace {counted(len(planned.replaced), 'label')}.", icon=":material/warning:")
        changes = {row: (old or "(none of these)", new) for row, (old, new) in planned.replaced.items()}
        tiles = (Tile(row, f"{old}\n→ {new}") for row, (old, new) in islice(changes.items(), MOST_PICTURED))
        gallery(library().album(project.raw), tiles, "changes")
        with st.expander("All that it would replace"):
            rows = [{"Image": project.raw.paths[row], "Now": a, "In the file": b} for row, (a, b) in changes.items()]
            st.dataframe(rows)
    if new := [name for name in dict.fromkeys(planned.labels.values()) if name not in project.data.classes]:
        st.caption(plain(f"New classes ({len(new):,}): {', '.join(new[:12])}{', …' if len(new) > 12 else ''}"))
    if planned.file.problems:
        with st.expander("The rows that it ignores"):
            st.dataframe([each._asdict() for each in planned.file.problems], column_order=Problem._fields)
