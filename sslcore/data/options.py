"""What a person can say about how their data is to be read. It imports nothing slow."""

from dataclasses import dataclass, fields
from typing import Any, Final

from sslcore.errors import UserError

FILE_NAME: Final = "name"
COLUMN_OPTIONS = ("path_column", "label_column")


@dataclass(frozen=True)
class ReadOptions:
    """None leaves the matter to the reader."""

    class_level: int | str | None = None  # which folder of a path is the class, from 1, or FILE_NAME
    path_column: str | None = None
    label_column: str | None = None
    literal: bool = False  # infer nothing: first-level folders are classes, and each deep image has its own scale

    def __post_init__(self) -> None:
        level = self.class_level
        if level not in (None, FILE_NAME) and not (isinstance(level, int) and level >= 1):
            raise UserError(f"The class level is a whole number from 1, or {FILE_NAME!r}, not {level!r}.")

    def changes(self) -> dict[str, Any]:
        return {each.name: value for each in fields(self) if (value := getattr(self, each.name)) != each.default}


INFERRED = ReadOptions()
LITERAL = ReadOptions(literal=True)
