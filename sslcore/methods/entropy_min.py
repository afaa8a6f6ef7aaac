import torch.nn.functional as F

from sslcore.methods.base import Batch, Card, GradientMethod, Losses, SemiSupervisedParams, ramp_param, weight_param
from sslcore.methods.components.losses import entropy, linear_ramp


class EntropyMinimisation(GradientMethod):
    card = Card(
        title="Entropy minimisation",
        idea="Reward the model for being decided about unlabelled images, whichever class it decides on. That "
        "pushes boundaries out of crowded regions.",
        assumption="Low density: class boundaries lie where there are few images.",
        loss=r"\mathrm{CE}(y, p(x)) + w(t)\,H(p(u))",
        paper="Grandvalet and Bengio 2004, Semi-Supervised Learning by Entropy Minimization",
        choose_when="The classes form well separated clusters.",
    )
    makes_pseudo_labels = False

    class Params(SemiSupervisedParams):
        weight: float = weight_param(0.3)
        ramp: float = ramp_param(0.4)

    def loss(self, batch: Batch) -> Losses:
        labelled, unlabelled = self.jointly(self.views.strong(batch.labelled), self.views.weak(batch.unlabelled))
        self.record(batch.rows, unlabelled.argmax(1))
        self.shown["Entropy of the guesses"] = entropy(unlabelled.detach())
        weight = self.params.weight * linear_ramp(self.progress, self.params.ramp)
        return {"labelled": F.cross_entropy(labelled, batch.targets), "unlabelled": weight * entropy(unlabelled)}
