from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sslcore.methods.base import Batch, Card, Losses, Task
from sslcore.methods.components.pretexts import CODE_WIDTH, Contrastive, contrastive, cut_tiles, tile_corners

TEMPERATURE, MOMENTUM, NEGATIVES = 0.1, 0.5, 2048


class PIRL(Contrastive):
    card = Card(
        title="PIRL",
        idea="Keep a code for every image in a memory. The image and a shuffled jigsaw of it both have to match it.",
        assumption="An image is the same thing whatever the order of its parts.",
        loss=r"\tfrac12\,\mathrm{NCE}(m_u, g(\mathrm{jigsaw}(u))) + \tfrac12\,\mathrm{NCE}(m_u, f(u))",
        paper="Misra and van der Maaten 2020, Self-Supervised Learning of Pretext-Invariant Representations",
        choose_when="Your classes are textures, such as land cover or tissue.",
    )
    memory: Tensor
    seen: Tensor

    def __init__(self, task: Task, params: Any) -> None:
        super().__init__(task, params)
        width = self.network.width
        self.whole = nn.Linear(width, CODE_WIDTH)
        self.pieces = nn.Sequential(nn.Linear(width, CODE_WIDTH), nn.Flatten(), nn.Linear(9 * CODE_WIDTH, CODE_WIDTH))
        self.register_buffer("memory", F.normalize(self.random.normal(len(task.pool), CODE_WIDTH)))
        self.register_buffer("seen", torch.zeros(len(task.pool), dtype=torch.bool, device=task.pool.device))

    def loss(self, batch: Batch) -> Losses:
        images, draw = batch.unlabelled, self.random.host
        corners, size = tile_corners(len(images), images.shape[-1], self.random)
        tiles = cut_tiles(self.views.weak(images), corners[:, draw.permutation(9)], size, self.random)
        codes = self.whole(self.network.embed(self.view(images)))
        # A short run sees each image only a few times, so a first sight fills its row outright.
        earlier = self.memory[batch.rows].where(self.seen[batch.rows, None], F.normalize(codes.detach()))
        self.fresh = F.normalize(torch.lerp(F.normalize(codes.detach()), earlier, MOMENTUM))
        others = self.random.send(draw.integers(len(self.memory), size=NEGATIVES))
        rows, keys = torch.cat([batch.rows, others]), torch.cat([earlier, self.memory[others]])
        partners = torch.arange(len(images), device=images.device)
        repeats = (batch.rows[:, None] == rows) & (torch.arange(len(rows), device=images.device) >= len(images))
        both = (codes, self.pieces(self.embed_tiles(tiles)))
        plain, jigsaw = (contrastive(each, keys, partners, TEMPERATURE, repeats) / 2 for each in both)
        return {"pretext": jigsaw, "plain image": plain}

    def after_step(self, batch: Batch) -> None:
        self.memory[batch.rows] = self.fresh
        self.seen.index_fill_(0, batch.rows, True)
