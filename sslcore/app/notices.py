"""Messages and questions that follow from a click. They wait for the whole page to be drawn.

Streamlit puts them all in one place, where one that a callback or a fragment draws takes another's slot.
"""

import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Literal

import streamlit as st

from sslcore.app.text import plain
from sslcore.errors import UserError, plain_words


def notify(words: str, icon: str = "check") -> None:
    st.session_state.setdefault("notices", []).append((words, icon))


@contextmanager
def action() -> Iterator[None]:
    """The body of a callback. A mistake in it becomes a notice, and the whole page is drawn again."""
    try:
        yield
    except (UserError, OSError) as error:
        notify(plain_words(error), "error")
    st.rerun()


def ask(title: str, draw: Callable[[], None], width: Literal["small", "medium", "large"] = "small") -> None:
    """From a callback: open a dialog, which stays until it is closed."""
    st.session_state.dialog = title, draw, width
    st.rerun()


def close_dialog() -> None:
    st.session_state.pop("dialog", None)


def confirm_deleting(what: str, consequence: str, delete: Callable[[], None]) -> None:
    key = f"confirm-{secrets.token_hex(3)}"

    def answer(is_sure: bool) -> None:
        with action():
            if st.session_state.pop("dialog", None) and is_sure:
                delete()
                notify(f"Deleted {what}.")

    def draw() -> None:
        st.markdown(plain(f"{consequence} This cannot be undone."))
        with st.container(horizontal=True, horizontal_alignment="right"):
            st.button("Cancel", on_click=answer, args=(False,))
            st.button("Delete for good", type="primary", key=key, on_click=answer, args=(True,))

    ask(f"Delete {what}?", draw)


def show_waiting() -> None:
    if dialog := st.session_state.get("dialog"):
        title, draw, width = dialog
        st.dialog(plain(title), width=width, on_dismiss=close_dialog)(draw)()
    for words, icon in st.session_state.pop("notices", []):
        st.toast(plain(words), icon=f":material/{icon}:", duration="long" if icon == "error" else "short")
