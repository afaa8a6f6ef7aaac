"""How good a model and its pseudo-labels are. Hidden labels are read here, and nothing here steers training."""
