from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from sslcore.methods.base import Batch, Card, Losses, Task
from sslcore.methods.components.pretexts import CODE_WIDTH, Pretext, contrastive, cut_tiles

GRID, TEMPERATURE = 4, 0.1
AHEAD = 2  # the next row overlaps this one, so the first that is worth predicting comes after it


class CPC(Pretext):
    card = Card(
        title="Contrastive predictive coding",
        idea="Encode a grid of overlapping patches one by one. From the rows above, pick out the patches further down.",
        assumption="The top of an image says much about its bottom.",
        loss=r"\sum_k \mathrm{NCE}(W_k\,c_{i,j},\ z_{i+k,j}),\quad c_{i,j} = g(z_{\le i,\cdot})",
        paper="van den Oord et al. 2018, Representation Learning with Contrastive Predictive Coding",
        choose_when="Your images are scenes or textures that carry on from patch to patch.",
    )

    def __init__(self, task: Task, params: Any) -> None:
        super().__init__(task, params)
        width = self.network.width
        self.code = nn.Linear(width, CODE_WIDTH)
        # Padding only above keeps each position blind to the rows below it.
        self.summary = nn.Sequential(nn.ZeroPad2d((1, 1, 1, 0)), nn.Conv2d(width, width, (2, 3)), nn.ReLU())
        self.forecasts = nn.ModuleList(nn.Linear(width, CODE_WIDTH) for _ in range(AHEAD, GRID))

    def context(self, grid: Tensor) -> Tensor:
        """Both are (images, rows, columns, width)."""
        return self.summary(grid.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)

    def loss(self, batch: Batch) -> Losses:
        images = self.views.strong(batch.unlabelled[: max(len(batch.rows) // 2, 1)])
        stride = images.shape[-1] // (GRID + 1)
        corners = np.stack(np.divmod(np.arange(GRID**2), GRID), 1) * stride + images.shape[-1] % (GRID + 1) // 2
        patches = cut_tiles(images, np.tile(corners, (len(images), 1, 1)), 2 * stride, self.random)
        grid = self.embed_tiles(patches).unflatten(1, (GRID, GRID))
        context, codes = self.context(grid), self.code(grid).flatten(0, 2)
        places = torch.arange(len(codes), device=codes.device).view(grid.shape[:3])
        ahead = list(enumerate(self.forecasts, AHEAD))
        guesses = torch.cat([forecast(context[:, :-rows]).flatten(0, 2) for rows, forecast in ahead])
        partners = torch.cat([places[:, rows:].flatten() for rows, _ in ahead])
        return {"pretext": contrastive(guesses, codes, partners, TEMPERATURE)}
