"""Last layers, and fitting them exactly."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn

LANDMARKS = 512
ABSENT_LOGIT = -10.0  # never predicted, yet within reach of gradient descent should labels arrive


class Head(nn.Module):
    """A linear layer on an expansion of the embedding. The plain head expands nothing."""

    leniency = 1.0  # scales the penalty on the weights

    def __init__(self, width: int, classes: int) -> None:
        super().__init__()
        self.linear = nn.Linear(width, classes)

    def expand(self, embeddings: Tensor) -> Tensor:
        return embeddings

    def forward(self, embeddings: Tensor) -> Tensor:
        return self.linear(self.expand(embeddings))

    @torch.no_grad()
    def fit(self, embeddings: Tensor, targets: Tensor, penalty: float) -> None:
        """Become the logistic regression of these classes."""
        targets = F.one_hot(targets, self.linear.out_features).float()
        self.assign(*logistic_regression(self.expand(embeddings), targets, self.leniency * penalty))

    @torch.no_grad()
    def assign(self, weight: Tensor, bias: Tensor) -> None:
        self.linear.weight.copy_(weight)
        self.linear.bias.copy_(bias)


class KernelHead(Head):
    """Linear in the closeness to a sample of the pool, for raw pixels and points, which no plane separates."""

    landmarks: Tensor
    reach: Tensor

    leniency = 0.003  # closeness to nearby landmarks differs only slightly, so it takes large weights

    def __init__(self, sample: Tensor, classes: int) -> None:
        super().__init__(LANDMARKS, classes)
        landmarks = sample[torch.linspace(0, len(sample) - 1, LANDMARKS).long()]
        tenth_nearest = torch.cdist(landmarks, landmarks).kthvalue(10).values
        self.register_buffer("landmarks", landmarks)
        self.register_buffer("reach", tenth_nearest.square().mean().clamp_min(1e-6))

    def expand(self, embeddings: Tensor) -> Tensor:
        lengths = embeddings.square().sum(1, keepdim=True) + self.landmarks.square().sum(1)
        gaps = (lengths - 2 * embeddings @ self.landmarks.T).clamp_min(0)
        closeness = 1 / (1 + gaps / self.reach)
        return F.normalize(closeness - closeness.mean(1, keepdim=True), dim=1)


def logistic_regression(features: Tensor, targets: Tensor, penalty: float) -> tuple[Tensor, Tensor]:
    """Minimise summed cross-entropy + penalty / 2 * |weight|^2. A class with no target is never predicted."""
    mass, total = targets.sum(1, keepdim=True), float(targets.sum().clamp_min(1e-9))
    floor = torch.where(targets.sum(0) > 0, 0, ABSENT_LOGIT)

    def cross_entropy(scores: Tensor) -> tuple[Tensor, Tensor]:
        log_probabilities = (scores + floor).log_softmax(1)
        return -(targets * log_probabilities).sum() / total, (log_probabilities.exp() * mass - targets) / total

    weight, bias = fit_linear(features, targets.shape[1], cross_entropy, penalty / total)
    return weight, bias + floor


def fit_linear(
    features: Tensor, outputs: int, loss: Callable[[Tensor], tuple[Tensor, Tensor]], penalty: float
) -> tuple[Tensor, Tensor]:
    """The weight and bias that minimise loss + penalty / 2 * |weight|^2. `loss` also gives its gradient."""
    weight, bias = features.new_zeros(outputs, features.shape[1]), features.new_zeros(outputs)
    # Centring and scaling leave the optimum where it is, and L-BFGS gets there in far fewer steps.
    centre = features.mean(0)
    centred = features - centre
    scale = 0.2 * centred.square().sum(1).mean().sqrt().clamp_min(1e-6)
    centred, scaled_penalty = centred / scale, penalty / scale**2
    optimiser = torch.optim.LBFGS(
        [weight, bias], max_iter=60, tolerance_grad=1e-5, tolerance_change=1e-7, line_search_fn="strong_wolfe"
    )

    def objective() -> Tensor:
        value, slopes = loss(torch.addmm(bias, centred, weight.T))
        weight.grad, bias.grad = slopes.T @ centred + scaled_penalty * weight, slopes.sum(0)
        return value + scaled_penalty / 2 * weight.square().sum()

    optimiser.step(objective)
    return weight / scale, bias - (weight / scale) @ centre
