"""Showing a Plotly figure that can refresh without losing its zoom or selection."""

import base64
import json
from typing import Any, NamedTuple

import numpy as np
import streamlit as st

from sslcore.ui.library import Album
from sslcore.ui.palette import INK
from sslcore.ui.server import STATIC

Figure = dict[str, Any]  # Plotly's schema as plain data, which skips its slow validation on every refresh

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
    figure: Figure, name: str, height: int | str = 220, key: str | None = None, album: Album | None = None
) -> None:
    """`name` is the accessible name. With an `album`, points show their image and can be selected."""
    clear = "rgba(0,0,0,0)"
    base = {
        "paper_bgcolor": clear,
        "plot_bgcolor": clear,
        "font": {"color": INK, "family": "var(--st-font)", "size": 12},
    }
    config = {"displaylogo": False, "displayModeBar": False, "showTips": False} | figure.get("config", {})
    whole = {"data": figure["data"], "layout": base | figure["layout"], "config": config}
    data = {
        "figure": json.dumps(whole, default=_packed),
        "name": name,
        "height": f"{height}px" if isinstance(height, int) else height,
        "interactive": album is not None,
        "images": album and album.url(""),
    }
    _component(key=key or name, data=data, on_selection_change=lambda: None)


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


def clear_selection(key: str) -> None:
    if sent := st.session_state.get(key, {}).get("selection"):
        st.session_state[f"{key}-cleared"] = sent["at"]


def _packed(value: np.ndarray | np.generic) -> Any:
    if value.ndim != 1 or not value.size:
        return np.where(np.isnan(value), None, value).tolist()  # type: ignore[call-overload]
    kind = "f4" if value.dtype.kind == "f" else "i4"
    return {"dtype": kind, "bdata": base64.b64encode(value.astype(f"<{kind}").tobytes()).decode()}
