"""Showing a Plotly figure that can refresh without losing its zoom or selection."""

from collections.abc import Callable
from typing import NamedTuple

import streamlit as st

from sslcore.app import STATIC
from sslcore.app.images import ImageIndex
from sslcore.viz.encoding import Figure, to_json

_component = st.components.v2.component(
    "sslcore_plot",
    html="""<div class="ssl-frame">
    <div class="ssl-plot" role="figure"></div>
    <figure class="ssl-tip" hidden><img alt=""><figcaption></figcaption></figure>
    </div>""",
    js=(STATIC / "plot.js").read_text(encoding="utf-8"),
    isolate_styles=False,
)


class Selection(NamedTuple):
    rows: list[int]
    is_click: bool


def plot(
    figure: Figure,
    name: str,
    height: int | str = 220,
    key: str | None = None,
    index: ImageIndex | None = None,
    link: str | None = None,
    font_size: int = 12,
    on_select: Callable[[], None] = lambda: None,
) -> None:
    """`name` is the accessible name. With an `index`, points show their image and can be selected.

    Plots with the same `link` zoom together.
    """
    data = {
        "figure": to_json(figure, font_size),
        "name": name,
        "height": f"{height}px" if isinstance(height, int) else height,
        "interactive": index is not None,
        "images": index and index.url(""),
        "link": link,
        "selectedAt": _selected_at(key or name),
    }
    _component(key=key or name, data=data, on_selection_change=on_select)


def preload_plotly() -> None:
    """Have the browser load Plotly and compile its shaders while the first frame is being made."""
    dot = {"type": "scattergl", "mode": "markers", "x": [0], "y": [0], "marker": {"opacity": 0}, "hoverinfo": "skip"}
    hidden = {"visible": False}
    plot({"data": [dot], "layout": {"xaxis": hidden, "yaxis": hidden}}, "Waiting for the first frame", 20)


def selection(key: str) -> Selection:
    sent = st.session_state.get(key, {}).get("selection")
    if not sent or sent["at"] == st.session_state.get(f"{key}-cleared"):
        return Selection([], False)
    return Selection([int(row) for row in sent["rows"]], sent["kind"] == "click")


def latest_selected(keys: list[str]) -> str:
    """Of plots that share one selection, the key of the one last selected in."""
    return max(keys, key=_selected_at)


def _selected_at(key: str) -> int:
    return (st.session_state.get(key, {}).get("selection") or {"at": 0})["at"]


def clear_selection(key: str) -> None:
    if sent := st.session_state.get(key, {}).get("selection"):
        st.session_state[f"{key}-cleared"] = sent["at"]
