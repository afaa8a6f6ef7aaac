"""The bar that plans a comparison or a race."""

import os
from dataclasses import fields
from typing import Any

import streamlit as st

from sslcore.active import STRATEGIES
from sslcore.data.access import ROOTS
from sslcore.data.dataset import Dataset
from sslcore.data.realism import Realism
from sslcore.data.typed import parse_counts
from sslcore.methods import BASELINE, NAMES, PRETEXTS, find_method
from sslcore.studies.comparison import Comparison
from sslcore.studies.contenders import NO_PRETRAINING, TRANSFER
from sslcore.studies.planning import plan_study
from sslcore.studies.race import Race
from sslcore.studies.records import RANDOM
from sslcore.studies.study import Study, known_labels
from sslcore.training.recipe import DEFAULT_METHOD, default_mode
from sslcore.ui.choosing import data_bar
from sslcore.ui.library import library
from sslcore.ui.text import duration, mistakes_shown
from sslcore.ui.train.controls import mode_input
from sslcore.wording import counted
from sslcore.workspace.project import Project

KINDS = {Comparison.kind: "Methods", Race.kind: "Picking strategies"}
CONTENDERS = [name for name in NAMES if name != BASELINE and not find_method(name).learns_from_bags]


def control_bar() -> tuple[Project, str] | None:
    """The data and the kind of study."""
    bar, project = data_bar()
    if not project:
        return None
    data = project.data
    with bar:
        kind = st.segmented_control(
            "Compare", KINDS, default=Comparison.kind, required=True, format_func=KINDS.__getitem__, key="kind",
            bind="query-params", size="large",
        )  # fmt: skip
    scope = f"{kind}-{project.source}"
    with st.container(horizontal=True, vertical_alignment="bottom"):
        options = _entries(kind, data, scope)
        budgets = st.text_input(
            "Labels", _usual_budgets(kind, data), key=f"budgets-{scope}", width=170, persist_state="session"
        )
        seeds = st.number_input("Seeds", 1, 1000, 3, width=110, help="Each draws other labels.", key="seeds")
        started = st.button("Start", type="primary", icon=":material/play_arrow:")
        with st.popover("Settings", icon=":material/tune:"):
            options |= _advanced(kind, data, scope)
    with st.container(), mistakes_shown():
        study = plan_study(kind, project, parse_counts(budgets), seeds, **options)
        if started:
            start(study)
        with bar:
            _forecast(study)
    return project, kind


def start(study: Study) -> None:
    # A cluster can run any code here, so visitors to a shared server get only the one that its owner named.
    ray = os.environ.get("RAY_ADDRESS") if ROOTS in os.environ else st.session_state.get("ray", "").strip()
    library().worker.conduct(study, ray or None)
    st.session_state.study = study.record.id


def _entries(kind: str, data: Dataset, scope: str) -> dict[str, Any]:
    shared: dict[str, Any] = {"key": f"entries-{scope}", "persist_state": "session", "select_all": False}
    if kind == Race.kind:
        names = [name for name in STRATEGIES if name != RANDOM]
        return {"strategies": st.multiselect("Strategies, against random", names, ["auto", "margin"], **shared)}
    is_on_pixels = default_mode(data) == "scratch" and not data.is_vectors
    chosen = st.multiselect(
        "Methods, against labels only",
        CONTENDERS + [TRANSFER] * (not data.is_vectors),
        ["fixmatch", "poisson"] if is_on_pixels else ["auto", "fixmatch", "mean-teacher"],
        accept_new_options=True,
        help="For one method at several settings, type them in, as in fixmatch:threshold=0.8. "
        "`transfer` fine-tunes a pretrained backbone on the labels alone.",
        **shared,
    )
    return {"methods": chosen}


def _usual_budgets(kind: str, data: Dataset) -> str:
    per_class, most = (1, 2, 5, 10) if kind == Race.kind else (1, 4, 25), known_labels(data)
    return ", ".join(str(budget) for each in per_class if 0 < (budget := each * len(data.classes)) <= most)


def _advanced(kind: str, data: Dataset, scope: str) -> dict[str, Any]:
    mode = mode_input(data, f"study-{scope}")
    chosen: dict[str, Any] = {"mode": None if mode == default_mode(data) else mode}
    with st.container(horizontal=True, width=520):
        chosen["steps"] = st.number_input("Steps", 1, value=None, placeholder="automatic", width=160)
        if kind == Race.kind:
            chosen["method"] = st.selectbox("Method", CONTENDERS, CONTENDERS.index(DEFAULT_METHOD), width=335)
        elif not data.is_vectors:
            tasks = [NO_PRETRAINING, *PRETEXTS]
            chosen["pretrain"] = st.multiselect("Run each after pretraining by", tasks, placeholder="none", width=335)
    st.markdown("**Realism checks**")
    with st.container(horizontal=True, width=520):
        for each in fields(Realism):
            if each.name != "validation" or kind != Race.kind:
                default = getattr(Realism(), each.name)
                low, high = map(type(default), each.metadata["bounds"])
                label, help = each.name.replace("_", " ").capitalize(), each.metadata["help"]
                chosen[each.name] = st.number_input(label, low, high, default, help=help, width=160)
    st.text_input(
        "Ray address",
        key="ray",
        placeholder="none: train here",
        persist_state="session",
        help="Spread the cells over a Ray cluster, such as ray://head:10001. `local` uses all of this computer.",
        width=510,
        disabled=ROOTS in os.environ,
    )
    return chosen


def _forecast(study: Study) -> None:
    left = sum(not study.record.is_done(cell) for cell in study.record.cells)
    words = f"{counted(left, 'cell')} to train, {duration(study.expected_seconds())}"
    if left and study.record.backbone:
        words += ", once the backbone has seen the images"
    if study.record.id not in library().worker.studies:
        st.caption(f"{words}." if left else "All of these results are here already.", text_alignment="right")
