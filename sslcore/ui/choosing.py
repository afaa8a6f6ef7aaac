"""The choice of data, which every page shares."""

import time
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from sslcore.data.builtin import BUILT_IN
from sslcore.data.sources import locate
from sslcore.ui import address
from sslcore.ui.library import library
from sslcore.ui.text import mistakes_shown
from sslcore.workspace.project import Project

FIRST_DATA = "digits"


def chosen_source() -> str:
    if "source" not in st.session_state:
        recent = library().recent()
        st.session_state.source = recent[0] if recent else FIRST_DATA
        if linked := address.recall("data"):
            choose_source(linked)
    return st.session_state.source


def choose_source(typed: str) -> None:
    with mistakes_shown(as_toast=True):
        st.session_state.source = locate(typed)
        st.session_state.pop("checked_source", None)


def data_bar(part_will_do: bool = False) -> tuple[DeltaGenerator, Project | None]:
    """The bar at the top of a page, which the page may add to, and the data chosen in it."""
    bar = st.container(horizontal=True, vertical_alignment="bottom")
    with bar:
        _data_select()
    address.publish("data", chosen_source())
    with st.container():
        return bar, chosen_project(part_will_do=part_will_do)


def _data_select() -> None:
    source = st.session_state.data_select = chosen_source()
    options = list(
        dict.fromkeys([*(each for each in (source, *library().recent()) if each not in BUILT_IN), *BUILT_IN])
    )
    names = Counter(Path(each).name for each in options)

    def describe(option: str) -> str:
        if option in BUILT_IN:
            return option + " (download)" * BUILT_IN[option].needs_network
        return Path(option).name if names[Path(option).name] == 1 else option

    st.selectbox(
        "Data",
        options,
        key="data_select",
        format_func=describe,
        accept_new_options=True,
        on_change=lambda: choose_source(st.session_state.data_select or source),
        help="Choose a built-in set, or type the path of a folder, zip or .npz. The Data page takes uploads.",
        width=220,
    )


def saved_select(name: str, options: Mapping[str, str]) -> None:
    """Chooses among saved things, described by id. The choice is `st.session_state[name]`."""
    # A fresh widget for each choice and wording: a refresh on its way would report the last value as a change.
    key = f"{name}-select-{st.session_state[name]}-{options[st.session_state[name]]}"
    st.selectbox(
        name.capitalize(),
        list(options),
        list(options).index(st.session_state[name]),
        key=key,
        label_visibility="collapsed",
        format_func=options.__getitem__,
        on_change=lambda: st.session_state.update({name: st.session_state[key]}),
    )


def chosen_project(recheck: bool = False, part_will_do: bool = False) -> Project | None:
    """Opens the chosen data, showing progress, or the reason why it cannot be opened."""
    source, project, shown_at = chosen_source(), None, time.monotonic()
    bar = st.empty()

    def progress(activity: str, done: int, total: int) -> None:
        nonlocal shown_at
        if time.monotonic() - shown_at > 0.2 or total == 1:
            bar.progress(done / total, activity if total == 1 else f"{activity} · {done:,} of {total:,}")
            shown_at = time.monotonic()

    with mistakes_shown():
        recheck = recheck or st.session_state.get("checked_source") != source
        project = library().project(source, progress, recheck, part_will_do)
        st.session_state.checked_source = source
        library().remember(source)
    bar.empty()
    return project
