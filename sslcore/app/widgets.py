"""Keeping a widget in step with a value that is held elsewhere, and that can change without it."""

import secrets
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import streamlit as st


@dataclass
class _Shown:
    key: str
    value: object
    version: object


def synced(
    name: str, value: object, on_change: Callable[[Any], None], version: object = None, clearable: bool = False
) -> dict[str, Any]:
    """The `key` and `on_change` of a widget whose default is `value`. It is a new widget unless it shows that already.

    Setting the old widget's value would overwrite a change on its way from the browser, and a closed menu would miss
    it. A new `version` also makes a new widget. A `clearable` one must be given None as its default.
    """
    widgets = st.session_state.setdefault("synced-widgets", {})
    shown = widgets.get(name)
    if shown is None or (shown.value, shown.version) != (value, version):
        shown = widgets[name] = _Shown(f"{name}-{secrets.token_hex(3)}", value, version)
    if clearable:
        st.session_state.setdefault(shown.key, value)

    def changed() -> None:
        # After an interrupted refresh, Streamlit also reports widgets that nobody touched.
        if widgets[name] is shown and (new := st.session_state[shown.key]) != shown.value:
            shown.value = new
            on_change(new)

    return {"key": shown.key, "on_change": changed}
