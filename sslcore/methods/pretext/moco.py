import copy
from typing import Any

import torch
from torch import Tensor

from sslcore.methods.base import Batch, Card, Losses, Task
from sslcore.methods.components.averages import follow, frozen_copy
from sslcore.methods.components.pretexts import CODE_WIDTH, Contrastive, contrastive, head

TEMPERATURE, MEMORY, QUEUE_LENGTH = 0.2, 0.03, 1024


class MoCo(Contrastive):
    card = Card(
        title="MoCo",
        idea="A slowly moving copy of the network encodes a second view of each image. The first view has to pick "
        "that out from a queue of earlier ones.",
        assumption="Distortion keeps what matters about an image.",
        loss=r"-\log \frac{\exp(q \cdot k / T)}{\exp(q \cdot k / T) + \sum_\mathrm{queue} \exp(q \cdot k' / T)}",
        paper="He et al. 2020, Momentum Contrast for Unsupervised Visual Representation Learning",
        choose_when="Only small batches fit in memory.",
    )
    queue: Tensor

    def __init__(self, task: Task, params: Any) -> None:
        super().__init__(task, params)
        self.projector = head(self.network.width)
        self.key_network = frozen_copy(self.network)
        self.key_projector = copy.deepcopy(self.projector).requires_grad_(False)
        self.register_buffer("queue", self.random.normal(min(QUEUE_LENGTH, len(task.pool)), CODE_WIDTH))

    def loss(self, batch: Batch) -> Losses:
        queries = self.projector(self.network.embed(self.view(batch.unlabelled)))
        # Keys are normalised in other batches than their queries, whose statistics would give the pair away.
        parts = self.view(batch.unlabelled).tensor_split(2 if len(queries) >= 4 else 1)
        self.keys = torch.cat([self.key_projector(self.key_network.embed(part)) for part in parts])
        return {"pretext": queue_loss(queries, self.keys, self.queue)}

    def after_step(self, batch: Batch) -> None:
        self.queue = torch.cat([self.queue, self.keys])[-len(self.queue) :]
        follow(self.key_network, self.network, self.rate(MEMORY))
        follow(self.key_projector, self.projector, self.rate(MEMORY))


def queue_loss(queries: Tensor, keys: Tensor, queue: Tensor) -> Tensor:
    rows, columns = (torch.arange(count, device=keys.device) for count in (len(keys), len(keys) + len(queue)))
    of_others = (columns < len(keys)) & (columns != rows[:, None])
    return contrastive(queries, torch.cat([keys, queue]), rows, TEMPERATURE, ignored=of_others)
