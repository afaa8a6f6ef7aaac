"""The bar that starts a run."""

from typing import Any

import streamlit as st

from sslcore.api import background
from sslcore.app import view_state
from sslcore.app.changes import follow_changes
from sslcore.app.choosing import chosen_project, data_bar
from sslcore.app.params import param_inputs
from sslcore.app.saved import view_run
from sslcore.app.state import app_state
from sslcore.app.text import mistakes_shown, show_changed_settings
from sslcore.app.train.methods import method_menu
from sslcore.app.train.preview import augmentation_preview
from sslcore.config import PRETRAIN_STEPS, TrainConfig, default_mode, resolve
from sslcore.data.dataset import UNLABELLED, Dataset
from sslcore.embeddings.timm_backbone import DEFAULT_BACKBONE
from sslcore.methods import METHODS, PRETEXTS, card_of
from sslcore.params import FINETUNE, FROZEN, MODES, SCRATCH
from sslcore.workspace.project import Project

LABELS_PER_CLASS = 4
LARGEST = 10**9
MODE_NAMES = {SCRATCH: "From scratch", FROZEN: "Frozen features", FINETUNE: "Fine-tune"}


def control_bar() -> tuple[Project, TrainConfig] | None:
    bar, project = data_bar()
    if not project:
        return None
    data = project.data
    with bar:
        method = method_menu(data)
        budget = _budget_input(data)
        started = st.button("Start training", type="primary", icon=":material/play_arrow:")
        with (menu := st.popover("Settings", icon=":material/tune:", key="settings-menu", on_change="rerun")):
            chosen = _advanced(data, method, bool(menu.open))
            settings = TrainConfig.from_keywords({"method": method, "budget": budget} | chosen)
            if menu.open:
                augmentation_preview(data, settings)
        changed = {name: value for name, value in chosen.items() if view_state.get(name)}
        changed |= {name: value for name, value in chosen["params"].items() if view_state.get(f"set.{name}")}
        show_changed_settings(changed)
    with st.container(), mistakes_shown():
        follow_changes(project)
        resolve(settings, data)  # says why a choice cannot run, before Start is pressed
        if started and (fresh := chosen_project(recheck=True)):
            view_run(background.train(app_state().scheduler, project := fresh, settings).run.id)
    return project, settings


def _budget_input(data: Dataset) -> int | None:
    known = int((data.labels[data.pool] != UNLABELLED).sum())
    # Hiding labels is for experiments. Someone who has labelled only part of the data wants them all used.
    is_experiment = len(data.test) and known > len(data.pool) / 2
    return view_state.optional_number(
        "Labels",
        "budget",
        min(LABELS_PER_CLASS * len(data.classes), known) if is_experiment else None,
        0,
        LARGEST,
        step=max(len(data.classes), 1),
        placeholder=f"all {known:,}",
        help=f"The label budget: how many of the {known:,} known labels the method may see. The rest are hidden. "
        "Leave it empty to use them all.",
        width=150,
    )


def mode_input(name: str, default: str, **others: Any) -> str:
    about = (
        "Train a small network from random weights, a head on a pretrained backbone's features, or the backbone itself."
    )
    return view_state.segmented_control("Mode", MODES, name, default, format_func=MODE_NAMES.get, help=about, **others)


def automatic_input(label: str, name: str, default: int | None, low: int, high: int, is_shown: bool) -> int | None:
    return view_state.optional_number(label, name, default, low, high, is_shown, placeholder="automatic", width=160)


def _advanced(data: Dataset, method: str, is_shown: bool) -> dict[str, Any]:
    mode = mode_input("mode", default_mode(data), resets=["set", "flip"])
    chosen: dict[str, Any] = {"mode": mode}
    with st.container(horizontal=True, width=520):
        if not data.is_vectors:
            task = view_state.selectbox(
                "Pretrain on the pool",
                ["", *PRETEXTS],
                "pretrain",
                "",
                format_func=lambda name: card_of(name).title if name else "No",
                help="First train a small encoder with no labels at all. It takes the place of a downloaded backbone.",
                width=248,
            )
            chosen["pretrain"] = task or None
        about = "A built-in name or a path: labelled images of the same classes in another style."
        source = view_state.text_input("Source domain", "source", placeholder="None", help=about, width=248)
        chosen["source"] = source or None
    variant = METHODS[method].variant(mode, data.is_vectors)
    with st.container(horizontal=True, width=520):
        chosen["seed"] = view_state.number("Seed", "seed", 0, 0, LARGEST, width=160)
        if variant.gradient_trained:
            chosen["steps"] = automatic_input("Steps", "steps", None, 1, LARGEST, is_shown)
            chosen["strength"] = view_state.number(
                "Augmentation strength", "strength", TrainConfig.strength, 0.0, 1.0, st.slider, step=0.05, width=160
            )
        if not data.is_vectors:
            chosen["resolution"] = automatic_input("Resolution", "resolution", None, 8, 1024, is_shown)
            if chosen["pretrain"]:
                chosen["pretrain_steps"] = view_state.number(
                    "Pretraining steps", "pretrain_steps", PRETRAIN_STEPS, 1, LARGEST, width=160
                )
            elif mode != SCRATCH:
                label = "Backbone (a timm name)"
                chosen["backbone"] = view_state.text_input(label, "backbone", DEFAULT_BACKBONE, width=335)
                chosen["weights"] = view_state.text_input(
                    "Local weights file", "weights", placeholder="download", width=510
                )
            elif variant.gradient_trained:
                networks = variant.networks
                chosen["network"] = view_state.selectbox("Network", networks, "network", networks[0], width=160)
            if mode != FROZEN and variant.gradient_trained:
                warning = "Only if a mirror image keeps its class: a flip turns b into d."
                chosen["flip"] = view_state.toggle("Mirror images", "flip", mode == FINETUNE, help=warning)
    st.markdown(f"**{card_of(method).title}**")
    with st.container(horizontal=True, width=520):
        chosen["params"] = param_inputs(variant.Params, "set", mode)
    return chosen
