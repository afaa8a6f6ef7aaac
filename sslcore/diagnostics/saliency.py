"""Where a model looked: class activation maps (Zhou et al. 2016), and the masks that follow from them."""

import math

import numpy as np
import torch
import torch.nn.functional as F
from scipy import ndimage
from torch import Tensor, nn

from sslcore.embeddings.normalisation import Sphere, Standardise
from sslcore.errors import UserError

THRESHOLD = 0.2  # of a map's peak


def class_activation(model: nn.Module, images: Tensor) -> tuple[Tensor, Tensor]:
    """The logits, and what each position of the last feature map adds to the winning one.

    That is activation times gradient, which under average pooling and a linear head is Zhou's map over the area.
    """
    last: list[Tensor] = []

    def note(module: nn.Module, inputs: tuple[Tensor, ...], output: object) -> Tensor | None:
        if isinstance(module, Sphere):  # a gradient through the length would cancel the image's own content
            centred = inputs[0].flatten(1) - module.mean
            return centred / centred.detach().norm(dim=1, keepdim=True).clamp_min(1e-12)
        is_computed = not isinstance(module, Standardise | nn.Identity)
        if is_computed and isinstance(output, Tensor) and output.ndim in (3, 4) and min(output.shape[1:]) > 1:
            last[:] = [output]
        return None

    hooks = [module.register_forward_hook(note) for module in model.modules()]
    try:
        with torch.enable_grad():
            logits = model(images.clone().requires_grad_())
            if not last:
                raise UserError("This model keeps no layout of the image. Train a CNN, or use a backbone.")
            features, (slopes,) = last[0].float(), torch.autograd.grad(logits.amax(1).sum(), last)
    finally:
        for hook in hooks:
            hook.remove()
    if features.ndim == 3:  # a transformer's head reads one token, so its weights are applied to each patch instead
        side = math.isqrt(features.shape[1])
        maps = (features[:, -(side**2) :] * slopes.sum(1, keepdim=True)).sum(2).view(-1, side, side)
    else:
        is_channels_last = any(getattr(module, "output_fmt", None) == "NHWC" for module in model.modules())
        maps = (features * slopes).sum(3 if is_channels_last else 1)
    return logits.detach(), maps.detach()


def heat_of(maps: Tensor, side: int, model: nn.Module) -> np.ndarray:
    """At the image's size, from 0 at the typical position to 1 at the peak."""
    # A padded, strided convolution is centred on the first pixel of its cell; a patch, on the middle.
    is_padded = any(next(layer for layer in model.modules() if isinstance(layer, nn.Conv2d)).padding)
    shift = 1 / maps.shape[-1] - 1 / side if is_padded else 0
    moves = maps.new_tensor([[1, 0, shift], [0, 1, shift]]).expand(len(maps), 2, 3)
    grid = F.affine_grid(moves, [len(maps), 1, side, side], align_corners=False)
    heat = F.grid_sample(maps[:, None], grid, padding_mode="border", align_corners=False)[:, 0]
    heat = (heat - heat.flatten(1).quantile(0.25, 1)[:, None, None]).clamp_min(0)
    return (heat / heat.amax((1, 2), keepdim=True).clamp_min(1e-12)).cpu().numpy()


def mask_of(heat: np.ndarray) -> np.ndarray:
    """The connected region above the threshold that holds the most heat."""
    regions, count = ndimage.label(heat >= THRESHOLD * heat.max())
    return regions == 1 + np.argmax(ndimage.sum_labels(heat, regions, range(1, count + 1)))
