"""What the user asks for, and the full configuration that follows from it and the data."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from sslcore.data.access import readable
from sslcore.data.dataset import Dataset
from sslcore.devices import choose_device
from sslcore.embeddings.embedder import Embedder, NewNetwork, RawInputs
from sslcore.embeddings.pretext_encoder import PretextEncoder
from sslcore.embeddings.small_networks import ENCODERS, TAKE_ANY_SIZE
from sslcore.embeddings.timm_backbone import DEFAULT_BACKBONE, DEFAULT_RESOLUTION, TimmBackbone
from sslcore.errors import UserError
from sslcore.files import known_fields
from sslcore.methods import BASELINE, METHODS, PRETEXTS, method_named
from sslcore.methods.base.method import Method
from sslcore.models.config import ModelConfig
from sslcore.neighbors.clusters import FEW_DIMENSIONS
from sslcore.params import FINETUNE, FROZEN, MODES, SCRATCH

DEFAULT_METHOD = "auto"
DEFAULT_WITH_SOURCE = "dann"  # pseudo-labels across a gap between domains reinforce their own errors
PRETRAIN_STEPS = 500
SCRATCH_SIDE = 32  # larger images are shrunk to this when training from scratch
CPU_FINETUNE_SIDE = 112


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
    source_domain: str | None = None  # a second, labelled data set

    @classmethod
    def from_keywords(cls, keywords: Mapping[str, Any]) -> Self:
        """From those of the API's keywords that are about training."""
        given = {name: value for name, value in keywords.items() if value is not None}
        return cls(**known_fields(cls, given, source_domain=given.get("source")))

    def keywords(self) -> dict[str, Any]:
        """The opposite, without what is at its default."""
        usual, own = asdict(TrainConfig()), asdict(self)
        return {name.removesuffix("_domain"): value for name, value in own.items() if value != usual[name]}


@dataclass(frozen=True)
class ResolvedConfig:
    method: str
    params: dict[str, Any]
    mode: str  # chooses the defaults of the parameters, and the variant of the method
    model: ModelConfig
    steps: int
    flip: bool
    strength: float
    seed: int
    device: str
    pretrain_steps: int = 0

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"model": self.model.to_json()}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        return cls(**known_fields(cls, stored, model=ModelConfig.from_json(stored["model"])))

    @property
    def method_class(self) -> type[Method]:
        return method_named(self.method).variant(self.mode, not self.model.takes_images)

    @property
    def pretrain(self) -> str | None:
        return self.model.embedder.task if isinstance(self.model.embedder, PretextEncoder) else None

    @property
    def pretrained_name(self) -> str | None:
        return self.model.embedder.pretrained_name

    @property
    def trains_on_vectors(self) -> bool:
        return bool(self.model.frozen_backbone) or not self.model.takes_images

    def baseline(self) -> Self:
        """The same model on the labels alone. On fixed embeddings, that is a logistic probe."""
        return replace(self, method=BASELINE, params={}, mode=self.mode if self.model.trains_embedder else FROZEN)

    def with_weights(self, file: Path) -> Self:
        return replace(self, model=replace(self.model, embedder=replace(self.model.embedder, weights=str(file))))

    def settings(self) -> TrainConfig:
        """What resolves to this again, on the best device here and with every label."""
        embedder = self.model.embedder
        return TrainConfig(
            **{name: getattr(self, name) for name in ("method", "seed", "mode", "steps", "flip", "strength", "params")},
            network=embedder.name if embedder.name in ENCODERS else None,
            pretrain=self.pretrain,
            pretrain_steps=self.pretrain_steps or None,
            backbone=self.pretrained_name or DEFAULT_BACKBONE,
            weights=embedder.weights if self.pretrained_name else None,
            resolution=embedder.shape[-1] if self.model.takes_images else None,
        )


def default_mode(data: Dataset) -> str:
    """Pretrained features suit photos. They add little to tiny grey images, and nothing to points."""
    if data.is_vectors:
        return SCRATCH if data.shape[0] <= FEW_DIMENSIONS else FROZEN
    return SCRATCH if data.shape[2] == 1 and max(data.shape[:2]) <= SCRATCH_SIDE else FROZEN


def trains_on_pixels(data: Dataset) -> bool:
    """Whether, by default, a network learns from these images from scratch."""
    return default_mode(data) == SCRATCH and not data.is_vectors


def resolve(settings: TrainConfig, data: Dataset) -> ResolvedConfig:
    """Fill in the defaults, or say why this cannot run, before any slow work."""
    mode = settings.mode or default_mode(data)
    if mode not in MODES:
        raise UserError(f"There is no mode {mode!r}. Choose from: {', '.join(MODES)}.")
    if settings.source_domain and settings.method == DEFAULT_METHOD and mode != FROZEN:
        settings = replace(settings, method=DEFAULT_WITH_SOURCE)
    method = METHODS[settings.method].variant(mode, data.is_vectors)
    if settings.pretrain and mode == SCRATCH and not method.gradient_trained:  # it would see only raw pixels
        mode, method = FROZEN, METHODS[settings.method].variant(FROZEN, data.is_vectors)
    if mode not in method.modes:
        raise UserError(
            f"{settings.method} cannot run in {mode} mode: {method.needs}. Use {' or '.join(method.modes)}."
        )
    if mode == FINETUNE and data.is_vectors:
        raise UserError("Fine-tuning needs images, and this data holds vectors. Use frozen or scratch mode.")
    if settings.seed < 0 or any(each is not None and each < 1 for each in (settings.steps, settings.pretrain_steps)):
        raise UserError("The seed must be 0 or more, and the steps 1 or more.")
    if not 0 <= settings.strength <= 1:
        raise UserError("The augmentation strength must be from 0 to 1.")
    device = choose_device(settings.device)
    on_gpu = device.type != "cpu"
    steps = {SCRATCH: 500 if data.is_vectors else 1200, FROZEN: 300, FINETUNE: 1000 if on_gpu else 100}
    return ResolvedConfig(
        method=settings.method,
        params=vars(method.Params.resolve(mode, settings.params)),
        mode=mode,
        model=ModelConfig(
            _embedder(settings, data, mode, method, on_gpu),
            head="kernel" if mode == SCRATCH and not method.gradient_trained else "linear",
            trains_embedder=mode != FROZEN and method.gradient_trained,
            scale=data.scale,
        ),
        steps=settings.steps or steps[mode],
        # A flip turns a b into a d, so from scratch it waits for the user to allow it.
        flip=mode == FINETUNE if settings.flip is None else settings.flip,
        strength=settings.strength,
        seed=settings.seed,
        device=str(device),
        pretrain_steps=(settings.pretrain_steps or PRETRAIN_STEPS) if settings.pretrain else 0,
    )


def _embedder(settings: TrainConfig, data: Dataset, mode: str, method: type[Method], on_gpu: bool) -> Embedder:
    if settings.resolution is not None and not 8 <= settings.resolution <= 1024:
        raise UserError("The resolution must be from 8 to 1,024 pixels.")
    if settings.pretrain:
        return _pretext_encoder(settings, data, mode, method)
    if settings.network and (mode != SCRATCH or settings.network not in ENCODERS):
        raise UserError(f"A network is chosen only in scratch mode, from: {', '.join(ENCODERS)}.")
    if mode == SCRATCH:
        network = settings.network or ("mlp" if data.is_vectors else "cnn")
        if data.is_vectors and not network.startswith("mlp"):
            raise UserError(f"{network} needs images, and this data holds vectors. Use mlp.")
        if network not in method.networks:
            raise UserError(f"{settings.method} cannot use {network}: {method.needs}. Use {method.networks[0]}.")
        shape = data.shape if data.is_vectors else _small_shape(settings, data)
        return NewNetwork(shape, network) if method.gradient_trained else RawInputs(shape)
    if data.is_vectors:
        return RawInputs(data.shape)

    weights = readable(settings.weights) if settings.weights else None
    if weights and not weights.is_file():
        raise UserError(f"There is no weights file {settings.weights}.")
    if weights and weights.suffix != ".safetensors":
        raise UserError("Weights must be a .safetensors file. Other kinds hold pickles, which can run code.")
    if settings.backbone.lower().startswith(("local", "file")) and ":" in settings.backbone:
        raise UserError("Name a timm model as the backbone, and give local weights as a file.")
    side = settings.resolution or (DEFAULT_RESOLUTION if mode == FROZEN or on_gpu else CPU_FINETUNE_SIDE)
    return TimmBackbone((3, side, side), settings.backbone, str(weights) if weights else None)


def _pretext_encoder(settings: TrainConfig, data: Dataset, mode: str, method: type[Method]) -> Embedder:
    PRETEXTS.require(str(settings.pretrain))
    network = settings.network or TAKE_ANY_SIZE[0]
    if data.is_vectors:
        raise UserError("Pretraining needs images, and this data holds vectors.")
    if mode == FINETUNE:
        raise UserError("Pretraining takes the place of a backbone. Use frozen mode, or scratch to train it further.")
    if network not in TAKE_ANY_SIZE:
        raise UserError(f"Pretraining needs a network that also takes patches: {' or '.join(TAKE_ANY_SIZE)}.")
    if method.networks != Method.networks:
        raise UserError(f"{settings.method} cannot use a pretrained encoder: {method.needs}.")
    return PretextEncoder(_small_shape(settings, data), network, task=str(settings.pretrain))


def _small_shape(settings: TrainConfig, data: Dataset) -> tuple[int, int, int]:
    side = settings.resolution or max(8, min(*data.shape[:2], SCRATCH_SIDE))
    return data.shape[2], side, side
