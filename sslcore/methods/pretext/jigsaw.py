from functools import cache
from typing import Any

import numpy as np
from torch import nn

from sslcore.methods.base import Batch, Card, Losses, Task
from sslcore.methods.components.pretexts import Pretext, cut_tiles, head, tile_corners

PERMUTATIONS, TILE_CODE = 100, 32


class Jigsaw(Pretext):
    card = Card(
        title="Jigsaw",
        idea="Cut each image into nine tiles and shuffle them in one of a hundred ways. The network names the way.",
        assumption="The parts of an object keep their places.",
        loss=r"\mathrm{CE}(k, p(f(u_{\pi_k(1)}), \dots, f(u_{\pi_k(9)})))",
        paper="Noroozi and Favaro 2016, Unsupervised Learning of Visual Representations by Solving Jigsaw Puzzles",
        choose_when="Your images show one thing with a fixed layout.",
    )

    def __init__(self, task: Task, params: Any) -> None:
        super().__init__(task, params)
        self.judge = nn.Sequential(
            nn.Linear(self.network.width, TILE_CODE), nn.Flatten(), head(9 * TILE_CODE, PERMUTATIONS)
        )

    def loss(self, batch: Batch) -> Losses:
        images = self.views.weak(batch.unlabelled)
        corners, size = tile_corners(len(images), images.shape[-1], self.random)
        ways = self.random.host.integers(PERMUTATIONS, size=len(images))
        shuffled = np.take_along_axis(corners, permutations()[ways, :, None], 1)
        return self.classify(self.judge(self.embed_tiles(cut_tiles(images, shuffled, size, self.random))), ways)


@cache
def permutations() -> np.ndarray:
    """A fixed list, each as far from those before it as a sample allows, by Hamming distance."""
    candidates = np.random.default_rng(0).permuted(np.tile(np.arange(9), (10_000, 1)), axis=1)
    chosen, gaps = [], np.full(len(candidates), 9)
    for _ in range(PERMUTATIONS):
        chosen.append(candidates[gaps.argmax()])
        gaps = np.minimum(gaps, (candidates != chosen[-1]).sum(1))
    return np.array(chosen)
