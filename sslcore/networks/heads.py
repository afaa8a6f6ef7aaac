"""Last layers, and fitting them exactly."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

LANDMARKS = 512
ABSENT_LOGIT = -10.0  # never predicted, yet within reach of gradient descent should labels arrive


class Head(nn.Module):
    """A linear layer on an expansion of the embedding. The plain head expands nothing."""

    def __init__(self, width: int, classes: int) -> None:
        super().__init__()
        self.linear = nn.Linear(width, classes)

    def expand(self, embeddings: Tensor) -> Tensor:
        return embeddings

    def forward(self, embeddings: Tensor) -> Tensor:
        return self.linear(self.expand(embeddings))

    @torch.no_grad()
    def fit(self, embeddings: Tensor, targets: Tensor, penalty: float, weights: Tensor | None = None) -> None:
        """Become the logistic regression on class indices or on soft targets."""
        if targets.ndim == 1:
            targets = F.one_hot(targets, self.linear.out_features).float()
        if weights is not None:
            targets = targets * weights[:, None]
        weight, bias = logistic_regression(self.expand(embeddings), targets, penalty)
        self.linear.weight.copy_(weight)
        self.linear.bias.copy_(bias)


class KernelHead(Head):
    """Linear in the closeness to a sample of the pool, for raw pixels and points, which no plane separates."""

    landmarks: Tensor
    reach: Tensor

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
    mass, total = targets.sum(1, keepdim=True), targets.sum().clamp_min(1e-9)
    weight = features.new_zeros(targets.shape[1], features.shape[1])
    bias = torch.zeros_like(weight[:, 0])
    floor = torch.where(targets.sum(0) > 0, 0, ABSENT_LOGIT)
    # Centring and scaling leave the optimum where it is, and L-BFGS gets there in far fewer steps.
    centre = features.mean(0)
    centred = features - centre
    scale = 0.2 * centred.square().sum(1).mean().sqrt().clamp_min(1e-6)
    centred, penalty_scaled = centred / scale, penalty / scale**2
    optimiser = torch.optim.LBFGS([weight, bias], max_iter=60, history_size=8, line_search_fn="strong_wolfe")

    def objective() -> Tensor:
        log_probabilities = torch.addmm(bias + floor, centred, weight.T).log_softmax(1)
        errors = (log_probabilities.exp() * mass - targets) / total
        weight.grad = errors.T @ centred + penalty_scaled / total * weight
        bias.grad = errors.sum(0)
        return (penalty_scaled / 2 * weight.square().sum() - (targets * log_probabilities).sum()) / total

    optimiser.step(objective)
    return weight / scale, bias + floor - (weight / scale) @ centre
