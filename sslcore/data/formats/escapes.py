"""Keeping people's text as text in spreadsheets, XML and folder names, and restoring it on import."""

import re
from collections.abc import Iterable
from urllib.parse import unquote

from sslcore.data.tree import class_key
from sslcore.data.vocabulary import NO_CLASS, PARTS, is_hidden, is_unsorted

# CVAT forgets a tag's `source`, so only the name of its label can keep a guess marked.
GUESS_SUFFIX = " (model guess)"

FORMULA = re.compile(r"'*[=+\-@\s]")
LOOKS_ESCAPED = r"%(?=[0-9A-Fa-f]{2})"
NOT_IN_XML = r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]"
NOT_IN_FOLDER_NAME = r'[\x00-\x1f<>:"/\\|?*]|^\.|\.\Z'
WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\.|\Z)", re.IGNORECASE)


def to_cell(text: str) -> str:
    return f"'{text}" if FORMULA.match(text) else text


def from_cell(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell) else cell


def to_xml(text: str) -> str:
    return _percent_encode(text, NOT_IN_XML)


def to_cvat_label(name: str, is_guess: bool) -> str:
    label = _percent_encode(name, f"{NOT_IN_XML}|{LOOKS_ESCAPED}")
    if label.endswith(GUESS_SUFFIX):
        label = label.removesuffix(")") + "%29"
    return label + GUESS_SUFFIX if is_guess else label


def from_cvat_label(label: str) -> tuple[str, bool]:
    """The class, and whether it is a guess."""
    return unquote(label.removesuffix(GUESS_SUFFIX)), label.endswith(GUESS_SUFFIX)


def to_folder_names(classes: Iterable[str]) -> dict[str, str]:
    """A folder name for each class, distinct even where letter case is ignored. `unquote` restores it."""

    def key(folder: str) -> str:
        return class_key(folder).casefold()

    taken = {key(name) for name in (*NO_CLASS, *PARTS)}
    folders = {}
    for name in classes:
        folder = _percent_encode(name, f"{NOT_IN_FOLDER_NAME}|{LOOKS_ESCAPED}")
        if WINDOWS_DEVICE.match(folder):
            folder = _percent_encode(folder, "^.")
        while key(folder) in taken or is_hidden(folder) or is_unsorted(folder):
            folder += "%20"  # a trailing space, which class names lose when read
        taken.add(key(folder))
        folders[name] = folder
    return folders


def _percent_encode(text: str, pattern: str) -> str:
    return re.sub(pattern, lambda found: "".join(f"%{byte:02X}" for byte in found[0].encode()), text)
