"""A hash of the code behind a result, so that a cached one is not taken for what other code would give."""

import ast
from collections.abc import Iterator
from functools import cache
from importlib.util import resolve_name
from pathlib import Path

import numpy as np
import torch

from sslcore.config import ResolvedConfig
from sslcore.data.cache import digest
from sslcore.methods import PRETEXTS

PACKAGE = Path(__file__).parent.parent
SHARED = (
    "augment/", "data/", "embeddings/", "methods/base/", "methods/components/", "methods/supervised.py", "models/",
    "neighbors/", "training/", "config.py", "devices.py", "params.py", "randomness.py", "diagnostics/metrics.py",
)  # fmt: skip

# Read now, since a process goes on running the code that it has loaded whatever happens to the files.
_AT_START = {file.relative_to(PACKAGE).as_posix(): digest(file.read_bytes()) for file in PACKAGE.rglob("*.py")}


def code_key(config: ResolvedConfig, also: tuple[str, ...] = ()) -> str:
    """Covers the shared numerical code, the recipe's own methods, and the files and folders in `also`."""
    own: dict[str, bytes] = {}
    for name in filter(None, (config.method, config.pretrain)):
        folder = "methods/pretext" if name in PRETEXTS else "methods"
        _gather(f"{folder}/{name.replace('-', '_')}.py", own)
    # A method is loaded on first use, so one that was edited since the start could be running in either form.
    versions = [(_AT_START.get(path), digest(own[path])) for path in sorted(own)]
    return digest(_shared_key(SHARED + also), versions)


@cache
def _shared_key(paths: tuple[str, ...]) -> str:
    files = sorted(each for each in _AT_START.items() if each[0].startswith(paths))
    return digest(files, str(torch.__version__), np.__version__)


def _gather(path: str, found: dict[str, bytes]) -> None:
    """A method's file, and those of the methods that it builds on."""
    if path.startswith("methods/") and not path.startswith(SHARED) and path not in found and (PACKAGE / path).is_file():
        found[path] = (PACKAGE / path).read_bytes()
        for module in _imports(found[path], ".".join(("sslcore", *Path(path).parent.parts))):
            _gather(module.removeprefix("sslcore.").replace(".", "/") + ".py", found)


@cache
def _imports(source: bytes, package: str) -> list[str]:
    return [name for node in ast.walk(ast.parse(source)) for name in _imported_by(node, package)]


def _imported_by(node: ast.AST, package: str) -> Iterator[str]:
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        yield (module := resolve_name("." * node.level + (node.module or ""), package))
        yield from (f"{module}.{alias.name}" for alias in node.names)
