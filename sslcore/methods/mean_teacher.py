import torch
import torch.nn.functional as F

from sslcore.methods.base import Batch, Card, GradientMethod, Losses, SemiSupervisedParams, Task
from sslcore.methods.base.gradient import memory_param, ramp_param, weight_param
from sslcore.methods.components.averages import follow, frozen_copy
from sslcore.methods.components.losses import sigmoid_ramp, squared_gaps
from sslcore.models.network import Network


class MeanTeacher(GradientMethod):
    card = Card(
        title="Mean Teacher",
        idea="A teacher network is the running average of the student's weights. The student learns to give "
        "the teacher's answer for a differently perturbed copy of each image.",
        assumption="Smoothness: small changes to an image do not change its class.",
        loss=r"\mathrm{CE}(y, p(x)) + w(t)\,\lVert p_\mathrm{student}(u') - p_\mathrm{teacher}(u'')\rVert^2",
        paper="Tarvainen and Valpola 2017, Mean Teachers Are Better Role Models",
        choose_when="You want steady training with no confidence threshold to set.",
    )
    makes_pseudo_labels = False

    class Params(SemiSupervisedParams):
        weight: float = weight_param(5.0)
        ramp: float = ramp_param(0.3)
        memory: float = memory_param(0.01)

    def __init__(self, task: Task, params: Params) -> None:
        super().__init__(task, params)
        self.teacher = frozen_copy(self.network)  # stays in training mode, with its own batch statistics

    def loss(self, batch: Batch) -> Losses:
        images = torch.cat([batch.labelled, batch.unlabelled])
        student = self.network(self.views.strong(images))
        teacher = self.teacher(self.views.weak(images)).softmax(1)
        count = len(batch.labelled)
        self.record(batch.rows, teacher[count:].argmax(1))
        self.shown["Student agrees with teacher"] = (student.argmax(1) == teacher.argmax(1)).float().mean()
        weight = self.params.weight * sigmoid_ramp(self.progress, self.params.ramp)
        return {
            "labelled": F.cross_entropy(student[:count], batch.targets),
            "unlabelled": weight * squared_gaps(student.softmax(1), teacher).mean(),
        }

    def after_step(self, batch: Batch) -> None:
        follow(self.teacher, self.network, self.rate(self.params.memory))

    def predictor(self) -> Network:
        return self.teacher
