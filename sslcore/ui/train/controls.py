"""The bar that starts a run."""

from typing import Any

import streamlit as st

from sslcore.data.dataset import UNLABELLED, Dataset
from sslcore.methods import PRETEXTS, find_method, find_pretext
from sslcore.methods.parts.params import MODES, Param
from sslcore.networks.backbones import DEFAULT_BACKBONE
from sslcore.runs.job import Job
from sslcore.training.recipe import PRETRAIN_STEPS, Settings, default_mode, plan
from sslcore.ui.choosing import chosen_project, data_bar
from sslcore.ui.library import library
from sslcore.ui.text import mistakes_shown
from sslcore.ui.train.methods import method_menu
from sslcore.ui.train.preview import augmentation_preview
from sslcore.workspace.project import Project

LABELS_PER_CLASS = 4
MODE_NAMES = {"scratch": "From scratch", "frozen": "Frozen features", "finetune": "Fine-tune"}


def control_bar() -> tuple[Project, Settings] | None:
    bar, project = data_bar()
    if not project:
        return None
    data, scope = project.data, project.source
    with bar:
        method = method_menu(data, scope)
        budget = _budget_input(project)
        started = st.button("Start training", type="primary", icon=":material/play_arrow:")
        with (menu := st.popover("Settings", icon=":material/tune:", key="settings-menu", on_change="rerun")):
            settings = Settings(method, budget, **_advanced(data, method, scope))
            if menu.open:
                augmentation_preview(data, settings)
    with st.container(), mistakes_shown():
        plan(settings, data)  # says why a choice cannot run, before Start is pressed
        if started and (fresh := chosen_project(recheck=True)):
            start(Job.new(fresh, settings))
    return project, settings


def start(job: Job) -> None:
    library().worker.submit(job)
    st.session_state.run = job.run.id


def _budget_input(project: Project) -> int | None:
    data = project.data
    known = int((data.labels[data.pool] != UNLABELLED).sum())
    # Hiding labels is for experiments. Someone who has labelled only part of the data wants them all used.
    is_experiment = len(data.test) and known > len(data.pool) / 2
    return st.number_input(
        "Labels",
        min_value=0,
        value=min(LABELS_PER_CLASS * len(data.classes), known) if is_experiment else None,
        step=max(len(data.classes), 1),
        placeholder=f"all {known:,}",
        key=f"budget-{project.source}-{bool(is_experiment)}",
        persist_state="session",
        help=f"The label budget: how many of the {known:,} known labels the method may see. The rest are hidden. "
        "Leave it empty to use them all.",
        width=150,
    )


def mode_input(data: Dataset, scope: str) -> str:
    return st.segmented_control(
        "Mode",
        MODES,
        default=default_mode(data),
        required=True,
        format_func=MODE_NAMES.__getitem__,
        key=f"mode-{scope}",
        help="Train a small network from random weights, a head on a pretrained backbone's features, "
        "or the backbone itself.",
    )


def _advanced(data: Dataset, method: str, scope: str) -> dict[str, Any]:
    mode = mode_input(data, scope)
    chosen: dict[str, Any] = {"mode": mode}
    with st.container(horizontal=True, width=520):
        if not data.is_vectors:
            chosen["pretrain"] = st.selectbox(
                "Pretrain on the pool",
                PRETEXTS,
                None,
                lambda name: find_pretext(name).card.title,
                placeholder="No",
                key=f"pretrain-{scope}",
                help="First train a small encoder with no labels at all. It takes the place of a downloaded backbone.",
                width=248,
            )
        about = "A built-in name or a path: labelled images of the same classes in another style."
        chosen["source"] = st.text_input("Source domain", placeholder="None", help=about, width=248).strip() or None
    learner = find_method(method).variant(mode, data.is_vectors)
    with st.container(horizontal=True, width=520):
        chosen["seed"] = st.number_input("Seed", 0, value=0, width=160)
        if learner.gradient_trained:
            chosen["steps"] = st.number_input("Steps", 1, value=None, placeholder="automatic", width=160)
            chosen["strength"] = st.slider("Augmentation strength", 0.0, 1.0, Settings.strength, 0.05, width=160)
        if not data.is_vectors:
            chosen["resolution"] = st.number_input("Resolution", 8, 1024, None, placeholder="automatic", width=160)
            if chosen["pretrain"]:
                chosen["pretrain_steps"] = st.number_input("Pretraining steps", 1, value=PRETRAIN_STEPS, width=160)
            elif mode != "scratch":
                chosen["backbone"] = st.text_input("Backbone (a timm name)", DEFAULT_BACKBONE, width=335).strip()
                chosen["weights"] = st.text_input("Local weights file", placeholder="download", width=510).strip()
            elif learner.gradient_trained:
                chosen["network"] = st.selectbox("Network", learner.networks, width=160)
            if mode != "frozen" and learner.gradient_trained:
                warning = "Only if a mirror image keeps its class: a flip turns b into d."
                chosen["flip"] = st.toggle("Mirror images", mode == "finetune", key=f"flip-{mode}", help=warning)
    st.markdown(f"**{find_method(method).card.title}**")
    with st.container(horizontal=True, width=520):
        declared = learner.Params.declared().items()
        chosen["params"] = {name: _param_input(name, each, mode, f"{method}-{mode}-{name}") for name, each in declared}
    return chosen


def _param_input(name: str, declared: Param, mode: str, key: str) -> Any:
    label, default = name.replace("_", " ").capitalize(), declared.defaults[mode]
    if declared.choices:
        return st.selectbox(
            label, declared.choices, declared.choices.index(default), key=key, help=declared.help, width=160
        )
    assert declared.bounds
    low, high = map(type(default), declared.bounds)
    form = "%g" if isinstance(default, float) else None
    return st.number_input(label, low, high, default, format=form, key=key, help=declared.help, width=160)
