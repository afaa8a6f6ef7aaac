"""Where a saved run's model looked in an image, in that image's own pixels."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image

from sslcore.data.images import fit
from sslcore.diagnostics.saliency import class_activation, heat_of, mask_of
from sslcore.errors import UserError
from sslcore.training.saved.loading import StandaloneModel
from sslcore.workspace.run import Run


class Explanation(NamedTuple):
    label: str
    confidence: float
    heat: Image.Image  # both the size of the picture
    mask: Image.Image
    box: tuple[int, int, int, int]  # left, top, right, bottom; the last two lie just outside

    def over(self, picture: Image.Image) -> Image.Image:
        """The picture, fading to slate where the model did not look."""
        return Image.composite(picture, Image.new("RGB", picture.size, "#334"), self.heat.point(lambda v: 40 + 1.4 * v))


class Explainer:
    def __init__(self, run: Run) -> None:
        if not run.config.model.takes_images:
            raise UserError("This run learnt from vectors, which have no places to look at.")
        self._run, self._model = run, StandaloneModel(run, as_logits=True).eval().requires_grad_(False)

    def __call__(self, pictures: list[Image.Image]) -> Iterator[Explanation]:
        channels, side, _ = self._run.config.model.embedder.shape
        pixels = torch.from_numpy(np.stack([fit(picture, side, channels) for picture in pictures]))
        logits, maps = class_activation(self._model, pixels.permute(0, 3, 1, 2) / 255)
        for picture, scores, heat in zip(pictures, logits.softmax(1), heat_of(maps, side, self._model), strict=True):
            mask = _placed(mask_of(heat), picture).point(lambda value: 255 * (value >= 128))
            box = mask.getbbox() or (0, 0, *picture.size)
            yield Explanation(
                self._run.classes[scores.argmax()], float(scores.max()), _placed(heat, picture), mask, box
            )


def _placed(values: np.ndarray, picture: Image.Image) -> Image.Image:
    """A model sees only the central square."""
    side, whole = min(picture.size), Image.new("L", picture.size)
    square = Image.fromarray((255 * values).astype(np.uint8)).resize((side, side), Image.Resampling.BILINEAR)
    whole.paste(square, ((picture.width - side) // 2, (picture.height - side) // 2))
    return whole
