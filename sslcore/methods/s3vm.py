from collections.abc import Iterator

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from sslcore.methods.base import BaseParams, Card, TransductiveMethod, param, weight_param
from sslcore.models.heads import fit_linear


class SemiSupervisedSvm(TransductiveMethod):
    card = Card(
        title="Semi-supervised SVM",
        idea="Look for boundaries with a wide empty margin around them, counting unlabelled images too. Their "
        "guessed classes are swapped in pairs while their weight slowly rises.",
        assumption="Low density: class boundaries lie where there are few images. The pool has the class shares of the "
        "labels.",
        loss=r"\tfrac\lambda2\lVert w\rVert^2 + \ell(y f(x)) + C_u\,\ell(\lvert f(u)\rvert),\quad \ell(m) = \max(0,"
        r" 1 - m)^2",
        paper="Joachims 1999, Transductive Inference for Text Classification using Support Vector Machines",
        choose_when="There are clear gaps between classes, and you know their shares.",
    )

    class Params(BaseParams):
        iterations: int = param(6, (1, 100), "Fits. The unlabelled weight doubles with each.")
        weight: float = weight_param(1.0)
        penalty: float = param(0.003, (1e-9, 100), "L2 penalty, which widens the margin.")

    def solve(self) -> Iterator[np.ndarray]:
        """One machine per class against the rest."""
        features, is_labelled = self.network.head.expand(self.features), self.labels >= 0
        signs = 2 * self.random.send(self.one_hot()) - 1
        free = int((~is_labelled).sum())
        positives = ((signs[is_labelled] > 0).float().mean(0) * free).round()
        for turn in range(self.steps):
            weight = self.params.weight * 2.0 ** (turn + 1 - self.steps) if turn else 0
            costs = torch.where(is_labelled, 1 / len(self.labelled), weight / max(free, 1))
            scores = fit_margin(features, signs, costs, self.params.penalty)
            signs[~is_labelled] = swapped(scores[~is_labelled], positives)
            self.shown["Share of scores inside the margin"] = (scores.abs() < 1).float().mean()
            yield scores.cpu().numpy()


def fit_margin(features: Tensor, signs: Tensor, costs: Tensor, penalty: float) -> Tensor:
    def squared_hinge(scores: Tensor) -> tuple[Tensor, Tensor]:
        slack = (1 - signs * scores).clamp_min(0)
        return (costs @ slack.square()).sum(), -2 * costs[:, None] * signs * slack

    return F.linear(features, *fit_linear(features, signs.shape[1], squared_hinge, penalty))


def swapped(scores: Tensor, positives: Tensor) -> Tensor:
    """Where swapping pairs ends: each class keeps its count of positives, and they are its highest scores."""
    return torch.where(scores.argsort(0, descending=True).argsort(0) < positives, 1.0, -1.0)
