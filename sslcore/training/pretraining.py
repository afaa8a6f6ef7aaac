"""The label-free phase before a method, and the encoder that it leaves behind."""

from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import torch

from sslcore.data.cache import digest
from sslcore.data.dataset import UNLABELLED, Dataset
from sslcore.methods import find_pretext
from sslcore.networks.encoders import save_encoder
from sslcore.progress import Progress, silent
from sslcore.training.architecture import Architecture
from sslcore.training.provenance import code_key
from sslcore.training.recipe import Recipe
from sslcore.training.trainer import Trainer


class Pretraining:
    """It is given no label. The encoder is cached by the pool's content, the settings and the code."""

    def __init__(self, recipe: Recipe, data: Dataset, cache: Path) -> None:
        backbone = recipe.architecture.backbone
        assert backbone and backbone.pretext
        self.recipe = replace(
            recipe,
            method=backbone.pretext,
            params=asdict(find_pretext(backbone.pretext).Params()),
            mode="scratch",
            architecture=Architecture(backbone.name, recipe.architecture.shape, scale=recipe.architecture.scale),
            steps=recipe.pretrain_steps,
        )
        self._data, self._cache = data, cache
        key = digest(
            [data.pixel_keys[row] for row in data.pool], replace(self.recipe, device=""), code_key(self.recipe)
        )
        self.file = cache / "encoders" / f"{key}.safetensors"

    def trainer(self, progress: Progress = silent) -> Trainer:
        inputs = self.recipe.architecture.inputs(self._data, torch.device(self.recipe.device), self._cache, progress)
        pool = inputs.subset(self._data.pool)
        return Trainer(self.recipe, pool, np.full(len(pool), UNLABELLED), len(self._data.classes) or 2, alone=True)

    def keep(self, trainer: Trainer) -> None:
        save_encoder(trainer.method.predictor(), self.file)


def pretrained(recipe: Recipe, data: Dataset, cache: Path, progress: Progress = silent) -> Recipe:
    """The recipe with its encoder, if it asks for one, trained now or found in the cache."""
    if not recipe.pretrain:
        return recipe
    phase = Pretraining(recipe, data, cache)
    if not phase.file.exists():
        trainer = phase.trainer(progress)
        trainer.finish(progress, "Pretraining")
        phase.keep(trainer)
    return recipe.with_weights(phase.file)
