from functools import cached_property

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sslcore.data.bags import members_of
from sslcore.methods.base import Batch, Card, GradientMethod, GradientParams, Losses, Task, param

ATTENTION_WIDTH = 64


class MultipleInstance(GradientMethod):
    card = Card(
        title="Multiple-instance learning",
        idea="A label says only that some image in a group shows the class. Attention over the group learns which.",
        assumption="A group's label is carried by single images in it.",
        loss=r"\sum_c \mathrm{BCE}(y_c, \sigma(\sum_k a_{kc}\,z_{kc})),\quad a_{\cdot c} = "
        r"\mathrm{softmax}_k(w_c \cdot \tanh(V h_k))",
        paper="Ilse et al. 2018, Attention-based Deep Multiple Instance Learning",
        choose_when="Your labels belong to slides, videos or batches, given in a group column.",
    )
    makes_pseudo_labels = False
    learns_from_bags = True

    class Params(GradientParams):
        batch_size: int = param(8, (2, 4096), "Groups per step.", frozen=32, finetune=2)
        bag_size: int = param(64, (1, 100_000), "The most images of a group in one step.", frozen=1024, finetune=8)

    def __init__(self, task: Task, params: Params) -> None:
        super().__init__(task, params)
        self.attention = nn.Sequential(
            nn.Linear(self.network.width, ATTENTION_WIDTH), nn.Tanh(), nn.Linear(ATTENTION_WIDTH, task.classes)
        )

    @cached_property
    def members(self) -> dict[int, np.ndarray]:
        return {self.task.bags[rows[0]]: rows for rows in members_of(self.task.bags)}

    def draw_batch(self) -> Batch:
        draw, pool = self.random.host, self.task.pool
        bags = [
            self.members[bag] for bag in draw.choice(np.unique(self.task.bags[self.labelled]), self.params.batch_size)
        ]
        present = np.array([np.isin(np.arange(self.task.classes), self.known[rows]) for rows in bags], np.float32)
        drawn = [draw.permutation(rows)[: self.params.bag_size] for rows in bags]
        self.sizes, rows = [len(each) for each in drawn], np.concatenate(drawn)
        images = pool.take(rows)
        return Batch(images, self.random.send(present), images[:0], self.random.send(rows))

    def loss(self, batch: Batch) -> Losses:
        embeddings = self.network.embed(self.views.weak(batch.labelled))
        logits, scores = self.network.head(embeddings), self.attention(embeddings)
        self.record(batch.rows, logits.argmax(1))
        pooled = torch.stack(list(map(attend, logits.split(self.sizes), scores.split(self.sizes))))
        return {"labelled": F.binary_cross_entropy_with_logits(pooled, batch.targets)}

    @torch.no_grad()
    def bag_scores(self, embeddings: Tensor, probabilities: Tensor) -> Tensor:
        embeddings = embeddings.to(self.task.pool.device)
        return attend(self.network.head(embeddings), self.attention(embeddings)).cpu()


def attend(logits: Tensor, scores: Tensor) -> Tensor:
    """One bag's logit for each class. The head is linear, so this equals pooling the embeddings first."""
    return (scores.softmax(0) * logits).sum(0)
