"""Open, upload and manage projects, and see what was read."""

import streamlit as st

from sslcore.app.changes import follow_changes, undo_buttons
from sslcore.app.choosing import chosen_project, top_bar
from sslcore.app.data.contents import contents
from sslcore.app.data.opening import open_panel, reread_button
from sslcore.app.data.projects import project_list
from sslcore.app.data.storage import storage_panel

bar = top_bar()
found, opening = st.columns([2, 1], gap="large")
with found, st.container():
    project = chosen_project()
with bar:
    reread_button()
    if project:
        undo_buttons(project)
with opening:
    project_list(project)
    open_panel(project)
    storage_panel()
if project:
    with found:
        contents(project)
        follow_changes(project)
