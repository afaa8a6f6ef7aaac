"""Taking apart the objects that hold data in Python. Their libraries are recognised without being imported."""

import copy
import os
import sys
from collections.abc import Mapping, Sequence
from numbers import Number
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from sslcore.data.array_keys import CONTENT_KEYS, LABEL_KEYS, MORE_CONTENT_KEYS, MORE_LABEL_KEYS
from sslcore.data.names import tidy
from sslcore.data.splits import part_to_train_on
from sslcore.data.vocabulary import part_named
from sslcore.errors import UserError
from sslcore.wording import quoted

ACCEPTED = (
    "Give a path, a built-in name, X or (X, y), a DataFrame with the columns path and label, or a torchvision or "
    "Hugging Face data set. X is an array, a tensor, a numeric DataFrame, or a list of images or of paths."
)
NO_LABEL = ("", "-1", "nan")  # NumPy turns -1 and NaN into text when they stand among strings


class Rows(NamedTuple):
    inputs: Any  # an array, or a list of arrays, PIL images, paths or encoded images
    labels: Any = None
    classes: Sequence[Any] = ()  # names for the label numbers
    parts: list[str] | None = None
    is_numbered: bool = True  # or else results call each row by its path


def rows_of(data: Any, path_column: str | None = None, label_column: str | None = None) -> Rows:
    """With `labels` as a list of integers, strings and None, if there are any."""
    is_pair = isinstance(data, tuple) and len(data) == 2
    rows = _take_apart(data[0] if is_pair else data, path_column, label_column)
    if is_pair:
        rows = rows._replace(labels=data[1], classes=())
    if not len(rows.inputs):
        raise UserError("The data has no rows.")
    if rows.labels is None:
        return rows
    given = rows.labels if isinstance(rows.labels, list | tuple) else as_array(rows.labels).tolist()
    if not isinstance(given, list | tuple) or len(given) != len(rows.inputs):
        raise UserError(f"y needs one label for each of the {len(rows.inputs):,} rows of X. Use -1 for no label.")
    classes = [tidy(str(name)) for name in rows.classes]
    return rows._replace(labels=[_label(value, row, classes) for row, value in enumerate(given)], classes=classes)


def as_array(values: Any) -> np.ndarray:
    if _is(values, "torch", "Tensor"):
        values = values.detach().cpu()
        is_narrow = values.is_floating_point() and values.element_size() < 4  # NumPy has no bfloat16
        return (values.float() if is_narrow else values).numpy()
    return np.asanyarray(values)


def _is(value: object, module: str, name: str) -> bool:
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def _indexes_as(data: object, module: str, name: str) -> bool:
    """A subclass with its own `__getitem__` may give other images or labels."""
    return _is(data, module, name) and type(data).__getitem__ is getattr(sys.modules[module], name).__getitem__  # type: ignore[index]


def _take_apart(data: Any, path_column: str | None, label_column: str | None) -> Rows:
    if _is(data, "pandas", "DataFrame"):
        return _of_frame(data, path_column, label_column)
    if _is(data, "datasets", "Dataset") and hasattr(data, "with_format"):  # many people have a datasets.py of their own
        return _of_hugging_face(data, path_column, label_column)
    if _is(data, "datasets", "DatasetDict") and data:
        return _of_splits({str(name): _of_hugging_face(each, path_column, label_column) for name, each in data.items()})
    if path_column or label_column:
        raise UserError("This data has no columns. Give its labels as (X, y).")
    if isinstance(data, Image.Image):
        return Rows([data])
    if hasattr(data, "__array__") and (array := as_array(data)).ndim:
        return Rows(array) if array.dtype.kind in "buif" else Rows(array.tolist(), is_numbered=False)
    is_indexable = hasattr(data, "__len__") and hasattr(data, "__getitem__")
    if not is_indexable or isinstance(data, str | bytes | Mapping) or hasattr(data, "ndim"):  # the last: sparse
        raise UserError(f"Cannot use data of the type {type(data).__name__}. {ACCEPTED}")
    return _of_map_style(data, range(len(data)))._replace(is_numbered=not isinstance(data, list | tuple))


def _of_frame(frame: Any, path_column: str | None, label_column: str | None) -> Rows:
    paths, label = _column(frame.columns, path_column, ["path"]), _column(frame.columns, label_column, ["label"])
    labels = None if label is None else frame[label].tolist()
    if paths is not None:
        given = frame[paths].tolist()
        if gaps := [row for row, path in enumerate(given) if not isinstance(path, str | os.PathLike)]:
            raise UserError(f"Row {gaps[0]} has no path in the column “{paths}”.")
        return Rows(given, labels, is_numbered=False)
    features = frame if label is None else frame.drop(columns=label)
    if others := [str(name) for name, dtype in features.dtypes.items() if dtype.kind not in "buif"]:
        raise UserError(f"The DataFrame has no column “path”, and not only numbers: see {quoted(others)}. {ACCEPTED}")
    return Rows(features.to_numpy(float, na_value=np.nan), labels)


def _of_map_style(data: Any, indices: Sequence[int]) -> Rows:
    if _indexes_as(data, "torch.utils.data", "Subset"):
        return _of_map_style(data.dataset, [int(data.indices[index]) for index in indices])
    relabel = getattr(data, "target_transform", None)
    classes = () if relabel or getattr(data, "classes", None) is None else list(data.classes)
    if _indexes_as(data, "torchvision.datasets", "ImageFolder"):
        samples = [data.samples[index] for index in indices]
        items = [(path, relabel(label) if relabel else label) for path, label in samples]
    else:
        if type(data).__module__.startswith("torchvision."):
            data = copy.copy(data)
            data.transform = None  # training augments by itself, and a random transform would make new data each time
        items = [data[index] for index in indices]
    if not all(isinstance(item, tuple) and item and not isinstance(item[0], Number) for item in items):
        return Rows(items)
    labels = [item[1] for item in items] if all(len(item) > 1 for item in items) else None
    return Rows([item[0] for item in items], labels, classes)


def _of_hugging_face(data: Any, path_column: str | None, label_column: str | None) -> Rows:
    features, data = data.features, data.with_format(None)
    images = [name for name, feature in features.items() if _is(feature, "datasets", "Image")]
    declared = [name for name, feature in features.items() if _is(feature, "datasets", "ClassLabel")]
    column = _column(features, path_column, [*images, "path", *CONTENT_KEYS, *MORE_CONTENT_KEYS])
    label = _column(features, label_column, ["label", "labels", *declared, *LABEL_KEYS, *MORE_LABEL_KEYS])
    if column is None:
        raise UserError(f"No column of {quoted([*features])} holds images. Name one with open_data's path_column.")
    # As Arrow, images stay encoded. Slicing follows select and shuffle, which the underlying table does not.
    table = data.with_format("arrow")[:]
    inputs = table[column].to_pylist()
    if column in images:
        inputs = [cell and (cell["bytes"] or cell["path"]) for cell in inputs]
    if label is None:
        return Rows(inputs)
    return Rows(inputs, table[label].to_pylist(), features[label].names if label in declared else ())


def _of_splits(splits: dict[str, Rows]) -> Rows:
    """The split "train" comes first, so that the number of a pick indexes it."""
    part_of = {name: part_named(name) or "train" for name in splits}
    trains, order = part_to_train_on(part_of.values()), ("train", "val", "test")
    inputs, labels, parts = [], [], []
    for name in sorted(splits, key=lambda name: (order.index(part_of[name]), name != "train")):
        rows = splits[name]
        inputs += rows.inputs
        labels += [
            _label(value, row, rows.classes) for row, value in enumerate(rows.labels or [None] * len(rows.inputs))
        ]
        parts += ["train" if part_of[name] == trains else part_of[name]] * len(rows.inputs)
    has_labels = any(rows.labels is not None for rows in splits.values())
    return Rows(inputs, labels if has_labels else None, [n for rows in splits.values() for n in rows.classes], parts)


def _column(columns: Any, chosen: str | None, usual: list[str]) -> str | None:
    if chosen is not None and chosen not in columns:
        raise UserError(f"There is no column “{chosen}”. The columns are {quoted(list(map(str, columns)), 20)}.")
    return chosen or next((name for name in usual if name in columns), None)


def _label(value: Any, row: int, classes: Sequence[str]) -> int | str | None:
    value = as_array(value).tolist() if hasattr(value, "__array__") else value
    if isinstance(value, list) and len(value) == 1:  # of a column vector
        return _label(value[0], row, classes)
    if isinstance(value, str | bytes):
        name = tidy(value.decode(errors="replace") if isinstance(value, bytes) else value)
        return None if name in NO_LABEL and name not in classes else name
    if value is None or value is getattr(sys.modules.get("pandas"), "NA", None) or value != value:
        return None
    if not isinstance(value, int | float) or value % 1:
        raise UserError(f"The label in row {row} is {value!r:.40}. A label is one whole number or string.")
    if classes and value >= len(classes):
        raise UserError(f"The label in row {row} is {value}, but the data set names only {len(classes)} classes.")
    return None if value < 0 else classes[int(value)] if classes else int(value)
