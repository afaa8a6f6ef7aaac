"""What the augmentations do to the user's own images."""

import numpy as np
import streamlit as st
import torch

from sslcore.config import TrainConfig, resolve
from sslcore.data.dataset import Dataset
from sslcore.data.images import fit
from sslcore.errors import UserError
from sslcore.randomness import Random
from sslcore.training.inference import views_for

SHOWN, WIDTH = 8, 510


def augmentation_preview(data: Dataset, settings: TrainConfig) -> None:
    try:
        config = resolve(settings, data)
        if not config.method_class.gradient_trained or not len(data.pool):
            return
        if config.trains_on_vectors:
            st.caption("This mode trains on vectors, so noise on them stands in for image augmentation.")
            return
        channels, side, _ = config.model.embedder.shape
        rows = data.pool[np.linspace(0, len(data.pool) - 1, SHOWN).astype(int)]
        pixels = np.stack([fit(data.picture(row, side), side, channels) for row in rows])
    except UserError:  # the page itself shows why these settings cannot run
        return
    images = torch.from_numpy(pixels).permute(0, 3, 1, 2) / 255
    views = views_for(config, images, Random(settings.seed))
    strips = [torch.cat(list(batch), 2) for batch in (images, views.weak(images), views.strong(images))]
    st.image(
        (torch.cat(strips, 1).permute(1, 2, 0).clamp(0, 1) * 255).byte().numpy(),
        "As the model sees them; then weakly and strongly augmented. Each should keep its class.",
        WIDTH,
        output_format="PNG",
        alt="Augmentation preview",
    )
