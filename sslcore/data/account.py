"""What a reader tells the person about how it read their data."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple


class Alternative(NamedTuple):
    """One way to find the classes."""

    title: str  # such as "Second-level folders"
    choices: dict[str, Any]  # the fields of `ReadOptions` that select it
    names: list[str | None]  # the class that it gives each image

    @property
    def in_a_sentence(self) -> str:
        return self.title[:1].lower() + self.title[1:]


@dataclass(frozen=True)
class Account:
    """Whole sentences, in plain words. Adding two accounts joins them."""

    summary: list[str] = field(default_factory=list)  # what became classes and splits, and how pixels were read
    notices: list[str] = field(default_factory=list)  # what looks odd
    alternatives: list[Alternative] = field(default_factory=list)  # with the one in use
    doubt: str = ""  # why a person should choose among them, if nobody has

    def __add__(self, other: "Account") -> "Account":
        return Account(
            self.summary + other.summary,
            self.notices + other.notices,
            self.alternatives + other.alternatives,
            self.doubt or other.doubt,
        )
