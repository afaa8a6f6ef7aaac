"""Lists and settings as people type them."""

import re
from collections.abc import Iterable

from sslcore.errors import UserError


def parse_assignments(texts: Iterable[str]) -> dict[str, str]:
    pairs = [text.partition("=") for text in texts]
    if unclear := [name for name, equals, _ in pairs if not equals]:
        raise UserError(f"A setting is written NAME=VALUE, not {unclear[0]!r}.")
    return {name.strip(): value.strip() for name, _, value in pairs}


def parse_entry(text: str) -> tuple[str, dict[str, str]]:
    """A name with any settings of its own, as in "fixmatch:threshold=0.8"."""
    name, *assignments = (part.strip() for part in text.split(":"))
    return name, parse_assignments(assignments)


def parse_counts(text: str) -> list[int]:
    parts = [part for part in re.split(r"[,;\s]+", text) if part]
    if unclear := [part for part in parts if not re.fullmatch(r"[1-9][0-9]{0,8}", part)]:
        raise UserError(f"Budgets are whole numbers from 1, with no thousands separator, not {unclear[0]!r}.")
    return list(map(int, parts))
