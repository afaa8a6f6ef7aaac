"""Importing a label file: first what it would do, then one change that can be undone."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Literal

import streamlit as st

from sslcore.app.gallery import Tile, gallery
from sslcore.app.images import index_images
from sslcore.app.notices import action, close_dialog, notify
from sslcore.app.previews import reading_card
from sslcore.app.text import mistakes_shown, plain
from sslcore.app.widgets import synced
from sslcore.data.cache import file_stamp
from sslcore.data.formats.entries import Problem, UnclearColumn
from sslcore.errors import UserError
from sslcore.files import scratch_folder
from sslcore.wording import counted
from sslcore.workspace.importing import LabelImport
from sslcore.workspace.project import Project

MOST_PICTURED, MOST_PREVIEWED = 6, 4
CARD_WIDTH = 330

Columns = dict[str, str]


def label_import(project: Project) -> None:
    turn = st.session_state.get("imports", 0)
    file = st.file_uploader(
        "Label file",
        type=["csv", "tsv", "txt", "xlsx", "json", "jsonl", "parquet", "xml", "zip"],
        help="A table with a path and a label column, or an export of Label Studio, CVAT or sslcore.",
        key=f"label-file-{project.id}-{turn}",
    )
    if not file:
        return

    def read(columns: Columns) -> LabelImport:
        with scratch_folder() as folder:
            (saved := folder / Path(file.name).name).write_bytes(file.getvalue())
            return project.preview_import(saved, None, **columns)

    _review(project, file.file_id, read)


def review_table(project: Project, table: str) -> None:
    """Of a table that lies among the images."""
    assert project.raw.root
    file = project.raw.root / table
    with mistakes_shown():
        identity = f"{file_stamp(file)}-{st.session_state.get('imports', 0)}"
        _review(project, identity, lambda columns: project.preview_import(file, True, **columns))


def _review(project: Project, identity: str, read: Callable[[Columns], LabelImport]) -> None:
    turn, revision = st.session_state.get("imports", 0), project.revision
    columns: Columns = st.session_state.setdefault("import-columns", {}).setdefault(identity, {})

    def planned_with(more: Columns) -> LabelImport:
        """Read once for each file, choice of columns and state of the labels."""
        key, plans = (identity, id(project), revision), st.session_state.get("planned-imports", {})
        plans = st.session_state["planned-imports"] = {key: plans.get(key, {})}
        if (chosen := tuple(sorted((columns | more).items()))) not in plans[key]:
            plans[key][chosen] = read(columns | more)
        return plans[key][chosen]

    def choose(option: str, name: str | None) -> None:
        if name:
            columns[option] = name

    def apply(planned: LabelImport) -> None:
        with action():
            if st.session_state.get("imports", 0) != turn:  # it was taken already
                return
            if project.revision != revision:
                notify("The labels have changed meanwhile. Look at the preview again.", "error")
                return
            project.apply_import(planned)
            st.session_state.update({"imports": turn + 1, "import-menu": False})  # a new key empties the uploader
            close_dialog()
            notify(f"Imported {counted(planned.changed, 'label')}. Undo takes the import back.")

    with mistakes_shown():
        if columns:
            st.button(
                "Choose the columns again",
                type="tertiary",
                icon=":material/arrow_back:",
                key=f"again-{identity}",
                on_click=columns.clear,
            )
        try:
            planned = planned_with({})
        except UnclearColumn as unclear:
            _ask_for_column(project, unclear, identity, planned_with, choose)
            return
        _preview(project, planned)
        if len(planned.file.label_columns) > 1:
            _column_menu(
                "Take the labels from another column",
                planned.file.label_columns,
                identity,
                partial(choose, "label_column"),
            )
        if not planned.does_anything:
            st.caption("This file changes nothing.")
            return
        with st.container(horizontal=True):
            kind: Literal["primary", "secondary"] = "secondary" if planned.replaced else "primary"
            st.button("Import these labels", type=kind, key=f"all-{identity}", on_click=apply, args=(planned,))
            if planned.replaced and planned.added and planned.folder_classes is None:
                words, only_new = f"Add only the {len(planned.added):,} new", planned.without_replacing()
                st.button(words, key=f"new-{identity}", on_click=apply, args=(only_new,))


def _ask_for_column(
    project: Project,
    unclear: UnclearColumn,
    identity: str,
    planned_with: Callable[[Columns], LabelImport],
    choose: Callable[[str, str | None], None],
) -> None:
    option = unclear.option
    st.markdown(f"**Which column {'names the images' if option == 'path_column' else 'holds the labels'}?**")
    if len(unclear.candidates) > 1:  # before the previews, which can fill the screen
        _column_menu(
            "Choose by name, or from the previews below", unclear.candidates, identity, partial(choose, option)
        )
    cards = st.container(horizontal=True)
    for number, name in enumerate(unclear.candidates[:MOST_PREVIEWED]):
        labels: dict[int, str] = {}
        with suppress(UserError):  # another question may follow this one
            labels = planned_with({option: name}).file.labels
        key, answer = f"column-{identity}-{option}-{number}", partial(choose, option, name)
        if labels:
            names = [labels.get(row) for row in range(len(project.raw))]
            with cards, st.container(width=CARD_WIDTH):
                reading_card(project.raw, name, names, f"Use {name}", answer, key)
        else:
            cards.button(plain(f"Use {name}"), key=key, on_click=answer, width=CARD_WIDTH)


def _column_menu(label: str, names: list[str], identity: str, choose: Callable[[str | None], None]) -> None:
    st.selectbox(label, names, None, **synced(f"column-menu-{identity}", None, choose, names))


def _preview(project: Project, planned: LabelImport) -> None:
    st.markdown(plain(f"Nothing is stored yet. {planned.describe()}"))
    if summary := planned.file.account.summary:
        st.caption(plain(" ".join(summary)))
    for notice in planned.file.account.notices:
        if "--label-column" not in notice:  # the menu below offers those columns
            st.warning(plain(notice), icon=":material/warning:")
    if planned.added and not planned.replaced:
        rows = list(planned.added)[:: max(len(planned.added) // MOST_PICTURED, 1)][:MOST_PICTURED]
        gallery(index_images(project.raw), (Tile(row, planned.added[row]) for row in rows), "changes")
    if planned.replaced:
        st.warning(f"It would replace {counted(len(planned.replaced), 'label')}.", icon=":material/warning:")
        changes = {row: (old or "(none of these)", new) for row, (old, new) in planned.replaced.items()}
        tiles = (Tile(row, f"{old}\n→ {new}") for row, (old, new) in islice(changes.items(), MOST_PICTURED))
        gallery(index_images(project.raw), tiles, "changes")
        with st.expander("All that it would replace"):
            table = [{"Image": project.raw.paths[row], "Now": a, "In the file": b} for row, (a, b) in changes.items()]
            st.dataframe(table)
    if new := [name for name in dict.fromkeys(planned.labels.values()) if name not in project.data.classes]:
        st.caption(plain(f"New classes ({len(new):,}): {', '.join(new[:12])}{', …' if len(new) > 12 else ''}"))
    if planned.file.problems:
        with st.expander("The rows that it ignores"):
            st.dataframe([each._asdict() for each in planned.file.problems], column_order=Problem._fields)
