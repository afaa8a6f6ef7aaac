"""A hash of the code behind a result, so that a cached one is not taken for what other code would give."""

import ast
import secrets
import sys
from collections.abc import Iterator
from functools import cache
from importlib.util import resolve_name
from pathlib import Path

import numpy as np
import torch

from sslcore.config import ResolvedConfig
from sslcore.data.cache import digest
from sslcore.methods import METHODS, PRETEXTS, method_named
from sslcore.registry import Registered

PACKAGE = Path(__file__).parent.parent
SHARED = (
    "augment/", "data/", "embeddings/", "methods/base/", "methods/components/", "methods/supervised.py", "models/",
    "neighbors/", "training/", "config.py", "devices.py", "params.py", "randomness.py", "diagnostics/metrics.py",
)  # fmt: skip

# Read now, and the methods loaded now, since a process goes on running its code whatever happens to the files.
_AT_START = {file: file.read_bytes() for file in PACKAGE.rglob("*.py")}
_LOADED = METHODS.built_in, PRETEXTS.built_in


def code_key(config: ResolvedConfig, also: tuple[str, ...] = ()) -> str:
    """Covers the shared numerical code, the configuration's own methods, and the files and folders in `also`."""
    return digest(
        _shared_key(SHARED + also), [key_of(method_named(name)) for name in (config.method, config.pretrain) if name]
    )


def key_of(code: type[Registered]) -> str:
    """Of a method or strategy: its own file, the methods that it builds on, and a plug-in's modules beside it."""
    found: dict[Path, bytes] = {}
    for each in code.__mro__:
        if origin := vars(each).get("plugin_origin"):
            # With no source to vouch for it, a result is never taken from the cache.
            found[Path(origin.file)] = origin.source or secrets.token_bytes()
            for module in _imports(origin.source or b"", each.__module__.rpartition(".")[0]):
                _gather(module, Path(origin.file).parent, found)
        else:
            _gather(each.__module__, None, found)
    return digest(*sorted(found.values()))


@cache
def _shared_key(paths: tuple[str, ...]) -> str:
    sources = (
        source for file, source in sorted(_AT_START.items()) if file.relative_to(PACKAGE).as_posix().startswith(paths)
    )
    return digest(*sources, str(torch.__version__), np.__version__)


def _gather(name: str, plugin_folder: Path | None, found: dict[Path, bytes]) -> None:
    """A loaded module's source, if it is a method or lies beside the plug-in, and so on for what it imports."""
    module = sys.modules.get(name)
    file = Path(getattr(module, "__file__", None) or "")
    is_method = file.parent in (PACKAGE / "methods", PACKAGE / "methods/pretext") and file.stem != "__init__"
    if module and file not in found and file.suffix == ".py" and (is_method or file.parent == plugin_folder):
        found[file] = _AT_START[file] if is_method else _as_first_seen(file)
        for imported in _imports(found[file], module.__package__ or ""):
            _gather(imported, plugin_folder, found)


@cache
def _as_first_seen(file: Path) -> bytes:
    return file.read_bytes()


@cache
def _imports(source: bytes, package: str) -> list[str]:
    return [name for node in ast.walk(ast.parse(source)) for name in _imported_by(node, package)]


def _imported_by(node: ast.AST, package: str) -> Iterator[str]:
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        yield (module := resolve_name("." * node.level + (node.module or ""), package))
        yield from (f"{module}.{alias.name}" for alias in node.names)
