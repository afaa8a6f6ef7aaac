"""Images that deserve a second look, each fixable where it stands."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import streamlit as st

from sslcore.diagnostics.review import Outcome
from sslcore.ui.changes import change, undo_button
from sslcore.ui.gallery import Tile, gallery
from sslcore.ui.library import Album, library
from sslcore.wording import counted
from sslcore.workspace.annotations import DUPLICATE
from sslcore.workspace.project import Project

PAGE, COLUMNS = 16, 8
EXCLUDE = "(none of these)"


class Review(NamedTuple):
    title: str
    about: str
    find: Callable[[Outcome], np.ndarray]  # rows, or pairs of rows
    caption: Callable[[Outcome, int], str]


def _guess(outcome: Outcome, row: int) -> str:
    return f"{outcome.classes[outcome.predictions[row]]} ({outcome.confidence[row]:.0%})"


REVIEWS = (
    Review(
        "Confident mistakes",
        "Guesses that the truth contradicts or, where it is unknown, the neighbours. The most confident come first.",
        Outcome.confident_mistakes,
        lambda o, row: (
            f"Guessed {_guess(o, row)}; {'is' if o.has_truth else 'neighbours say'} {o.classes[o.reference[row]]}"
        ),
    ),
    Review(
        "Keep flipping",
        "Guesses that went on changing late in training, or as the latest labels came in.",
        Outcome.flipping,
        lambda o, row: f"Changed {counted(o.flips[row], 'time')}; now {_guess(o, row)}",
    ),
    Review(
        "Doubtful labels",
        "Given labels that the neighbours outvote. Some are wrong, and some are only hard examples.",
        Outcome.doubtful_labels,
        lambda o, row: f"Labelled {o.classes[o.labels[row]]}; neighbours say {o.classes[o.votes[row].argmax()]}",
    ),
    Review(
        "Near-duplicates",
        "Copies first, then pairs that the model can hardly tell apart. Dropping one leaves its file alone.",
        Outcome.near_duplicates,
        lambda o, row: str(o.paths[row]),
    ),
    Review(
        "Outliers",
        "Images far from all others. They may belong to no class.",
        Outcome.outliers,
        lambda o, row: f"Guessed {_guess(o, row)}",
    ),
)


def review_lists(project: Project, outcome: Outcome) -> None:
    album = library().album(project.raw, outcome.digests, outcome.paths)
    found = {review.title: review.find(outcome) for review in REVIEWS}
    with st.container(horizontal=True, horizontal_alignment="distribute"):
        title = st.segmented_control(
            "Review",
            list(found),
            default=REVIEWS[0].title,
            required=True,
            key="review",
            label_visibility="collapsed",
            format_func=lambda each: f"{each} · {len(found[each]):,}",
        )
        undo_button(project, "review")
    review, entries = next(each for each in REVIEWS if each.title == title), found[title]
    st.caption(review.about if len(entries) else "Nothing of this kind was found.")
    cards, pages = st.container(), -(-len(entries) // PAGE)
    page = st.pagination(pages, key=f"page-{title}-{pages}") if pages > 1 else 1
    shown = entries[(page - 1) * PAGE : page * PAGE]
    width = COLUMNS // shown.ndim
    for start in range(0, len(shown), width):
        for column, entry in zip(cards.columns(width), shown[start:], strict=False):
            with column:
                rows = np.atleast_1d(entry).tolist()
                gallery(
                    album, [Tile(row, review.caption(outcome, row), outcome.predictions[row]) for row in rows], "cards"
                )
                if album.rows[rows[0]] >= 0:
                    (_drop_button if len(rows) == 2 else _class_select)(project, album, rows[0])


def _class_select(project: Project, album: Album, number: int) -> None:
    row, now = int(album.rows[number]), project.annotations()
    key, label = f"fix-{row}", now.data.labels[row]
    st.session_state[key] = EXCLUDE if now.excluded[row] else now.data.classes[label] if label >= 0 else None

    def fix() -> None:
        if (name := st.session_state[key]) == EXCLUDE:
            change(project, "Left out of training and picks.", lambda: project.mark(exclude=[row], source="review"))
        elif name:
            change(project, f"Labelled as {name}.", lambda: project.mark({row: name}, source="review"))

    st.selectbox(
        f"Class of image {row}",
        [*now.data.classes, EXCLUDE],
        None,
        key=key,
        on_change=fix,
        placeholder="Label",
        label_visibility="collapsed",
        accept_new_options=True,
    )


def _drop_button(project: Project, album: Album, number: int) -> None:
    row = int(album.rows[number])
    is_dropped = bool(project.annotations().excluded[row])
    st.button(
        "Dropped" if is_dropped else "Drop the left one",
        key=f"drop-{number}",
        disabled=is_dropped,
        width="stretch",
        on_click=change,
        args=(project, "Left out of training and picks.", lambda: project.mark(exclude=[row], source=DUPLICATE)),
    )
