"""Runs and caches with their sizes, to delete."""

import streamlit as st

from sslcore.ui.library import library
from sslcore.ui.text import mistakes_shown
from sslcore.wording import counted
from sslcore.workspace import storage


def storage_panel() -> None:
    panel = st.expander("Disk space", key="storage", on_change="rerun")
    if not panel.open:
        return
    with panel:
        workspace = library().workspace
        items = storage.stored(workspace)
        rows = [{"Name": item.name, "Kind": item.kind, "MB": round(item.bytes / 1e6, 1)} for item in items]
        key = f"stored-{hash(tuple(item.name for item in items))}"  # a selection must not outlive its list
        ticked = st.dataframe(rows, on_select="rerun", key=key, height=260).selection.rows
        st.caption(f"{sum(item.bytes for item in items) / 1e6:,.0f} MB in all. Caches refill as needed; labels stay.")
        if st.button(f"Delete {counted(len(ticked), 'item')}", icon=":material/delete:", disabled=not ticked):
            with mistakes_shown():
                storage.delete(workspace, [items[row].name for row in ticked])
                st.rerun()
