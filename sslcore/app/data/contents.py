"""What was read, what was skipped and why."""

import numpy as np
import streamlit as st

from sslcore import api
from sslcore.app.annotate.panels import class_counts
from sslcore.app.data.account import how_it_was_read, open_questions
from sslcore.app.gallery import Tile, gallery
from sslcore.app.images import index_images
from sslcore.app.text import plain
from sslcore.data.builtin import BUILT_IN
from sslcore.data.dataset import UNLABELLED
from sslcore.wording import counted
from sslcore.workspace.project import Project

MOST_CLASSES_SHOWN, PER_CLASS = 20, 10


def contents(project: Project) -> None:
    report = api.inspect(project)
    where = "Uploaded, and kept in the workspace" if project.entry.is_upload else plain(project.source)
    st.caption(BUILT_IN[project.source].description if project.source in BUILT_IN else where)
    open_questions(project)
    with st.container(horizontal=True):
        st.metric("Vectors" if project.raw.is_vectors else "Images", f"{report['images']:,}")
        st.metric("Classes", len(report["classes"]))
        st.metric("Unlabelled", f"{report['unlabelled']:,}")
        st.metric(
            "Kept for testing",
            f"{report['test_size']:,}",
            help="The data's own test set, or a fifth of the labels that came with it, or your spot-checks.",
        )
        st.metric("Skipped", f"{len(report['skipped']):,}")
    how_it_was_read(project)
    if skipped := report["skipped"]:
        with st.expander(f"Skipped: {counted(len(skipped), 'file')}, and why"):
            st.dataframe(skipped)
    if leaks := report["copies_across_split"]:
        st.warning(
            f"Copies of {counted(len(leaks), 'test image')} are in the training set, which flatters scores.",
            icon=":material/warning:",
        )
        st.dataframe(leaks)
    if orphans := report["labels_without_image"]:
        st.info(
            f"Kept for images that are gone or changed: {counted(orphans, 'label')}. They return with their images."
        )
    _examples(project)


def _examples(project: Project) -> None:
    data = project.data
    if data.is_vectors or len(data.classes) > MOST_CLASSES_SHOWN:
        class_counts(project)
    if data.is_vectors:
        return
    index = index_images(project.raw)
    for label, name in [*enumerate(data.classes[:MOST_CLASSES_SHOWN]), (UNLABELLED, "No label")]:
        rows = np.flatnonzero(data.labels == label)
        if len(rows):
            heading, pictures = st.columns([1, 5], vertical_alignment="center")
            heading.markdown(f"**{plain(name)}**  \n{counted(len(rows), 'image')}")
            most = PER_CLASS if data.classes else 6 * PER_CLASS
            with pictures:
                gallery(
                    index, (Tile(row, label=label) for row in rows[:: max(len(rows) // most, 1)][:most]), "strip-of-ten"
                )
