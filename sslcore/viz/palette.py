"""Colours. A class has the same one everywhere, in light and dark themes."""

import colorsys

# Petroff's (2021) colour-blind-safe ten, with Okabe and Ito's green and pink in place of its two greys.
CLASS_COLOURS = (
    "#3f90da", "#ffa90e", "#009e73", "#bd1f01", "#9747cc", "#a96b59", "#e76300", "#b9ac70", "#cc79a7", "#6fcfd4",
)  # fmt: skip
GREY = "#98a1b0"
FAINT = "rgba(140,150,168,0.2)"
INK = "var(--st-text-color)"  # the plot component puts the theme's colours in
PAPER = "var(--st-background-color)"
METHOD, WRONG = "#3b82f6", "#e76300"


def class_colour(label: int) -> str:
    if label < 0:
        return GREY
    if label < len(CLASS_COLOURS):
        return CLASS_COLOURS[label]
    shade = colorsys.hls_to_rgb(label * 0.618034 % 1, (0.4, 0.55, 0.68)[label % 3], 0.6)
    return "#" + bytes(round(255 * part) for part in shade).hex()
