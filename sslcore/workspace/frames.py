"""One picture of a model: what the map draws."""

import json
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np

from sslcore.files import staged, undamaged
from sslcore.neighbors.boundary import Surface
from sslcore.neighbors.layout import Layout
from sslcore.strategies.picking import Pick

PER_POINT = ("rows", "labels", "predictions", "confidence", "pseudo_labels")


@dataclass(frozen=True, eq=False)
class Frame:
    step: int
    rows: np.ndarray  # the pool images shown, in order; each array below has an entry for each
    labels: np.ndarray
    predictions: np.ndarray  # UNLABELLED throughout when there is no model yet
    confidence: np.ndarray
    pseudo_labels: np.ndarray
    layout: Layout
    surface: Surface | None
    picks: dict[str, list[Pick]]  # by strategy; their rows count within this frame
    pictures: dict[str, np.ndarray] = field(default_factory=dict)  # by title: uint8 images that a method shows

    def at(self, rows: np.ndarray) -> Self:
        """Only these pool images, without the graph and the picks, which point at others."""
        kept = np.isin(self.rows, rows)
        layout = Layout(self.layout.points[kept], np.empty((kept.sum(), 0), int), self.layout.kind)
        return replace(self, layout=layout, picks={}, **{name: getattr(self, name)[kept] for name in PER_POINT})

    def save(self, file: Path) -> None:
        assert self.surface is not None
        details = {
            "step": self.step,
            "kind": self.layout.kind,
            "agreement": self.surface.agreement,
            "picks": {name: [asdict(pick) for pick in picks] for name, picks in self.picks.items()},
            "pictures": list(self.pictures),
        }
        with staged(file) as partial:
            np.savez_compressed(
                partial,
                *self.pictures.values(),
                details=json.dumps(details),
                points=self.layout.points,
                neighbours=self.layout.neighbours,
                extent=self.surface.extent,
                regions=self.surface.classes,
                strength=self.surface.strength,
                **{name: getattr(self, name) for name in PER_POINT},
            )

    @classmethod
    def load(cls, file: Path) -> Self:
        with undamaged(file), np.load(file) as arrays:
            details = json.loads(arrays["details"].item())
            return cls(
                step=details["step"],
                layout=Layout(arrays["points"], arrays["neighbours"], details["kind"]),
                surface=Surface(arrays["extent"], arrays["regions"], arrays["strength"], details["agreement"]),
                picks={name: [Pick(**pick) for pick in picks] for name, picks in details["picks"].items()},
                pictures={title: arrays[f"arr_{index}"] for index, title in enumerate(details["pictures"])},
                **{name: arrays[name] for name in PER_POINT},
            )
