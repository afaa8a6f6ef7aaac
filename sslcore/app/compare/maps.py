"""Up to four runs' maps side by side, and the images on which they disagree."""

from functools import lru_cache
from pathlib import Path

import numpy as np
import streamlit as st

from sslcore.app import view_state
from sslcore.app.gallery import Tile, class_legend, gallery
from sslcore.app.images import ImageIndex
from sslcore.app.plot import clear_selection, latest_selected, plot, selection
from sslcore.app.saved import load_run, pool_and_images
from sslcore.app.state import app_state
from sslcore.app.text import plain
from sslcore.data.dataset import UNLABELLED, Dataset
from sslcore.experiments.records import CEILING, Result, StudyRecord
from sslcore.neighbors.umap_process import UMAP
from sslcore.training.saved.replay import Replay, side_by_side
from sslcore.viz.map import MapOptions, map_figure
from sslcore.wording import counted, percent
from sslcore.workspace.frames import Frame
from sslcore.workspace.project import Project
from sslcore.workspace.run import Run

MOST_MAPS, MOST_SHOWN = 4, 24
COLOURINGS = ("Prediction", "Right or wrong")


def linked_maps(project: Project, record: StudyRecord, results: list[Result], classes: list[str]) -> None:
    kept = [r for r in results if r.accuracy is not None and r.name != CEILING and r.run]
    runs = {(r.name, r.budget, r.seed): str(r.run) for r in kept if (app_state().workspace.runs / str(r.run)).exists()}
    trials = [trial for trial in record.trials if trial.name != CEILING]
    names = list(dict.fromkeys(trial.name for trial in trials))
    budgets, seeds = sorted({trial.budget for trial in trials}), sorted({trial.seed for trial in trials})
    with st.container(horizontal=True, vertical_alignment="bottom"):
        chosen = view_state.multiselect("Maps", names, "maps.names", names[:MOST_MAPS], max_selections=MOST_MAPS)
        budget = view_state.selectbox("With labels", budgets, "maps.budget", budgets[0], width=110)
        seed = view_state.selectbox("Seed", seeds, "maps.seed", seeds[0], width=90)
        colouring = view_state.segmented_control("Colour by", COLOURINGS, "maps.colouring", COLOURINGS[0], size="large")
    shown = {name: load_run(runs[name, budget, seed]) for name in chosen if (name, budget, seed) in runs}
    if not shown:
        st.caption("None of these runs has finished." if chosen else "Choose the maps to show.")
        return
    with st.spinner("Laying out the maps"):
        moments = _film(tuple(run.folder for run in shown.values()), project.raw, UMAP.is_ready())
    pool, index = pool_and_images(next(iter(shown.values())).folder, project)
    # A selection counts within one pool, which the image index stands for.
    keys = [f"linked-{record.id}-{index.key}-{slot}" for slot in range(len(shown))]
    columns, key = st.columns(len(shown), border=True), latest_selected(keys)
    class_legend(classes if colouring == COLOURINGS[0] else [])
    turns = list(range(len(moments)))
    shares = {turn: f"{((turn + 1) / len(turns)) ** 2:.0%}" for turn in turns}
    frames = moments[view_state.select_slider("Replay", turns, "maps.replay", turns[-1], format_func=shares.get)]
    selected, truth = np.isin(frames[0].rows, selection(key).rows), pool.truth[frames[0].rows]
    for column, own_key, frame, (name, run) in zip(columns, keys, frames, shown.items(), strict=True):
        with column:
            accuracy = next(measured.accuracy for measured in run.history if measured.step == frame.step)
            st.markdown(f"**{plain(name)}** · {percent(accuracy)}")
            options = MapOptions(colouring, legend=colouring != COLOURINGS[0])
            figure = map_figure(frame, classes, truth, options, selected)
            plot(figure, f"Map of {name}", "clamp(260px, 21vw, 460px)", own_key, index, link=record.id)
    sample = f"{frames[0].layout.kind} of a sample of {counted(len(truth), 'image')}".replace("exact of a", "A")
    st.caption(f"{sample}. Zoom and selection are shared. Diamonds have a label.")
    _disagreements(dict(zip(shown, frames, strict=True)), classes, truth, selected, index, key)


@lru_cache(maxsize=4)
def _film(folders: tuple[Path, ...], data: Dataset, has_umap: bool) -> list[list[Frame]]:
    return side_by_side([Replay(Run.load(folder), data) for folder in folders])


def _disagreements(
    frames: dict[str, Frame], classes: list[str], truth: np.ndarray, selected: np.ndarray, index: ImageIndex, key: str
) -> None:
    guesses, rows = np.stack([frame.predictions for frame in frames.values()]), next(iter(frames.values())).rows
    differs = (guesses != guesses[0]).any(0)
    among = selected if selected.any() else np.ones_like(selected)
    with st.container(horizontal=True, vertical_alignment="center"):
        noun = "selected image" if selected.any() else "image"
        st.markdown(f"**They disagree on {(differs & among).sum():,} of {counted(int(among.sum()), noun)}**")
        if selected.any():
            st.button("Clear", type="tertiary", icon=":material/close:", on_click=clear_selection, args=(key,))
    conviction = np.stack([frame.confidence for frame in frames.values()]).mean(0) + differs
    points = [n for n in np.argsort(-conviction, kind="stable") if (selected if selected.any() else differs)[n]]

    def tile(point: int) -> Tile:
        lines = [f"Is {classes[truth[point]]}"] if truth[point] != UNLABELLED else []
        lines += [f"{name}: {classes[guess]}" for name, guess in zip(frames, guesses[:, point], strict=True)]
        return Tile(rows[point], "\n".join(lines), truth[point])

    gallery(index, map(tile, points[:MOST_SHOWN]), "verdicts")
