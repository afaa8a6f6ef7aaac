"""What the domain-adaptation methods share."""

import numpy as np
import torch.nn.functional as F
from torch import Tensor

from sslcore.methods.base import Batch, GradientMethod


class DomainAdaptationMethod(GradientMethod):
    """Given no source domain, the labelled images stand for the source and the whole pool for the target."""

    makes_pseudo_labels = False

    @property
    def target_rows(self) -> np.ndarray:
        return np.flatnonzero(~self.task.from_source)

    def draw_unlabelled(self) -> np.ndarray:
        return self.random.host.choice(self.target_rows, getattr(self.params, "unlabelled_batch", 0))

    def labelled_loss(self, batch: Batch) -> Tensor:
        return F.cross_entropy(self.network(self.views.strong(batch.labelled)), batch.targets)
