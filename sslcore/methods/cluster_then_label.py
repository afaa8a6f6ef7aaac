from collections.abc import Iterator

import numpy as np
import torch

from sslcore.methods.base import BaseParams, Card, TransductiveMethod, param
from sslcore.neighbors.clusters import k_means
from sslcore.neighbors.search import nearest


class ClusterThenLabel(TransductiveMethod):
    card = Card(
        title="Cluster, then label",
        idea="Group all images by k-means without looking at any label. Each cluster takes the commonest label "
        "inside it, or else the label nearest its centre.",
        assumption="Cluster: images in one cluster share a class.",
        loss=r"\sum_x \lVert x - \mu_{k(x)}\rVert^2, \text{ then a vote per cluster}",
        paper="Zhu and Goldberg 2009, Introduction to Semi-Supervised Learning",
        choose_when="You want the simplest use of the structure in the pool.",
    )

    class Params(BaseParams):
        clusters: int = param(3, (1, 1000), "Clusters per class.")

    def solve(self) -> Iterator[np.ndarray]:
        yield self.vote(k_means(self.features, self.params.clusters * self.task.classes, self.random.origin))

    def vote(self, clusters: np.ndarray) -> np.ndarray:
        members, given = (clusters == np.unique(clusters)[:, None]).astype(np.float32), self.one_hot()
        centres = self.random.send(members / members.sum(1, keepdims=True)) @ self.features
        closest = self.labelled[nearest(self.features[self.labelled], centres, 1)[1][:, 0]]
        votes = members @ given + given[closest] / 2  # half a vote settles ties and empty clusters
        self.shown["Clusters won"] = torch.from_numpy(np.bincount(votes.argmax(1), minlength=self.task.classes))
        return members.T @ votes
