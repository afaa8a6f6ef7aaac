import torch
import torch.nn.functional as F
from torch import Tensor

from sslcore.methods.base import Batch, Card, Losses, SemiSupervisedParams, param, threshold_param
from sslcore.methods.components.rounds import RoundsMethod


class SelfTraining(RoundsMethod):
    card = Card(
        title="Self-training",
        idea="Train on the labels, adopt the most confident guesses of each class as if they were labels, and "
        "train on. Each round adopts more, and nothing adopted is taken back.",
        assumption="Low density: class boundaries lie where there are few images.",
        loss=r"\mathrm{CE}(y, p(x)) + \mathrm{CE}(\hat y, p(u)),\quad \hat y \text{ fixed when } u \text{ is "
        r"adopted}",
        paper="Yarowsky 1995, Unsupervised Word Sense Disambiguation Rivaling Supervised Methods",
        choose_when="You want pseudo-labels that stay put, so that you can inspect them.",
    )

    class Params(SemiSupervisedParams):
        rounds: int = param(6, (2, 100), "Rounds of training. The first uses labels only.")
        threshold: float = threshold_param(0.8, frozen=0.3)

    def adopt(self, probabilities: Tensor) -> None:
        confidence, guesses = probabilities.max(1)
        guesses = torch.where(self.kept, self.guesses, guesses)
        # A share of each class rather than of the pool, which would starve the hard classes.
        share, bar = self.round / self.params.rounds, torch.ones_like(confidence)
        for label in guesses.unique():
            bar[guesses == label] = confidence[guesses == label].quantile(1 - share)
        is_new = (confidence >= bar.clamp_min(self.params.threshold)) & (self.labels < 0)
        self.record(torch.arange(len(guesses), device=guesses.device), guesses, self.kept | is_new)
        self.shown["Images adopted"] = guesses[self.kept].bincount(minlength=self.task.classes)

    def loss(self, batch: Batch) -> Losses:
        logits = self.network(self.views.strong(torch.cat([batch.labelled, batch.unlabelled])))
        labelled, adopted = logits.tensor_split([len(batch.labelled)])
        given = self.labels[batch.rows]  # a label revealed since outranks the adopted one
        targets = torch.where(given >= 0, given, self.guesses[batch.rows])
        return {
            "labelled": F.cross_entropy(labelled, batch.targets),
            "unlabelled": F.cross_entropy(adopted, targets, reduction="sum") / self.params.unlabelled_batch,
        }
