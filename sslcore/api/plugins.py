"""The only places where a name may be a user's file or class. The dashboard's own calls never pass here."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sslcore.config import TrainConfig
from sslcore.errors import UserError
from sslcore.keywords import public
from sslcore.methods import METHODS
from sslcore.parsing import parse_entry
from sslcore.plugins import load_file
from sslcore.strategies import STRATEGIES


@public(plugins="Python files, or classes.")
def load_plugin(*plugins: str | Path | type) -> list[str]:
    """Make methods and strategies of your own known by name in this process, and return their names.

    >>> from sslcore.methods.fixmatch import FixMatch
    >>> class Lenient(FixMatch):
    ...     class Params(FixMatch.Params):
    ...         threshold = 0.5
    >>> sslcore.load_plugin(Lenient)
    ['lenient']
    """
    classes = []
    for plugin in dict.fromkeys(plugins):
        found = [plugin] if isinstance(plugin, type) else load_file(plugin)
        if not (usable := METHODS.among(found) + STRATEGIES.among(found)):
            raise UserError(f"{plugin} defines no method and no strategy.")
        classes += usable
    return METHODS.load(*METHODS.among(classes)) + STRATEGIES.load(*STRATEGIES.among(classes))


def settings_from(keywords: Mapping[str, Any]) -> TrainConfig:
    """From a public function's arguments, with any plug-in method loaded."""
    given = {name: os.fspath(value) if isinstance(value, os.PathLike) else value for name, value in keywords.items()}
    if given.get("method") is not None:
        name, assigned = parse_entry(METHODS.load(given["method"])[0])
        given |= {"method": name, "params": {**assigned, **(given.get("params") or {})}}
    return TrainConfig.from_keywords(given)
