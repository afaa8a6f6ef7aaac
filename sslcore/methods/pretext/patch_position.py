from typing import Any

import numpy as np
import torch

from sslcore.methods.base import Batch, Card, Losses, Task
from sslcore.methods.components.pretexts import Pretext, cut_tiles, head, tile_corners

CENTRE, AROUND = 4, [0, 1, 2, 3, 5, 6, 7, 8]  # so that direction 7 - d is opposite to d


class PatchPosition(Pretext):
    card = Card(
        title="Patch position",
        idea="Show the network the middle of an image and one of the eight patches around it. It has to say which.",
        assumption="The parts of an object keep their places.",
        loss=r"\mathrm{CE}(d, p(f(u_\mathrm{centre}), f(u_d))),\quad d \in \{1, \dots, 8\}",
        paper="Doersch et al. 2015, Unsupervised Visual Representation Learning by Context Prediction",
        choose_when="Your images show one thing with a fixed layout.",
    )

    def __init__(self, task: Task, params: Any) -> None:
        super().__init__(task, params)
        self.judge = head(2 * self.network.width, 8)

    def loss(self, batch: Batch) -> Losses:
        images = self.views.weak(batch.unlabelled)
        tiles = cut_tiles(images, *tile_corners(len(images), images.shape[-1], self.random), self.random)
        codes = self.embed_tiles(tiles)
        around = torch.cat([codes[:, :CENTRE], codes[:, CENTRE + 1 :]], 1)
        pairs = torch.cat([codes[:, CENTRE, None].expand_as(around), around], 2)
        return self.classify(self.judge(pairs.flatten(0, 1)), np.tile(np.arange(len(AROUND)), len(images)))
