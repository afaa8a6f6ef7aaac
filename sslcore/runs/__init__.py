"""Running things: training jobs, their live frames, and the annotation model."""
