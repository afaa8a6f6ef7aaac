"""The label-free phase before a method, and the encoder that it leaves behind."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from sslcore.config import ResolvedConfig
from sslcore.data.cache import digest
from sslcore.data.dataset import UNLABELLED, Dataset
from sslcore.embeddings.embedder import NewNetwork
from sslcore.embeddings.pretext_encoder import save_encoder
from sslcore.methods import PRETEXTS
from sslcore.params import SCRATCH
from sslcore.progress import Progress, silent
from sslcore.training.provenance import code_key
from sslcore.training.trainer import Trainer


class Pretraining:
    """It is given no label. The encoder is cached by the pool's content, the settings and the code."""

    def __init__(self, config: ResolvedConfig, data: Dataset, cache: Path) -> None:
        assert config.pretrain
        embedder = NewNetwork(config.model.embedder.shape, config.model.embedder.name)
        self.config = replace(
            config,
            method=config.pretrain,
            params=vars(PRETEXTS[config.pretrain].Params.resolve()),
            mode=SCRATCH,
            model=replace(config.model, embedder=embedder, trains_embedder=True),
            steps=config.pretrain_steps,
        )
        self._data, self._cache = data, cache
        key = digest(
            [data.pixel_keys[row] for row in data.pool], replace(self.config, device=""), code_key(self.config)
        )
        self.file = cache / "encoders" / f"{key}.safetensors"

    def trainer(self, progress: Progress = silent) -> Trainer:
        inputs = self.config.model.inputs(self._data, torch.device(self.config.device), self._cache, progress)
        pool = inputs.subset(self._data.pool)
        return Trainer(
            self.config, pool, np.full(len(pool), UNLABELLED), len(self._data.classes) or 2, with_baseline=False
        )

    def keep(self, trainer: Trainer) -> None:
        save_encoder(trainer.method.predictor(), self.file)


def pretrained(config: ResolvedConfig, data: Dataset, cache: Path, progress: Progress = silent) -> ResolvedConfig:
    """The configuration with its encoder, if it asks for one, trained now or found in the cache."""
    if not config.pretrain:
        return config
    phase = Pretraining(config, data, cache)
    if not phase.file.exists():
        trainer = phase.trainer(progress)
        trainer.finish(progress, "Pretraining")
        phase.keep(trainer)
    return config.with_weights(phase.file)
