"""The shape that every model has: a fixed stem, an encoder and a head."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from sslcore.devices import fast_precision
from sslcore.models.heads import Head


class Network(nn.Module):
    """Takes float images in [0, 1] or raw vectors, and gives logits."""

    def __init__(self, stem: nn.Module, encoder: nn.Module, head: Head, width: int) -> None:
        super().__init__()
        self.stem = stem
        self.encoder = encoder
        self.head = head
        self.width = width

    def embed(self, inputs: Tensor) -> Tensor:
        standard = self.stem(inputs)
        if standard.ndim != 4 or torch.compiler.is_exporting():
            return self.encoder(standard)
        with fast_precision(inputs.device):  # only the encoder: augmentation and losses stay in float32
            return self.encoder(standard.contiguous(memory_format=torch.channels_last)).float()

    def forward(self, inputs: Tensor) -> Tensor:
        return self.head(self.embed(inputs))

    @contextmanager
    def evaluating(self) -> Iterator[None]:
        """Look without leaving a trace: no gradients, and no change to batch statistics."""
        was_training = self.training
        self.eval()
        try:
            with torch.no_grad():
                yield
        finally:
            self.train(was_training)
