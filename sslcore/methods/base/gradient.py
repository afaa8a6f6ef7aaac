"""Methods that train a network by gradient descent: they supply a loss."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from sslcore.embeddings.timm_backbone import TimmEncoder
from sslcore.methods.base.method import Checkpoint, Method, Task
from sslcore.params import BaseParams, param

WARM_UP, COOL_DOWN = 0.05, 0.3  # fractions of the run
PRETRAINED_PACE = 0.01  # of the learning rate

Losses = dict[str, Tensor]


class Batch(NamedTuple):
    labelled: Tensor
    targets: Tensor
    unlabelled: Tensor  # drawn from the whole pool, labelled images included
    rows: Tensor  # of the unlabelled images in the pool


class GradientParams(BaseParams):
    learning_rate: float = param(5e-3, (0, 10), "Peak step size of AdamW.", frozen=0.05, finetune=5e-3)
    weight_decay: float = param(0.05, (0, 10), "Pull of the weights towards zero.", frozen=0.01)
    batch_size: int = param(16, (2, 4096), "Labelled images per step.", frozen=64, finetune=8)


def weight_param(default: float, **by_mode: float) -> Any:
    return param(default, (0, 1000), "Weight of the unlabelled term.", **by_mode)


def ramp_param(default: float, **by_mode: float) -> Any:
    return param(default, (0, 1), "Share of the run over which that weight rises.", **by_mode)


def threshold_param(default: float, **by_mode: float) -> Any:
    return param(default, (0, 1.01), "Confidence that a guess needs to be trained on.", **by_mode)


def temperature_param(default: float, **by_mode: float) -> Any:
    return param(default, (0.001, 10), "Below 1, this sharpens the guesses.", **by_mode)


def memory_param(default: float) -> Any:
    return param(default, (0, 1), "Share of the run that running averages span.")


def unlabelled_param(default: int, frozen: int | None = None) -> Any:
    return param(default, (2, 8192), "Unlabelled images per step.", frozen=frozen or 4 * default, finetune=default // 4)


class SemiSupervisedParams(GradientParams):
    unlabelled_batch: int = unlabelled_param(64)


class GradientMethod(Method):
    gradient_trained = True
    Params: ClassVar[type[Any]] = SemiSupervisedParams

    def __init__(self, task: Task, params: Any) -> None:
        super().__init__(task, params)
        self.steps = task.steps
        self.views = task.views

    def loss(self, batch: Batch) -> Losses:
        """Named terms, weights included. Their sum is minimised."""
        raise NotImplementedError("A gradient method has to define loss(self, batch).")

    def after_step(self, batch: Batch) -> None:
        pass

    def step(self) -> None:
        done, steps = self.schedule()
        pace = min((done + 1) / (WARM_UP * steps), 1, (steps - done) / (COOL_DOWN * steps))
        for group in self.optimiser.param_groups:
            group["lr"] = self.params.learning_rate * group["pace"] * pace
        batch = self.draw_batch()
        losses = self.loss(batch)
        if not isinstance(losses, dict):
            raise TypeError('loss has to return a dictionary of terms, such as {"labelled": tensor}.')
        if odd := [name for name, term in losses.items() if not torch.is_tensor(term) or term.ndim]:
            raise TypeError(f"The term {odd[0]!r} has to be a tensor of one number. Use .mean(), and not .item().")
        self.optimiser.zero_grad()
        torch.stack(list(losses.values())).sum().backward()
        self.optimiser.step()
        with torch.no_grad():
            self.after_step(batch)
            for name, value in losses.items():
                self.losses[name] = self.losses.get(name, value.detach()).lerp(value, 0.1)
        self.done += 1

    def draw_batch(self) -> Batch:
        pool = self.task.pool
        labelled, unlabelled = self.draw_labelled(), self.draw_unlabelled()
        targets, rows = self.random.send(self.known[labelled]), self.random.send(unlabelled)
        return Batch(pool.take(labelled), targets, pool.take(unlabelled), rows)

    def draw_labelled(self) -> np.ndarray:
        return self.random.host.choice(self.labelled, self.params.batch_size)

    def draw_unlabelled(self) -> np.ndarray:
        size, wanted = len(self.task.pool), getattr(self.params, "unlabelled_batch", 0)
        return self.random.host.choice(size, min(wanted, size), replace=False) if wanted else np.empty(0, int)

    def schedule(self) -> tuple[int, int]:
        """Steps done, and steps in all, of the current cycle of the learning rate."""
        return self.done, self.steps

    def checkpoint(self) -> Checkpoint:
        tensors = {f"module/{name}": value for name, value in self.state_dict().items()}
        for number, moments in self.optimiser.state_dict()["state"].items():
            tensors |= {f"optimiser/{number}/{name}": value for name, value in moments.items()}
        tensors = {
            name: value.cpu().clone().contiguous() for name, value in (tensors | {"labels": self.labels}).items()
        }
        return Checkpoint(tensors, {"done": self.done, "random": self.random.host.bit_generator.state})

    def restore(self, checkpoint: Checkpoint) -> None:
        tensors, details = checkpoint
        self.load_state_dict({name: tensors[f"module/{name}"] for name in self.state_dict()})
        parameters = [each for group in self.optimiser.param_groups for each in group["params"]]
        for key in (each for each in tensors if each.startswith("optimiser/")):
            _, number, name = key.split("/")
            parameter = parameters[int(number)]
            # The fused optimiser needs each moment laid out in memory like its parameter.
            blank = torch.empty((), device=parameter.device) if name == "step" else torch.empty_like(parameter)
            self.optimiser.state[parameter][name] = blank.copy_(tensors[key])
        self.relabel(tensors["labels"].numpy())
        self.done, self.random.host.bit_generator.state = details["done"], details["random"]

    @cached_property
    def optimiser(self) -> torch.optim.Optimizer:
        gentle = {id(p) for m in self.modules() if isinstance(m, TimmEncoder) for p in m.parameters()}
        groups: dict[tuple[float, float], list[Tensor]] = {}
        for parameter in self.parameters():
            if parameter.requires_grad:
                pace = PRETRAINED_PACE if id(parameter) in gentle else 1.0
                decay = self.params.weight_decay if parameter.ndim > 1 else 0.0
                groups.setdefault((pace, decay), []).append(parameter)
        return torch.optim.AdamW(
            [{"params": each, "pace": pace, "weight_decay": decay} for (pace, decay), each in groups.items()],
            betas=(0.9, 0.99),
            fused=self.task.pool.device.type != "meta",
        )

    def jointly(self, *inputs: Tensor) -> Iterable[Tensor]:
        """Logits of several batches from one pass, so that batch normalisation sees them together."""
        return self.network(torch.cat(inputs)).split([len(each) for each in inputs])

    @torch.no_grad()
    def guess(self, inputs: Tensor) -> Tensor:
        """Probabilities to use as targets. Staying outside autograd makes this pass a third of the price."""
        return F.softmax(self.network(inputs), dim=1)

    def rate(self, memory: float) -> float:
        """How far a running average moves at this step, if it is to span a share `memory` of the run.

        Early on this gives a plain mean, so that the starting value leaves no bias in a short run.
        """
        return max(1 / (self.done + 1), 1 / max(memory * self.steps, 1))
