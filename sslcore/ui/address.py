"""The part of a page's state that its URL holds, for what is not simply one widget's value."""

import streamlit as st


def recall(name: str) -> str | None:
    """What the URL said when this tab was opened. It is handed out once."""
    if "address" not in st.session_state:
        st.session_state.address = st.query_params.to_dict()
    return st.session_state.address.pop(name, None)


def publish(name: str, value: object) -> None:
    if value is None:
        st.query_params.pop(name, None)
    elif st.query_params.get(name) != str(value):
        st.query_params[name] = str(value)
