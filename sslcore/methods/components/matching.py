"""The FixMatch family: a weak view's guess is taught to a strong view. Its members differ in whom they trust."""

from typing import Any

import torch.nn.functional as F
from torch import Tensor

from sslcore.augment.ctaugment import CTAugment
from sslcore.augment.views import ImageViews
from sslcore.methods.base import Batch, GradientMethod, Losses, SemiSupervisedParams, Task, Watched, param, weight_param
from sslcore.methods.components.losses import masked_cross_entropy

POLICIES = ("randaugment", "ctaugment")
PROBE_EVERY, PROBE_SIZE = 10, 64  # CTAugment learns in bursts, since each one reads from the device


class MatchParams(SemiSupervisedParams):
    weight: float = weight_param(1.0)
    policy: str = param("randaugment", POLICIES, "Random magnitudes, or ones that the model can still see through.")


class MatchingMethod(GradientMethod):
    def __init__(self, task: Task, params: Any) -> None:
        super().__init__(task, params)
        self.control = (
            CTAugment(self.views) if params.policy == "ctaugment" and isinstance(self.views, ImageViews) else None
        )

    def strong(self, inputs: Tensor) -> Tensor:
        return self.control(inputs) if self.control else self.views.strong(inputs)

    def teach(self, batch: Batch, targets: Tensor, trust: Tensor) -> tuple[Losses, Tensor]:
        """The two terms, for hard or soft targets and a trust from 0 to 1 in each; and the strong logits."""
        self.record(batch.rows, targets if targets.ndim == 1 else targets.argmax(1), trust >= 0.5)
        weak, distorted = self.views.weak(batch.labelled), self.strong(batch.unlabelled)
        self.show_images("Strong views being taught", distorted)
        labelled, strong = self.jointly(weak, distorted)
        unlabelled = self.params.weight * masked_cross_entropy(strong, targets, trust)
        return {"labelled": F.cross_entropy(labelled, batch.targets), "unlabelled": unlabelled}, strong

    def after_step(self, batch: Batch) -> None:
        if self.control and self.done % PROBE_EVERY == PROBE_EVERY - 1:
            rows = self.random.host.choice(self.labelled, PROBE_SIZE)
            with self.network.evaluating():
                self.control.learn(self.task.pool.take(rows), self.random.send(self.known[rows]), self.network)

    def watch(self) -> Watched:
        if self.control:
            self.shown["Share of magnitudes that CTAugment allows"] = self.control.allowed_share()
        return self.shown
