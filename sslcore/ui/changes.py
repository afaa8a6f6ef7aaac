"""Changing labels from a widget: saved first, then confirmed, and open to undo."""

from collections.abc import Callable

import streamlit as st

from sslcore.ui.text import mistakes_shown, plain
from sslcore.workspace.project import Project


def change(project: Project, confirmation: str, write: Callable[[], str]) -> None:
    """`write` makes the change and returns its batch."""
    with mistakes_shown(as_toast=True):
        batch = write()
        _made(project).append(batch)
        st.toast(plain(confirmation), icon=":material/check:")


def undo_button(project: Project, key: str) -> None:
    def undo() -> None:
        with mistakes_shown(as_toast=True):
            project.undo(_made(project)[-1])
            _made(project).pop()

    st.button("Undo", key=f"undo-{key}", icon=":material/undo:", on_click=undo, disabled=not _made(project))


def _made(project: Project) -> list[str]:
    return st.session_state.setdefault(f"changes-{project.source}", [])
