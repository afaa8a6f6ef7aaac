"""Runs and caches with their sizes, to delete."""

import streamlit as st

from sslcore.app.notices import confirm_deleting
from sslcore.app.state import app_state
from sslcore.wording import counted
from sslcore.workspace import storage

MOST_NAMED = 8


def storage_panel() -> None:
    panel = st.expander("Disk space", key="storage", on_change="rerun")
    if not panel.open:
        return
    with panel:
        workspace = app_state().workspace
        items = storage.stored(workspace)
        rows = [{"Name": item.name, "Kind": item.kind, "MB": round(item.bytes / 1e6, 1)} for item in items]
        key = f"stored-{hash(tuple(item.name for item in items))}"  # a selection must not outlive its list
        ticked = st.dataframe(rows, on_select="rerun", key=key, height=260).selection.rows
        st.caption(f"{sum(item.bytes for item in items) / 1e6:,.0f} MB in all. Caches refill as needed; labels stay.")
        chosen = [items[row] for row in ticked]
        label = f"Delete {counted(len(chosen), 'item')}"
        st.button(label, icon=":material/delete:", disabled=not chosen, on_click=_ask_to_delete, args=(chosen,))


def _ask_to_delete(items: list[storage.Item]) -> None:
    names = [item.name for item in items]
    listed = ", ".join(names[:MOST_NAMED]) + (", …" if len(names) > MOST_NAMED else "")
    consequence = f"This frees {sum(item.bytes for item in items) / 1e6:,.1f} MB: {listed}."
    confirm_deleting(counted(len(names), "item"), consequence, lambda: storage.delete(app_state().workspace, names))
