from collections.abc import Iterator

import numpy as np
import torch
import torch.nn.functional as F

from sslcore.methods.base import BaseParams, Card, TransductiveMethod, param


class Prototypes(TransductiveMethod):
    card = Card(
        title="Prototypes",
        idea="Each class is the mean of its labelled images, and an image takes the nearest mean. The means then move "
        "towards the unlabelled images that they attract.",
        assumption="Each class is one round cluster.",
        loss=r"p(c \mid x) \propto \exp(-\lVert x - \mu_c \rVert^2 / T)",
        paper="Snell et al. 2017, Prototypical Networks, refined as in Ren et al. 2018",
        choose_when="You have good features and as little as one label per class.",
    )

    class Params(BaseParams):
        iterations: int = param(10, (1, 1000), "1 uses the labels alone; each further one refines with the pool.")
        temperature: float = param(0.03, (0.001, 10), "How softly images are shared out, in units of their variance.")

    def solve(self) -> Iterator[np.ndarray]:
        points, given = self.network.head.expand(self.features), self.random.send(self.one_hot())
        reach = self.params.temperature * points.var(0, correction=0).sum().clamp_min(1e-9)
        shares, is_given = given, given.any(1, keepdim=True)
        while True:
            means = shares.T @ points / shares.sum(0).clamp_min(1e-9)[:, None]
            # Minus the squared distance, but for a term that all classes share.
            self.layer = 2 * means / reach, torch.where(given.any(0), -means.square().sum(1) / reach, -1e4)
            guesses = F.linear(points, *self.layer).softmax(1)
            yield guesses.cpu().numpy()
            shares = given.where(is_given, guesses.where(guesses > 1e-12, 0))

    def fit_head(self) -> None:
        if self.done:
            self.network.head.assign(*self.layer)
