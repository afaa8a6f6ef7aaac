"""The line above a run: what it is doing or how it ended, and what can be done with it."""

import streamlit as st
import torch

from sslcore.api import background
from sslcore.app.choosing import saved_select
from sslcore.app.exporting import model_download, report_download
from sslcore.app.notices import action, confirm_deleting
from sslcore.app.saved import describe_run, view_run
from sslcore.app.state import app_state
from sslcore.app.text import mistakes_shown, plain, show_activity
from sslcore.app.train.controls import MODE_NAMES
from sslcore.devices import describe_device
from sslcore.methods import PRETEXTS
from sslcore.training.job import Job
from sslcore.viz.report_subject import ReportSubject
from sslcore.workspace.project import Project
from sslcore.workspace.run import Run, Status


def status_bar(project: Project, run: Run, job: Job | None, runs: dict[str, Run]) -> None:
    left, right = st.columns([5, 3], gap="medium", vertical_alignment="center")
    with left, st.container(horizontal=True, vertical_alignment="center"):
        if job:
            _job_controls(job)
        else:
            ending = run.status.value.capitalize()
            if run.has_model:
                ending += f" after {run.train_seconds:.1f} s of training"
            st.markdown(f"**{ending}** · {_setting(run)}", width="stretch")
            if not run.status.is_active and run.status != Status.FINISHED:
                st.button("Carry on", icon=":material/play_arrow:", on_click=_resume, args=(project, run))
    with right, st.container(horizontal=True, vertical_alignment="center"):
        saved_select("run", {name: describe_run(each) for name, each in runs.items()}, run.id, view_run)
        if not run.status.is_active:
            with st.popover("More", key="run-menu", on_change="rerun"), mistakes_shown():
                if run.has_model:
                    report_download(lambda: ReportSubject.of_runs([run]), f"{project.name}-{run.id}")
                    model_download(project, run)
                st.button("Delete this run", icon=":material/delete:", on_click=_ask_to_delete, args=(run,))


def _job_controls(job: Job) -> None:
    scheduler = app_state().scheduler
    with st.container():
        if ahead := scheduler.waiting_for(job.run.id):
            st.progress(0.0, plain(f"Waiting for {ahead}"))
        else:
            activity = job.tracker.activity
            shown = activity._replace(name="Paused", seconds_left=None) if job.is_paused else activity
            show_activity(shown, suffix=_setting(job.run))
    label, icon = ("Resume", "play_arrow") if job.is_paused else ("Pause", "pause")
    st.button(label, key=label.lower(), icon=f":material/{icon}:", on_click=job.pause, args=(not job.is_paused,))
    st.button("Stop", icon=":material/stop:", on_click=scheduler.stop, args=(job,), disabled=job.is_stopping)


def _setting(run: Run) -> str:
    device = torch.device(run.config.device)
    where = describe_device(device) if device.type == "cpu" or torch.accelerator.is_available() else "GPU"
    if run.config.pretrain:
        use = "trained further" if run.config.model.trains_embedder else "frozen"
        return f"pretrained by {PRETEXTS[run.config.pretrain].card.title}, then {use}, on the {where}"
    return f"{MODE_NAMES[run.config.mode].lower()} on the {where}"


def _resume(project: Project, run: Run) -> None:
    with action():
        background.resume(app_state().scheduler, project, run)
        view_run(run.id)


def _ask_to_delete(run: Run) -> None:
    def delete() -> None:
        if run.folder.exists():
            run.delete()
        view_run(None)

    st.session_state["run-menu"] = False
    confirm_deleting("this run", f"{describe_run(run)}: its model, figures and maps go. Labels stay.", delete)
