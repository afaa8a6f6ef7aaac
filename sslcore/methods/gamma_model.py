from sslcore.methods.base import Batch, Card, Losses, Task, unlabelled_param, weight_param
from sslcore.methods.components.denoising import Combinator, Denoising, DenoisingParams


class GammaModel(Denoising):
    card = Card(
        title="Γ-model",
        idea="Add noise at every layer, and restore only the clean top layer from the noisy one. It is the Ladder "
        "network without its decoder.",
        assumption="Smoothness: small changes to an image do not change its class.",
        loss=r"\mathrm{CE}(y, \tilde p(x)) + \lambda\,\lVert z_L - \hat z_L\rVert^2",
        paper="Rasmus et al. 2015, Semi-Supervised Learning with Ladder Networks",
        choose_when="You want most of the Ladder at a lower cost.",
    )

    class Params(DenoisingParams):
        weight: float = weight_param(2.0)
        unlabelled_batch: int = unlabelled_param(64)

    def __init__(self, task: Task, params: Params) -> None:
        super().__init__(task, params)
        self.combinator = Combinator(task.classes)

    def loss(self, batch: Batch) -> Losses:
        labelled, clean, noisy, above = self.passes(batch)
        error = self.error(self.combinator(noisy[-1].z, above), clean[-1])
        return {"labelled": labelled, "unlabelled": self.params.weight * error}
