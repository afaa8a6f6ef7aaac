"""Choosing a method, and reading about it."""

import streamlit as st

from sslcore.app import view_state
from sslcore.app.widgets import synced
from sslcore.config import DEFAULT_METHOD, trains_on_pixels
from sslcore.data.dataset import Dataset
from sslcore.methods import METHODS, RECOMMENDED

DEMO_METHOD = "fixmatch"  # on pixels from scratch, it is the one that people come to see


def method_menu(data: Dataset) -> str:
    default = DEMO_METHOD if trains_on_pixels(data) else DEFAULT_METHOD
    method, others = (
        view_state.chosen("method", METHODS, default),
        [name for name in METHODS if name not in RECOMMENDED],
    )

    def choose(name: str | None) -> None:
        if name:
            view_state.put("method", None if name == default else name, resets=["set"])
        st.session_state["method-menu"] = False

    with st.container(width="content", gap="xxsmall"):
        st.markdown(":small[Method]")
        menu = st.popover(title_of(method), width=220, key="method-menu", on_change="rerun")
    with menu, st.container(width=480):
        st.radio(
            "Recommended",
            RECOMMENDED,
            RECOMMENDED.index(method) if method in RECOMMENDED else None,
            title_of,
            captions=[METHODS[name].card.choose_when for name in RECOMMENDED],
            **synced("recommended", method if method in RECOMMENDED else None, choose),
        )
        with st.expander(f"{len(others)} more methods", expanded=method in others):
            st.pills(
                "More methods",
                others,
                format_func=title_of,
                default=method if method in others else None,
                label_visibility="collapsed",
                wrap=True,
                **synced("other", method if method in others else None, choose),
            )
    return method


def title_of(name: str) -> str:
    return METHODS[name].card.title


def method_card(name: str) -> None:
    card = METHODS[name].card
    st.markdown(f"#### {card.title}\n{card.idea}", anchors=False)
    st.markdown(f"**It assumes:** {card.assumption}\n\n**Choose it when:** {card.choose_when}")
    st.markdown(f"**Loss:** ${card.loss}$")
    st.caption(card.paper)
