from typing import Any

import torch
from torch import Tensor

from sslcore.methods.base import Batch, Card, Losses, Task
from sslcore.methods.components.pretexts import Contrastive, contrastive, head

TEMPERATURE = 0.2


class SimCLR(Contrastive):
    card = Card(
        title="SimCLR",
        idea="Distort each image twice. Each view has to pick out its twin from the views of all the others.",
        assumption="Distortion keeps what matters about an image.",
        loss=r"-\log \frac{\exp(z_i \cdot z_{i'} / T)}{\sum_{k \ne i} \exp(z_i \cdot z_k / T)}",
        paper="Chen et al. 2020, A Simple Framework for Contrastive Learning of Visual Representations",
        choose_when="You want the task that works on most images.",
    )

    def __init__(self, task: Task, params: Any) -> None:
        super().__init__(task, params)
        self.projector = head(self.network.width)

    def loss(self, batch: Batch) -> Losses:
        views = self.view(torch.cat([batch.unlabelled, batch.unlabelled]))
        return {"pretext": twin_loss(self.projector(self.network.embed(views)))}


def twin_loss(codes: Tensor) -> Tensor:
    """The second half of `codes` holds the twins of the first."""
    rows = torch.arange(len(codes), device=codes.device)
    return contrastive(codes, codes, rows.roll(len(codes) // 2), TEMPERATURE, ignored=rows[:, None] == rows)
