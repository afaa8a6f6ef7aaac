"""The names of numbered classes, from a list that lies beside the label file."""

import re
from collections.abc import Collection
from pathlib import Path

from sslcore.data.access import may_read
from sslcore.data.account import Account
from sslcore.data.formats.headings import mentions
from sslcore.data.formats.names import is_file_name
from sslcore.data.formats.text import lines_of
from sslcore.data.vocabulary import is_hidden
from sslcore.errors import UserError
from sslcore.wording import listed

LIST_WORDS = {"names", "classes", "classnames", "synsets", "labels", "labelmap", "categories", "class"}
CLASS_NUMBER = re.compile(r"0|[1-9][0-9]{0,8}")
NUMBERED_LINE = re.compile(r"([0-9]{1,9})[\s:,]+(.+)")
MOST_BYTES = 2**22


def is_class_list(file: Path) -> bool:
    is_text = file.suffix.lower() in (".txt", ".names") and not is_hidden(file.name)
    return is_text and mentions(file.name, LIST_WORDS)


def name_classes(classes: Collection[str], label_file: Path) -> tuple[dict[str, str], Account]:
    """The name of each class, if all are numbers and exactly one list has them all."""
    if not classes or not all(map(CLASS_NUMBER.fullmatch, classes)):
        return {}, Account()
    numbers = set(map(int, classes))
    files = sorted(file for file in label_file.parent.glob("*") if is_class_list(file) and file != label_file)
    lists = {file.name: names for file in files if (names := _read_list(file, numbers))}
    fitting = {name: names for name, names in lists.items() if numbers <= names.keys()}
    if len({tuple(names.items()) for names in fitting.values()}) != 1:
        cause = "disagree" if fitting else "does not name them all"
        notices = [f"The classes stay numbers, because {listed(fitting or lists)} {cause}."] if lists else []
        return {}, Account(notices=notices)
    source, names = next(iter(fitting.items()))
    account = Account([f"{source} names the classes: {min(numbers)} is “{names[min(numbers)]}”."])
    if min(names) == 0 and 0 not in numbers:
        account += Account(notices=[f"No label is 0. Check that the first line of {source} is class 0, not 1."])
    return {str(number): names[number] for number in numbers}, account


def _read_list(file: Path, numbers: set[int]) -> dict[int, str]:
    try:
        if not file.is_file() or file.stat().st_size > MOST_BYTES or (file.is_symlink() and not may_read(file)):
            return {}
        lines = [line.strip() for line in "".join(lines_of(file)).rstrip().splitlines()]
    except (OSError, UserError):
        return {}
    if any(is_file_name(word) for line in lines for word in re.split(r"[\s,;]", line)):  # another label file
        return {}
    numbered = {int(found[1]): found[2] for found in map(NUMBERED_LINE.fullmatch, lines) if found}
    if any(sorted(numbered) == list(range(first, first + len(lines))) for first in (0, 1)):
        return numbered
    first = 1 if 0 not in numbers and max(numbers) == len(lines) else 0
    return {number: line for number, line in enumerate(lines, first) if line}
