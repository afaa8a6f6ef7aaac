"""Batched augmentation on the training device, with a fresh draw for every image."""
