from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from scipy.special import logsumexp, softmax

from sslcore.geometry.clusters import principal_components
from sslcore.methods.parts.base import Card, Watched
from sslcore.methods.parts.params import Params, param
from sslcore.methods.parts.solver import Solver


class Mixture(Solver):
    name = "mixture"
    card = Card(
        title="Gaussian mixture",
        idea="Model each class as a bell-shaped cloud. Alternate between sharing the unlabelled images among the "
        "clouds and refitting the clouds to them (EM).",
        assumption="Cluster: each class is one Gaussian. If it is not, unlabelled data can hurt.",
        loss=r"-\sum_x \log \pi_y \mathcal N(x; \mu_y, \Sigma) - \sum_u \log \sum_c \pi_c \mathcal N(u; \mu_c, "
        r"\Sigma)",
        paper="Nigam et al. 2000, Text Classification from Labeled and Unlabeled Documents using EM",
        choose_when="Each class is one compact cluster.",
    )

    @dataclass(frozen=True)
    class Params(Params):
        iterations: int = param(20, (1, 1000), "Rounds of EM.")
        dimensions: int = param(32, (1, 2048), "Principal components kept.")
        shrinkage: float = param(1.0, (1e-6, 1000), "Pull of the shared covariance towards a sphere.")

    objective = 0.0

    def solve(self) -> Iterator[np.ndarray]:
        points = principal_components(self.features.cpu(), self.params.dimensions).double().numpy()
        given, is_labelled = self.one_hot(), self.known >= 0
        ridge = self.params.shrinkage * max(points.var(0).mean(), 1e-12)
        shares = given
        while True:
            counts = shares.sum(0)
            means = shares.T @ points / counts.clip(1e-12)[:, None]
            scatter = (points.T * shares.sum(1)) @ points - (means.T * counts) @ means
            precision = np.linalg.inv(scatter / counts.sum() + ridge * np.eye(points.shape[1]))
            # The ridge is exactly EM for points that carry this much spherical noise, hence the trace.
            constant = (
                np.linalg.slogdet(precision)[1] - ridge * precision.trace() - ((points @ precision) * points).sum(1)
            )
            joint = points @ precision @ means.T - ((means @ precision) * means).sum(1) / 2 + constant[:, None] / 2
            joint += np.log(counts / counts.sum(), where=counts > 0, out=np.full(len(counts), -np.inf))
            self.objective = np.where(is_labelled, joint[np.arange(len(joint)), self.known], logsumexp(joint, 1)).mean()
            shares = np.where(is_labelled[:, None], given, softmax(joint, 1))
            yield shares

    def watch(self) -> Watched:
        return {"Log-likelihood per image": torch.tensor(self.objective)}
