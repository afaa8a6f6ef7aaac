"""Masks and boxes of where a model looked."""

from pathlib import Path
from typing import NamedTuple

from sslcore.api.opening import Home, open_run, with_classes_today
from sslcore.data.formats.layouts import as_csv
from sslcore.errors import UserError
from sslcore.files import require_unused, staged
from sslcore.progress import Progress, silent
from sslcore.training.saved.loading import read_for
from sslcore.training.saved.saliency import Explainer
from sslcore.workspace.run import Run

BATCH = 8


class Location(NamedTuple):
    path: str
    label: str
    confidence: float
    left: int
    top: int
    right: int
    bottom: int


def explain(
    run: Run | str, images: str | Path, out: str | Path, *, workspace: Home = None, progress: Progress = silent
) -> list[Location]:
    """Write a folder with `masks/PATH.png` for each image, and `boxes.csv`. Both are the model's guesses."""
    require_unused(Path(out))
    saved = with_classes_today(open_run(run, workspace))
    explainer, data = Explainer(saved), read_for(saved, images, progress)
    if data.is_vectors:
        raise UserError("This model takes images, but these inputs are vectors.")
    found = []
    with staged(Path(out)) as folder:
        for start in range(0, len(data), BATCH):
            progress("Looking", start, len(data))
            rows = range(start, min(start + BATCH, len(data)))
            for row, each in zip(rows, explainer([data.picture(row) for row in rows]), strict=True):
                (file := folder / "masks" / f"{data.export_path(row)}.png").parent.mkdir(parents=True, exist_ok=True)
                each.mask.save(file)
                found.append(Location(data.paths[row], each.label, each.confidence, *each.box))
        (folder / "boxes.csv").write_bytes(as_csv([list(Location._fields), *map(list, found)]))
    return found
