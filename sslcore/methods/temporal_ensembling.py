import torch
import torch.nn.functional as F
from torch import Tensor

from sslcore.methods.base import Batch, Card, GradientMethod, Losses, SemiSupervisedParams, Task, Watched, param
from sslcore.methods.base.gradient import ramp_param, unlabelled_param, weight_param
from sslcore.methods.components.losses import normalise, sigmoid_ramp, squared_gaps


class TemporalEnsembling(GradientMethod):
    card = Card(
        title="Temporal Ensembling",
        idea="Keep a running average of the predictions made for each image on earlier visits. Train today's "
        "prediction to match that average.",
        assumption="Smoothness: small changes to an image do not change its class.",
        loss=r"\mathrm{CE}(y, p(x)) + w(t)\,\lVert p(u) - Z_u / (1 - a^{n_u})\rVert^2",
        paper="Laine and Aila 2017, Temporal Ensembling for Semi-Supervised Learning",
        choose_when="The pool is small enough to be visited many times.",
    )
    makes_pseudo_labels = False

    class Params(SemiSupervisedParams):
        # A short run on features gives each image too few visits unless batches are large and memory short.
        unlabelled_batch: int = unlabelled_param(64, frozen=1024)
        weight: float = weight_param(3.0)
        ramp: float = ramp_param(0.5)
        momentum: float = param(0.6, (0, 0.999), "Share of an image's average that survives each visit.", frozen=0.2)

    ensemble: Tensor

    def __init__(self, task: Task, params: Params) -> None:
        super().__init__(task, params)
        self.register_buffer("ensemble", torch.zeros(len(task.pool), task.classes))

    def loss(self, batch: Batch) -> Losses:
        logits = self.network(self.views.strong(torch.cat([batch.labelled, batch.unlabelled])))
        labelled, unlabelled = logits.tensor_split([len(batch.labelled)])
        probabilities, past = unlabelled.softmax(1), self.ensemble[batch.rows]
        # After n visits a row sums to 1 - a^n, so normalising it is the paper's bias correction.
        gaps = squared_gaps(probabilities, normalise(past)) * (past.sum(1) > 0)
        self.ensemble[batch.rows] = probabilities.detach().lerp(past, self.params.momentum)
        self.record(batch.rows, self.ensemble[batch.rows].argmax(1))
        weight = self.params.weight * sigmoid_ramp(self.progress, self.params.ramp)
        return {"labelled": F.cross_entropy(labelled, batch.targets), "unlabelled": weight * gaps.mean()}

    def watch(self) -> Watched:
        return {"Share of the pool with a target": (self.ensemble.sum(1) > 0).float().mean()}
