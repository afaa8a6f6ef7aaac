"""Rows of thumbnails."""

from collections.abc import Iterable, Sequence
from html import escape
from typing import NamedTuple

import numpy as np
import streamlit as st

from sslcore.app.images import FULL, ImageIndex
from sslcore.app.plot import clear_selection, selection
from sslcore.viz.map import NEIGHBOURS_SHOWN
from sslcore.viz.palette import class_colour
from sslcore.wording import counted
from sslcore.workspace.frames import Frame

MOST_SHOWN = 48


class Tile(NamedTuple):
    number: int  # in the image index
    caption: str = ""
    label: int = -1  # the class whose colour underlines it


def gallery(index: ImageIndex, tiles: Iterable[Tile], style: str = "tiles") -> None:
    """`style` names a layout in page.css. A click opens the image at full size."""
    figures = []
    for number, caption, label in tiles:
        picture = f'<span class="ssl-blank">#{number}</span>'
        if index.has_pictures:
            image = f'<img src="{index.url(number)}" alt="{escape(caption) or f"Image {number}"}" loading="lazy">'
            picture = f'<a href="{index.url(number, FULL)}" target="_blank">{image}</a>'
        words = f"<figcaption>{escape(caption)}</figcaption>" if caption else ""
        figures.append(
            f'<figure style="--class:{class_colour(label)}" title="{escape(caption)}">{picture}{words}</figure>'
        )
    st.html(f'<div class="ssl-gallery ssl-{style}">{"".join(figures)}</div>')


def class_legend(classes: Sequence[str], counts: Sequence[int] = ()) -> None:
    figures = [f" <b>{count:,}</b>" for count in counts] or [""] * len(classes)
    chips = (
        f'<span style="--class:{class_colour(label)}">{escape(name)}{figure}</span>'
        for label, (name, figure) in enumerate(zip(classes, figures, strict=True))
    )
    st.html(f'<div class="ssl-classes">{"".join(chips)}</div>')


def selection_gallery(frame: Frame, classes: list[str], index: ImageIndex, key: str) -> bool:
    """What is selected on the map with this key. Returns whether anything is."""
    chosen = selection(key)
    points = np.flatnonzero(np.isin(frame.rows, chosen.rows))
    if not len(points):
        return False
    heading = f"**{counted(len(points), 'image')} selected**"
    if chosen.is_click:
        points = np.concatenate([points, frame.layout.neighbours[points[0], :NEIGHBOURS_SHOWN]])
        heading = "**This image and its nearest neighbours**"
    elif len(points) > MOST_SHOWN:
        heading += f", {MOST_SHOWN} of them shown"
        points = points[np.linspace(0, len(points) - 1, MOST_SHOWN).astype(int)]
    with st.container(horizontal=True, horizontal_alignment="distribute", vertical_alignment="center"):
        st.markdown(heading)
        st.button("Clear", type="tertiary", icon=":material/close:", on_click=clear_selection, args=(key,))

    def tile(point: int) -> Tile:
        given, guess = frame.labels[point], frame.predictions[point]
        if given >= 0:
            return Tile(frame.rows[point], f"◆ {classes[given]}", given)
        return Tile(frame.rows[point], f"{classes[guess]} · {frame.confidence[point]:.0%}" if guess >= 0 else "", guess)

    gallery(index, map(tile, points.tolist()))
    return True
