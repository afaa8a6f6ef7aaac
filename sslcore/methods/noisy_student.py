import torch
import torch.nn.functional as F
from torch import Tensor

from sslcore.embeddings.small_networks import Dropout
from sslcore.methods.base import Batch, Card, Losses, SemiSupervisedParams, Task, Watched, param
from sslcore.methods.base.gradient import temperature_param, threshold_param
from sslcore.methods.components.losses import sharpen
from sslcore.methods.components.rounds import RoundsMethod


class NoisyStudent(RoundsMethod):
    card = Card(
        title="Noisy Student",
        idea="A teacher labels the clean pool, and a fresh student learns those labels and the real ones through "
        "heavy noise. The student then becomes the teacher.",
        assumption="Smoothness: small changes to an image do not change its class.",
        loss=r"\mathrm{CE}(y, p(\mathrm{noise}(x))) + \mathrm{CE}(p_\mathrm{teacher}(u), p(\mathrm{noise}(u)))",
        paper="Xie et al. 2020, Self-Training with Noisy Student",
        choose_when="You have a fair number of labels and a large pool.",
    )

    class Params(SemiSupervisedParams):
        rounds: int = param(3, (2, 100), "The teacher and its successive students.")
        threshold: float = threshold_param(0.6, frozen=0.3)
        temperature: float = temperature_param(0.5)
        dropout: float = param(0.1, (0, 0.9), "Share of the student's embedding that is dropped.")

    soft_labels: Tensor

    def __init__(self, task: Task, params: Params) -> None:
        super().__init__(task, params)
        self.register_buffer("soft_labels", torch.zeros(len(task.pool), task.classes))
        self.dropout = Dropout(params.dropout)
        self.dropout.random = self.random

    def adopt(self, probabilities: Tensor) -> None:
        confidence, guesses = probabilities.max(1)
        self.soft_labels.copy_(sharpen(probabilities, self.params.temperature))
        kept = (confidence >= self.params.threshold) & (self.labels < 0)
        self.record(torch.arange(len(guesses), device=guesses.device), guesses, kept)
        self.network.load_state_dict(self.task.new_network(self.round).state_dict())
        self.optimiser.state.clear()

    def schedule(self) -> tuple[int, int]:
        start = self.round * self.round_length
        return self.done - start, min(self.round_length, self.steps - start)

    def loss(self, batch: Batch) -> Losses:
        embeddings = self.network.embed(self.views.strong(torch.cat([batch.labelled, batch.unlabelled])))
        labelled, unlabelled = self.network.head(self.dropout(embeddings)).tensor_split([len(batch.labelled)])
        taught = F.cross_entropy(unlabelled, self.soft_labels[batch.rows], reduction="sum")
        return {
            "labelled": F.cross_entropy(labelled, batch.targets),
            "unlabelled": taught / self.params.unlabelled_batch,
        }

    def watch(self) -> Watched:
        return {"Generation": torch.tensor(min(self.round, self.params.rounds - 1))}
