"""Each export, read by its own tool, and that tool's export, read by sslcore.

The tools pin their own versions of common libraries, so each reader runs in a Python that has only its tool. That is
why this file imports nothing but the standard library at its top.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import parse_qs, unquote, urlsplit

QUIET = {"FIFTYONE_DO_NOT_TRACK": "true", "HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}
CVAT_GUESS = " (model guess)"
WIDTH, HEIGHT = 24, 16


class Sample(NamedTuple):
    label: str | None = None  # a person's
    guess: str | None = None


SAMPLES = {
    "NA.png": Sample("NA"),
    "007.png": Sample("007"),
    "day 1/two words.png": Sample("two words"),
    "day 2/two words.png": Sample("a/b"),
    "été/crème brûlée.png": Sample("crème brûlée"),
    "my test/50% & more.v2.png": Sample("bark & <twig>"),
    "guessed.png": Sample(guess="007"),
    "day 1/guessed.png": Sample(guess="a/b"),
    "open.png": Sample(),
}
PATHS = list(SAMPLES)
Metrics = list[tuple[str, Sample]]


def shade_of(path: str) -> int:
    return 20 * (1 + PATHS.index(path))


def recognise(pixels: Any) -> str:
    """The path of the image that a tool loaded, told by its pixels rather than by what the tool calls it."""
    import numpy as np

    pixels = np.asarray(pixels)
    assert pixels.shape[:2] == (HEIGHT, WIDTH), pixels.shape
    return next(path for path in PATHS if shade_of(path) == pixels.flat[0])


def recognise_file(file: str | Path) -> str:
    from PIL import Image

    with Image.open(file) as image:
        return recognise(image)


def marked(label: str | None, is_guess: bool) -> Sample:
    return Sample(guess=label) if is_guess else Sample(label)


# Each reader returns what its tool sees in `export`, and leaves the tool's own exports in `out`.


def read_csv(export: Path, out: Path) -> Metrics:
    import pandas

    table = pandas.read_csv(export, dtype=str, keep_default_na=False)
    table.to_csv(out / "pandas.csv", index=False)
    return [(row.path, marked(row.label or None, row.source == "model")) for row in table.itertuples()]


def read_folders(export: Path, out: Path) -> Metrics:
    import datumaro

    reading = []
    # Guesses are class folders one level down, which a reader of the whole export must not take for labels.
    for folder, is_guess in ((export, False), (export / "_model_guesses", True)):
        dataset = datumaro.Dataset.import_from(str(folder), "imagenet")
        classes = dataset.categories()[datumaro.AnnotationType.label]
        for item in dataset:
            top = Path(classes[item.annotations[0].label].name).parts[0]  # it names a class by the whole path
            if top != "_model_guesses":
                label = None if top == "unlabeled" else unquote(top)
                reading.append((recognise(item.media.data), marked(label, is_guess)))
    return reading


def read_label_studio(export: Path, out: Path) -> Metrics:
    from label_studio_sdk.converter import Converter
    from label_studio_sdk.label_interface import LabelInterface

    def choice(answers: list[dict[str, Any]]) -> str | None:
        return answers[0]["result"][0]["value"]["choices"][0] if answers else None

    config = (export / "config.xml").read_text(encoding="utf-8")
    (interface := LabelInterface(config)).validate()
    tasks, reading = json.loads((export / "tasks.json").read_bytes()), []
    for number, task in enumerate(tasks, 1):
        annotations, predictions = task.setdefault("annotations", []), task.setdefault("predictions", [])
        assert interface.validate_task({"data": task["data"]}), task
        assert all(map(interface.validate_annotation, annotations)), task
        assert all(map(interface.validate_prediction, predictions)), task
        (served,) = parse_qs(urlsplit(task["data"]["image"]).query)["d"]
        reading.append((recognise_file(export.parent / served), Sample(choice(annotations), choice(predictions))))
        task["id"] = number  # as the server would

    (stored := out.with_name("stored.json")).write_text(json.dumps(tasks))
    for format in ("JSON", "JSON_MIN", "CSV"):
        converter = Converter(config, str(out), download_resources=False)
        converter.convert(str(stored), str(out / format), format, is_dir=False)
    return reading


def read_cvat(export: Path, out: Path) -> Metrics:
    import datumaro

    dataset = datumaro.Dataset.import_from(str(export), "cvat")
    classes, reading = dataset.categories()[datumaro.AnnotationType.label], []
    for item in dataset:
        assert tuple(item.media.size) == (HEIGHT, WIDTH) and len(item.annotations) <= 1, item
        name = classes[item.annotations[0].label].name if item.annotations else ""
        sample = marked(name.removesuffix(CVAT_GUESS) or None, name.endswith(CVAT_GUESS))
        reading.append((recognise(item.media.data), sample))
    dataset.export(str(out / "cvat"), "cvat", save_media=True)
    return reading


def read_fiftyone(export: Path, out: Path) -> Metrics:
    import fiftyone

    kind = fiftyone.types.FiftyOneImageClassificationDataset
    dataset, reading = fiftyone.Dataset.from_dir(str(export), kind, label_field="label"), []
    for sample in dataset:
        label = sample.label
        is_guess = bool(label) and label.get_attribute_value("source") == "model"
        assert not is_guess or label.confidence == 0.75, label
        reading.append((recognise_file(sample.filepath), marked(label and label.label, is_guess)))
    dataset.export(str(out / "fiftyone"), kind, include_attributes=True, rel_dir=str(export / "data"))
    return reading


def read_imagefolder(export: Path, out: Path) -> Metrics:
    import datasets

    splits = datasets.load_dataset("imagefolder", data_dir=str(export), cache_dir=str(out.with_name("cache")))
    assert list(splits) == ["train"], splits
    reading = []
    for row in splits["train"]:
        assert recognise(row["image"]) == row["source_path"], row
        reading.append((row["source_path"], marked(row["label"], row["source"] == "model")))
    splits["train"].remove_columns("image").to_json(out / "datasets.jsonl")

    # As push_to_hub would write people's labels: images inside the file, and classes as numbers.
    labelled = splits["train"].filter(lambda source: source == "human", input_columns="source")
    numbered = labelled.class_encode_column("label").with_format("arrow")
    numbered.map(datasets.table.embed_table_storage, batched=True).to_parquet(out / "train.parquet")
    return reading


class Check(NamedTuple):
    tool: str  # its name on PyPI
    read: Callable[[Path, Path], Metrics]


CHECKS = {
    "csv": Check("pandas", read_csv),
    "folders": Check("datumaro", read_folders),
    "label-studio": Check("label-studio-sdk", read_label_studio),
    "cvat": Check("datumaro", read_cvat),
    "fiftyone": Check("fiftyone", read_fiftyone),
    "imagefolder": Check("datasets", read_imagefolder),
}


def read_with_tool(format: str, export: str, out: str) -> None:
    """Runs in the tool's Python."""
    tool, read = CHECKS[format]
    reading = read(Path(export), Path(out))
    assert len(reading) == len(SAMPLES) and dict(reading) == SAMPLES, reading
    print(f"\n{tool} {version(tool)}")


def check(format: str, python: Path, folder: Path) -> str:
    from PIL import Image

    import sslcore
    from sslcore.data.formats.entries import HUMAN, MODEL, LabelRecord
    from sslcore.data.formats.matching import read_labels
    from sslcore.data.formats.writers import write_labels

    for path in PATHS:
        (file := folder / "images" / path).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (WIDTH, HEIGHT), (shade_of(path),) * 3).save(file)
    data = sslcore.open_data(folder / "images", workspace=folder / "workspace", folder_classes=False).data
    records = [
        LabelRecord(row, label, HUMAN) if label else LabelRecord(row, guess, MODEL, 0.75 if guess else None)
        for row, (label, guess) in enumerate(map(SAMPLES.__getitem__, data.paths))
    ]
    export, out = folder / ("export.csv" if format == "csv" else "export"), folder / "out"
    write_labels(format, data, records, export)
    out.mkdir()

    code = "import sys; from benchmarks.read_back import read_with_tool; read_with_tool(*sys.argv[1:])"
    command, root = [python, "-c", code, format, export, out], Path(__file__).parent.parent
    result = subprocess.run(command, cwd=root, env=os.environ | QUIET, capture_output=True, text=True, timeout=600)
    assert result.returncode == 0, result.stderr[-3000:]

    expected = {path: label for path, (label, _) in SAMPLES.items() if label}
    for written in sorted(out.iterdir()):
        if written.suffix == ".parquet":
            opened = sslcore.open_data(written, workspace=folder / "workspace").data
            labels = {recognise(opened.picture(row)): name for row, name in enumerate(opened.label_names())}
        else:
            found = read_labels(written, data)
            assert not found.problems, (written.name, found.problems)
            labels = {data.paths[row]: name for row, name in found.labels.items()}
        assert labels == expected, (written.name, labels)
    returned = ", ".join(sorted(written.name for written in out.iterdir())) or "nothing"
    return f"read by {result.stdout.splitlines()[-1]}; came back: {returned}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("environments", type=Path, help="holds a virtual environment named after each tool")
    parser.add_argument("--format", action="append", choices=CHECKS, help="by default, all of them")
    arguments = parser.parse_args()
    failures = 0
    for format in arguments.format or CHECKS:
        environment = arguments.environments.absolute() / CHECKS[format].tool
        python = environment / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
        with tempfile.TemporaryDirectory() as folder:
            try:
                print(f"{format}: {check(format, python if python.exists() else Path(sys.executable), Path(folder))}")
            except Exception as error:
                failures += 1
                print(f"{format}: FAILED: {error}")
    sys.exit(failures)


if __name__ == "__main__":
    main()
