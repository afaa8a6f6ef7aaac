"""How the data was read, what looks odd, and the other ways to read it."""

from functools import partial

import streamlit as st

from sslcore.app.importing import review_table
from sslcore.app.notices import action, ask, notify
from sslcore.app.previews import reading_card
from sslcore.app.reading import TITLE, alternative_cards, question_cards
from sslcore.app.text import plain
from sslcore.app.widgets import synced
from sslcore.wording import listed
from sslcore.workspace.account import (
    account_of,
    alternatives_of,
    better_reading,
    describe_table,
    question_of,
    unused_tables,
)
from sslcore.workspace.label_files import tables_with_labels
from sslcore.workspace.project import Project


def open_questions(project: Project) -> None:
    if offer := better_reading(project):
        st.subheader("This data can be read better", anchor=False)
        promise = "Your labels stay with their images, and saved models go on predicting as they do."
        st.markdown(plain(f"With the new reading, {listed(offer.changes)}. {promise}"))
        now, then = st.columns(2)
        for column, title, data, literal in ((now, "As it is", project.data, True), (then, "New", offer.data, False)):
            verb, answer = "Keep it as it is" if literal else "Use the new reading", partial(_choose, project, literal)
            with column:
                reading_card(data, title, data.label_names(), verb, answer, f"literal-{literal}")
    if question := question_of(project):
        st.subheader(TITLE, anchor=False)
        question_cards(project, question, "page")


def how_it_was_read(project: Project) -> None:
    account = account_of(project)
    for number, (table, count) in enumerate(unused_tables(project).items()):
        with st.container(horizontal=True, vertical_alignment="center"):
            st.info(plain(describe_table(table, count)), icon=":material/table:", width="stretch")
            _table_button(project, table, "Look at them", f"table-{number}")
    if account.notices:
        st.warning(_bullets(account.notices), icon=":material/warning:")
    if account.summary:
        st.markdown(f"**How it was read**\n{_bullets(account.summary, always=True)}")
    _other_readings(project)


def _other_readings(project: Project) -> None:
    def use_own(wanted: bool) -> None:
        with action():
            project.read_folders_as_classes(wanted)
            notify(f"{source} are {'now' if wanted else 'no longer'} read as classes.")

    if project.entry.is_built_in or project.raw.is_vectors:
        return
    ways, in_use = alternatives_of(project)
    own = next((way for way in ways if way.names == project.raw.label_names()), None)
    if own and project.raw.root:
        level = own.choices.get("class_level")
        source = "Folder names" if isinstance(level, int) else "File names" if level else "Its own labels"
        names = ", ".join(project.raw.classes[:8]) + (", …" if len(project.raw.classes) > 8 else "")
        st.toggle(
            plain(f"{source} are classes: {names}"),
            project.folders_are_classes,
            help="Turn this off if they stand for something else, such as days or cameras.",
            **synced("folder-classes", project.folders_are_classes, use_own, project.id),
        )
    with st.expander("Read it another way"):
        if any(way is not own for way in ways) and not question_of(project):
            alternative_cards(project, ways, in_use, "other")
        for number, table in enumerate(tables_with_labels(project.raw)):
            _table_button(project, table, f"Take labels from {table}", f"table-again-{number}")
        st.toggle(
            "Read it literally",
            project.options.literal,
            **synced("literal", project.options.literal, partial(_choose, project), project.id),
        )
        st.caption(
            "Then nothing is inferred: first-level folders are classes, masks are images, and each deep image has a "
            "scale of its own."
        )


def _table_button(project: Project, table: str, words: str, key: str) -> None:
    question = (f"Import {table}?", partial(review_table, project, table), "medium")
    st.button(plain(words), key=key, on_click=ask, args=question)


def _choose(project: Project, literal: bool) -> None:
    with action():
        project.choose_literal(literal)
        notify(f"The data is {'now' if literal else 'no longer'} read literally. Undo takes that back.")


def _bullets(sentences: list[str], always: bool = False) -> str:
    mark = "- " if always or len(sentences) > 1 else ""
    return "\n".join(mark + plain(sentence) for sentence in sentences)
