"""The bar that plans a comparison or a simulation."""

import os
from dataclasses import asdict, fields
from typing import Any

import streamlit as st

from sslcore.api import background
from sslcore.app import view_state
from sslcore.app.changes import follow_changes
from sslcore.app.choosing import data_bar
from sslcore.app.state import app_state
from sslcore.app.text import duration, mistakes_shown, show_changed_settings
from sslcore.app.train.controls import LARGEST, automatic_input, mode_input
from sslcore.config import DEFAULT_METHOD, TrainConfig, default_mode, trains_on_pixels
from sslcore.data.access import ROOTS
from sslcore.data.dataset import Dataset
from sslcore.data.realism import Realism
from sslcore.experiments.comparison import Comparison
from sslcore.experiments.contenders import NO_PRETRAINING, TRANSFER
from sslcore.experiments.planning import plan_study
from sslcore.experiments.records import RANDOM, StudyRecord, list_records
from sslcore.experiments.simulation import Simulation
from sslcore.experiments.study import Study, known_labels
from sslcore.methods import BASELINE, PRETEXTS, methods_for_single_images
from sslcore.parsing import parse_counts
from sslcore.strategies import STRATEGIES
from sslcore.wording import counted
from sslcore.workspace.project import Project

KINDS = {Comparison.kind: "Methods", Simulation.kind: "Picking strategies"}


def control_bar() -> tuple[Project, str, dict[str, StudyRecord]] | None:
    """The data, the kind of study, and the studies of that kind. The form starts as the one on show was set."""
    bar, project = data_bar()
    if not project:
        return None
    data = project.data
    shown = _records(project).get(view_state.get("study") or "")
    with bar:
        kind = view_state.segmented_control(
            "Compare",
            list(KINDS),
            "kind",
            shown.kind if shown else Comparison.kind,
            format_func=KINDS.get,
            resets=["study", "maps", "view"],
            size="large",
        )
    view_state.put("kind", None if kind == Comparison.kind else kind)
    if not view_state.get("study") and (shown := next(iter(_records(project, kind).values()), None)):
        view_state.put("study", shown.id)
    request = shown.request if shown and shown.kind == kind else {}

    with st.container(horizontal=True, vertical_alignment="bottom"):
        options = _entries(kind, data, request)
        usual = ", ".join(map(str, request["budgets"])) if request else _usual_budgets(kind, data)
        budgets = view_state.text_input("Labels", "study.budgets", usual, width=170)
        seeds = view_state.number(
            "Seeds", "study.seeds", request.get("seeds", 3), 1, 1000, width=110, help="Each draws other labels."
        )
        started = st.button("Start", type="primary", icon=":material/play_arrow:")
        with (menu := st.popover("Settings", icon=":material/tune:", key="study-menu", on_change="rerun")):
            advanced = _advanced(kind, data, request, bool(menu.open))
    with st.container(), mistakes_shown():
        usual_settings: dict[str, Any] = asdict(TrainConfig()) | asdict(Realism()) | {"pretrain": []}
        show_changed_settings({name: value for name, value in advanced.items() if value != usual_settings[name]})
        follow_changes(project)
        study = plan_study(kind, project, parse_counts(budgets), seeds, **options, **advanced)
        if started:
            start(study)
            st.rerun()
        with bar:
            _forecast(study, shown)
    return project, kind, _records(project, kind)


def start(study: Study) -> None:
    # A cluster can run any code here, so visitors to a shared server get only the one that its owner named.
    ray = os.environ.get("RAY_ADDRESS") if ROOTS in os.environ else st.session_state.get("ray", "").strip()
    background.conduct(app_state().scheduler, study, ray or None)
    view_study(study.record.id)


def view_study(name: str | None) -> None:
    view_state.put("study", name, resets=["study", "maps"])


def _records(project: Project, kind: str | None = None) -> dict[str, StudyRecord]:
    entry, records = project.entry, list_records(app_state().workspace)
    return {each.id: each for each in records if entry.owns(each.project, each.source) and kind in (None, each.kind)}


def _entries(kind: str, data: Dataset, request: dict[str, Any]) -> dict[str, Any]:
    if kind == Simulation.kind:
        names = [name for name in STRATEGIES if name != RANDOM]
        label, usual = "Strategies, against random", request.get("strategies", ["auto", "margin"])
        return {"strategies": view_state.multiselect(label, names, "study.strategies", usual, select_all=False)}
    chosen = view_state.multiselect(
        "Methods, against labels only",
        _contenders() if data.is_vectors else [*_contenders(), TRANSFER],
        "study.methods",
        request.get(
            "methods", ["fixmatch", "poisson"] if trains_on_pixels(data) else ["auto", "fixmatch", "mean-teacher"]
        ),
        accept_new_options=True,
        select_all=False,
        help="For one method at several settings, type them in, as in fixmatch:threshold=0.8. "
        "`transfer` fine-tunes a pretrained backbone on the labels alone.",
    )
    return {"methods": chosen}


def _contenders() -> list[str]:
    return [name for name in methods_for_single_images() if name != BASELINE]


def _usual_budgets(kind: str, data: Dataset) -> str:
    per_class, most = (1, 2, 5, 10) if kind == Simulation.kind else (1, 4, 25), known_labels(data)
    return ", ".join(str(budget) for each in per_class if 0 < (budget := each * len(data.classes)) <= most)


def _advanced(kind: str, data: Dataset, request: dict[str, Any], is_shown: bool) -> dict[str, Any]:
    mode = mode_input("study.mode", request.get("mode") or default_mode(data))
    chosen: dict[str, Any] = {"mode": None if mode == default_mode(data) else mode}
    with st.container(horizontal=True, width=520):
        chosen["steps"] = automatic_input("Steps", "study.steps", request.get("steps"), 1, LARGEST, is_shown)
        if kind == Simulation.kind:
            usual = request.get("method", DEFAULT_METHOD)
            methods = list(dict.fromkeys([*_contenders(), usual]))
            chosen["method"] = view_state.selectbox("Method", methods, "study.method", usual, width=335)
        elif not data.is_vectors:
            label, tasks = "Run each after pretraining by", [NO_PRETRAINING, *PRETEXTS]
            chosen["pretrain"] = view_state.multiselect(
                label, tasks, "study.pretrain", request.get("pretrain") or [], placeholder="none", width=335
            )
    st.markdown("**Realism checks**")
    with st.container(horizontal=True, width=520):
        for each in fields(Realism):
            if each.name != "validation" or kind != Simulation.kind:
                plain_value = getattr(Realism(), each.name)
                default, low, high = map(
                    type(plain_value), (request.get(each.name, plain_value), *each.metadata["bounds"])
                )
                label, help = each.name.replace("_", " ").capitalize(), each.metadata["help"]
                chosen[each.name] = view_state.number(
                    label, f"study.{each.name}", default, low, high, help=help, width=160
                )
    st.text_input(  # not in the URL: a link must not choose where code comes from
        "Ray address",
        key="ray",
        placeholder="none: train here",
        persist_state="session",
        help="Spread the trials over a Ray cluster, such as ray://head:10001. `local` uses all of this computer.",
        width=510,
        disabled=ROOTS in os.environ,
    )
    return chosen


def _forecast(study: Study, shown: StudyRecord | None) -> None:
    left = sum(not study.record.is_done(trial) for trial in study.record.trials)
    words = f"{counted(left, 'trial')} to train, {duration(study.expected_seconds())}"
    if left and study.record.backbone:
        words += ", once the backbone has seen the images"
    words = f"{words}." if left else "All of these results are here already."
    if shown and shown.trials != study.record.trials:
        words += " Those below had other settings, labels or code."
    if not app_state().scheduler.get(study.record.id, Study):
        st.caption(words, text_alignment="right")
