from collections.abc import Iterator

import numpy as np
import torch
import torch.nn.functional as F

from sslcore.methods.base import BaseParams, Card, TransductiveMethod, Watched, param
from sslcore.methods.components.gaussians import fit_gaussians
from sslcore.neighbors.clusters import principal_components


class Mixture(TransductiveMethod):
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

    class Params(BaseParams):
        iterations: int = param(20, (1, 1000), "Rounds of EM.")
        dimensions: int = param(48, (1, 2048), "Principal components kept.")
        shrinkage: float = param(0.05, (1e-6, 1000), "Pull of the shared covariance towards a sphere.")

    objective = 0.0

    def solve(self) -> Iterator[np.ndarray]:
        points = principal_components(self.features.cpu(), self.params.dimensions).double()
        given = torch.from_numpy(self.one_hot()).double()
        ridge = self.params.shrinkage * max(float(points.var(0).mean()), 1e-12)
        shares, is_given = given, given.any(1, keepdim=True)
        while True:
            second_moment = (points.T * shares.sum(1)) @ points / shares.sum()
            weight, bias, covariance = fit_gaussians(points, shares, second_moment, ridge)
            logits, precision = F.linear(points, weight, bias), covariance.inverse()
            # The ridge is exact EM for points that carry this much spherical noise, hence the trace.
            shared = precision.logdet() - ridge * precision.trace() - ((points @ precision) * points).sum(1).mean()
            possible = logits.masked_fill(is_given & (given == 0), -torch.inf)
            self.objective = float(possible.logsumexp(1).mean() + shared / 2)
            shares = possible.softmax(1)
            yield shares.numpy()

    def watch(self) -> Watched:
        return {"Log-likelihood per image": torch.tensor(self.objective)}
