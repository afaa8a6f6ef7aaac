import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torchvision.transforms.v2 import functional as reference

from sslcore.augment import colour, warps
from sslcore.augment.views import ImageViews
from sslcore.randomness import Random

BYTES = torch.randint(20, 230, (4, 3, 24, 24), generator=torch.Generator().manual_seed(0), dtype=torch.uint8)
IMAGES = BYTES / 255


@pytest.mark.parametrize(
    "name, expected, tolerance",
    [
        ("autocontrast", reference.autocontrast(IMAGES), 1e-5),
        ("brightness", reference.adjust_brightness(IMAGES, 0.5), 1e-5),
        ("saturation", reference.adjust_saturation(IMAGES, 0.5), 1e-3),
        ("contrast", reference.adjust_contrast(IMAGES, 0.5), 1e-3),
        ("posterise", reference.posterize(BYTES, 6) / 255, 1e-5),
        ("solarise", reference.solarize(IMAGES, 0.5), 1e-5),
        ("equalise", reference.equalize(BYTES) / 255, 0.13),  # torchvision rounds its step down
    ],
)
def test_colour_operations_match_torchvision(name, expected, tolerance):
    assert torch.allclose(colour.OPERATIONS[name](IMAGES, torch.full((4, 1, 1, 1), 0.5)), expected, atol=tolerance)


def test_warp_matches_affine_grid():
    matrices = torch.from_numpy(
        warps.rotation(np.array([0, 10, -30, 90])) @ warps.with_entry(0, 2, np.full(4, 0.2))
    ).float()
    grid = F.affine_grid(matrices[:, :2], IMAGES.shape, align_corners=False)
    expected = F.grid_sample(IMAGES, grid, padding_mode="reflection", align_corners=False)
    assert torch.allclose(warps.warp(IMAGES, matrices), expected, atol=1e-4)


@pytest.mark.parametrize("view", ["weak", "strong"])
def test_each_image_gets_its_own_seeded_draw_and_the_input_is_untouched(view):
    batch = IMAGES[:1].repeat(64, 1, 1, 1)
    first, again = (getattr(ImageViews(Random(3), False, 1), view)(batch) for _ in range(2))
    assert torch.equal(first, again) and torch.equal(batch[5], IMAGES[0])
    assert len(first.flatten(1).unique(dim=0)) == 64
    assert first.min() >= 0 and first.max() <= 1 + 1e-6


@pytest.mark.parametrize("flip", [False, True])
def test_flips_happen_only_when_allowed(flip):
    ramps = torch.linspace(0, 1, 16).expand(200, 1, 16, 16)
    views = ImageViews(Random(0), flip, 0.5).weak(ramps)
    mirrored = (views[..., :8].mean((1, 2, 3)) > views[..., 8:].mean((1, 2, 3))).float().mean()
    assert 0.35 < mirrored < 0.65 if flip else mirrored == 0
