import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sslcore.methods.base import Batch, Card, Losses, Task, Watched, param
from sslcore.methods.base.gradient import memory_param, ramp_param, temperature_param, unlabelled_param, weight_param
from sslcore.methods.components.averages import untracked
from sslcore.methods.components.losses import align, linear_ramp, mix_up, sharpen
from sslcore.methods.components.matching import POLICIES, MatchingMethod, MatchParams


class ReMixMatch(MatchingMethod):
    card = Card(
        title="ReMixMatch",
        idea="Correct a weak view's guess towards the class shares of the labels, and teach it to several strongly"
        " augmented copies, blended as in MixMatch. A side task of telling rotations apart helps the "
        "features.",
        assumption="As MixMatch, and that the pool has the same class shares as the labels.",
        loss=r"\mathrm{CE}_\mathrm{mix}(x) + 1.5\,\mathrm{CE}_\mathrm{mix}(u) + 0.5\,\mathrm{CE}(q, "
        r"p(\mathrm{strong}(u))) + 0.5\,\mathrm{CE}_\mathrm{rotation}",
        paper="Berthelot et al. 2020, ReMixMatch",
        choose_when="Labels are very few, and you know that the classes are as frequent as their labels.",
    )

    class Params(MatchParams):
        unlabelled_batch: int = unlabelled_param(32)
        weight: float = weight_param(1.5)
        policy: str = param("ctaugment", POLICIES, MatchParams.declared()["policy"].help)
        ramp: float = ramp_param(0.1)
        copies: int = param(2, (1, 16), "Strongly augmented copies of each unlabelled image. The paper uses 8.")
        temperature: float = temperature_param(0.5)
        alpha: float = param(0.75, (0.01, 100), "Larger values blend images more evenly.")
        memory: float = memory_param(0.05)
        unmixed_weight: float = param(0.5, (0, 100), "Weight of the first strong copy, unblended.")
        rotation_weight: float = param(0.5, (0, 100), "Weight of telling rotations apart, on images only.")

    mean_guess: Tensor

    def __init__(self, task: Task, params: Params) -> None:
        super().__init__(task, params)
        self.register_buffer("mean_guess", torch.full((task.classes,), 1 / task.classes))
        self.rotation_head = nn.Linear(self.network.width, 4)

    def loss(self, batch: Batch) -> Losses:
        params, count, classes = self.params, len(batch.labelled), self.task.classes
        weak = self.views.weak(batch.unlabelled)
        unaligned = self.guess(weak)
        self.mean_guess.lerp_(unaligned.mean(0), self.rate(params.memory))
        prior = self.random.send(np.bincount(self.known[self.labelled], minlength=classes) / len(self.labelled))
        guesses = sharpen(align(unaligned, self.mean_guess, prior), params.temperature)
        self.record(batch.rows, guesses.argmax(1))

        strong = self.strong(torch.cat([batch.labelled, *[batch.unlabelled] * params.copies]))
        targets = torch.cat([F.one_hot(batch.targets, classes), *[guesses] * (params.copies + 1)])
        mixed, targets = mix_up(torch.cat([strong, weak]), targets, params.alpha, self.random)
        first = strong[count : count + len(weak)]
        logits, unmixed = self.jointly(mixed, first)
        ramp = linear_ramp(self.progress, params.ramp)
        losses = {
            "labelled": F.cross_entropy(logits[:count], targets[:count]),
            "unlabelled": ramp * params.weight * F.cross_entropy(logits[count:], targets[count:]),
            "unmixed": ramp * params.unmixed_weight * F.cross_entropy(unmixed, guesses),
        }
        if first.ndim == 4 and params.rotation_weight:
            losses["rotation"] = params.rotation_weight * self.rotation_loss(first)
        return losses

    def rotation_loss(self, images: Tensor) -> Tensor:
        turned = torch.cat([images[turns::4].rot90(turns, (2, 3)) for turns in range(4)])
        with untracked(self.network):
            logits = self.rotation_head(self.network.embed(turned))
        return F.cross_entropy(logits, self.random.send(np.sort(np.arange(len(images)) % 4)))

    def watch(self) -> Watched:
        return {"Class shares before alignment": self.mean_guess} | super().watch()
