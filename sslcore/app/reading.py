"""Asking how data is to be read, where it can be read in more than one way."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import streamlit as st

from sslcore.app.notices import action, ask, close_dialog, notify
from sslcore.app.previews import reading_card
from sslcore.app.text import plain
from sslcore.data.account import Alternative
from sslcore.wording import counted
from sslcore.workspace.account import Question, question_of
from sslcore.workspace.project import Project

TITLE = "Which are the classes?"
CARDS_IN_A_ROW = 3


def question_banner(project: Project) -> None:
    """For the pages that work on the data, so that nobody builds on a guess unawares."""
    if question := question_of(project):
        words, button = st.columns([5, 1], vertical_alignment="center")
        words.warning(plain(question.in_words()), icon=":material/help:")
        dialog = (TITLE, partial(question_cards, project, question, "dialog"), "large")
        button.button("Choose the classes", type="primary", width="stretch", on_click=ask, args=dialog)


def question_cards(project: Project, question: Question, place: str) -> None:
    st.markdown(plain(question.in_words()))
    alternative_cards(project, question.alternatives, question.in_use, place)


def alternative_cards(project: Project, ways: Sequence[Alternative], in_use: Alternative | None, place: str) -> None:
    def choose(choices: Mapping[str, Any] | None, outcome: str) -> None:
        with action():
            close_dialog()
            project.choose_classes(choices)
            notify(outcome)

    no_classes = Alternative("No classes yet", {}, [None] * len(project.raw))
    cards, now = [*ways, no_classes], project.annotations()
    given = {row: now.data.classes[now.data.labels[row]] for row in now.labelled_in_order}
    if given:
        st.caption(
            f"Each preview includes the {counted(len(given), 'label')} given here, which stay whatever you choose."
        )
    for start in range(0, len(cards), CARDS_IN_A_ROW):
        for number, column in zip(range(start, len(cards)), st.columns(min(len(cards), CARDS_IN_A_ROW)), strict=False):
            way = cards[number]
            if way is no_classes:
                verb, answer = "Label them myself", partial(choose, None, "The images start with no classes.")
            else:
                verb = "Keep these classes" if way is in_use else "Use these classes"
                answer = partial(choose, way.choices, f"The classes now come from {way.in_a_sentence}.")
            with column:
                names = [given.get(row, name) for row, name in enumerate(way.names)]
                reading_card(project.raw, way.title, names, verb, answer, f"reading-{place}-{number}")
