"""Names as people type them."""

import unicodedata
from collections.abc import Iterable

from sslcore.errors import UserError

INVISIBLE = dict.fromkeys(map(ord, "\0\u00ad\u200b\u2060\ufeff"))


def tidy(typed: str) -> str:
    """Any run of any kind of space is one plain space."""
    return " ".join(unicodedata.normalize("NFC", typed).translate(INVISIBLE).split())


class ClassNames:
    """Gives each typed name the spelling of the class that it means, and remembers new ones."""

    def __init__(self, classes: Iterable[str]) -> None:
        self._exact = list(classes)
        self._spellings = {folded(name): name for name in reversed(self._exact)}

    def __call__(self, typed: str) -> str:
        if not isinstance(typed, str) or not (name := tidy(typed)):
            raise UserError("A class needs a name, as text.")
        return typed if typed in self._exact else self._spellings.setdefault(folded(name), name)


def folded(name: str) -> str:
    """Letter case does not count, except in single letters: "a" and "A" are classes of an alphabet."""
    name = tidy(name)
    return name.casefold() if len(name) > 1 else name
