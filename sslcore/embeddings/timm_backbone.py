"""Pretrained timm backbones."""

import os
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from sslcore.embeddings.embedder import Layers, PretrainedEmbedder
from sslcore.embeddings.hub import cached_weights
from sslcore.embeddings.normalisation import Standardise
from sslcore.errors import UserError
from sslcore.imports import slow_import
from sslcore.randomness import seeded_weights

DEFAULT_BACKBONE = "vit_small_patch14_dinov2.lvd142m"
DEFAULT_RESOLUTION = 224
BLOCKS_TUNED_ON_CPU = 2


class TimmBackbone(PretrainedEmbedder):
    """`weights` take the place of the download."""

    @property
    def pretrained_name(self) -> str:
        return self.name

    def layers(self, sample: Tensor, with_weights: bool = True) -> Layers:
        encoder = self.load(with_weights)
        if sample.device.type == "cpu":
            encoder.freeze_all_but(BLOCKS_TUNED_ON_CPU)
        return Layers(nn.Identity(), encoder, encoder.width)

    def load_frozen(self) -> nn.Module:
        encoder = self.load().eval()
        encoder.read_only_the_class_token()
        return encoder

    def load(self, pretrained: bool = True) -> "TimmEncoder":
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
                options["img_size"] = self.shape[-1]
            with seeded_weights(0):
                return TimmEncoder(timm.create_model(name, pretrained, num_classes=0, **options))
        except Exception as error:  # the hub, safetensors and torch each have their own kinds
            cause = str(error).strip().partition("\n")[0][:200]
            if self.weights:
                raise UserError(f"Could not load {self.weights} into {self.name}: {cause}") from error
            raise UserError(
                f"Could not download the backbone {self.name}. Check the network, give a local weights "
                f"file, or train from scratch, which needs neither. ({cause})"
            ) from error


class TimmEncoder(nn.Module):
    """RGB images in [0, 1] to one feature vector each."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        mean, scale = (torch.tensor(model.pretrained_cfg[key]).view(3, 1, 1) for key in ("mean", "std"))
        self.standardise = Standardise(mean, scale)
        self.model = model
        self.width: int = model.head_hidden_size

    def forward(self, images: Tensor) -> Tensor:
        return self.model(self.standardise(images))

    def train(self, mode: bool = True) -> "TimmEncoder":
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
