"""The embedding map on a page."""

from collections.abc import Callable

import numpy as np

from sslcore.app.images import ImageIndex
from sslcore.app.plot import plot, selection
from sslcore.viz.map import MapOptions, map_figure
from sslcore.wording import counted
from sslcore.workspace.frames import Frame

HEIGHT = "clamp(380px, calc(100vh - 350px), 820px)"


def show_map(
    frame: Frame,
    classes: list[str],
    truth: np.ndarray,
    index: ImageIndex,
    key: str,
    options: MapOptions,
    on_select: Callable[[], None] = lambda: None,
) -> None:
    """`truth` has an entry per point of the frame."""
    chosen = selection(key)
    selected = np.isin(frame.rows, chosen.rows)
    figure = map_figure(frame, classes, truth, options, selected, chosen.is_click)
    plot(figure, "Embedding map", HEIGHT, key, index, on_select=on_select)


def describe_map(frame: Frame, pool_size: int) -> str:
    shown = counted(len(frame.rows), "image")
    extent = f"all {shown}" if len(frame.rows) == pool_size else f"a fixed sample of {shown} out of {pool_size:,}"
    if frame.layout.kind == "exact":
        kind = "approximate" if frame.surface and frame.surface.agreement else "exact"
        return f"The data itself: {extent.replace('image', 'point')}, with the model's {kind} boundary."
    words = f"{frame.layout.kind} of {extent}"
    words += ", while UMAP starts up." if frame.layout.awaits_umap else "."
    words += " Diamonds have a label."
    if frame.surface and frame.surface.agreement is not None:
        words += (
            f" The boundary is approximate: it agrees with the model on {frame.surface.agreement:.1%} "
            "of points not used to fit it."
        )
    return words
