from typing import Any

import numpy as np
import torch
from torch import Tensor

from sslcore.methods.base import Batch, Card, Losses, Task
from sslcore.methods.components.pretexts import Pretext, head


class Rotation(Pretext):
    card = Card(
        title="Rotation",
        idea="Turn each image by a multiple of 90 degrees. To tell which, the network has to know what it shows.",
        assumption="The images have an upright. Satellite tiles and cells do not.",
        loss=r"\mathrm{CE}(k, p(\mathrm{turn}_k(u))),\quad k \in \{0, 1, 2, 3\}",
        paper="Gidaris et al. 2018, Unsupervised Representation Learning by Predicting Image Rotations",
        choose_when="Your images have a clear top and bottom.",
    )

    def __init__(self, task: Task, params: Any) -> None:
        super().__init__(task, params)
        self.judge = head(self.network.width, 4)

    def loss(self, batch: Batch) -> Losses:
        turned, turns = quarter_turns(self.views.weak(batch.unlabelled[: max(len(batch.rows) // 2, 1)]))
        return self.classify(self.judge(self.network.embed(turned)), turns)


def quarter_turns(images: Tensor) -> tuple[Tensor, np.ndarray]:
    return torch.cat([images.rot90(turns, (2, 3)) for turns in range(4)]), np.arange(4).repeat(len(images))
