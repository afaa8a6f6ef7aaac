"""What the cells of a label column say: one class, several, or none."""

import json
import re
import unicodedata
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import NamedTuple

from sslcore.data.formats.grid import WHOLE_NUMBER, Column
from sslcore.data.vocabulary import NO_CLASS
from sslcore.wording import listed

Labels = tuple[str, ...]

BRACKETED = re.compile(r"""\[.*\]|[({]\s*(['"]|\d+,).*[)}]""", re.DOTALL)
QUOTED = re.compile(r"""(['"])(.*?)\1""")
NO_LABEL_CODE = re.compile(r"-(1|99+|100)")
SCIENTIFIC = re.compile(r"-?\d(\.\d+)?[eE]\+0\d")  # as NumPy and spreadsheets write it
NEGATIVE = re.compile(r"-\d")
SPREADSHEET_ERROR = re.compile(r"#(N/A|REF!|VALUE!|NAME\?|DIV/0!|NUM!|NULL!)")
SEVERAL_LABELS = "has several labels"
NOT_A_NUMBER = {"nan", "NaN", "<NA>"}
BARE_LIST = re.compile(r"[^\s,]+(,[^\s,\d][^\s,]*)+")  # a name has a space after its comma
PLURAL = ("labels", "tags", "classes", "categories")
COMMA, SPACE, JOINER = re.compile(r"\s*,\s*"), re.compile(r"\s+"), re.compile(r"\s*[+/&]\s*|\s+and\s+")


class Meanings(NamedTuple):
    labels: dict[str, Labels]  # by the stripped cell
    faults: dict[str, str]  # why a cell gives no class, to follow the image's name
    notices: list[str]


def read_cells(column: Column, is_verbatim: bool, has_groups: bool) -> Meanings:
    """`is_verbatim` is for tables that a program wrote from a list of classes, in which any text is a class."""
    labels, faults = {}, {}
    for cell in column.values:
        try:
            labels[cell] = _unpack(cell, is_verbatim)
        except ValueError as error:
            faults[cell] = str(error)
    notices: list[str] = []
    if not is_verbatim:
        labels = _without_decimal_point(labels)
        labels, notices = _without_placeholders(labels)
        whole = {each[0] for cell, each in labels.items() if each == (cell,)}
        alone = {each[0] for each in labels.values() if len(each) == 1}
        combined = _combinations(whole, alone, column.key in PLURAL, has_groups)
        notices += _doubts(whole - combined.keys(), column.key in PLURAL, has_groups)
        labels |= combined
    return Meanings(labels, faults, notices)


def several_labels(labels: Collection[str]) -> str:
    return f"{SEVERAL_LABELS}: {json.dumps(list(labels), ensure_ascii=False)}"


def _unpack(cell: str, is_verbatim: bool) -> Labels:
    """The items of a list, as JSON, Python, NumPy or Label Studio write one."""
    if cell.startswith(('{"', '[{"')):
        with suppress(json.JSONDecodeError):
            return _answer(json.loads(cell))
    if is_verbatim:
        return (cell,)
    if SPREADSHEET_ERROR.fullmatch(cell):
        raise ValueError(f"has the spreadsheet error {cell} for a label")
    if not BRACKETED.fullmatch(cell):
        return (cell,)
    with suppress(json.JSONDecodeError):
        return _distinct([str(item) for item in json.loads(cell) if item is not None])
    inner = cell[1:-1].strip()
    if quoted := QUOTED.findall(inner):
        return _distinct([text for _, text in quoted])
    return _distinct(inner.split() if re.fullmatch(r"[\d.\s]+", inner) else inner.split(","))


def _answer(content: object) -> Labels:
    match content:
        case [*answers]:
            return _distinct([label for answer in answers for label in _answer(answer)])
        case {"choices": [*choices]}:
            return _distinct([str(choice) for choice in choices])
        case {"taxonomy": [*branches]} if all(isinstance(branch, list) and branch for branch in branches):
            return _distinct([str(branch[-1]) for branch in branches])
    raise ValueError("has a shape or some other object for a label, and only a class labels a whole image")


def _without_decimal_point(labels: Mapping[str, Labels]) -> dict[str, Labels]:
    """pandas writes 1 as 1.0 once a column has a gap, and NumPy writes the gap as nan."""
    classes = {label for each in labels.values() for label in each}
    point = "," if all(label.endswith(",0") for label in classes) else "."
    plain = {label: number for label in classes if (number := _whole_number(label.replace(point, ".")))}
    if not plain or classes - plain.keys() - NOT_A_NUMBER:
        return dict(labels)
    return {cell: _distinct([plain.get(label, "") for label in each]) for cell, each in labels.items()}


def _whole_number(text: str) -> str | None:
    """Padding stays, as 007 may be a name."""
    text = unicodedata.normalize("NFKC", text)
    if SCIENTIFIC.fullmatch(text) and float(text).is_integer():
        return str(int(float(text)))
    return number[1] if (number := WHOLE_NUMBER.fullmatch(text)) else None


def _without_placeholders(labels: dict[str, Labels]) -> tuple[dict[str, Labels], list[str]]:
    classes = {label for each in labels.values() for label in each}
    blanks = {label for label in classes if label.casefold() in NO_CLASS}
    negatives = set(filter(NEGATIVE.match, classes))
    notices = []
    if classes - blanks in ({"-1", "1"}, {"-1", "+1"}):
        notices.append("-1 and 1 were read as two classes. If -1 means no label, leave those cells empty.")
    elif len(negatives) == 1 and "+1" not in classes:
        blanks.update(filter(NO_LABEL_CODE.fullmatch, negatives))
    notices += [f"“{blank}” was read as no label. If it is a class, rename it in the file." for blank in sorted(blanks)]
    return {cell: tuple(label for label in each if label not in blanks) for cell, each in labels.items()}, notices


def _combinations(cells: set[str], alone: set[str], is_plural: bool, has_groups: bool) -> dict[str, Labels]:
    """The cells that list several classes. Names hold commas and spaces too, so those need evidence."""
    sure = re.compile(r"\|" if has_groups else r"[|;]")  # "a;b" is the label of a whole group
    combined = {cell: _distinct(sure.split(cell)) for cell in cells if sure.search(cell)}
    combined |= {cell: _distinct(cell.split(",")) for cell in cells if ";" not in cell and BARE_LIST.fullmatch(cell)}
    known = {label.casefold() for label in alone.union(*combined.values())}
    for separator in (COMMA, JOINER, SPACE):
        split = {cell: _distinct(separator.split(cell)) for cell in cells - combined.keys() if ";" not in cell}
        lists = {cell: parts for cell, parts in split.items() if separator.search(cell)}
        hits = {cell: len(known & {part.casefold() for part in parts}) for cell, parts in lists.items()}
        proven = {cell for cell, parts in lists.items() if hits[cell] == len(parts)}
        if separator is not JOINER:
            proven |= {cell for cell, parts in lists.items() if all(map(str.isdecimal, parts))}
        partly_known = {cell for cell in lists if hits[cell]}
        if _is_tag_vocabulary(split.values()) or (is_plural and _extend_each_other(lists.values())):
            proven = set(lists)
        elif len(partly_known if separator is COMMA else proven) > len(lists) / 2:
            proven |= partly_known
        combined |= {cell: lists[cell] for cell in proven}
    return combined


def _is_tag_vocabulary(cells: Collection[Labels]) -> bool:
    """Few words, in many combinations of many lengths."""
    return len({len(parts) for parts in cells}) >= 3 and len(cells) > 1.5 * len(set().union(*cells))


def _extend_each_other(cells: Collection[Labels]) -> bool:
    """Most are another with one word added or taken away."""
    sets = set(map(frozenset, cells))
    related = {
        each for longer in sets for word in longer if longer - {word} in sets for each in (longer, longer - {word})
    }
    return len(related) > len(sets) / 2


def _doubts(classes: set[str], is_plural: bool, has_groups: bool) -> list[str]:
    notices = []
    if has_groups and (bags := sorted(name for name in classes if ";" in name)):
        notices.append(f"Labels such as “{bags[0]}” name several classes for a group, which only the method mil reads.")
    separator = re.compile(r"[\s,]+") if is_plural else COMMA
    seen: set[str] = set()
    for name in sorted(name for name in classes if ";" not in name):
        parts = set(separator.split(name))
        if shared := parts & seen:
            notices.append(
                f"Each cell was read as one class, though “{listed(sorted(shared))}” is part of several, such as "
                f"“{name}”. If cells list several labels, separate them with |."
            )
            break
        seen |= parts
    return notices


def _distinct(labels: list[str]) -> Labels:
    return tuple(dict.fromkeys(filter(None, map(str.strip, labels))))
