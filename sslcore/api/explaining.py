"""Masks and boxes of where a model looked."""

from pathlib import Path
from typing import NamedTuple

from sslcore.api.opening import Home, open_run, with_classes_today
from sslcore.api.results import ResultList
from sslcore.data.formats.layouts import as_csv
from sslcore.data.in_memory import DataLike
from sslcore.errors import UserError
from sslcore.files import require_unused, staged
from sslcore.keywords import public
from sslcore.progress import Progress, bars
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


@public(out="A new folder.")
def explain(
    run: Run | str, images: DataLike, out: str | Path, *, workspace: Home = None, progress: Progress = bars
) -> ResultList[Location]:
    """Write where a run's model looked: `masks/PATH.png` for each image, and `boxes.csv`. Both are its guesses.

    >>> run = sslcore.train("digits", method="supervised", budget=20, steps=5, pool_size=100)
    >>> found = sslcore.explain(run, sslcore.open_data("digits").data.array[:3], "saliency")
    >>> list(found.to_pandas())
    ['path', 'label', 'confidence', 'left', 'top', 'right', 'bottom']
    """
    require_unused(Path(out))
    saved = with_classes_today(open_run(run, workspace))
    explainer, data = Explainer(saved), read_for(saved, images, progress)
    if data.is_vectors:
        raise UserError("This model takes images, but these inputs are vectors.")
    found: ResultList[Location] = ResultList()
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
