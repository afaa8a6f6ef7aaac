"""Choosing a method, and reading about it."""

import streamlit as st

from sslcore.app import view_state
from sslcore.app.widgets import synced
from sslcore.config import DEFAULT_METHOD, trains_on_pixels
from sslcore.data.dataset import Dataset
from sslcore.methods import METHODS, RECOMMENDED, card_of

DEMO_METHOD = "fixmatch"  # on pixels from scratch, it is the one that people come to see


def method_menu(data: Dataset) -> str:
    default = DEMO_METHOD if trains_on_pixels(data) else DEFAULT_METHOD
    method, others = (
        view_state.chosen("method", METHODS, default),
        [name for name in METHODS.built_in if name not in RECOMMENDED],
    )

    def choose(name: str | None) -> None:
        if name:
            view_state.put("method", None if name == default else name, resets=["set"])
        st.session_state["method-menu"] = False

    with st.container(width="content", gap="xxsmall"):
        st.markdown(":small[Method]")
        menu = st.popover(title_of(method), width=220, key="method-menu", on_change="rerun")
    with menu, st.container(width=480):
        for title, names in (("Your own", list(METHODS.plugins)), ("Recommended", list(RECOMMENDED))):
            if names:
                st.radio(
                    title,
                    names,
                    names.index(method) if method in names else None,
                    title_of,
                    captions=[card_of(name).choose_when or card_of(name).idea for name in names],
                    **synced(title.lower(), method if method in names else None, choose),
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
    return card_of(name).title


def method_card(name: str) -> None:
    card = card_of(name)
    st.markdown(f"#### {card.title}\n{card.idea}", anchors=False)
    rows = {"It assumes": card.assumption, "Choose it when": card.choose_when, "Loss": card.loss and f"${card.loss}$"}
    st.markdown("\n\n".join(f"**{title}:** {text}" for title, text in rows.items() if text))
    st.caption(card.paper)
