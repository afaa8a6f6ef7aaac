"""Encoders that train from scratch. Each builder returns the encoder and the width of its embedding."""

import math
from collections.abc import Callable
from functools import partial
from itertools import pairwise

import torch.nn.functional as F
from torch import Tensor, nn

from sslcore.randomness import Random

Shape = tuple[int, ...]  # (channels, side, side) or (dimensions,)


class Layer(nn.Module):
    """A linear map, batch normalisation and ReLU, kept apart so that the Ladder can reach between them."""

    def __init__(self, linear: nn.Conv2d | nn.Linear) -> None:
        super().__init__()
        self.linear = linear
        width = len(linear.weight)
        self.norm = nn.BatchNorm1d(width) if isinstance(linear, nn.Linear) else nn.BatchNorm2d(width)

    def project(self, inputs: Tensor) -> Tensor:
        return self.linear(inputs.flatten(1) if isinstance(self.linear, nn.Linear) else inputs)

    def forward(self, inputs: Tensor) -> Tensor:
        return F.relu(self.norm(self.project(inputs)), inplace=True)


def cnn(shape: Shape) -> tuple[nn.Module, int]:
    """Strided convolutions down to 4 x 4, sized to learn on a CPU in seconds."""
    channels, side, _ = shape
    layers: list[Layer] = []
    width = 16 if channels == 1 else 32
    while not layers or side > 4:
        kernel = 3 if layers else 5
        layers.append(Layer(nn.Conv2d(channels, width, kernel, 2, kernel // 2, bias=False)))
        channels, side, width = width, math.ceil(side / 2), min(2 * width, 256)
    return nn.Sequential(*layers, Layer(nn.Linear(channels * side * side, 128, bias=False))), 128


def pooled_cnn(shape: Shape) -> tuple[nn.Module, int]:
    """Ends in a mean over positions, so it takes patches as well as images, and finds a thing wherever it is."""
    convolutions = (
        nn.Conv2d(shape[0], 32, 5, 2, 2, bias=False),
        nn.Conv2d(32, 64, 3, 2, 1, bias=False),
        nn.Conv2d(64, 64, 3, 1, 1, bias=False),
        nn.Conv2d(64, 128, 1, bias=False),
    )
    return nn.Sequential(*map(Layer, convolutions), nn.AdaptiveAvgPool2d(1), nn.Flatten()), 128


def mlp(shape: Shape, widths: tuple[int, ...] = (128, 128, 128)) -> tuple[nn.Module, int]:
    sizes = pairwise((math.prod(shape), *widths))
    return nn.Sequential(*(Layer(nn.Linear(before, after, bias=False)) for before, after in sizes)), widths[-1]


class Dropout(nn.Module):
    """Draws from its run's generator, which the trainer hands it, rather than from torch's global one."""

    random: Random

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate

    def forward(self, inputs: Tensor) -> Tensor:
        return inputs * (self.random.uniform(*inputs.shape) >= self.rate) / (1 - self.rate) if self.training else inputs


def dropout_mlp(shape: Shape) -> tuple[nn.Module, int]:
    """The network of Lee's Pseudo-Label paper."""
    return nn.Sequential(nn.Flatten(), Dropout(0.2), nn.Linear(math.prod(shape), 5000), nn.ReLU(), Dropout(0.5)), 5000


class Residual(nn.Module):
    def __init__(self, before: int, after: int, stride: int) -> None:
        super().__init__()
        self.enter = nn.Sequential(nn.BatchNorm2d(before), nn.LeakyReLU(0.1, inplace=True))
        self.branch = nn.Sequential(
            nn.Conv2d(before, after, 3, stride, 1, bias=False),
            nn.BatchNorm2d(after),
            nn.LeakyReLU(0.1, inplace=True),
            nn.Conv2d(after, after, 3, 1, 1, bias=False),
        )
        self.shortcut = nn.Conv2d(before, after, 1, stride, bias=False) if before != after else None

    def forward(self, inputs: Tensor) -> Tensor:
        entered = self.enter(inputs)
        return self.branch(entered) + (inputs if self.shortcut is None else self.shortcut(entered))


def wide_resnet(shape: Shape) -> tuple[nn.Module, int]:
    """WRN-28-2 (Zagoruyko and Komodakis 2016), the network of the semi-supervised papers."""
    blocks = []
    for before, after, stride in ((16, 32, 1), (32, 64, 2), (64, 128, 2)):
        blocks += [Residual(before, after, stride), *(Residual(after, after, 1) for _ in range(3))]
    closing = (nn.BatchNorm2d(128), nn.LeakyReLU(0.1, inplace=True), nn.AdaptiveAvgPool2d(1), nn.Flatten())
    return nn.Sequential(nn.Conv2d(shape[0], 16, 3, 1, 1, bias=False), *blocks, *closing), 128


TAKE_ANY_SIZE = ("cnn-pooled", "wrn-28-2")
ENCODERS: dict[str, Callable[[Shape], tuple[nn.Module, int]]] = {
    "cnn": cnn,
    "cnn-pooled": pooled_cnn,
    "mlp": mlp,
    "mlp-ladder": partial(mlp, widths=(1000, 500, 250, 250, 250)),  # Rasmus et al. 2015
    "mlp-dropout": dropout_mlp,
    "wrn-28-2": wide_resnet,
}
