"""The line above a run: what it is doing or how it ended, and what can be done with it."""

import streamlit as st
import torch

from sslcore.methods import find_pretext
from sslcore.networks.devices import describe_device
from sslcore.reporting.subject import Subject
from sslcore.runs.job import Job
from sslcore.ui.choosing import saved_select
from sslcore.ui.exporting import model_download, report_download
from sslcore.ui.library import library
from sslcore.ui.notices import action, confirm_deleting
from sslcore.ui.saved import describe_run, view_run
from sslcore.ui.text import mistakes_shown, plain, show_activity
from sslcore.ui.train.controls import MODE_NAMES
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
                    report_download(lambda: Subject.of_runs([run]), f"{project.name}-{run.id}")
                    model_download(project, run)
                st.button("Delete this run", icon=":material/delete:", on_click=_ask_to_delete, args=(run,))


def _job_controls(job: Job) -> None:
    scheduler = library().scheduler
    with st.container():
        if ahead := scheduler.waiting_for(job.run.id):
            st.progress(0.0, plain(f"Waiting for {ahead}"))
        else:
            activity = job.clock.activity
            shown = activity._replace(name="Paused", seconds_left=None) if job.is_paused else activity
            show_activity(shown, suffix=_setting(job.run))
    label, icon = ("Resume", "play_arrow") if job.is_paused else ("Pause", "pause")
    st.button(label, key=label.lower(), icon=f":material/{icon}:", on_click=job.pause, args=(not job.is_paused,))
    st.button("Stop", icon=":material/stop:", on_click=scheduler.stop, args=(job,), disabled=job.is_stopping)


def _setting(run: Run) -> str:
    device = torch.device(run.recipe.device)
    where = describe_device(device) if device.type == "cpu" or torch.accelerator.is_available() else "GPU"
    if run.recipe.pretrain:
        use = "frozen" if run.recipe.mode == "frozen" else "trained further"
        return f"pretrained by {find_pretext(run.recipe.pretrain).card.title}, then {use}, on the {where}"
    return f"{MODE_NAMES[run.recipe.mode].lower()} on the {where}"


def _resume(project: Project, run: Run) -> None:
    with action():
        library().scheduler.resume(project, run)
        view_run(run.id)


def _ask_to_delete(run: Run) -> None:
    def delete() -> None:
        if run.folder.exists():
            run.delete()
        view_run(None)

    st.session_state["run-menu"] = False
    confirm_deleting("this run", f"{describe_run(run)}: its model, figures and maps go. Labels stay.", delete)
