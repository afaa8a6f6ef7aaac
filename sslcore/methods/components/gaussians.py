"""One Gaussian per class, all with the same covariance, which makes the log-odds linear."""

from typing import NamedTuple

import torch
from torch import Tensor


class Gaussians(NamedTuple):
    weight: Tensor
    bias: Tensor  # minus infinity for a class with no members
    covariance: Tensor


def fit_gaussians(points: Tensor, shares: Tensor, second_moment: Tensor, ridge: float) -> Gaussians:
    """EM's M-step. `shares` divides each point among the classes, and `second_moment` is their mean x x^T."""
    counts = shares.sum(0)
    priors, means = counts / counts.sum(), shares.T @ points / counts.clamp_min(1e-12)[:, None]
    covariance = second_moment - (means.T * priors) @ means
    covariance.diagonal().add_(ridge)
    weight = torch.linalg.solve(covariance, means.T).T
    return Gaussians(weight, priors.log() - (weight * means).sum(1) / 2, covariance)
