"""What the label-free tasks share: heads, tiles and one contrastive loss."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sslcore.augment.warps import identities, warp
from sslcore.methods.base import Batch, GradientMethod, GradientParams, unlabelled_param
from sslcore.methods.components.averages import with_statistics_of
from sslcore.models.network import Network
from sslcore.randomness import Random

CODE_WIDTH = 64


class PretextParams(GradientParams):
    unlabelled_batch: int = unlabelled_param(64)


class Pretext(GradientMethod):
    Params = PretextParams
    needs_labels = makes_pseudo_labels = False

    def draw_batch(self) -> Batch:
        rows = self.draw_unlabelled()
        images = self.task.pool.take(rows)
        return Batch(images[:0], self.labels[:0], images, self.random.send(rows))

    def predictor(self) -> Network:
        """Batch statistics of tiles or distorted views would not suit whole images."""
        return with_statistics_of(self.network, self.task.pool)

    def embed_tiles(self, tiles: Tensor) -> Tensor:
        """From (images, tiles, channels, side, side) to (images, tiles, width)."""
        return self.network.embed(tiles.flatten(0, 1)).unflatten(0, tiles.shape[:2])

    def classify(self, logits: Tensor, answers: np.ndarray) -> dict[str, Tensor]:
        targets = self.random.send(answers)
        self.shown["Share of puzzles solved"] = (logits.argmax(1) == targets).float().mean()
        return {"pretext": F.cross_entropy(logits, targets)}


def head(inputs: int, outputs: int = CODE_WIDTH, hidden: int = 256) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, hidden), nn.BatchNorm1d(hidden), nn.ReLU(), nn.Linear(hidden, outputs))


def contrastive(
    queries: Tensor, keys: Tensor, partners: Tensor, temperature: float, ignored: Tensor | None = None
) -> Tensor:
    """Each query is to tell its partner from the other keys, by cosine. `ignored` masks pairs out."""
    likeness = F.normalize(queries) @ F.normalize(keys).T / temperature
    return F.cross_entropy(likeness if ignored is None else likeness.masked_fill(ignored, -torch.inf), partners)


def tile_corners(count: int, side: int, random: Random) -> tuple[np.ndarray, int]:
    """For a 3 x 3 grid, each tile's (top, left) and their size. Gaps and jitter keep edges from giving it away."""
    cell = side // 3
    size = cell - max(1, cell // 5)
    grid = np.stack(np.divmod(np.arange(9), 3), 1) * cell + side % 3 // 2
    return grid + random.host.integers(cell - size, size=(count, 9, 2)), size


def cut_tiles(images: Tensor, corners: np.ndarray, size: int, random: Random) -> Tensor:
    """(images, tiles, channels, size, size), given the corners (images, tiles, 2)."""
    windows = images.unfold(2, size, 1).unfold(3, size, 1)
    which = random.send(np.arange(len(images)))[:, None]
    return windows[which, :, random.send(corners[..., 0].copy()), random.send(corners[..., 1].copy())]


def zoom(images: Tensor, least: float, random: Random) -> Tensor:
    """A random crop of at least this share of the side, at full size."""
    matrices, scales = identities(len(images)), random.host.uniform(least, 1, (len(images), 1))
    matrices[:, :2, :2] *= scales[..., None]
    matrices[:, :2, 2] = random.host.uniform(-1, 1, (len(images), 2)) * (1 - scales)
    return warp(images, random.send(matrices))


class Contrastive(Pretext):
    def view(self, images: Tensor) -> Tensor:
        distorted = self.views.strong(zoom(images, 0.7, self.random))
        self.show_images("Views to be matched", distorted)
        return distorted
