"""What people have chosen about how a project's data and label files are read. Each choice is an event."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from sslcore.data.options import ReadOptions
from sslcore.workspace.history import Action, Event


class Choices:
    def __init__(self, events: Iterable[Event], began_literal: bool = False) -> None:
        self.options = ReadOptions(literal=began_literal)
        self.has_literal = False  # whether anyone has said if the data is to be read literally
        self.folder_classes: bool | None = None
        self.columns: dict[str, dict[str, str]] = {}  # by the name of a label file
        for event in events:
            if event.action == Action.FOLDER_CLASSES:
                self.folder_classes = event.value == "on"
            elif event.action == Action.COLUMNS:
                self.columns[str(event.target)] = json.loads(str(event.value))
            elif event.action == Action.READING:
                fields = json.loads(str(event.value))
                self.options = replace(self.options, **fields)
                self.has_literal |= "literal" in fields

    # Each of these gives the events that store a choice: none if it is stored already.

    def for_options(self, fields: Mapping[str, Any]) -> list[Event]:
        is_first_word = self.options.literal and "literal" in fields and not self.has_literal
        is_stored = replace(self.options, **fields) == self.options and not is_first_word
        return [] if is_stored else [Event(Action.READING, "api", json.dumps(dict(fields)))]

    def for_folder_classes(self, wanted: bool) -> list[Event]:
        return [] if wanted == self.folder_classes else [Event(Action.FOLDER_CLASSES, "api", "on" if wanted else "off")]

    def for_columns(self, file_name: str, columns: dict[str, str]) -> list[Event]:
        is_stored = not columns or columns == self.columns.get(file_name)
        return [] if is_stored else [Event(Action.COLUMNS, "api", json.dumps(columns), file_name)]
