"""CTAugment (Berthelot et al. 2020): use only magnitudes at which labelled images are still recognised."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from sslcore.augment.views import OPERATIONS, ImageViews, Policy

BINS, DEPTH = 17, 2
CUT_OFF = 0.8
RATE = 0.05  # the paper's 0.01 would leave the bins at their starting value in a short run


class CTAugment(nn.Module):
    weights: Tensor

    def __init__(self, views: ImageViews) -> None:
        super().__init__()
        self.views = views
        self.register_buffer("weights", torch.ones(len(OPERATIONS), BINS))
        self.odds = np.ones((len(OPERATIONS), BINS))  # on the host, where magnitudes are drawn
        self.register_load_state_dict_post_hook(lambda module, keys: module.refresh())

    def forward(self, images: Tensor) -> Tensor:
        return self.augment(images, self.odds)[0]

    def augment(self, images: Tensor, odds: np.ndarray) -> tuple[Tensor, np.ndarray, np.ndarray]:
        draw = self.views.random.host
        operations = draw.integers(len(OPERATIONS), size=(len(images), DEPTH))
        running = odds.cumsum(1)[operations]
        bins = (running <= draw.random((len(images), DEPTH, 1)) * running[..., -1:]).sum(2)
        return self.views.strong(images, Policy(operations, (bins + draw.random(bins.shape)) / BINS)), operations, bins

    def learn(self, images: Tensor, targets: Tensor, predict: Callable[[Tensor], Tensor]) -> None:
        """Try all bins evenly, and move each one used towards the probability left for the true class."""
        augmented, operations, bins = self.augment(images, np.ones_like(self.odds))
        scores = predict(augmented).softmax(1).gather(1, targets[:, None]).cpu().numpy()
        weights = self.weights.cpu().numpy().copy()
        for used, score in zip(zip(operations, bins, strict=True), scores, strict=True):
            weights[used] += RATE * (score - weights[used])
        self.weights.copy_(torch.from_numpy(weights))
        self.refresh()

    def refresh(self) -> None:
        scores = self.weights.cpu().numpy() + 0.01
        scores /= scores.max(1, keepdims=True)
        self.odds = np.where(scores >= CUT_OFF, scores, 0)

    def allowed_share(self) -> dict[str, Tensor]:
        return dict(zip(OPERATIONS, torch.from_numpy((self.odds > 0).mean(1)), strict=True))
