"""One HTML file that holds a result and opens anywhere, with no network."""

import base64
import io
import platform
from importlib import metadata, resources
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from sslcore.data.dataset import UNLABELLED, Dataset
from sslcore.data.formats.layouts import as_csv
from sslcore.errors import UserError
from sslcore.experiments.verdicts import Table, findings, savings_table, summary_table
from sslcore.training.saved.replay import Replay
from sslcore.viz.encoding import to_json
from sslcore.viz.map import MapOptions, map_figure
from sslcore.viz.palette import class_colour
from sslcore.viz.report_subject import ReportSubject
from sslcore.viz.studies import study_figures
from sslcore.wording import percent, resting_on
from sslcore.workspace.run import Run

PACKAGES = ("sslcore", "torch", "timm", "numpy", "scikit-learn", "umap-learn")
MOST_MOMENTS, MOST_PICTURES, PICTURE_SIDE = 16, 20, 128


def render(subject: ReportSubject, data: Dataset | None) -> str:
    """`data` gives the pictures, and may be gone."""
    results, is_simulation = subject.results, subject.is_simulation
    tables = {
        "Results": summary_table(results, is_simulation, subject.classes),
        "Labels saved": savings_table(results) if is_simulation else [],
    }
    tables["Failures"] = [
        {"Name": r.name, "Labels": r.budget, "Seed": r.seed, "Why": r.error} for r in results if r.error
    ]
    page = jinja2.Template(_text("sslcore.viz", "report.html"), autoescape=True, trim_blocks=True)
    return page.render(
        subject=subject,
        backbone_note=resting_on(subject.backbone),
        name=Path(subject.source).name,
        findings=findings(results, is_simulation, subject.classes),
        figures={
            title: to_json(each, 13) for title, each in study_figures(results, subject.classes, is_simulation).items()
        },
        tables={title: (rows, _uri("text/csv", table_as_csv(rows))) for title, rows in tables.items() if rows},
        films={title: _film(run, data) for title, run in subject.shown.items()},
        galleries=_galleries(*next(iter(subject.shown.items())), data) if subject.shown and data else {},
        versions={"python": platform.python_version()} | {name: metadata.version(name) for name in PACKAGES},
        plotly=_text("plotly", "package_data/plotly.min.js"),
    )


def table_as_csv(rows: Table) -> bytes:
    return as_csv([list(rows[0]), *(list(row.values()) for row in rows)])


def _film(run: Run, data: Dataset | None) -> list[dict[str, str]]:
    frames, history, moments = list(Replay(run, data).film()), {each.step: each for each in run.history}, []
    for turn in np.unique(np.linspace(0, len(frames) - 1, MOST_MOMENTS).round().astype(int)):
        frame, measured = frames[turn], history[frames[turn].step]
        figure = map_figure(frame, run.classes, frame.labels, MapOptions())
        figure["layout"]["dragmode"], figure["config"] = "pan", {"responsive": True}
        for trace in figure["data"]:
            trace["type"] = "scatter"  # not every reader's browser has WebGL
        caption = f"{frame.layout.kind}, {measured.moment}".removeprefix("exact, ")
        if measured.accuracy is not None and measured.baseline_accuracy is not None:
            caption += f": {measured.accuracy:.1%}, against {measured.baseline_accuracy:.1%} from labels only"
            if run.has_uneven_classes:
                ours, baseline = map(percent, (measured.balanced_accuracy, measured.baseline_balanced_accuracy))
                caption += f"; balanced, {ours} against {baseline}"
        moments.append({"figure": to_json(figure), "caption": caption})
    return moments


def _galleries(title: str, run: Run, data: Dataset) -> dict[str, list[dict[str, Any]]]:
    if data.is_vectors:
        return {}
    outcome, rows = run.outcome(), {digest: row for row, digest in enumerate(data.digests)}

    def tile(point: int, caption: str, label: int) -> dict[str, Any] | None:
        try:
            picture, content = data.picture(rows[outcome.digests[point]], PICTURE_SIDE), io.BytesIO()
        except (KeyError, UserError):  # deleted or changed since
            return None
        picture.thumbnail((PICTURE_SIDE, PICTURE_SIDE))
        picture.save(content, "jpeg", quality=90)
        return {"uri": _uri("image/jpeg", content.getvalue()), "caption": caption, "colour": class_colour(label)}

    names, guesses = run.classes, outcome.predictions
    given, others = (np.flatnonzero(mask) for mask in (outcome.labels != UNLABELLED, outcome.unlabelled))
    given = given[np.argsort(outcome.labels[given], kind="stable")][:: -(-len(given) // MOST_PICTURES)]
    drawn = np.random.default_rng(0).permutation(others)[:MOST_PICTURES]
    wrong = outcome.confident_mistakes()[: MOST_PICTURES if outcome.has_truth else 0]
    found = {
        "Some of the labelled images": [tile(n, names[outcome.labels[n]], outcome.labels[n]) for n in given.tolist()],
        f"Guesses for random unlabelled images ({title})": [
            tile(n, names[guesses[n]], guesses[n]) for n in drawn.tolist()
        ],
        "Its most confident mistakes": [
            tile(n, f"{names[guesses[n]]}, but is {names[outcome.truth[n]]}", guesses[n]) for n in wrong
        ],
    }
    return {heading: shown for heading, tiles in found.items() if (shown := list(filter(None, tiles)))}


def _uri(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def _text(package: str, name: str) -> str:
    return (resources.files(package) / name).read_text(encoding="utf-8")
