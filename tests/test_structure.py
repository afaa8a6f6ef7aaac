"""Classes and splits from the paths of images, as people lay them out."""

import random
from collections import Counter

import numpy as np
import pytest
from PIL import Image, ImageDraw

import sslcore
from sslcore.data.options import INFERRED, LITERAL, ReadOptions
from sslcore.data.structure import find_structure
from sslcore.errors import UserError
from sslcore.testing.toy_data import tinted
from tests.support import write_images


def files_in(folders, each=3):
    return [f"{folder}/{number}.jpg".lstrip("/") for folder in folders for number in range(each)]


def meanings(folders, options=INFERRED):
    """Each folder as "class", "class:part" or ":part"."""
    found = find_structure(files_in(folders), options)
    pairs = zip(found.names[::3], found.parts[::3], strict=True)
    return [(name or "") + ("" if part == "train" else f":{part}") for name, part in pairs], found.account.doubt


PLAIN = {
    "class folders": {"moss": "moss", "fern": "fern", "": "", "unlabeled/day1": ""},
    "a first class beside unsorted images": {"moss": "moss", "": ""},
    "a wrapper": {"plants/moss": "moss", "plants/fern": "fern"},
    "wrappers and a cover": {"a/b/moss": "moss", "a/b/fern": "fern", "": ""},
    "a wrapper of unsorted images": {"holiday": ""},
    "numbered image folders": {"images_001/images": "", "images_002/images": ""},
    "doubled classes": {"moss/moss": "moss", "fern/fern": "fern"},
    "images inside classes": {"moss/images": "moss", "fern/Images": "fern"},
    "photos as a class": {"photos": "photos", "paintings": "paintings"},
    "a repository": {"data/moss": "moss", "data/fern": "fern", "docs": ""},
    "labelled and not": {"labeled/moss": "moss", "labeled/fern": "fern", "unlabeled": ""},
    "splits with suffixes": {
        "Training_set/a": "a", "Training_set/b": "b", "test set/a": "a:test", "ValData/b": "b:val",
    },
    "splits with years": {"train2017/a": "a", "train2017/b": "b", "val2017/a": "a:val"},
    "doubled splits with a prefix": {
        "seg_train/seg_train/sea": "sea", "seg_train/seg_train/ice": "ice", "seg_test/seg_test/sea": "sea:test",
        "seg_pred/seg_pred": "",
    },
    "a wrapper inside one split": {"train/train/a": "a", "train/train/b": "b", "test/a": "a:test"},
    "splits inside a wrapper": {"x/train/a": "a", "x/train/b": "b", "x/test/b": "b:test", "docs": ""},
    "splits inside classes": {"a/train": "a", "a/test": "a:test", "b/train": "b", "b/test": "b:test"},
    "a dummy test class": {"train/a": "a", "train/b": "b", "test/unknown": ":test", "val/images": ":val"},
    "a doubled test folder": {"train/a": "a", "train/b": "b", "test1/test1": ":test"},
    "only good parts to train on": {"train/good": "good", "test/good": "good:test", "test/bent": "bent:test"},
    "more training images": {"train/a": "a", "train/b": "b", "extra/a": "a", "to_predict": ""},
    "a test folder among classes": {"a": "a", "b": "b", "test/a": "a:test"},
    "a test folder by itself": {"test/a": "a", "test/b": "b"},
    "unsorted splits": {"train": "", "test1": ":test"},
    "split and class in one name": {"trainA": "A", "trainB": "B", "testA": "A:test", "testB": "B:test"},
    "or the other way round": {"cat_train": "cat", "dog_train": "dog", "cat_test": "cat:test", "dog_test": "dog:test"},
    "classes that repeat their split": {
        "train/train_a": "a", "train/train_b": "b", "test/test_a": "a:test", "test/test_b": "b:test",
    },
    "two test sets": {"Training/a": "a", "Training/b": "b", "PublicTest/a": "a:test", "PrivateTest/b": "b:test"},
    "pools beside classes": {"a": "a", "b": "b", "Unlabeled images": "", "to_label": "", "test_images": ":test"},
    "labelled images and the rest": {"labeled_images/a": "a", "labeled_images/b": "b", "unlabeled_images": ""},
    "one class to train on and another to test": {"train/good": "good", "test/bent": "bent:test"},
    "a download that holds itself again": {"a": "a", "b": "b", "cells/a": "a", "cells/b": "b"},
    "also inside its wrapper": {"x/a": "a", "x/b": "b", "x/x/a": "a", "x/x/b": "b"},
    "thumbnails inside classes": {"a": "a", "a/thumbs": "a", "b": "b", "b/thumbs": "b"},
    "words as classes": {"bus": "bus", "car": "car", "train": "train", "test": "test"},
    "a train is a vehicle": {"bus": "bus", "car": "car", "train": "train"},
    "also within splits": {"train/bus": "bus", "train/train": "train", "test/train": "train:test"},
    "also above image folders": {"bus/images": "bus", "train/images": "train"},
    "valid is a verdict": {"valid": "valid", "invalid": "invalid"},
    "test is a condition": {"control": "control", "test": "test"},
    "kinds of test": {"covid_test": "covid_test", "eye_test": "eye_test"},
    "letter case": {
        "train/Moss": "Moss", "train/Tree fern": "Tree fern",
        "test/moss": "Moss:test", "test/tree_fern": "Tree fern:test",
    },
    "an alphabet": {"a": "a", "A": "A"},
    "exported spellings": {"Tit": "Tit", "tit%20": "tit", "a%2Fb": "a/b"},
    "sessions inside classes": {"moss/day1": "moss", "moss/day2": "moss", "fern/2024-05-01": "fern"},
    "one deeper folder": {"moss": "moss", "fern": "fern", "fern/blurred": "fern"},
    "a camera card": {"DCIM/100CANON": "", "DCIM/101CANON": ""},
    "product codes": {"100A1234": "100A1234", "200B5678": "200B5678"},
}  # fmt: skip


@pytest.mark.parametrize("layout", PLAIN)
def test_a_layout_with_one_sensible_reading_is_read_unasked(layout):
    assert meanings(PLAIN[layout]) == (list(PLAIN[layout].values()), "")


UNCLEAR = {
    "nested": {"birds/wren": "birds", "birds/robin": "birds", "mammals/fox": "mammals"},
    "nested under splits": {"train/a/x": "a", "train/a/y": "a", "train/b/z": "b", "test/a/x": "a:test"},
    "classes inside sites": {"site1/moss": "moss", "site1/fern": "fern", "site2/moss": "moss"},
    "days": {"day1": "day1", "day 2": "day 2"},
    "dates": {"2024-05-01": "2024-05-01", "2024-05-02 beach": "2024-05-02 beach"},
    "parts of a download": {"skin_images_part_1": "skin_images_part_1", "skin_images_part_2": "skin_images_part_2"},
    "phone exports": {"Photos from 2021": "Photos from 2021", "202305__": "202305__"},
    "verdicts inside patients": {f"patient{n}/{'ab'[n % 2]}": "ab"[n % 2] for n in range(6)},
    "cards": {"north/DCIM/100EK113": "", "south/DCIM/100EK113": "", "south/DCIM/101EK113": ""},
    "cards without DCIM": {"north/100RECNX": "", "south/100RECNX": ""},
}


@pytest.mark.parametrize("layout", UNCLEAR)
def test_a_layout_with_two_readings_raises_a_doubt(layout):
    found, doubt = meanings(UNCLEAR[layout])
    assert found == list(UNCLEAR[layout].values()) and doubt


def test_a_class_level_settles_it():
    folders = ["all/birds/wren", "all/birds/robin", "all/birds", "all/mammals/fox", "all/fish"]
    assert meanings(folders, ReadOptions(class_level=1)) == (["birds", "birds", "birds", "mammals", "fish"], "")
    assert meanings(folders, ReadOptions(class_level=2)) == (["wren", "robin", "", "fox", "fish"], "")
    with pytest.raises(UserError, match="deepest is level 3"):
        meanings(folders, ReadOptions(class_level=4))
    assert meanings(["holiday"], ReadOptions(class_level=1))[0] == ["holiday"]


def test_the_literal_reading_takes_first_level_folders_as_they_are():
    assert meanings(["plants/moss", "Plants/fern", "test_set/a"], LITERAL) == (["plants", "Plants", "test_set"], "")
    assert meanings(["train/a", "val/images"], LITERAL) == (["a", "images:val"], "")


@pytest.mark.parametrize("pattern", ["{}.{}.jpg", "{}_{:03}.png", "{} ({}).jpg", "{}{}.jpg", "{1}-{0}.jpg"])
def test_labels_in_file_names(pattern):
    names = ["tree_fern", "moss"] * 3
    files = [pattern.format(name, number) for number, name in enumerate(names)]
    split = find_structure([*(f"train/{file}" for file in files), "test1/7.jpg"], INFERRED)
    assert split.names == [*names, None] and split.account.doubt
    loose = find_structure(files, INFERRED)
    assert not any(loose.names) and "“moss”" in loose.account.doubt
    assert find_structure(files, ReadOptions(class_level="name")).names == names


@pytest.mark.parametrize(
    "prefixes", [("IMG_", "DSC"), ("train_", "val_"), ("Screenshot 2024-", "PXL_2024"), ("a3f", "b7c1e")]
)
def test_what_cameras_call_files_is_no_label(prefixes):
    found = find_structure([f"{prefix}{number}.jpg" for prefix in prefixes for number in range(9)], INFERRED)
    assert not any(found.names) and not found.account.doubt


@pytest.mark.parametrize("seed", range(30))
def test_packaging_never_changes_classes_or_splits(seed):
    dice = random.Random(seed)
    classes = dice.sample(["moss", "Fern", "007", "n0144", "sea grass", "über", "photos", "bus"], dice.randint(2, 5))
    spellings = dice.choice(
        [("train", "test"), ("Training", "Testing"), ("x_train", "x_test"), ("train_images", "test1")]
    )
    wrapper, inner = dice.choice(["", "set/", "a/archive/"]), dice.choice(["", "/images", "/{}"])
    expected = {}
    for folder, part in zip(spellings, ("", ":test"), strict=True):
        doubled = dice.choice([folder, f"{folder}/{folder}"])
        expected |= {f"{wrapper}{doubled}/{name}{inner.format(name)}": name + part for name in classes}
    folders = dice.sample(list(expected), len(expected))
    assert meanings(folders) == ([expected[folder] for folder in folders], "")


def photo(seed):
    return Image.fromarray(tinted(1, seed % 3, side=8, seed=seed)[0]).resize((48, 48), Image.Resampling.BICUBIC)


def mask(seed):
    ImageDraw.Draw(image := Image.new("L", (48, 48))).ellipse((seed, 5, seed + 20, 30), 255)
    return image


@pytest.mark.parametrize(
    "image_path, mask_path",
    [
        ("{c}/{n}.jpg", "{c}/{n}_mask.png"),
        ("{c}/{c} ({n}).png", "{c}/{c} ({n})_mask_1.png"),
        ("{c}/img_{n}.png", "{c}/mask_{n}.jpg"),
        ("{c}/{n}.jpg", "{c}/{n}.png"),
        ("{c}/{n}.jpg", "{c}/{n}_anno.bmp"),
        ("{c}/images/{n}.png", "{c}/masks/{n}.png"),
        ("{c}/{n}.jpg", "ManualMask/{c}/{n}.png"),
        ("images/{c}/{n}.jpg", "ground_truth/{c}/{n}.png"),
        ("JPEGImages/{c}/{n}.jpg", "SegmentationClass/{c}/{n}.png"),
    ],
)
def test_masks_are_left_out_and_listed(tmp_path, image_path, mask_path):
    for number in range(8):
        for pattern, draw in ((image_path, photo), (mask_path, mask)):
            file = tmp_path / "set" / pattern.format(c=("sound", "cracked")[number % 2], n=number)
            file.parent.mkdir(parents=True, exist_ok=True)
            draw(number).save(file)
    report = sslcore.inspect(tmp_path / "set")
    assert report["classes"] == {"cracked": 4, "sound": 4} and "masks are left out: 8" in report["notices"][0]
    assert Counter(each["reason"].split(",")[0] for each in report["skipped"]) == {"a segmentation mask": 8}


@pytest.mark.parametrize("draw", [photo, mask])
def test_a_class_may_be_called_mask(tmp_path, draw):
    for number in range(8):
        (folder := tmp_path / "set" / ("with_mask", "bare")[number % 2]).mkdir(parents=True, exist_ok=True)
        draw(number).save(folder / f"{number // 2}.png")
    assert sslcore.inspect(tmp_path / "set")["classes"] == {"bare": 4, "with_mask": 4}


def test_files_that_cannot_be_used_are_named(tmp_path):
    write_images(tmp_path / "set/moss", tinted(2, 0))
    write_images(tmp_path / "set/fern", tinted(2, 1))
    (tmp_path / "set/fern/0.png").rename(tmp_path / "set/fern/download")
    for name in ("otter/clip.MP4", "moss/scan.nii.gz", "moss/README", "more.zip"):
        (tmp_path / "set" / name).parent.mkdir(exist_ok=True)
        (tmp_path / "set" / name).write_bytes(bytes(200))
    report = sslcore.inspect(tmp_path / "set")
    assert report["classes"] == {"fern": 2, "moss": 2}
    assert [each["path"] for each in report["skipped"]] == ["moss/scan.nii.gz", "otter/clip.MP4"]
    assert all(word in " ".join(report["notices"]) for word in ("Videos", "could be used: otter", "more.zip"))


def test_a_class_that_only_the_test_set_has_is_pointed_out(tmp_path):
    for number, folder in enumerate(["train/cats", "train/dogs", "test/cat", "test/dogs"]):
        write_images(tmp_path / "set" / folder, tinted(2, 0, seed=number))
    (notice,) = sslcore.inspect(tmp_path / "set")["notices"]
    assert "test set only" in notice and "“cat”" in notice


@pytest.mark.parametrize("part", ["valid", "validation", "testing"])
@pytest.mark.parametrize("pattern", [("x_{}", "y_{}"), ("{}_image", "{}_label"), ("X{}", "Y{}")])
def test_arrays_under_other_names(tmp_path, part, pattern):
    images, labels = tinted(9, 0), np.arange(9) % 2
    arrays = {"ids": np.arange(9)}
    for name, rows in (("train", slice(6)), (part, slice(6, 9))):
        arrays |= {pattern[0].format(name): images[rows], pattern[1].format(name): labels[rows]}
    np.savez(tmp_path / "a.npz", **arrays)
    report = sslcore.inspect(tmp_path / "a.npz")
    assert (report["classes"], report["test"]) == ({"0": 5, "1": 4}, 3)
    assert "not used: ids" in report["notices"][0]
