"""The parts of the Pseudo-labels page."""
