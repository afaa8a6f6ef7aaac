from sslcore.methods.base import SCRATCH, Batch, Card, GradientParams, Losses
from sslcore.methods.components.averages import with_statistics_of
from sslcore.methods.components.domains import DomainAdaptationMethod
from sslcore.models.network import Network


class AdaBN(DomainAdaptationMethod):
    card = Card(
        title="Batch-norm re-estimation",
        idea="Train on the source's labels alone. Then let every normalisation layer take its mean and variance from "
        "the target's images.",
        assumption="The domains differ mostly in the level and spread of their features.",
        loss=r"\mathrm{CE}(y, p(x)),\quad \text{then } \mu, \sigma \leftarrow \text{target}",
        paper="Li et al. 2016, Revisiting Batch Normalization for Practical Domain Adaptation",
        choose_when="A labelled source differs from your images in lighting or colour.",
    )
    Params = GradientParams
    modes = (SCRATCH,)
    needs = "it re-estimates the batch normalisation of a network of its own"

    def loss(self, batch: Batch) -> Losses:
        return {"labelled": self.labelled_loss(batch)}

    def predictor(self) -> Network:
        return with_statistics_of(self.network, self.task.pool.subset(self.target_rows))
