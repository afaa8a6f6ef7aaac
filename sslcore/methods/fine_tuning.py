import numpy as np

from sslcore.methods.base import Batch, Card, GradientParams, Losses, param
from sslcore.methods.components.domains import DomainAdaptationMethod


class FineTuning(DomainAdaptationMethod):
    card = Card(
        title="Source, then target",
        idea="Train on the source's labels first. Then carry on with the target's few labels as half of each batch.",
        assumption="The source teaches features that the target can use.",
        loss=r"\mathrm{CE}(y_s, p(x_s)),\quad \text{then } \mathrm{CE}(y_s, p(x_s)) + \mathrm{CE}(y_t, p(x_t))",
        paper="Yosinski et al. 2014, How Transferable Are Features in Deep Neural Networks?",
        choose_when="You have a labelled source and a few labels of your own.",
    )

    class Params(GradientParams):
        source_share: float = param(0.5, (0, 1), "Share of the run spent on the source alone.")

    def draw_labelled(self) -> np.ndarray:
        is_source, size = self.task.from_source[self.labelled], self.params.batch_size
        source, target = self.labelled[is_source], self.labelled[~is_source]
        own = size // 2 if len(target) and self.progress >= self.params.source_share else 0
        draw = self.random.host.choice
        return np.concatenate([draw(target, own), draw(source if len(source) else target, size - own)])

    def loss(self, batch: Batch) -> Losses:
        return {"labelled": self.labelled_loss(batch)}
