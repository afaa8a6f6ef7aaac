"""From a figure to the JSON that Plotly takes."""

import base64
import json
from typing import Any

import numpy as np

from sslcore.viz.palette import INK

Figure = dict[str, Any]  # Plotly's schema as plain data, which skips its slow validation on every refresh


def to_json(figure: Figure, font_size: int = 12) -> str:
    clear = "rgba(0,0,0,0)"
    font = {"color": INK, "family": "var(--st-font)", "size": font_size}
    layout = {"paper_bgcolor": clear, "plot_bgcolor": clear, "font": font} | figure["layout"]
    config = {"displaylogo": False, "displayModeBar": False, "showTips": False} | figure.get("config", {})
    return json.dumps({"data": figure["data"], "layout": layout, "config": config}, default=_packed)


def _packed(value: np.ndarray | np.generic) -> Any:
    if value.ndim != 1 or not value.size:
        return np.where(np.isnan(value), None, value).tolist()  # type: ignore[call-overload]
    kind = "f4" if value.dtype.kind == "f" else "i4"
    return {"dtype": kind, "bdata": base64.b64encode(value.astype(f"<{kind}").tobytes()).decode()}
