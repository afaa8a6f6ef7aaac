"""The choice of data, which every page shares."""

import time
from collections.abc import Callable, Mapping
from pathlib import Path

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from sslcore.app import view_state
from sslcore.app.lookalikes import ask_about
from sslcore.app.notices import action
from sslcore.app.reading import question_banner
from sslcore.app.state import app_state
from sslcore.app.text import mistakes_shown, plain
from sslcore.app.widgets import synced
from sslcore.data.builtin import BUILT_IN
from sslcore.data.sources import locate
from sslcore.errors import UserError
from sslcore.workspace.identity import UnclearOrigin
from sslcore.workspace.project import Project


def chosen_source() -> str:
    source = app_state().catalogue.follow(view_state.get("data") or app_state().last_source)
    view_state.put("data", source)
    return source


def choose_source(typed: str) -> None:
    """From a callback."""
    with action():
        known = typed in (entry.source for entry in app_state().catalogue.entries())
        view_state.put_data(typed if known else locate(typed))
        read_again()


def read_again() -> None:
    st.session_state.pop("opened", None)


def data_bar(part_will_do: bool = False) -> tuple[DeltaGenerator, Project | None]:
    """The bar at the top of a page, which the page may add to, and the data chosen in it."""
    bar = top_bar()
    with st.container():
        if project := chosen_project(part_will_do=part_will_do):
            question_banner(project)
    return bar, project


def top_bar() -> DeltaGenerator:
    with (bar := st.container(horizontal=True, vertical_alignment="bottom")):
        _data_select()
    return bar


def _data_select() -> None:
    source, entries = chosen_source(), app_state().catalogue.entries()
    names = {entry.source: entry.name for entry in sorted(entries, key=lambda entry: entry.name.casefold())}
    own = [each for each in dict.fromkeys([*names, source]) if each not in BUILT_IN]

    def describe(option: str) -> str:
        if option in names:
            return names[option]
        if option not in BUILT_IN:
            return option if Path(option).name in names.values() else Path(option).name
        if BUILT_IN[option].needs_network:
            return f"{option} (download)"
        return f"{option} (built in)" if option in names.values() else option

    options = [*own, *BUILT_IN]
    st.selectbox(
        "Data",
        options,
        options.index(source),
        format_func=describe,
        accept_new_options=True,
        help="Choose a project or a built-in set, or type the path of a folder, an archive, Parquet or an .npz. "
        "The Data page takes uploads.",
        width=220,
        **synced("data", source, lambda typed: choose_source(typed or source), list(map(describe, options))),
    )


def saved_select(noun: str, options: Mapping[str, str], shown: str, choose: Callable[[str], None]) -> None:
    """Chooses among saved things, described by id."""

    def changed(name: str) -> None:
        with action():
            choose(name)

    index, arguments = list(options).index(shown), synced(f"{noun}-menu", shown, changed, dict(options))
    st.selectbox(noun.capitalize(), options, index, options.__getitem__, label_visibility="collapsed", **arguments)


def say_missing(noun: str, name: str, forget: Callable[[], None]) -> None:
    st.warning(plain(f"This project has no {noun} “{name}”. It may have been deleted."), icon=":material/link_off:")
    st.button("Go on without it", on_click=forget)


def chosen_project(recheck: bool = False, part_will_do: bool = False) -> Project | None:
    """Opens the chosen data, showing progress, or the reason why it cannot be opened."""
    source, project, shown_at = chosen_source(), None, time.monotonic()
    opened_source, opened_id = st.session_state.get("opened", (None, None))
    if opened_source == source and not app_state().catalogue.get(opened_id):
        st.warning("This project has been deleted.", icon=":material/delete:")
        st.button("Start it afresh", on_click=read_again)
        return None
    bar = st.empty()

    def progress(activity: str, done: int, total: int) -> None:
        nonlocal shown_at
        if time.monotonic() - shown_at > 0.2 or total == 1:
            bar.progress(done / total, activity if total == 1 else f"{activity} · {done:,} of {total:,}")
            shown_at = time.monotonic()

    with mistakes_shown():
        try:
            project = app_state().project(_located(source), progress, recheck or opened_source != source, part_will_do)
        except UnclearOrigin as unclear:
            ask_about(_located(source), unclear.lookalike)
        if project and (opened_source, opened_id) != (project.source, project.id):
            view_state.put("data", project.source)
            st.session_state.opened = project.source, project.id
            app_state().note_opened(project)
    bar.empty()
    return project


def _located(source: str) -> str:
    for entry in app_state().catalogue.entries():
        if entry.source == source and entry.is_away:
            raise UserError(
                f"The data of “{entry.name}” is not at {source}. Its labels are safe. "
                "Put it back and reload, or open it from where it is now."
            )
    return source if source in BUILT_IN else locate(source)
