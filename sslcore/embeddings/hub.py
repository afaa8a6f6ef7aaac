"""The model hub's files. Its own client asks the network even for a cached file, and retries for a minute."""

import os
import threading
from pathlib import Path

from sslcore.imports import slow_import

DEFAULT_WEIGHTS = "pytorch_model.bin"  # timm's name for them. It prefers the safetensors file beside it
ANSWER_SECONDS = 5


def cached_weights(repository: str, file_name: str | None) -> str | None:
    """The weights' file if it is in the cache. If not, raises ConnectionError unless the hub can be reached."""
    hub, file_name = slow_import("huggingface_hub"), file_name or DEFAULT_WEIGHTS
    repository, _, revision = repository.partition("@")
    safe_name = Path(file_name.replace("pytorch_model", "model")).with_suffix(".safetensors").as_posix()
    for name in (safe_name, file_name):
        if isinstance(file := hub.try_to_load_from_cache(repository, name, revision=revision or None), str):
            return file
    _require_answer(hub.hf_hub_url(repository, safe_name, revision=revision or None))
    return None


def _require_answer(url: str) -> None:
    seconds = float(os.environ.get("HF_HUB_ETAG_TIMEOUT", ANSWER_SECONDS))  # the hub's setting for slow mirrors
    trouble: str | None = f"The model hub did not answer within {seconds:g} s"

    def ask() -> None:
        nonlocal trouble
        try:
            status = slow_import("huggingface_hub").get_session().head(url, timeout=seconds).status_code
            trouble = f"The model hub answered with status {status}" if status >= 500 else None
        except Exception as error:  # the kinds depend on the hub's version
            trouble = f"The model hub cannot be reached: {error}"

    # In a thread, because a timeout starts anew for each of the host's addresses, and does not cover looking them up.
    asking = threading.Thread(target=ask, name="hub", daemon=True)
    asking.start()
    asking.join(seconds)
    if trouble:
        raise ConnectionError(trouble)
