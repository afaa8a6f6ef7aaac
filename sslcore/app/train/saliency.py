"""Where the model looked in the image that was clicked."""

import io
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import streamlit as st
from PIL import ImageDraw

from sslcore.app import view_state
from sslcore.app.images import FULL, ImageIndex
from sslcore.app.text import mistakes_shown, plain
from sslcore.training.saved.saliency import Explainer
from sslcore.workspace.run import Metrics, Run

SHOWN_SIDE = 240


def where_it_looked(run: Run, measured: Metrics, index: ImageIndex, number: int) -> None:
    if not (run.has_model and index.has_pictures and view_state.toggle("Where did it look?", "looking")):
        return
    if measured.step != run.history[-1].step:
        st.caption("Only the last step's model is kept. Move the replay to the end to see where it looked.")
        return
    with mistakes_shown():
        index = replace(index, data=index.data.rescaled(run.config.model.scale))
        if (picture := index.picture(number, FULL)) is None:
            return
        (found,) = _explainer(run.folder, run.history[-1].step)([picture])
        scale, mask = SHOWN_SIDE / max(picture.size), io.BytesIO()
        shown = found.over(picture).resize([max(round(scale * each), 1) for each in picture.size])
        left, top, right, bottom = (scale * edge for edge in found.box)
        ImageDraw.Draw(shown).rectangle(
            (left, top, max(right - 1, left), max(bottom - 1, top)), outline="cyan", width=2
        )
        found.mask.save(mask, "png")
        with st.container(horizontal=True):
            st.image(shown, alt="Class activation map")
            with st.container(width=150):
                st.markdown(f"For **{plain(found.label)}** ({found.confidence:.0%})")
                st.download_button(
                    "Mask", mask.getvalue(), f"mask-{number}.png", icon=":material/download:", on_click="ignore"
                )
                box = "left,top,right,bottom\n{},{},{},{}\n".format(*found.box)
                st.download_button("Box", box, f"box-{number}.csv", icon=":material/download:", on_click="ignore")


@lru_cache(maxsize=2)
def _explainer(folder: Path, step: int) -> Explainer:
    return Explainer(Run.load(folder))
