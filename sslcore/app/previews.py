"""What a way of reading the data would make of it."""

from collections.abc import Callable, Sequence
from html import escape

import streamlit as st

from sslcore.app.images import index_images
from sslcore.app.text import plain
from sslcore.data.dataset import Dataset, natural_order
from sslcore.viz.palette import class_colour
from sslcore.wording import counted

MOST_CLASSES, PER_CLASS = 4, 4


def reading_card(
    data: Dataset, title: str, names: Sequence[str | None], button: str, choose: Callable[[], None], key: str
) -> None:
    """A few images of the first classes, above the button that chooses this reading."""
    rows: dict[str | None, list[int]] = {}
    for row, name in enumerate(names):
        rows.setdefault(name, []).append(row)
    classes, index, lines = natural_order(name for name in rows if name), index_images(data), []
    for label, name in enumerate(classes[:MOST_CLASSES] or [None]):
        shown = rows[name][:: max(len(rows[name]) // PER_CLASS, 1)][:PER_CLASS] if index.has_pictures else []
        images = "".join(f'<img src="{index.url(row)}" alt="" loading="lazy">' for row in shown)
        words = f"<b>{escape(name or 'No label')}</b><br>{len(rows[name]):,}"
        colour = class_colour(label if name else -1)
        lines.append(f'<div style="--class:{colour}"><span title="{escape(name or "")}">{words}</span>{images}</div>')
    facts = [f"{len(classes):,} {'class' if len(classes) == 1 else 'classes'}"]
    if not classes:
        facts = ["You name the classes as you label"]
    elif None in rows:
        facts.append(f"{counted(len(rows[None]), 'image')} with no label")
    more = f"<p>and {len(classes) - MOST_CLASSES:,} more</p>" if len(classes) > MOST_CLASSES else ""
    with st.container(border=True, gap="xsmall", height="stretch"):
        st.markdown(f"**{plain(title)}**  \n:gray[{', '.join(facts)}]")
        st.html(f'<div class="ssl-preview">{"".join(lines)}{more}</div>')
        st.space("stretch")
        st.button(plain(button), key=key, on_click=choose, width="stretch")
