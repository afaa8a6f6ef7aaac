"""Telling segmentation masks from the images that they lie beside. Names raise the suspicion, and pixels settle it."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from sslcore.data.images import UnreadableImage, load
from sslcore.data.vocabulary import words_of

MASK_WORD = re.compile(
    r"(?<![a-z])(masks?|seg|segs|segmentations?|gt|ground.?truth|labels?|annotations?|trimaps?|manual)(?![a-z])|segmentation"
)
SAMPLE, MOST_TONES, SIDE = 8, 48, 128


def find_masks(root: Path, paths: Sequence[str]) -> set[str]:
    """Groups of files that are named like masks and hold a few flat tones, where the other images do not."""
    suspects = _suspects(paths)
    flat = {path for group in suspects if _are_flat(root, group) for path in group}
    others = [path for path in paths if path not in flat] if flat else []
    return flat if others and not _are_flat(root, others) else set()


def _suspects(paths: Sequence[str]) -> list[list[str]]:
    """Files by what sets them apart: a word such as "mask", or an addition to another file's name."""
    groups: dict[tuple[str, str], list[str]] = defaultdict(list)
    folder_words: dict[str, str] = {}
    stems: dict[str, int] = defaultdict(int)
    for path in paths:
        stems[path.rpartition(".")[0]] += 1
    for path in paths:
        stem, _, ending = path.rpartition(".")
        folder, _, name = stem.rpartition("/")
        if folder not in folder_words:
            folder_words[folder] = "/".join(
                part for part in folder.split("/") if MASK_WORD.search(" ".join(words_of(part)))
            )
        original, _, addition = stem.rpartition("_")
        if word := MASK_WORD.search(name.lower()):
            groups[word[0], ending].append(path)
        elif folder_words[folder]:
            groups[folder_words[folder], ending].append(path)
        elif stems[stem] > 1:
            groups["", ending].append(path)
        elif original in stems and addition.isalpha():
            groups[addition, ending].append(path)
    return sorted(groups.values(), key=len, reverse=True)[:SAMPLE]


def _are_flat(root: Path, paths: Sequence[str]) -> bool:
    verdicts = []
    for path in paths[:: len(paths) // SAMPLE + 1]:
        try:
            content = load(root / path, SIDE).content
        except UnreadableImage:
            continue
        verdicts.append(_is_flat(np.asarray(content) if isinstance(content, Image.Image) else content.values))
    return bool(verdicts) and sum(verdicts) > 0.75 * len(verdicts)


def _is_flat(values: np.ndarray) -> bool:
    step = max(values.shape) // (2 * SIDE) + 1
    pixels = values[::step, ::step].reshape(-1, values.shape[-1])
    is_even = (values[::step, 1:] == values[::step, :-1]).all(-1).mean() > 0.8 if values.shape[1] > 1 else False
    if is_even and len(np.unique(pixels, axis=0)) <= MOST_TONES:
        return True
    # JPEG blurs the edges of a black and white mask.
    return values.dtype == np.uint8 and ((pixels.max(1) < 16) | (pixels.min(1) > 239)).mean() > 0.95
