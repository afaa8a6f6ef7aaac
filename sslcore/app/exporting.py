"""Downloads of labels, guesses, reports and models."""

import shutil
from collections.abc import Callable
from pathlib import Path

import streamlit as st

from sslcore import api
from sslcore.annotation.model import quick_settings
from sslcore.annotation.session import AnnotationSession
from sslcore.api.labelling import Predictor, label_records, pick_records
from sslcore.api.studies import report_page
from sslcore.api.training import export_trained
from sslcore.app import view_state
from sslcore.app.downloads import download_button
from sslcore.app.state import app_state
from sslcore.data.dataset import UNLABELLED
from sslcore.data.formats.writers import FORMATS, as_download, download_name
from sslcore.files import scratch_folder
from sslcore.training.inference import can_learn
from sslcore.viz.report_subject import ReportSubject
from sslcore.workspace.project import Project
from sslcore.workspace.run import Run

# By the ending of the file's name.
CONTENTS = {"labels": "People's labels", "guesses": "Labels and the model's guesses", "picks": "The next picks"}
REFIT_HELP = "Train once more on every label, the held-out ones too. The result is usually better, and has no score."


def label_export(session: AnnotationSession) -> None:
    project = session.project
    has_model = session.state is not None and can_learn(project.data.labels[project.data.pool])
    is_offered = {"labels": True, "guesses": has_model, "picks": session.state is not None}
    content = st.radio(
        "Export",
        [name for name in CONTENTS if is_offered[name]],
        format_func=CONTENTS.__getitem__,
        key="export-content",
        help="Guesses are marked as the model's, and never come back in as labels.",
    )
    formats = [name for name in FORMATS if name == "csv" or not project.raw.is_vectors]
    format = view_state.selectbox(
        "Format", formats, "format", "csv", format_func=lambda name: f"{name}: {FORMATS[name].description}"
    )

    def download() -> bytes:
        """Labels and guesses are of one moment, whatever is labelled while the file is made."""
        if content == "labels":
            annotations = project.annotations()
            return as_download(format, annotations.data, label_records(annotations))
        state = session.current_state()
        data = state.annotations.data
        if content == "picks":
            return as_download(format, data, pick_records(state.picks, state.fitted.context, data.pool))
        predictor = Predictor(state.fitted.network, session.inputs, data.classes)
        return as_download(format, data, label_records(state.annotations, predictor))

    if content == "guesses":
        unlabelled = int(((project.data.labels == UNLABELLED) & ~project.annotations().excluded).sum())
        st.caption(f"With {unlabelled:,} guesses, marked as the model's.")
    name = download_name(format, f"{project.name}-{content}")
    download_button("Download", download, name)


def report_download(subject: Callable[[], ReportSubject], name: str) -> None:
    download_button(
        "Report",
        lambda: report_page(subject()),
        f"{name}-report.html",
        help="One web page with the verdict, charts, maps and settings. It opens without sslcore or a network.",
    )


def model_download(project: Project, run: Run) -> None:
    refit = bool(run.history[-1].test_size) and st.checkbox("Refit on all labels first", help=REFIT_HELP)
    if refit:
        _model_button(f"{project.name}-refitted", lambda out: export_trained(project, run.settings(), True, out))
    else:
        _model_button(f"{project.name}-{run.id}", lambda out: api.export_model(run, out))


def annotation_model_download(session: AnnotationSession) -> None:
    project = session.project
    if session.state and can_learn(project.data.labels[project.data.pool]):
        refit = bool(len(project.data.test)) and st.checkbox("Refit on all labels first", help=REFIT_HELP)
        settings = quick_settings(session.settings, project.raw)
        _model_button(project.name, lambda out: export_trained(project, settings, refit, out))


def _model_button(name: str, export: Callable[[Path], None]) -> None:
    def zipped() -> bytes:
        with scratch_folder(app_state().workspace.home) as folder:
            export(folder / "model")
            return Path(shutil.make_archive(str(folder / "model"), "zip", folder, "model")).read_bytes()

    download_button(
        "Download the model",
        zipped,
        f"{name}-model.zip",
        help="ONNX and safetensors, with class names and preprocessing. Converting can take half a minute.",
    )
