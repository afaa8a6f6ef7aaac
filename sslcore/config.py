"""What the user asks for, and the full recipe that follows from it and the data."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from sslcore.data.access import readable
from sslcore.data.dataset import Dataset
from sslcore.devices import choose_device
from sslcore.embeddings.small_networks import ENCODERS, TAKE_ANY_SIZE
from sslcore.embeddings.timm_backbone import DEFAULT_BACKBONE, Backbone
from sslcore.errors import UserError
from sslcore.methods import PRETEXTS, find_method, find_pretext
from sslcore.methods.base.method import Method
from sslcore.models.config import ModelConfig
from sslcore.neighbors.clusters import FEW_DIMENSIONS
from sslcore.params import MODES

DEFAULT_METHOD = "auto"
DEFAULT_WITH_SOURCE = "dann"  # pseudo-labels across a gap between domains reinforce their own errors
PRETRAIN_STEPS = 500
SCRATCH_SIDE = 32  # larger images are shrunk to this when training from scratch


@dataclass(frozen=True)
class TrainConfig:
    """None means: whatever suits the data."""

    method: str = DEFAULT_METHOD
    budget: int | None = None  # None uses every known label
    seed: int = 0
    mode: str | None = None
    steps: int | None = None
    network: str | None = None  # for scratch mode
    backbone: str = DEFAULT_BACKBONE
    weights: str | None = None
    resolution: int | None = None
    flip: bool | None = None
    strength: float = 0.5  # of the strong augmentation; 0 is none at all, and 1 RandAugment's full range
    device: str | None = None
    params: Mapping[str, object] = field(default_factory=dict)
    pretrain: str | None = None  # a label-free task that trains the encoder first, in place of a backbone
    pretrain_steps: int | None = None
    source: str | None = None  # a second, labelled domain


@dataclass(frozen=True)
class ResolvedConfig:
    method: str
    params: dict[str, Any]
    mode: str
    architecture: ModelConfig
    steps: int
    flip: bool
    strength: float
    seed: int
    device: str
    pretrain_steps: int = 0

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        return replace(cls(**fields), architecture=ModelConfig.from_json(fields["architecture"]))

    @property
    def learner(self) -> type[Method]:
        found = find_pretext(self.method) if self.method in PRETEXTS else find_method(self.method)
        return found.variant(self.mode, len(self.architecture.shape) == 1)

    @property
    def pretrain(self) -> str | None:
        return self.architecture.backbone.pretext if self.architecture.backbone else None

    def with_weights(self, file: Path) -> Self:
        assert self.architecture.backbone
        backbone = replace(self.architecture.backbone, weights=str(file))
        return replace(self, architecture=replace(self.architecture, backbone=backbone))

    @property
    def takes_vectors(self) -> bool:
        return self.mode == "frozen" or len(self.architecture.shape) == 1

    def settings(self) -> TrainConfig:
        """Settings that give this recipe again, on the best device here and with every label."""
        built = self.architecture
        backbone = built.backbone if built.backbone and built.pretrained_name else Backbone()
        network = built.backbone.name if built.backbone and self.pretrain else built.network
        return TrainConfig(
            **{name: getattr(self, name) for name in ("method", "seed", "mode", "steps", "flip", "strength", "params")},
            network=network if network in ENCODERS else None,
            pretrain=self.pretrain,
            pretrain_steps=self.pretrain_steps or None,
            backbone=backbone.name,
            weights=backbone.weights,
            resolution=built.shape[-1] if len(built.shape) == 3 else None,
        )


def default_mode(data: Dataset) -> str:
    """Pretrained features suit photos. They add little to tiny grey images, and nothing to points."""
    if data.is_vectors:
        return "scratch" if data.shape[0] <= FEW_DIMENSIONS else "frozen"
    return "scratch" if data.shape[2] == 1 and max(data.shape[:2]) <= SCRATCH_SIDE else "frozen"


def resolve(settings: TrainConfig, data: Dataset) -> ResolvedConfig:
    """Fill in the defaults, or say why this cannot run, before any slow work."""
    mode = settings.mode or default_mode(data)
    if mode not in MODES:
        raise UserError(f"There is no mode {mode!r}. Choose from: {', '.join(MODES)}.")
    if settings.source and settings.method == DEFAULT_METHOD and mode != "frozen":
        settings = replace(settings, method=DEFAULT_WITH_SOURCE)
    learner = find_method(settings.method).variant(mode, data.is_vectors)
    if settings.pretrain and mode == "scratch" and not learner.gradient_trained:  # it would see only raw pixels
        return resolve(replace(settings, mode="frozen"), data)
    if mode not in learner.modes:
        raise UserError(
            f"{settings.method} cannot run in {mode} mode: {learner.needs}. Use {' or '.join(learner.modes)}."
        )
    if mode == "finetune" and data.is_vectors:
        raise UserError("Fine-tuning needs images, and this data holds vectors. Use frozen or scratch mode.")
    if settings.seed < 0 or any(each is not None and each < 1 for each in (settings.steps, settings.pretrain_steps)):
        raise UserError("The seed must be 0 or more, and the steps 1 or more.")
    if not 0 <= settings.strength <= 1:
        raise UserError("The augmentation strength must be from 0 to 1.")
    device = choose_device(settings.device)
    on_gpu = device.type != "cpu"
    steps = {"scratch": 500 if data.is_vectors else 1200, "frozen": 300, "finetune": 1000 if on_gpu else 100}
    return ResolvedConfig(
        method=settings.method,
        params=asdict(learner.Params.resolve(mode, settings.params)),
        mode=mode,
        architecture=replace(_architecture(settings, data, mode, learner, on_gpu), scale=data.scale),
        steps=settings.steps or steps[mode],
        # A flip turns a b into a d, so from scratch it waits for the user to allow it.
        flip=mode == "finetune" if settings.flip is None else settings.flip,
        strength=settings.strength,
        seed=settings.seed,
        device=str(device),
        pretrain_steps=(settings.pretrain_steps or PRETRAIN_STEPS) if settings.pretrain else 0,
    )


def _architecture(settings: TrainConfig, data: Dataset, mode: str, learner: type[Method], on_gpu: bool) -> ModelConfig:
    if settings.resolution is not None and not 8 <= settings.resolution <= 1024:
        raise UserError("The resolution must be from 8 to 1,024 pixels.")
    if settings.pretrain:
        return _pretrained_architecture(settings, data, mode, learner)
    if settings.network and (mode != "scratch" or settings.network not in ENCODERS):
        raise UserError(f"A network is chosen only in scratch mode, from: {', '.join(ENCODERS)}.")
    if mode == "scratch":
        network = settings.network or ("mlp" if data.is_vectors else "cnn")
        if data.is_vectors and not network.startswith("mlp"):
            raise UserError(f"{network} needs images, and this data holds vectors. Use mlp.")
        if network not in learner.networks:
            raise UserError(f"{settings.method} cannot use {network}: {learner.needs}. Use {learner.networks[0]}.")
        shape = data.shape if data.is_vectors else _small_shape(settings, data)
        return ModelConfig(network if learner.gradient_trained else "kernel", shape)
    if data.is_vectors:
        return ModelConfig("linear", data.shape)

    weights = readable(settings.weights) if settings.weights else None
    if weights and not weights.is_file():
        raise UserError(f"There is no weights file {settings.weights}.")
    if weights and weights.suffix != ".safetensors":
        raise UserError("Weights must be a .safetensors file. Other kinds hold pickles, which can run code.")
    if settings.backbone.lower().startswith(("local", "file")) and ":" in settings.backbone:
        raise UserError("Name a timm model as the backbone, and give local weights as a file.")
    side = settings.resolution or (224 if mode == "frozen" or on_gpu else 112)
    backbone = Backbone(settings.backbone, side, str(weights) if weights else None)
    return ModelConfig("linear" if mode == "frozen" else "backbone", (3, side, side), backbone)


def _pretrained_architecture(settings: TrainConfig, data: Dataset, mode: str, learner: type[Method]) -> ModelConfig:
    find_pretext(str(settings.pretrain))
    network = settings.network or TAKE_ANY_SIZE[0]
    if data.is_vectors:
        raise UserError("Pretraining needs images, and this data holds vectors.")
    if mode == "finetune":
        raise UserError("Pretraining takes the place of a backbone. Use frozen mode, or scratch to train it further.")
    if network not in TAKE_ANY_SIZE:
        raise UserError(f"Pretraining needs a network that also takes patches: {' or '.join(TAKE_ANY_SIZE)}.")
    if learner.networks != Method.networks:
        raise UserError(f"{settings.method} cannot use a pretrained encoder: {learner.needs}.")
    shape = _small_shape(settings, data)
    backbone = Backbone(network, shape[1], pretext=settings.pretrain, channels=shape[0])
    return ModelConfig("linear" if mode == "frozen" else "backbone", shape, backbone)


def _small_shape(settings: TrainConfig, data: Dataset) -> tuple[int, int, int]:
    side = settings.resolution or max(8, min(*data.shape[:2], SCRATCH_SIDE))
    return data.shape[2], side, side
