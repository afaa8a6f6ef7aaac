import torch
import torch.nn.functional as F
from torch import Tensor

from sslcore.methods.base import Batch, Card, GradientMethod, Losses, SemiSupervisedParams, Task, param
from sslcore.methods.base.gradient import ramp_param, unlabelled_param, weight_param
from sslcore.methods.components.averages import untracked
from sslcore.methods.components.losses import divergence, entropy, linear_ramp

PROBE = 0.1  # of epsilon


class VirtualAdversarialTraining(GradientMethod):
    card = Card(
        title="Virtual adversarial training",
        idea="For each image, find the small change that would alter the prediction most. Train the model not to "
        "react to it.",
        assumption="Smoothness: small changes to an image do not change its class.",
        loss=r"\mathrm{CE}(y, p(x)) + w\,\max_{\lVert r\rVert = \epsilon}\mathrm{KL}(p(u)\,\Vert\,p(u + r))",
        paper="Miyato et al. 2018, Virtual Adversarial Training",
        choose_when="You know of no augmentation that keeps your classes.",
    )
    makes_pseudo_labels = False

    class Params(SemiSupervisedParams):
        unlabelled_batch: int = unlabelled_param(32)
        weight: float = weight_param(1.0)
        ramp: float = ramp_param(0.2)
        epsilon: float = param(
            0.4, (0, 10), "Length of the change, relative to the pool's spread.", frozen=0.1, finetune=0.02
        )
        entropy: float = param(0.1, (0, 100), "Weight of entropy minimisation beside it.")

    def __init__(self, task: Task, params: Params) -> None:
        super().__init__(task, params)
        self.reach = params.epsilon * task.pool.sample(256).var(0, correction=0).sum().sqrt()

    def adversarial(self, inputs: Tensor, targets: Tensor) -> Tensor:
        """One step of power iteration. The paper's tiny probe would be lost in rounding."""
        probe = (PROBE * self.reach * unit_rows(self.random.normal(*inputs.shape))).requires_grad_()
        (slope,) = torch.autograd.grad(divergence(targets, self.network(inputs + probe)), probe)
        return self.reach * unit_rows(slope)

    def loss(self, batch: Batch) -> Losses:
        images = self.views.weak(batch.unlabelled)
        labelled = self.network(self.views.strong(batch.labelled))
        clean = self.network(images)
        targets = clean.detach().softmax(1)
        self.record(batch.rows, targets.argmax(1))
        with untracked(self.network):
            changed = images + self.adversarial(images, targets)
            attacked = self.network(changed)
        self.show_images("Images with their adversarial change", changed)
        self.shown["Guesses that the change overturns"] = (attacked.argmax(1) != targets.argmax(1)).float().mean()
        ramp = linear_ramp(self.progress, self.params.ramp)
        return {
            "labelled": F.cross_entropy(labelled, batch.targets),
            "unlabelled": ramp * self.params.weight * divergence(targets, attacked),
            "entropy": ramp * self.params.entropy * entropy(clean),
        }


def unit_rows(values: Tensor) -> Tensor:
    # Confident predictions have gradients whose squares underflow, so they are scaled up first.
    flat = values.flatten(1)
    return F.normalize(flat / flat.abs().amax(1, keepdim=True).clamp_min(1e-30)).view(values.shape)
