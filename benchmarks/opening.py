"""Opening a large folder, beside an earlier checkout: python -m benchmarks.opening CHECKOUT"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.common import publish

FILES, CLASSES = 100_000, 20
TIMING = """
import sys, time, sslcore.api
for _ in range(2):
    start = time.perf_counter()
    sslcore.inspect(sys.argv[1], workspace=sys.argv[2])
    print(time.perf_counter() - start)
"""


def write_images(folder: Path, suffix: str, deep: bool) -> Path:
    random = np.random.default_rng(0)
    for number in range(FILES):
        place = folder / ("train" if number % 5 else "test") / f"class{number // 5 % CLASSES}"
        place.mkdir(parents=True, exist_ok=True)
        coarse = random.integers(0, 4000, (8, 8), np.uint16) if deep else random.integers(0, 256, (8, 8, 3), np.uint8)
        Image.fromarray(coarse.repeat(4, 0).repeat(4, 1)).save(place / f"{number}{suffix}")
    return folder


def seconds(checkout: Path, images: Path) -> list[float]:
    """For the first opening, and for the next."""
    with tempfile.TemporaryDirectory() as workspace:
        printed = subprocess.check_output([sys.executable, "-c", TIMING, images, workspace], cwd=checkout)
    return [float(line) for line in printed.split()]


def main() -> None:
    rows = [["Files", "First opening", "Opening again"]]
    for kind, suffix, deep in (("JPEG", ".jpg", False), ("PNG", ".png", False), ("16-bit TIFF", ".tif", True)):
        with tempfile.TemporaryDirectory() as folder:
            images = write_images(Path(folder), suffix, deep)
            earlier, now = seconds(Path(sys.argv[1]), images), seconds(Path(__file__).parent.parent, images)
        print(kind, "against CHECKOUT:", *(f"{ours / theirs:.2f}" for ours, theirs in zip(now, earlier, strict=True)))
        rows.append([kind, *(f"{ours:.1f} s" for ours in now)])
    publish("opening", rows)


if __name__ == "__main__":
    main()
