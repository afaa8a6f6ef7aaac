from typing import Any

import torch.nn.functional as F
from torch import Tensor

from sslcore.methods.base import Batch, Card, Losses, Task
from sslcore.methods.components.pretexts import Pretext, head

NOISE = 0.3  # in standard deviations of the pixels


class Autoencoder(Pretext):
    card = Card(
        title="Denoising autoencoder",
        idea="Add noise to an image and squeeze it through the encoder. A decoder has to give back the clean image.",
        assumption="What is needed to redraw an image also tells its class.",
        loss=r"\lVert g(f(u + \varepsilon)) - u \rVert^2",
        paper="Vincent et al. 2008, Extracting and Composing Robust Features with Denoising Autoencoders",
        choose_when="You know of no distortion that keeps the class.",
    )

    def __init__(self, task: Task, params: Any) -> None:
        super().__init__(task, params)
        self.decoder = head(self.network.width, task.pool.sample(1).numel(), hidden=512)

    @property
    def stem(self) -> Any:
        return self.network.stem

    def loss(self, batch: Batch) -> Losses:
        clean = batch.unlabelled
        redrawn = self.decoder(self.network.embed(self.corrupt(clean))).view(clean.shape)
        self.show_images("Redrawn images", redrawn * self.stem.scale + self.stem.mean)
        return {"pretext": F.mse_loss(redrawn, self.stem(clean))}

    def corrupt(self, images: Tensor) -> Tensor:
        return images + NOISE * self.stem.scale * self.random.normal(*images.shape)
