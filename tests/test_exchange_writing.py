"""Exports: what they hold, that they import back unchanged, and where they refuse to go."""

import csv
import json
import random
import unicodedata
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

from sslcore.data.arrays import from_arrays
from sslcore.data.dataset import Dataset
from sslcore.data.folders import read_folder
from sslcore.data.formats.matching import FileLabels, read_labels
from sslcore.data.formats.writers import FORMATS, LabelRecord, as_download, download_name, write_labels
from sslcore.data.vocabulary import GUESSES_FOLDER
from sslcore.errors import UserError

CLASSES = [
    "NA", "None", "007", "a/b", "a\\b", "=1+1", "'=1+1", "-1", "@eaDir", "../x", "..", "unlabeled", "train",
    GUESSES_FOLDER, "crème", "the\u0301", "猫", "cat", "Cat", "CAT", "a%2Fb", "100%", "CON", "label", "0",
    '<b> & "c"', "a,b;c\td", "two\nlines", "bell\x07", "cat (model guess)", "c.jpg",
]  # fmt: skip
PATHS = [
    "a.jpg", "a.png", "a.jpg.png", "cat/a.jpg", "cat/cat/a.jpg", "cat/b.jpg", "day 1/a.jpg", "test/x/a.jpg",
    "=sum.jpg", "'-1.jpg", " lead.jpg", "cafe\u0301.jpg", "a%20b.jpg", "a b.jpg", "x,y;z.jpg", "<&>#?.jpg",
    "back\\slash.jpg", f"{GUESSES_FOLDER}/cat/c.jpg", "unlabeled/c.jpg",
]  # fmt: skip
OUTS = [(name, download_name(name, "out")) for name in FORMATS]
OUTS += [(name, "out") for name in FORMATS] + [("label-studio", "out.json"), ("cvat", "out.xml")]
PICKS = [LabelRecord(0, "cat", "model", 0.5, 1, "=torn"), LabelRecord(1, None, "model", None, 2, "far from any label")]


def folder_of(paths: list[str], home: Path) -> Dataset:
    pixels = np.random.default_rng(0).integers(0, 255, (len(paths), 6, 8, 3), dtype=np.uint8)
    for path, image in zip(paths, pixels, strict=True):
        (home / "photos" / path).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(home / "photos" / path)
    return read_folder(home / "photos", home / "cache").relabelled([None] * len(paths))


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    return folder_of(PATHS, tmp_path_factory.mktemp("awkward"))


@pytest.fixture
def photos(tmp_path):
    return folder_of(["a.jpg", "cat/b.jpg", "day 1/c.jpg"], tmp_path)


@pytest.fixture(scope="module")
def array():
    return from_arrays({"images": np.random.default_rng(0).integers(0, 255, (len(CLASSES), 6, 8), np.uint8)})


def nfc(text: str) -> str:
    return unicodedata.normalize("NFC", text)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("format", "name"), OUTS)
def test_any_mix_of_labels_and_guesses_imports_back(awkward, tmp_path, format, name, seed):
    chance = random.Random(seed)
    classes = CLASSES if seed else ["cat"]
    records, people, guesses = [], {}, 0
    for row in chance.sample(range(len(awkward)), len(awkward)):
        if chance.random() < 0.7:
            records.append(LabelRecord(row, label := chance.choice(classes), "human"))
            people[row] = nfc(label)
        else:
            guess = chance.choice([None, chance.choice(classes)])
            records.append(LabelRecord(row, guess, "model", chance.random(), row if seed == 1 else None))
            guesses += guess is not None
    write_labels(format, awkward, records, tmp_path / name)
    assert read_labels(tmp_path / name, awkward) == FileLabels(people, {}, [], guesses)


@pytest.mark.parametrize(("format", "name"), OUTS)
def test_every_class_name_imports_back_for_an_array(array, tmp_path, format, name):
    write_labels(format, array, [LabelRecord(*pair, "human") for pair in enumerate(CLASSES)], tmp_path / name)
    assert read_labels(tmp_path / name, array) == FileLabels(dict(enumerate(map(nfc, CLASSES))), {}, [], 0)


@pytest.mark.parametrize("format", FORMATS)
def test_a_download_of_one_class_imports_back(photos, tmp_path, format):
    file = tmp_path / download_name(format, "labels")
    file.write_bytes(as_download(format, photos, [LabelRecord(2, "cat", "human")]))
    assert read_labels(file, photos).labels == {2: "cat"}


def test_csv_of_labels_has_three_columns_and_no_formula(photos):
    written = as_download("csv", photos, [LabelRecord(0, "=1+1", "human"), LabelRecord(1, "007", "human")])
    assert written == b"path,label,source\r\na.jpg,'=1+1,human\r\ncat/b.jpg,007,human\r\n"


def typed_into(file: Path, line: int, label: str) -> None:
    rows = list(csv.reader(file.read_text().splitlines()))
    rows[line - 1][1] = label
    file.write_text("\n".join(";".join(row) for row in rows))


def test_picks_filled_in_by_a_person(photos, tmp_path):
    write_labels("csv", photos, PICKS, file := tmp_path / "picks.csv")
    assert file.read_text().splitlines()[1] == "a.jpg,,,cat,0.5,1,'=torn"
    typed_into(file, 3, "dog")
    assert read_labels(file, photos) == FileLabels({1: "dog"}, {}, [], 1)


def test_an_edited_prediction_is_reported(photos, tmp_path):
    write_labels("csv", photos, [LabelRecord(0, "cat", "model", np.float32(0.9))], file := tmp_path / "out.csv")
    typed_into(file, 2, "dog")
    found = read_labels(file, photos)
    assert not found.labels and "set the source to human" in found.problems[0].reason


def test_a_guess_stays_a_guess_after_cvat_forgets_its_source(photos, tmp_path):
    records = [LabelRecord(2, "cat", "model"), LabelRecord(1, "dog", "model"), LabelRecord(0, "cat", "human")]
    write_labels("cvat", photos, records, file := tmp_path / "out.xml")
    images = [tuple(image.attrib.values()) for image in ElementTree.parse(file).iterfind("image")]
    assert images == [(str(row), path, "8", "6") for row, path in enumerate(photos.paths)]
    checked = file.read_text().replace('"auto"', '"file"').replace('"dog (model guess)"', '"dog"')
    file.write_text(checked)
    assert read_labels(file, photos) == FileLabels({0: "cat", 1: "dog"}, {}, [], 1)


def test_label_studio_tasks_and_config(photos, tmp_path):
    write_labels("label-studio", photos, [*PICKS, LabelRecord(2, "a & b", "human")], tmp_path / "tasks.json")
    guessed, blank, labelled = json.loads((tmp_path / "tasks.json").read_text())
    assert guessed["predictions"][0]["score"] == 0.5 and "annotations" not in guessed
    assert list(blank) == ["data"] and blank["data"]["pick_rank"] == 2
    assert labelled["data"]["image"] == "/data/local-files/?d=photos/day%201/c.jpg"
    config = ElementTree.parse(tmp_path / "tasks.config.xml")
    assert [choice.get("value") for choice in config.iter("Choice")] == ["a & b", "cat"]


def test_fiftyone_marks_guesses_and_leaves_open_picks_null(photos, tmp_path):
    write_labels("fiftyone", photos, PICKS, tmp_path / "out")
    attributes = {"source": "model", "source_path": "a.jpg", "pick_rank": 1, "reason": "=torn"}
    samples = {"a": {"label": 0, "confidence": 0.5, "attributes": attributes}, "cat/b": None}
    assert json.loads((tmp_path / "out/labels.json").read_text()) == {"classes": ["cat"], "labels": samples}


def test_folders_open_as_data_with_peoples_labels_only(photos, tmp_path):
    records = [LabelRecord(0, "dog", "human"), LabelRecord(1, "cat", "human"), LabelRecord(2, "dog", "model", 0.9)]
    write_labels("folders", photos, records, out := tmp_path / "out")
    opened = read_folder(out, tmp_path / "cache")
    assert dict(zip(opened.paths, opened.label_names(), strict=True)) == {
        "dog/a.jpg": "dog",
        "cat/b.jpg": "cat",
        f"{GUESSES_FOLDER}/dog/day 1/c.jpg": None,
    }
    assert (out / "dog/a.jpg").read_bytes() == (photos.root / "a.jpg").read_bytes()

    (out / GUESSES_FOLDER / "dog/day 1/c.jpg").rename(out / "cat/c.jpg")
    assert read_labels(out, photos).labels == {0: "dog", 1: "cat", 2: "cat"}


def test_every_class_gets_a_folder_of_its_own(array, tmp_path):
    write_labels("folders", array, [LabelRecord(*pair, "human") for pair in enumerate(CLASSES)], tmp_path / "out")
    assert len({folder.name.casefold() for folder in (tmp_path / "out").iterdir()}) == len(CLASSES)
    assert len(read_folder(tmp_path / "out", tmp_path / "cache").classes) == len(CLASSES)


@pytest.mark.parametrize(
    ("format", "out", "cause"),
    [
        ("csv", "photos/a.jpg", "already exists"),
        ("folders", "photos/sorted", "inside the data"),
        ("csv", "out.xlsx", "End the name in .csv"),
        ("fiftyone", "out.json", "or name a folder"),
        ("coco", "out", "no format 'coco'"),
    ],
)
def test_refusals_write_nothing(photos, tmp_path, format, out, cause):
    before = set(tmp_path.rglob("*"))
    with pytest.raises(UserError, match=cause):
        write_labels(format, photos, PICKS, tmp_path / out)
    assert set(tmp_path.rglob("*")) == before


def test_a_csv_may_go_inside_the_data(photos):
    write_labels("csv", photos, [LabelRecord(0, "cat", "human")], photos.root / "labels.csv")
    assert read_labels(photos.root / "labels.csv", photos).labels == {0: "cat"}


def test_a_failed_export_leaves_nothing(photos, tmp_path):
    with pytest.raises(UserError, match=r"gone\.jpg"):
        write_labels("folders", replace(photos, paths=["a.jpg", "gone.jpg"]), PICKS, tmp_path / "new" / "out")
    assert not any((tmp_path / "new").iterdir())


def test_vectors_export_as_csv_only():
    vectors = from_arrays({"embeddings": np.eye(3)})
    assert as_download("csv", vectors, [LabelRecord(2, "x", "human")]).endswith(b"2,x,human\r\n")
    with pytest.raises(UserError, match="needs images"):
        as_download("folders", vectors, PICKS)
