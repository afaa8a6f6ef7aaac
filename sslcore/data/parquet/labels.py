"""The class of each row of a Parquet data set."""

from collections import Counter
from typing import Any, NamedTuple

from sslcore.data.account import Account, Alternative
from sslcore.data.formats.cells import read_cells
from sslcore.data.formats.grid import Column
from sslcore.data.names import tidy
from sslcore.data.parquet.shards import Shard, column_named
from sslcore.data.vocabulary import words_of
from sslcore.wording import counted, quoted

LABEL_WORDS = {"label", "labels", "class", "classes", "category", "target", "y"}
DETAIL_WORDS = {"id", "idx", "index", "width", "height", "size", "path", "file", "filename", "url", "split"}


class Labels(NamedTuple):
    names: list[str | None]
    notices: list[str]


def choose_labels(shards: list[Shard], chosen: str | None) -> tuple[list[str | None], list[Alternative], Account]:
    """The class of each row, what the other likely columns would give, and what to say of it."""
    usable = _label_columns(shards)
    declared = [name for name in usable if any(shard.class_names(name) for shard in shards)]
    named = [name for name in usable if LABEL_WORDS.intersection(words_of(name))]
    plainly_named = [name for name in named if name.casefold() in LABEL_WORDS]
    chosen = chosen and column_named(chosen, usable, "labels")
    likely = dict.fromkeys([*filter(None, [chosen]), *plainly_named, *declared, *named])
    candidates = {name: _labels(shards, name) for name in likely}
    for name in usable:
        if name not in likely and not DETAIL_WORDS.intersection(words_of(name)):
            labels = _labels(shards, name)
            if 1 < len(set(given := list(filter(None, labels.names)))) <= len(given) / 2:
                candidates[name] = labels
    if not candidates:
        rows = sum(shard.rows for shard in shards)
        return [None] * rows, [], Account(["No column holds labels."])

    column, doubt = next(iter(candidates)), ""
    if not chosen and len(plainly_named or likely) != 1:
        doubt = f"No column is plainly the label: the likeliest are {quoted([*candidates])}."
    offered = [Alternative(f"The column “{name}”", {"label_column": name}, it.names) for name, it in candidates.items()]
    names, notices = candidates[column]
    account = Account([f"The classes come from the column “{column}”."], notices, doubt=doubt)
    return names, offered if doubt or len(offered) > 1 else [], account


def _label_columns(shards: list[Shard]) -> list[str]:
    """Those of text or numbers, and lists of them if they are called labels."""
    import pyarrow.types as types

    def is_scalar(kind: Any) -> bool:
        tests = (types.is_integer, types.is_floating, types.is_boolean, types.is_string, types.is_large_string)
        return any(test(kind) for test in (*tests, types.is_string_view, types.is_dictionary))

    def is_usable(shard: Shard, field: Any) -> bool:
        is_called_label = shard.class_names(field.name) or LABEL_WORDS.intersection(words_of(field.name))
        return is_scalar(getattr(field.type, "value_type", field.type) if is_called_label else field.type)

    return list(dict.fromkeys(field.name for shard in shards for field in shard.schema if is_usable(shard, field)))


def _labels(shards: list[Shard], column: str) -> Labels:
    any_classes = next(filter(None, (shard.class_names(column) for shard in shards)), None)
    names: list[str | None] = []
    faults: Counter[str] = Counter()
    for shard in shards:
        classes = shard.class_names(column) or any_classes
        for cell in shard.cells(column) if column in shard.schema.names else [None] * shard.rows:
            name, fault = _label(cell, classes)
            names.append(name)
            faults[fault] += 1
    if not any_classes:  # whose names may have commas, as "tench, Tinca tinca" has
        meanings = read_cells(Column(column, column, list(filter(None, names))), is_verbatim=False, has_groups=False)
        lists = {name for name, labels in meanings.labels.items() if len(labels) > 1}
        faults["several labels"] += sum(name in lists for name in names)
        names = [None if name in lists else name for name in names]
    notices = [
        f"Left unlabelled: {counted(count, 'row')} with {fault} in “{column}”."
        for fault, count in faults.items()
        if fault and count
    ]
    return Labels(names, notices)


def _label(cell: Any, classes: list[str] | None) -> tuple[str | None, str]:
    """The class that a cell names, or else what is wrong with it, if anything is."""
    if isinstance(cell, list):
        return (None, "several labels") if len(cell) > 1 else _label(next(iter(cell), None), classes)
    if cell is None or cell != cell or cell in (-1, "-1"):
        return None, ""
    if isinstance(cell, float):
        return _label(int(cell), classes) if cell.is_integer() else (None, "a fraction")
    if isinstance(cell, int) and classes:
        return (tidy(classes[cell]) or None, "") if 0 <= cell < len(classes) else (None, "a number that has no name")
    return tidy(str(cell)) or None, ""
