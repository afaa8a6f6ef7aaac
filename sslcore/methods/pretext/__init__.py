"""Tasks that train an encoder with no label at all."""
