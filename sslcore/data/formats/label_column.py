"""Choosing the column, or the set of one-hot columns, that holds the classes."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np

from sslcore.data.formats.grid import NUMBER, WHOLE_NUMBER, Column
from sslcore.data.formats.headings import (
    LABEL,
    LABEL_WORDS,
    MEASURE_WORDS,
    NEVER_LABELS,
    PATH_WORDS,
    PROSE_WORDS,
    REMARK_WORDS,
    mentions,
    unclear,
)
from sslcore.wording import listed

ONE_HOT = "one-hot"  # what `label_column` calls the set
DUMMY = re.compile(rf"(?:{'|'.join(sorted({*LABEL, *LABEL_WORDS}))})[_=:](.+)", re.IGNORECASE)  # of pandas.get_dummies
DATE = re.compile(r"\d{4}([-/:.])\d\d?\1\d\d?\b|\d\d?([-/.])\d\d?\2\d{4}\b")
BOX_COLUMNS = 4
FEW_ROWS, MANY_ROWS = 4, 20  # below many rows, all-different words may be one example of each class
SENTENCE_WORDS = 4


@dataclass(eq=False)
class OneHot(Column):
    """Each cell is the heading of the member that says yes, or a JSON list of several."""

    members: Sequence[Column] = ()
    marks: Sequence[int] = ()  # how many say yes in each row

    @property
    def title(self) -> str:
        return f"the one-hot columns {listed(member.name for member in self.members)}"

    @cached_property
    def is_convincing(self) -> bool:
        return self.marks.count(1) >= len(self.marks) / 2

    @cached_property
    def is_exclusive(self) -> bool:
        """More so than unrelated yes-or-no columns would be, of which two often exclude each other by chance."""
        share_of_several = sum(count > 1 for count in self.marks) / len(self.marks)
        return share_of_several <= (0.2 if len(self.members) > 2 else 0.02)


def find_one_hot(columns: Sequence[Column]) -> OneHot | None:
    members = [column for column in columns if column.heading and column.key not in LABEL and column.is_boolean]
    prefixed = {each: found[1] for each in members if (found := DUMMY.fullmatch(each.heading))}
    if len(prefixed) > 1:
        members = list(prefixed)
    if len(members) < 2:
        return None
    members = _without_flags(members)
    names = [prefixed.get(member, member.heading) for member in members]
    chosen = [list(compress(names, row)) for row in zip(*(member.is_yes for member in members), strict=True)]
    cells = [json.dumps(each, ensure_ascii=False) if len(each) > 1 else "".join(each) for each in chosen]
    return OneHot(ONE_HOT, ONE_HOT, cells, members, [len(each) for each in chosen])


def possible_labels(columns: Sequence[Column]) -> list[Column]:
    """Every column that a person might mean, the likeliest first."""

    has_choice = sum(any(column.cells) for column in columns) > 1

    def doubts(column: Column) -> tuple[bool, ...]:
        is_likely = is_headed_as_label(column) or (isinstance(column, OneHot) and column.is_convincing)
        is_id = mentions(column.heading, PATH_WORDS)
        is_reserved = column.key in NEVER_LABELS
        is_unfit = (len(column.values) < 2, bool(_not_classes(column)), len(column.values) > column.values.total() / 3)
        return not is_likely, is_reserved, *is_unfit, is_id, column.is_numeric

    def is_possible(column: Column) -> bool:
        is_never = column.key in NEVER_LABELS and (column.is_distinct or column.is_numeric)
        is_index = column is columns[0] and column.is_unnamed and column.is_row_counter and has_choice
        is_usable = bool(column.values) or is_headed_as_label(column)
        return column.key in LABEL or (is_usable and not (is_never or is_index or column.is_file_names))

    return sorted(filter(is_possible, columns), key=doubts)


def choose_label_column(possible: Sequence[Column], has_header: bool, has_guesses: bool) -> Column | None:
    one_hot = next((column for column in possible if isinstance(column, OneHot)), None)
    members = one_hot.members if one_hot else ()
    free = [c for c in possible if c.key not in NEVER_LABELS and c is not one_hot and c not in members]
    headed = (
        [column for column in free if column.key == "label"]
        or [column for column in free if column.key in LABEL]
        or [column for column in free if is_headed_as_label(column) and column.values]
        or [column for column in free if is_headed_as_label(column)]
    )
    plausible = [column for column in free if not _not_classes(column)]
    if one_hot and not headed:
        if one_hot.is_convincing and (one_hot.is_exclusive or not plausible):
            return one_hot
        if max(one_hot.marks) <= 1 and not plausible:
            return one_hot
    words = [column for column in plausible if not column.is_numeric]
    if not has_header and words and sum(column.is_numeric for column in free) >= BOX_COLUMNS:
        plausible = words

    rivals = _without_synonyms(headed or plausible or free)
    if len(rivals) > 1 or (not headed and (one_hot or (rivals and has_guesses))):
        cause = ("" if has_header else "it has no header, and ") + "several columns could hold the label"
        if len(possible) == 1:
            cause = f"beside its guesses, {possible[0].title} may or may not hold people's labels"
        candidates = dict.fromkeys([*(each for each in possible if each in rivals), *possible])
        raise unclear(cause, "label_column", [each.name for each in candidates])
    if rivals and (kind := _not_classes(rivals[0])):
        cause = f"{rivals[0].title} holds {kind} rather than classes"
        raise unclear(cause, "label_column", [rivals[0].name, *(c.name for c in possible if c is not rivals[0])])
    return rivals[0] if rivals else None


def is_headed_as_label(column: Column) -> bool:
    return column.key in LABEL or (mentions(column.heading, LABEL_WORDS) and not mentions(column.heading, REMARK_WORDS))


def _not_classes(column: Column) -> str:
    """What a column holds instead, if it is plain that its values are not classes."""
    count = column.values.total()
    has_fractions = column.mostly(lambda cell: NUMBER.fullmatch(cell) and not WHOLE_NUMBER.fullmatch(cell))
    is_varied = column.is_distinct or len(column.values) > MANY_ROWS
    if is_headed_as_label(column):
        return "measurements" if has_fractions and is_varied and count >= FEW_ROWS else ""
    if (has_fractions and is_varied) or (column.is_numeric and mentions(column.heading, MEASURE_WORDS)):
        return "measurements"
    if column.mostly(DATE.match):
        return "dates"
    if not column.is_distinct:
        return ""
    is_prose = count >= FEW_ROWS and column.mostly(lambda cell: len(cell.split()) >= SENTENCE_WORDS)
    if is_prose or mentions(column.heading, PROSE_WORDS):
        return "free text"
    is_numbers = column.is_numeric and column.heading and count > FEW_ROWS
    return "a different value in nearly every row" if is_numbers or count >= MANY_ROWS else ""


def _without_synonyms(columns: list[Column]) -> list[Column]:
    """A class's number beside its name says nothing more."""
    words = [column for column in columns if not column.is_numeric]
    if len(words) != 1 or len(words[0].values) < 2 or (words[0].heading and not is_headed_as_label(words[0])):
        return columns

    def is_synonym(column: Column) -> bool:
        pairs = set(zip(column.cells, words[0].cells, strict=True))
        return len(pairs) == len(set(column.cells)) == len(set(words[0].cells))

    return words if all(map(is_synonym, columns)) else columns


def _without_flags(members: list[Column]) -> list[Column]:
    """A column such as "blurry" never stands alone, and comes with classes that otherwise exclude each other."""
    yes = np.array([member.is_yes for member in members])
    stands_alone = yes[:, yes.sum(0) == 1].any(1)
    companions = np.array([yes[stands_alone][:, rows].any(1).sum() for rows in yes])
    is_class = stands_alone | (companions < 2)
    return list(compress(members, is_class)) if yes[is_class].sum(0).max() <= 1 else members
