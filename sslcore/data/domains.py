"""A labelled source domain, joined to the pool of the data that is to be learnt."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from PIL import Image

from sslcore.data.dataset import UNLABELLED, Dataset, Role, encode_labels
from sslcore.data.pixels import PixelScale
from sslcore.errors import UserError


@dataclass(frozen=True, eq=False, kw_only=True)
class Joined(Dataset):
    target: Dataset
    source: Dataset

    @property
    def from_source(self) -> np.ndarray:
        return np.arange(len(self)) >= len(self.target)

    @cached_property
    def pixel_keys(self) -> list[str]:
        return [*self.target.pixel_keys, *self.source.pixel_keys]

    def rescaled(self, scale: PixelScale | None) -> Self:
        """The source keeps its own scale, as it may come from another instrument."""
        target = self.target.rescaled(scale)
        return self if target is self.target else replace(self, target=target, scale=target.scale)

    def picture(self, row: int, side: int | None = None) -> Image.Image:
        if row < len(self.target):
            return self.target.picture(row, side)
        return self.source.picture(row - len(self.target), side)


def join(target: Dataset, source: Dataset) -> Joined:
    """Classes are matched by name. Only the source's training labels take part, and only the target is scored."""
    if (target.is_vectors or source.is_vectors) and target.shape != source.shape:
        raise UserError(f"The source is shaped {source.shape} and the data {target.shape}: one model cannot take both.")
    if target.classes and set(target.classes).isdisjoint(source.classes):
        raise UserError("The source and the data have no class name in common.")
    is_scored = np.isin(source.digests, np.array(target.digests)[target.test])
    teaches = (source.roles == Role.POOL) & (source.labels != UNLABELLED) & ~is_scored
    if not teaches.any():
        raise UserError("The source has no training labels.")
    names = [*target.label_names(), *source.label_names()]
    classes, labels = encode_labels(names, list(dict.fromkeys([*target.classes, *source.classes])))
    arrays = [each.array for each in (target, source) if each.is_vectors and each.array is not None]
    return Joined(
        paths=[*target.paths, *(f"source:{path}" for path in source.paths)],
        digests=[*target.digests, *source.digests],
        copies=np.concatenate([target.copies, source.copies + target.copies.max() + 1]),
        classes=classes,
        labels=labels,
        roles=np.concatenate([target.roles, np.where(teaches, Role.POOL, Role.ASIDE)]),
        shape=(*target.shape[:-1], max(target.shape[-1], source.shape[-1])),
        array=np.concatenate(arrays) if arrays else None,
        groups=np.concatenate([target.bags, source.bags + target.bags.max() + 1]),
        scale=target.scale,
        target=target,
        source=source,
    )
