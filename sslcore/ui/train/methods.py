"""Choosing a method, and reading about it."""

import streamlit as st

from sslcore.data.dataset import Dataset
from sslcore.methods import NAMES, RECOMMENDED, find_method
from sslcore.training.recipe import DEFAULT_METHOD, default_mode

DEMO_METHOD = "fixmatch"  # on pixels from scratch, it is the one that people come to see


def method_menu(data: Dataset, scope: str) -> str:
    is_demo = default_mode(data) == "scratch" and not data.is_vectors
    method = st.session_state.setdefault(f"method-{scope}", DEMO_METHOD if is_demo else DEFAULT_METHOD)
    others = [name for name in NAMES if name not in RECOMMENDED]
    # Fresh widgets for each choice: a closed menu would miss a reset, and later send its old value as a change.
    first_key, other_key = f"recommended-{method}", f"other-{method}"

    def choose(widget: str) -> None:
        st.session_state[f"method-{scope}"] = st.session_state[widget] or method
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
            captions=[find_method(name).card.choose_when for name in RECOMMENDED],
            key=first_key,
            on_change=choose,
            args=(first_key,),
        )
        with st.expander(f"{len(others)} more methods", expanded=method in others):
            st.pills(
                "More methods",
                others,
                format_func=title_of,
                default=method if method in others else None,
                key=other_key,
                label_visibility="collapsed",
                on_change=choose,
                args=(other_key,),
                wrap=True,
            )
    return method


def title_of(name: str) -> str:
    return find_method(name).card.title


def method_card(name: str) -> None:
    card = find_method(name).card
    st.markdown(f"#### {card.title}\n{card.idea}", anchors=False)
    st.markdown(f"**It assumes:** {card.assumption}\n\n**Choose it when:** {card.choose_when}")
    st.markdown(f"**Loss:** ${card.loss}$")
    st.caption(card.paper)
