"""Pretrained timm backbones."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from sslcore.data.cache import digest
from sslcore.embeddings.hub import cached_weights
from sslcore.embeddings.pretext_encoder import OwnEncoder
from sslcore.errors import UserError
from sslcore.imports import slow_import
from sslcore.models.network import Standardise
from sslcore.randomness import seeded_weights

DEFAULT_BACKBONE = "vit_small_patch14_dinov2.lvd142m"


@dataclass(frozen=True)
class Backbone:
    name: str = DEFAULT_BACKBONE
    resolution: int = 224
    weights: str | None = None  # a local file, in place of the download
    pretext: str | None = None  # if set, `name` is a small network that this task pretrained on the pool
    channels: int = 3

    def load(self, pretrained: bool = True) -> "Pretrained | OwnEncoder":
        if self.pretext:
            with seeded_weights(0):
                encoder = OwnEncoder(self.name, (self.channels, self.resolution, self.resolution))
            if pretrained:
                encoder.read(str(self.weights))
            return encoder
        os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
        timm = slow_import("timm")
        if not timm.is_model(self.name) and ":" not in self.name:
            raise UserError(f"timm has no model named {self.name!r}.")
        name, file = self.name, self.weights
        options: dict[str, Any] = {}
        try:
            source, repository = timm.models.parse_model_name(name)
            config = timm.get_pretrained_cfg(name)
            if source == "hf-hub":  # its configuration is on the hub too, and is cached beside the weights
                if (cached := cached_weights(repository, None)) and Path(cached).with_name("config.json").exists():
                    name = f"local-dir:{Path(cached).parent}"
            elif pretrained and not file and config and config.hf_hub_id:
                file = cached_weights(config.hf_hub_id, config.hf_hub_filename)
            if file:
                options["pretrained_cfg_overlay"] = {"file": file, "custom_load": file.endswith(".npz")}
            if config and config.fixed_input_size:
                options["img_size"] = self.resolution
            with seeded_weights(0):
                return Pretrained(timm.create_model(name, pretrained, num_classes=0, **options))
        except Exception as error:  # the hub, safetensors and torch each have their own kinds
            cause = str(error).strip().partition("\n")[0][:200]
            if self.weights:
                raise UserError(f"Could not load {self.weights} into {self.name}: {cause}") from error
            raise UserError(
                f"Could not download the backbone {self.name}. Check the network, give a local weights "
                f"file, or train from scratch, which needs neither. ({cause})"
            ) from error

    @property
    def key(self) -> str:
        return digest(self.name, self.resolution, self.weights and Path(self.weights).read_bytes())


class Pretrained(nn.Module):
    """RGB images in [0, 1] to one feature vector each."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        mean, scale = (torch.tensor(model.pretrained_cfg[key]).view(3, 1, 1) for key in ("mean", "std"))
        self.standardise = Standardise(mean, scale)
        self.model = model
        self.width: int = model.head_hidden_size

    def forward(self, images: Tensor) -> Tensor:
        return self.model(self.standardise(images))

    def train(self, mode: bool = True) -> "Pretrained":
        # Small batches would ruin pretrained batch statistics, and dropout would draw from a shared generator.
        return super().train(False)

    def read_only_the_class_token(self) -> None:
        """Spare the last block's work on the patches, if the output is the class token. That is left unchanged."""
        from timm.models.vision_transformer import Block, VisionTransformer

        model = self.model
        if type(model) is VisionTransformer and model.global_pool == "token" and type(model.blocks[-1]) is Block:
            for layer in map(model.blocks[-1].get_submodule, ("attn.proj", "norm2")):
                layer.register_forward_pre_hook(_first_token)

    def freeze_all_but(self, blocks: int) -> None:
        from timm.models import group_parameters

        groups = group_parameters(self.model, self.model.group_matcher(coarse=False), return_values=True)
        with_weights = [group for group in sorted(groups) if any(each.ndim > 1 for each in groups[group])]
        for group in with_weights[:-blocks]:
            for parameter in groups[group]:
                parameter.requires_grad_(False)


def _first_token(layer: nn.Module, inputs: tuple[Tensor]) -> Tensor:
    return inputs[0][:, :1]
