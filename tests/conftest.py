import re

import numpy as np
import pytest
from playwright.sync_api import expect

from sslcore.methods import METHODS
from sslcore.neighbors.umap_process import UMAP
from sslcore.strategies import STRATEGIES
from sslcore.testing.toy_data import blobs, tinted
from tests.server import CHROMIUM, PATIENCE, open_page
from tests.support import REAL_DATA, require, write_handwriting, write_images


def pytest_addoption(parser):
    parser.addoption(
        "--precision",
        choices=["native", "other", "float32", "bfloat16"],
        default="native",
        help="Of the encoders on the CPU. `other` is the one that is not native. Subprocesses stay native.",
    )


def pytest_configure(config):
    if (precision := config.getoption("precision")) == "native":
        return
    import torch

    native = torch.cpu._is_avx512_bf16_supported()
    chosen = {"other": not native, "float32": False, "bfloat16": True}[precision]
    patch = pytest.MonkeyPatch()
    patch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: chosen)  # torch emulates what the processor lacks
    config.add_cleanup(patch.undo)


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("SSLCORE_HOME", str(tmp_path / "workspace"))
    return tmp_path / "workspace"


@pytest.fixture(autouse=True)
def no_plugins_left():
    yield
    for registry in (METHODS, STRATEGIES):
        registry.plugins.clear()


@pytest.fixture
def photos(tmp_path):
    """Three class folders of 30 images."""
    for label, name in enumerate(["red", "green", "blue"]):
        write_images(tmp_path / "photos" / name, tinted(30, label), name)
    return tmp_path / "photos"


@pytest.fixture
def loose(tmp_path):
    """The same images with no folders. A file's name begins with its class."""
    for label, name in enumerate(["red", "green", "blue"]):
        write_images(tmp_path / "loose", tinted(30, label), name)
    return tmp_path / "loose"


@pytest.fixture
def vectors(tmp_path):
    np.savez(tmp_path / "vectors.npz", **blobs())
    return tmp_path / "vectors.npz"


@pytest.fixture(scope="session")
def tiny_backbone(tmp_path_factory):
    """Settings for a very small ViT with local weights, which needs no download."""
    import timm
    import torch
    from safetensors.torch import save_file

    torch.manual_seed(0)
    file = tmp_path_factory.mktemp("backbone") / "weights.safetensors"
    save_file(timm.create_model("test_vit").state_dict(), file)
    return {"backbone": "test_vit", "weights": str(file), "resolution": 32}


@pytest.fixture
def real_data(home, request):
    """The folder of real data sets. Their features are kept between test runs."""
    require((REAL_DATA / "flowers").exists(), f"the real data sets in {REAL_DATA}")
    (home / "cache").mkdir(parents=True, exist_ok=True)
    (home / "cache" / "features").symlink_to(request.config.cache.mkdir("features"))
    return REAL_DATA


@pytest.fixture
def handwriting(tmp_path):
    return write_handwriting(tmp_path / "handwriting")


@pytest.fixture
def page():
    """Fails the test on a script error, a Python exception on the page, or a request to another host."""
    require(CHROMIUM, "Chromium on PATH")
    UMAP.is_ready(wait=True)  # compiled once, rather than by every server
    expect.set_options(timeout=PATIENCE)
    with open_page() as page:
        faults = []
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("request", lambda r: re.match(r"(blob:)?http://127.0.0.1:|data:|file:", r.url) or faults.append(r.url))
        yield page
        assert faults == [] and page.get_by_test_id("stException").count() == 0
