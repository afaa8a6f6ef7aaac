"""Labels in; labels, guesses and models out."""

import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import streamlit as st

from sslcore import api
from sslcore.api.labelling import guess_records, label_records, pick_records
from sslcore.api.studies import report_page
from sslcore.data.dataset import UNLABELLED
from sslcore.exchange.matching import Problem
from sslcore.exchange.writers import FORMATS, Record, as_download, download_name
from sslcore.reporting.subject import Subject
from sslcore.runs.annotator import Annotator
from sslcore.runs.assessment import quick_settings
from sslcore.runs.job import Job
from sslcore.training.inference import can_learn
from sslcore.ui.library import library
from sslcore.ui.text import mistakes_shown, plain
from sslcore.workspace.project import Project
from sslcore.workspace.run import Run

CONTENTS = ("People's labels", "Labels and the model's guesses", "The next picks")
REFIT_HELP = "Train once more on every label, the held-out ones too. The result is usually better, and has no score."


def label_import(project: Project) -> None:
    file = st.file_uploader(
        "Label file",
        type=["csv", "tsv", "txt", "xlsx", "json", "jsonl", "xml", "zip"],
        help="A table with a path and a label column, or an export of Label Studio, CVAT or sslcore.",
        key=f"label-file-{project.source}",
    )
    if file and st.button("Import these labels", type="primary"):
        with mistakes_shown(), tempfile.TemporaryDirectory() as folder:
            (saved := Path(folder, Path(file.name).name)).write_bytes(file.getvalue())
            st.session_state.imported = project.source, project.import_labels(saved)
            st.rerun()
    source, imported = st.session_state.get("imported", (None, None))
    if imported and source == project.source:
        st.success(plain(imported.describe()), icon=":material/check:")
        if imported.file.problems:
            st.dataframe([each._asdict() for each in imported.file.problems], column_order=Problem._fields)


def label_export(annotator: Annotator) -> None:
    project = annotator.project
    has_model = annotator.state is not None and can_learn(project.data.labels[project.data.pool])
    offered = [CONTENTS[0], *[CONTENTS[1]] * has_model, *[CONTENTS[2]] * (annotator.state is not None)]
    content = st.radio("Export", offered, help="Guesses are marked as the model's, and never come back in as labels.")
    formats = [name for name in FORMATS if name == "csv" or not project.raw.is_vectors]
    format = st.selectbox("Format", formats, format_func=lambda name: f"{name}: {FORMATS[name].description}")

    def records() -> list[Record]:
        people = label_records(project)
        if content == CONTENTS[0]:
            return people
        state = annotator.current_state()
        if content == CONTENTS[2]:
            return pick_records(state.picks, state.assessment.situation, state.annotations.data.pool)
        data = state.annotations.data
        unlabelled = np.flatnonzero((project.data.labels == UNLABELLED) & ~state.annotations.excluded)
        return sorted(people + guess_records(state.assessment.network, annotator.inputs, data.classes, unlabelled))

    if content == CONTENTS[1]:
        unlabelled = int(((project.data.labels == UNLABELLED) & ~project.annotations().excluded).sum())
        st.caption(f"With {unlabelled:,} guesses, marked as the model's.")
    st.download_button(
        "Download",
        lambda: as_download(format, project.data, records()),
        download_name(format, f"{project.name}-labels"),
        icon=":material/download:",
        on_click="ignore",
    )


def report_download(subject: Callable[[], Subject]) -> None:
    st.download_button(
        "Report",
        lambda: report_page(subject()),
        "report.html",
        icon=":material/download:",
        on_click="ignore",
        help="One web page with the verdict, charts, maps and settings. It opens without sslcore or a network.",
    )


def model_download(run: Run) -> None:
    refit = bool(run.history[-1].test_size) and st.checkbox("Refit on all labels first", help=REFIT_HELP)
    _model_button(lambda: api.refit(run) if refit else run)


def annotation_model_download(annotator: Annotator) -> None:
    project = annotator.project
    if annotator.state and can_learn(project.data.labels[project.data.pool]):
        refit = bool(len(project.data.test)) and st.checkbox("Refit on all labels first", help=REFIT_HELP)
        _model_button(
            lambda: Job.new(project, quick_settings(annotator.settings, project.raw), use_held_out=refit).execute()
        )


def _model_button(trained: Callable[[], Run]) -> None:
    def zipped() -> bytes:
        with tempfile.TemporaryDirectory(dir=library().workspace.home) as folder:
            api.export_model(trained(), Path(folder, "model"))
            return Path(shutil.make_archive(f"{folder}/model", "zip", folder, "model")).read_bytes()

    st.download_button(
        "Download the model",
        zipped,
        "model.zip",
        icon=":material/download:",
        on_click="ignore",
        help="ONNX and safetensors, with class names and preprocessing. Converting can take half a minute.",
    )
