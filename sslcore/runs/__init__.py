"""Running things: training sessions, their live frames, the background worker and the annotation model."""
