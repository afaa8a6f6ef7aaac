"""Records the README's animation from the real dashboard, sped up."""

import io
import os
import tempfile

from PIL import Image

from benchmarks.common import DOCS
from sslcore.neighbors.umap_process import UMAP
from tests.server import Server, open_page

MOST_FRAMES = 22


def main() -> None:
    UMAP.is_ready(wait=True)
    shots = []
    with (
        tempfile.TemporaryDirectory() as home,
        open_page(1366, 830) as page,
        Server(env=os.environ | {"SSLCORE_HOME": home}) as server,
    ):
        page.goto(server.url)
        page.get_by_text("What the method is told").wait_for()
        page.wait_for_timeout(15_000)  # until UMAP has loaded
        first = page.screenshot()
        page.get_by_role("button", name="Start training").click()
        page.get_by_role("figure", name="Embedding map").locator("canvas").first.wait_for()
        while not page.get_by_text("UMAP of all").count():
            shots.append(page.screenshot())
            page.wait_for_timeout(80 * len(shots))
        page.wait_for_timeout(3000)
        shots = [first, *shots[:: -(-len(shots) // MOST_FRAMES)], page.screenshot()]
    frames = [Image.open(io.BytesIO(shot)) for shot in shots]
    pauses = [1500, *[450] * (len(frames) - 2), 3000]
    frames[0].save(DOCS / "images/train.webp", save_all=True, append_images=frames[1:], duration=pauses, quality=60)


if __name__ == "__main__":
    main()
