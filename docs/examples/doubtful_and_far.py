import torch

from sslcore.strategies.base import BaseParams, Strategy, param


class DoubtfulAndFar(Strategy):
    """Low confidence, and far from every labelled image."""

    class Params(BaseParams):
        distance_weight: float = param(0.5, (0, 10), "How much distance counts beside doubt.")

    def score(self, context, candidates, random):
        doubt = 1 - context.probabilities[candidates].amax(1)
        points = context.unit_scale
        distance = torch.cdist(points[candidates], points[context.labelled]).amin(1)
        return doubt + self.params.distance_weight * distance
