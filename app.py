"""The dashboard's page table. Start it with `sslcore app` or `streamlit run app.py`."""

import streamlit as st

from sslcore.app import STATIC, guard, server

PAGES = (
    ("pages/train.py", "Train", ":material/play_circle:"),
    ("pages/pseudo_labels.py", "Pseudo-labels", ":material/fact_check:"),
    ("pages/annotate.py", "Annotate", ":material/edit_note:"),
    ("pages/compare.py", "Compare", ":material/leaderboard:"),
    ("pages/playground.py", "Playground", ":material/bubble_chart:"),
    ("pages/present.py", "Present", ":material/co_present:"),
    ("pages/data.py", "Data", ":material/photo_library:"),
)


def main() -> None:
    st.set_page_config(page_title="sslcore", page_icon=STATIC / "icon.svg", layout="wide")
    page = st.navigation([st.Page(file, title=title, icon=icon) for file, title, icon in PAGES], position="top")
    with server.dressed_page(page.title):
        page.run()


app = st.App(main, routes=server.ROUTES, middleware=guard.middleware(), lifespan=server.lifespan)
