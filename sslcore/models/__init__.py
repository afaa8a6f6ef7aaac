"""Small networks, pretrained backbones and their cached features."""
