"""Loading a backbone, against a stand-in for the model hub on this machine."""

import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import torch
from huggingface_hub import constants
from safetensors.torch import load_file

from sslcore.embeddings.timm_backbone import TimmBackbone
from sslcore.errors import UserError

COMMIT = "a" * 40


@pytest.fixture
def hub(tiny_backbone, tmp_path, monkeypatch):
    """It serves the tiny backbone's weights with its `status`, or with None says nothing. `asked` logs requests."""
    content, is_over = Path(tiny_backbone["weights"]).read_bytes(), threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            server.asked.append(self.path)
            if server.status is None:
                is_over.wait()
                return
            self.send_response(server.status)
            for name, value in {"X-Repo-Commit": COMMIT, "ETag": "weights", "Content-Length": len(content)}.items():
                self.send_header(name, value)
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(content)

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.status, server.asked = 200, []
    address = f"http://127.0.0.1:{server.server_port}"
    settings = {
        "ENDPOINT": address,
        "HUGGINGFACE_CO_URL_TEMPLATE": address + "/{repo_id}/resolve/{revision}/{filename}",
        "HF_HUB_CACHE": str(tmp_path / "hub"),
        "HF_HUB_OFFLINE": False,
        "HF_HUB_DISABLE_TELEMETRY": True,
        "HF_HUB_DISABLE_IMPLICIT_TOKEN": True,
    }
    for name, value in settings.items():
        monkeypatch.setattr(constants, name, value)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    is_over.set()
    server.shutdown()
    server.server_close()


def has_the_weights(backbone, file):
    saved = load_file(file)
    return all(torch.equal(each, saved[name]) for name, each in backbone.load().model.state_dict().items())


def test_a_backbone_is_downloaded_once_and_then_needs_no_hub(hub, tiny_backbone):
    backbone = TimmBackbone((3, 160, 160), "test_vit")
    assert has_the_weights(backbone, tiny_backbone["weights"]) and hub.asked
    hub.asked.clear()
    assert has_the_weights(backbone, tiny_backbone["weights"]) and not hub.asked


def test_a_cached_backbone_named_by_its_repository_needs_no_hub(hub, tiny_backbone):
    folder = Path(constants.HF_HUB_CACHE, "models--someone--net")
    (snapshot := folder / "snapshots" / COMMIT).mkdir(parents=True)
    (folder / "refs").mkdir()
    (folder / "refs/main").write_text(COMMIT)
    shutil.copy(tiny_backbone["weights"], snapshot / "model.safetensors")
    config = {"input_size": [3, 160, 160], "fixed_input_size": True, "num_classes": 1000, "classifier": "head"}
    (snapshot / "config.json").write_text(json.dumps({"architecture": "test_vit", "pretrained_cfg": config}))
    hub.status = 404
    assert (
        has_the_weights(TimmBackbone((3, 160, 160), "hf-hub:someone/net"), tiny_backbone["weights"]) and not hub.asked
    )


@pytest.mark.parametrize("trouble", ["closed", "silent", "failing"])
def test_an_unreachable_hub_is_reported_without_retries(hub, monkeypatch, trouble):
    hub.status = None if trouble == "silent" else 503
    if trouble == "closed":
        hub.shutdown()
        hub.server_close()
    if trouble == "silent":
        monkeypatch.setenv("HF_HUB_ETAG_TIMEOUT", "0.3")
        monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", 0.3)
    with pytest.raises(UserError, match=r"Could not download the backbone test_vit.*The model hub"):
        TimmBackbone((3, 160, 160), "test_vit").load()
    assert len(hub.asked) <= 1
