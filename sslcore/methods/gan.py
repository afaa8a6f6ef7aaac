import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sslcore.embeddings.small_networks import mlp
from sslcore.methods.base import SCRATCH, Batch, Card, GradientMethod, Losses, SemiSupervisedParams, Task, param
from sslcore.methods.base.gradient import unlabelled_param, weight_param

LATENT = 64


class SemiSupervisedGan(GradientMethod):
    card = Card(
        title="Semi-supervised GAN",
        idea="The classifier has one more class, fake, and learns to tell real images from a generator's. The "
        "generator tries to match the real images' average features, which places its fakes in the gaps "
        "between classes.",
        assumption="Low density: class boundaries lie where there are few images.",
        loss=r"\mathrm{CE}(y, p(x)) - \tfrac12\log D(u) - \tfrac12\log(1 - D(G(z))),\quad \mathcal L_G = \lVert "
        r"\bar h(u) - \bar h(G(z))\rVert^2",
        paper="Salimans et al. 2016, Improved Techniques for Training GANs",
        choose_when="You want to see what the model takes an image to look like.",
    )
    makes_pseudo_labels = False
    modes = (SCRATCH,)
    needs = "it has to generate whole inputs, and a discriminator that learns features"

    class Params(SemiSupervisedParams):
        unlabelled_batch: int = unlabelled_param(32)
        weight: float = weight_param(2.5)
        recipe: str = param(
            "joint", ("joint", "two-phase"), "Train together, or as a plain GAN first and on labels after."
        )

    def __init__(self, task: Task, params: Params) -> None:
        super().__init__(task, params)
        self.shape = task.pool.sample(1).shape[1:]
        hidden, width = mlp((LATENT,), (256, 256))
        self.generator = nn.Sequential(hidden, nn.Linear(width, math.prod(self.shape)))

    def generate(self, count: int) -> Tensor:
        raw, stem = self.generator(self.random.normal(count, LATENT)).view(count, *self.shape), self.network.stem
        return raw.sigmoid() if raw.ndim == 4 else raw * stem.scale + stem.mean

    def loss(self, batch: Batch) -> Losses:
        labelled, is_joint = self.views.strong(batch.labelled), self.params.recipe == "joint"
        if not is_joint and self.progress >= 0.5:
            return {"labelled": F.cross_entropy(self.network(labelled), batch.targets)}
        real, fakes = self.views.weak(batch.unlabelled), self.generate(len(batch.unlabelled))
        self.show_images("Generated images", fakes)
        embeddings = self.network.embed(torch.cat([real, fakes.detach(), *([labelled] if is_joint else [])]))
        on_real, on_fakes, on_labelled = self.network.head(embeddings).tensor_split([len(real), 2 * len(real)])
        self.record(batch.rows, on_real.argmax(1))
        # The fake class has a fixed logit of 0, so the log-odds of being real are the others' log-sum-exp.
        telling = F.softplus(-on_real.logsumexp(1)).mean() + F.softplus(on_fakes.logsumexp(1)).mean()
        losses = {"unlabelled": self.params.weight * telling / 2, "generator": self.feature_gap(real, fakes)}
        return losses | ({"labelled": F.cross_entropy(on_labelled, batch.targets)} if is_joint else {})

    def feature_gap(self, real: Tensor, fakes: Tensor) -> Tensor:
        """Only the generator learns from this."""
        self.network.requires_grad_(False).eval()
        gap = self.network.embed(real).mean(0) - self.network.embed(fakes).mean(0)
        self.network.requires_grad_(True).train()
        return gap.square().mean()
