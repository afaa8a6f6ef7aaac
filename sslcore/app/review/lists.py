"""Images that deserve a second look, each fixable where it stands."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import streamlit as st

from sslcore.app import view_state
from sslcore.app.gallery import Tile, gallery
from sslcore.app.images import index_images
from sslcore.app.notices import action, notify
from sslcore.app.widgets import synced
from sslcore.diagnostics.review import PoolPredictions
from sslcore.wording import counted
from sslcore.workspace.project import Project

PAGE, COLUMNS = 16, 8
EXCLUDE = "(none of these)"


class Review(NamedTuple):
    title: str
    about: str
    find: Callable[[PoolPredictions], np.ndarray]  # rows, or pairs of rows
    caption: Callable[[PoolPredictions, int], str]


def _guess(outcome: PoolPredictions, row: int) -> str:
    return f"{outcome.classes[outcome.predictions[row]]} ({outcome.confidence[row]:.0%})"


REVIEWS = (
    Review(
        "Confident mistakes",
        "Guesses that the truth contradicts or, where it is unknown, the neighbours. The most confident come first.",
        PoolPredictions.confident_mistakes,
        lambda o, row: (
            f"Guessed {_guess(o, row)}; {'is' if o.has_truth else 'neighbours say'} {o.classes[o.reference[row]]}"
        ),
    ),
    Review(
        "Keep flipping",
        "Guesses that went on changing late in training, or as the latest labels came in.",
        PoolPredictions.flipping,
        lambda o, row: f"Changed {counted(o.flips[row], 'time')}; now {_guess(o, row)}",
    ),
    Review(
        "Doubtful labels",
        "Given labels that the neighbours outvote. Some are wrong, and some are only hard examples.",
        PoolPredictions.doubtful_labels,
        lambda o, row: f"Labelled {o.classes[o.labels[row]]}; neighbours say {o.classes[o.votes[row].argmax()]}",
    ),
    Review(
        "Near-duplicates",
        "Copies first, then pairs that the model can hardly tell apart. Dropping one leaves its file alone.",
        PoolPredictions.near_duplicates,
        lambda o, row: str(o.paths[row]),
    ),
    Review(
        "Outliers",
        "Images far from all others. They may belong to no class.",
        PoolPredictions.outliers,
        lambda o, row: f"Guessed {_guess(o, row)}",
    ),
)


def review_lists(project: Project, outcome: PoolPredictions) -> None:
    index = index_images(project.raw, outcome.digests, outcome.paths)
    found = {review.title: review.find(outcome) for review in REVIEWS}
    title = view_state.segmented_control(
        "Review",
        list(found),
        "review",
        REVIEWS[0].title,
        resets=["page"],
        label_visibility="collapsed",
        format_func=lambda each: f"{each} · {len(found[each]):,}",
    )
    review, entries = next(each for each in REVIEWS if each.title == title), found[title]
    st.caption(review.about if len(entries) else "Nothing of this kind was found.")
    cards, pages = st.container(), -(-len(entries) // PAGE)
    page = view_state.pagination(pages, "page") if pages > 1 else 1
    shown = entries[(page - 1) * PAGE : page * PAGE]
    width = COLUMNS // shown.ndim
    for start in range(0, len(shown), width):
        for column, entry in zip(cards.columns(width), shown[start:], strict=False):
            with column:
                rows = np.atleast_1d(entry).tolist()
                gallery(
                    index, [Tile(row, review.caption(outcome, row), outcome.predictions[row]) for row in rows], "cards"
                )
                if (here := index.rows[rows]).min() >= 0:
                    (_drop_button if len(rows) == 2 else _class_select)(project, *here.tolist())


def _class_select(project: Project, row: int) -> None:
    now = project.annotations()
    label, options = now.data.labels[row], [*now.data.classes, EXCLUDE]
    shown = EXCLUDE if now.excluded[row] else now.data.classes[label] if label >= 0 else None

    def fix(name: str | None) -> None:
        with action():
            if name == EXCLUDE:
                project.mark(exclude=[row], origin="review")
                notify("Left out of training and picks.")
            elif name:
                project.mark({row: name}, origin="review")
                notify(f"Labelled as {project.data.label_names()[row]}.")
            else:
                project.mark(clear=[row], origin="review")
                notify("Cleared its label.")

    st.selectbox(
        f"Class of image {row}",
        options,
        None,
        placeholder="Label",
        label_visibility="collapsed",
        accept_new_options=True,
        **synced(f"fix-{row}", shown, fix, project.id, clearable=True),
    )


def _drop_button(project: Project, row: int, twin: int) -> None:
    excluded = project.annotations().excluded

    def drop() -> None:
        with action():
            before = project.data.labels[twin]
            project.drop_duplicate(row, twin)
            passed_on = " Its label went to the one that stays." if project.data.labels[twin] != before else ""
            notify(f"Left out of training and picks.{passed_on}")

    label = "Dropped" if excluded[row] else "The right one is left out" if excluded[twin] else "Drop the left one"
    st.button(label, key=f"drop-{row}", disabled=bool(excluded[row] or excluded[twin]), width="stretch", on_click=drop)
