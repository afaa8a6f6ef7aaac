"""Large type and no settings: a guided story, or the current run."""

import streamlit as st

from sslcore.app import view_state
from sslcore.app.choosing import chosen_project
from sslcore.app.present.stage import present_run
from sslcore.app.present.story import tell_story

STORY, RUN = "The story", "My run"

with st.container(key="presenter"):
    stage = st.container()
shown = view_state.segmented_control("Show", (STORY, RUN), "show", STORY, label_visibility="collapsed")
with stage:
    if shown == STORY:
        tell_story()
    elif project := chosen_project():
        present_run(project)
