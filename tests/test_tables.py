"""How the columns, cells and names of a label table are understood."""

import csv
import json
import random
import re
from dataclasses import replace
from pathlib import Path

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from sslcore.data.dataset import Dataset
from sslcore.data.formats.entries import MissingColumn, UnclearColumn
from sslcore.data.formats.matching import FileLabels, read_labels
from sslcore.data.options import ReadOptions
from sslcore.data.vocabulary import part_named
from sslcore.errors import UserError
from tests.test_exchange_reading import ARRAY, dataset


def photos(*paths: str, root: Path = Path("/srv/photos")) -> Dataset:
    return replace(dataset(list(paths), root), parts=[part_named(path.split("/")[0]) or "train" for path in paths])


LETTERS = photos(*(f"{letter}.jpg" for letter in "abcdef"))
NUMBERS = photos(*(f"{number}.jpg" for number in range(8)))
SPLIT = photos("train/0.jpg", "train/1.jpg", "train/2.jpg", "test/0.jpg", "test/1.jpg")
CARDS = photos("s1/DCIM/I0.JPG", "s1/DCIM/I1.JPG", "s2/DCIM/I0.JPG")
XYX = {0: "x", 1: "y", 2: "x"}


@pytest.fixture
def read(tmp_path):
    def read(content: object, data: Dataset = LETTERS, name: str = "", **options: str) -> FileLabels:
        file = tmp_path / (name or ("labels.csv" if isinstance(content, str) else "labels.json"))
        file.parent.mkdir(exist_ok=True)
        file.write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")
        return read_labels(file, data, ReadOptions(**options))

    return read


def column(*cells: str, heading: str = "label") -> str:
    return f"image,{heading}\n" + "".join(f'{name},"{cell}"\n' for name, cell in zip("abcdef", cells, strict=False))


def notices(found: FileLabels) -> str:
    return " ".join(found.account.notices)


@pytest.mark.parametrize(
    "table",
    [
        "id,img_file,label\n0,3.jpg,x\n1,5.jpg,y\n",
        ",id,label\n0,3,x\n1,5,y\n",
        "Unnamed: 0,sample,label\n0,3,x\n1,5,y\n",
        ",image_id,label\n0,3,x\n1,3,x\n2,5,y\n",
        "age,id,label\n1,3,x\n2,5,y\n",
        "patient_id,image_id,label\n1,3,x\n2,5,y\n",
        "id,url,label\n3,http://example.org/p.jpg,x\n5,http://example.org/q.jpg,y\n",
        "path,new_name,label\nold.jpg,3.jpg,x\n7.jpg,5.jpg,y\n",
        "image,mask,label\n3.jpg,4.jpg,x\n5.jpg,6.jpg,y\n",
        ",0\n3,x\n5,y\n",
        "0,1\n3.jpg,x\n5.jpg,y\n",
        "id,label\n003,x\n5.0,y\n",
        "source,label\n3.jpg,x\n5.jpg,y\n",
    ],
)
def test_the_path_column_is_the_one_that_matches(read, table):
    assert read(table, NUMBERS) == FileLabels({3: "x", 5: "y"}, {}, [], 0)


@pytest.mark.parametrize(
    ("table", "option", "candidates"),
    [
        ("left,right,label\n1.jpg,2.jpg,x\n3.jpg,4.jpg,y\n", "path_column", ["left", "right"]),
        ("id,image_id,label\n0,1,x\n1,2,y\n", "path_column", ["image_id", "id"]),
        ("id,image_id,label\n0,4,x\n1,4,x\n2,5,y\n3,5,y\n", "path_column", ["id", "image_id"]),
        ("path,taken\n1.jpg,2024-01-02\n2.jpg,2024-01-02\n", "label_column", ["taken"]),
        ("id,scan,label\n0,4,x\n1,2,y\n", "path_column", ["id", "scan"]),
        ("id,file,label\n0,1.png,x\n1,2.png,y\n", "path_column", ["id", "file"]),
        ("plot_id,image,dx,site\nA,1,x,n\nA,2,y,n\nB,3,x,n\n", "label_column", ["dx", "plot_id", "site"]),
        ("path,label,label\n1.jpg,x,y\n", "label_column", ["label", "label (2)"]),
        ("1.jpg,red,round\n", "label_column", ["2", "3"]),
        ("path,text\n1.jpg,a cat\n2.jpg,a dog\n", "label_column", ["text"]),
        ("path,ph\n1.jpg,6.5\n2.jpg,7.25\n", "label_column", ["ph"]),
        ("path,target\n1.jpg,0.5\n2.jpg,0.25\n3.jpg,0.1\n4.jpg,0.7\n", "label_column", ["target"]),
        ("path,dx,old,male\n1,x,1,0\n2,y,1,1\n3,x,0,1\n", "label_column", ["dx", "one-hot", "old", "male"]),
    ],
)
def test_a_table_with_two_readings_asks_and_takes_each_answer(read, table, option, candidates):
    with pytest.raises(UnclearColumn, match=f"Cannot read labels.csv: .*--{option.replace('_', '-')}") as raised:
        read(table, NUMBERS)
    assert (raised.value.option, raised.value.candidates) == (option, candidates)
    for candidate in candidates:
        assert candidate in read(table, NUMBERS, **{option: candidate}).account.summary[0]


def test_options_name_columns_as_leniently_as_headings(read):
    table = "Left,Right,Dx Type,label\na,b,x,p\nc,d,y,q\n"
    found = read(table, path_column="right", label_column="dx_type")
    assert found.labels == {1: "x", 3: "y"} and set(found.label_columns) == {"label", "Dx Type", "Left"}
    assert read("a.jpg,red,round\n", label_column="3").labels == {0: "round"}
    assert read("path,prediction\na.jpg,x\n", label_column="prediction").labels == {0: "x"}
    with pytest.raises(MissingColumn, match=r"no column 'dx'\. Its columns are: Left, Right, Dx Type and label"):
        read(table, label_column="dx")


@pytest.mark.parametrize(
    "table",
    [
        "image, y, x\na, 0, 1\nb, 1, 0\nc, 0, 1\nd, 0, 0\n",
        "image,age,sex,x,y\na,30,m,1.0,0.0\nb,31,f,0.0,1.0\nc,30,f,1.0,0.0\n",
        "image,label_x,label_y,is_male\na,True,False,1\nb,False,True,0\nc,True,False,1\n",
        "image,class_id,class_title\na,1,x\nb,2,y\nc,1,x\n",
        "image,site,species\na,n,x\nb,n,y\nc,s,x\n",
        "image,source,kind\na,auto,x\nb,flickr,y\nc,flickr,x\n",
        "image,caption,kind\na,one cat,x\nb,two cats,y\nc,no cat,x\n",
        "a.jpg\tx\t0\t0\t9\t9\nb.jpg\ty\t1\t2\t8\t8\nc.jpg\tx\t0\t3\t9\t7\n",
        "Bild,Art\na,x\nb,y\nc,x\n",
        "```csv\npath,label,size\n,,mm\na,x,1\nb,y,1\nc,x,1\nTotal,,3\n```\n",
        "a.jpg x\nb.jpg  y\nc.jpg x\n",
        "x a.jpg\ny b.jpg\nx c.jpg\n",
        "# a list\nimage label\na x\nb y\nc x\n",
    ],
)
def test_the_label_is_found_among_other_columns(read, table):
    assert read(table) == FileLabels(XYX, {}, [], 0)


def test_a_flag_beside_one_hot_columns_is_no_class(read):
    found = read("image,x,y,blurry\na,1,0,1\nb,0,1,1\nc,1,0,0\nd,0,1,0\n")
    assert found.labels == XYX | {3: "y"} and "Not used: blurry" in notices(found)


def test_one_hot_rows_with_several_marks_or_none_are_reported(read):
    found = read("image,x,y\na,1,0\nb,0,1\nc,1,0\nd,1,1\ne,0,0\n")
    assert found == FileLabels(XYX, {}, [("line 5", 'd has several labels: ["x", "y"]')], 0)
    assert "marked in 1 row" in notices(found) and found.label_columns[0] == "one-hot"


@pytest.mark.parametrize(
    ("cells", "labels", "notice"),
    [
        (["0", "1", "-1"], ["0", "1"], "“-1” was read as no label"),
        (["0.0", "1.0", "-1.0", "nan"], ["0", "1"], "“-1” was read as no label"),
        (["cat", "dog", "Unlabeled"], ["cat", "dog"], "“Unlabeled” was read as no label"),
        (["1.000000e+00", "1.2E+01", "\uff12"], ["1", "12", "2"], ""),
        (["1e5", "007"], ["1e5", "007"], ""),
        (["0,0", "1,0"], ["0", "1"], ""),
        (["Bufo", "Bufo bufo"], ["Bufo", "Bufo bufo"], ""),
        (["-1", "1"], ["-1", "1"], "two classes"),
        (["-2", "-1", "0"], ["-2", "-1", "0"], ""),
        (["['scab']", "[3]", "[]"], ["scab", "3"], ""),
        (["cat", "cat"], ["cat", "cat"], "only one class"),
        (["cat", "n/a"], ["cat", "n/a"], "“n/a” was read as a class"),
        (["cat", "cat."], ["cat", "cat."], "Check their spelling"),
        (["apple, red", "apple, green"], ["apple, red", "apple, green"], "separate them with |"),
    ],
)
def test_what_cells_mean(read, cells, labels, notice):
    found = read(column(*cells))
    assert found == FileLabels(dict(enumerate(labels)), {}, [], 0) and notice in notices(found)


@pytest.mark.parametrize("heading", ["label", "labels"])
def test_names_with_spaces_and_commas_stay_classes(read, heading):
    names = ["dog", "hot dog", "golden retriever", "labrador retriever", "tench, Tinca tinca", "black/white"]
    assert read(column(*names, heading=heading)).labels == dict(enumerate(names))


@pytest.mark.parametrize(
    "cell",
    [
        "scab rust",
        "rust|mould",
        "rust; mould",
        "scab, mould",
        "rot,mould",
        "scab+rust",
        "['a', 'b']",
        "['a' 'b']",
        "3 7",
    ],
)
def test_several_labels_are_reported_and_make_no_class(read, cell):
    found = read(column("scab", "rust", cell))
    assert found.labels == {0: "scab", 1: "rust"} and "Several labels" in notices(found)
    assert [where for where, reason in found.problems if reason.startswith("c has several labels")] == ["line 4"]


def test_tags_that_never_stand_alone(read):
    found = read(column("cloudy", "haze primary", "clear primary", "clear primary water", heading="tags"))
    assert found.labels == {0: "cloudy"} and len(found.problems) == 3


def test_a_group_may_have_several_labels(read):
    found = read("path,label,group\na,x;y,1\nb,x,2\nc,y,3\nd,x|y,3\n")
    assert found.labels == {0: "x;y", 1: "x", 2: "y"} and found.groups == {0: "1", 1: "2", 2: "3", 3: "3"}


@pytest.mark.parametrize(
    ("heading", "cells", "parts"),
    [
        ("split", ["Training", "valid", "test"], ["train", "val", "test"]),
        ("phase", ["test", "test", "test"], ["test", "test", "test"]),
        ("anything", ["train", "train", "test"], ["train", "train", "test"]),
        ("is_valid", ["False", "True", "False"], ["train", "val", "train"]),
        ("is_train", ["1", "1", "0"], ["train", "train", "test"]),
        ("test", ["0", "0", "1"], ["train", "train", "test"]),
    ],
)
def test_a_split_column_covers_rows_with_no_label_too(read, heading, cells, parts):
    found = read("path,label,{}\na,x,{}\nb,y,{}\nc,,{}\n".format(heading, *cells))
    assert found == FileLabels({0: "x", 1: "y"}, {}, [], 0, dict(enumerate(parts)))
    assert f"the split by the column “{heading}”" in found.account.summary[0]


def test_an_unknown_split_is_reported_and_a_train_can_be_a_class(read):
    found = read("path,label,split\na,x,train\nb,y,query\n")
    assert found.parts == {0: "train"} and "query" in notices(found)
    assert read("path,vehicle\na,train\nb,train\nc,bus\n") == FileLabels({0: "train", 1: "train", 2: "bus"}, {}, [], 0)


def test_names_and_classes_with_spaces_in_a_spaced_list(read):
    data = photos("day 1/a b.jpg", "c d.jpg", "e.jpg")
    found = read('day 1/a b.jpg hot dog\n"c d".jpg Boeing 707\ne.jpg\n', data, "list.txt")
    assert found == FileLabels({0: "hot dog", 1: "Boeing 707"}, {}, [], 0)


@pytest.mark.parametrize(
    ("lists", "numbers", "labels"),
    [
        ({"synsets.txt": "x\ny\n"}, (0, 1), "xy"),
        ({"classes.txt": "x\ny\n"}, (1, 2), "xy"),
        ({"classes.txt": "1 x\n2 y\n3 z\n"}, (1, 2), "xy"),
        ({"names.txt": "x\ny\n", "classes.txt": "p\n", "test_labels.txt": "c.jpg 0\nd.jpg 1\n"}, (0, 1), "xy"),
        ({"names.txt": "x\ny\n", "classes.txt": "p\nq\n"}, (0, 1), "01"),
        ({"names.txt": "x\ny\n"}, (0, 5), "05"),
        ({"notes.txt": "x\ny\n"}, (0, 1), "01"),
    ],
)
def test_numbers_are_named_by_the_one_list_that_fits(read, tmp_path, lists, numbers, labels):
    for name, text in lists.items():
        (tmp_path / name).write_text(text)
    assert read("a.jpg {}\nb.jpg {}\n".format(*numbers), name="labels.txt").labels == dict(enumerate(labels))


def test_a_name_in_both_train_and_test(read):
    table = "id,label\n0,x\n1,y\n2,x\n"
    assert (found := read(table, SPLIT)).labels == XYX and "those in train" in notices(found)
    for name in ("test_labels.csv", "test/labels.csv"):
        assert read(table, SPLIT, name) == FileLabels({3: "x", 4: "y"}, {}, [("line 4", "2 matches no image")], 0)
    assert "suggests test images" in notices(read(table, photos("train/0.jpg"), "test.csv"))
    assert read("id,label,split\n0,x,train\n0,y,test\n", SPLIT).labels == {0: "x", 3: "y"}


def test_a_label_file_inside_the_data_means_its_own_folder(read, tmp_path):
    assert read("file,label\nI0.JPG,x\n", replace(CARDS, root=tmp_path), "s2/labels.csv").labels == {2: "x"}


@pytest.mark.parametrize(
    ("heading", "folder"), [("RelativePath", "{}\\DCIM"), ("Folder", "D:/cards/{}/DCIM/"), ("camera", "{}")]
)
def test_a_folder_column_tells_namesakes_apart(read, heading, folder):
    first, second, absent = map(folder.format, ("s1", "s2", "s3"))
    found = read(f"File,{heading},animal\nI0.JPG,{first},x\nI0.JPG,{second},y\nI1.JPG,{absent},y\n", CARDS)
    assert found.labels == {0: "x", 2: "y"} and [where for where, _ in found.problems] == ["line 4"]


@pytest.mark.parametrize(
    ("names", "paths", "rows"),
    [
        (["7", "8.0", "9.jpg"], ["000007.jpg", "000008.jpg", "000009.jpg"], [0, 1, 2]),
        (["7", "007"], ["007.jpg", "7.jpg"], [1, 0]),
        (["a.tif.png", "b.jpg.png"], ["a.png", "a.tif", "b.jpg", "b.jpg.png"], [1, 3]),
        (["img/a.jpg", "img/b.jpg"], ["images/a.jpg", "images/b.jpg"], [0, 1]),
        (["old/x/a.jpg", "old/y/a.jpg"], ["new/x/a.jpg", "new/y/a.jpg"], [0, 1]),
        (["day1/a.jpg", "day3/b.jpg"], ["day1/a.jpg", "day1/b.jpg"], [0]),
        (["s1/a.jpg", "s2/a.jpg"], ["images/a.jpg"], []),
        (["test/a.jpg"], ["train/a.jpg"], []),
    ],
)
def test_inexact_names(read, names, paths, rows):
    found = read("path,label\n" + "".join(f"{name},class {at}\n" for at, name in enumerate(names)), photos(*paths))
    assert found.labels == {row: f"class {at}" for at, row in enumerate(rows)}
    assert ("was taken for" if len(rows) == len(names) else "matches no image") in str((found.account, found.problems))


@pytest.mark.parametrize(
    "content",
    [
        {"a.jpg": "x", "b.jpg": "y", "c": ["x"], "d.jpg": None},
        {"x": ["a.jpg", "c.jpg"], "y": ["b.jpg"]},
        {"a.jpg": {"label": "x"}, "b.jpg": {"label": "y"}, "c.jpg": {"label": "x"}},
        {"images": ["a", "b", "c"], "kinds": ["x", "y", "x"]},
        {"version": 2, "labels": {"a": "x", "b": "y", "c": "x"}},
        {"labels": [["a.jpg", "x"], ["b.jpg", "y"], ["c.jpg", "x"]]},
        [{"image": {"path": name}, "label": {"name": label}} for name, label in zip("abc", "xyx", strict=True)],
    ],
)
def test_json_mappings(read, content):
    assert read(content) == FileLabels(XYX, {}, [], 0)


def test_json_by_split_and_for_arrays(read):
    found = read({"train": {"a.jpg": "x"}, "test": {"b.jpg": "y"}})
    assert (found.labels, found.parts) == ({0: "x", 1: "y"}, {0: "train", 1: "test"})
    assert read({"0": 1, "1": 0}, ARRAY).labels == {0: "1", 1: "0"}
    assert read({"0": [4, 5], "1": [6]}, ARRAY).labels == {4: "0", 5: "0", 6: "1"}


@pytest.mark.parametrize("orient", ["columns", "index", "split", "records", "values", "table"])
def test_every_layout_that_pandas_writes(read, orient):
    frame = pd.DataFrame({"image": ["a.jpg", "b.jpg", "c.jpg"], "labels": ["x", "y", "x"]})
    assert read(frame.to_json(orient=orient), name="labels.json") == FileLabels(XYX, {}, [], 0)


def test_metadata_files_at_any_depth_and_parquet_class_names(tmp_path):
    (deep := tmp_path / "data/test").mkdir(parents=True)
    features = json.dumps({"info": {"features": {"label": {"names": ["x", "y"], "_type": "ClassLabel"}}}})
    table = pa.table({"file_name": ["0.jpg", "1.jpg"], "label": [1, -1]}, metadata={"huggingface": features})
    pq.write_table(table, deep / "metadata.parquet")
    (tmp_path / "metadata.csv").write_text("file_name,label\ntrain/0.jpg,x\n")
    assert read_labels(tmp_path, SPLIT) == FileLabels({0: "x", 3: "y"}, {}, [], 0)


def tasks(*results: list[dict]) -> list[dict]:
    named = zip("abcdef", results, strict=False)
    return [{"data": {"image": f"{name}.jpg"}, "annotations": [{"result": result}]} for name, result in named]


def answer(question: str, kind: str, *values: object) -> dict:
    return {"from_name": question, "type": kind, "value": {kind: list(values)}}


def test_label_studio_taxonomies_and_shapes(read):
    branches = (["plant", "moss"], ["plant", "other"], ["animal", "other"])
    found = read(tasks(*([answer("kind", "taxonomy", branch)] for branch in branches)))
    assert found.labels == {0: "moss", 1: "plant/other", 2: "animal/other"}
    with pytest.raises(UserError, match="rectanglelabels but no choices"):
        read(tasks([answer("box", "rectanglelabels", "moss")]))
    flat = [{"image": "a.jpg", "label": [{"taxonomy": [["plant", "moss"]]}]}, {"image": "b.jpg", "label": [{"x": 1}]}]
    assert (found := read(flat)).labels == {0: "moss"} and "a shape" in found.problems[0].reason


def test_label_studio_asks_which_question(read):
    blurry = answer("quality", "choices", "blurry")
    content = tasks([blurry, answer("kind", "choices", "x")], [answer("kind", "choices", "y")])
    with pytest.raises(UnclearColumn) as raised:
        read(content)
    assert raised.value.candidates == ["kind", "quality"]
    assert read(content, label_column="Kind") == FileLabels({0: "x", 1: "y"}, {}, [], 0)
    with pytest.raises(MissingColumn, match="kind and quality"):
        read(content, label_column="size")


def test_cvat_attributes(read):
    def xml(*tags: str) -> str:
        tag = '<image name="{}.jpg"><tag label="{}"><attribute name="kind">{}</attribute></tag></image>'
        return (
            f"<annotations>{''.join(tag.format(*each) for each in zip('abc', tags, 'xyx', strict=True))}</annotations>"
        )

    alike, varied = xml("plant", "plant", "plant"), xml("p", "p", "q")
    assert (found := read(alike, name="a.xml")).labels == XYX and found.label_columns == ["tag", "kind"]
    assert set(read(alike, name="a.xml", label_column="tag").labels.values()) == {"plant"}
    assert (found := read(varied, name="a.xml")).labels == {0: "p", 1: "p", 2: "q"} and "kind" in notices(found)
    assert read(varied, name="a.xml", label_column="kind").labels == XYX


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("path,label\n", "labels no image"),
        ("path,label\na.jpg,\n", "none of the images that it lists has one"),
        ("path,label\na.png,x\n", "a.png matches no image. The images are called like a.jpg"),
        ("path,predicted_kind\na.jpg,x\n", "only a model's guesses"),
    ],
)
def test_no_labels_always_comes_with_a_reason(read, table, cause):
    assert re.search(f"No labels were read.*{cause}", notices(read(table)))


def save(rows: list[list], file: Path, chance: random.Random) -> None:
    frame = pd.DataFrame(rows[1:], columns=rows[0])
    if file.suffix == ".xlsx":
        book = openpyxl.Workbook()
        for row in [["Survey"], [], *rows]:
            book.active.append(row)
        book.save(file)
    elif file.suffix == ".parquet":
        frame.to_parquet(file)
    elif file.suffix == ".json":
        frame.to_json(file, orient=chance.choice(["columns", "index", "split", "records", "table"]))
    elif file.suffix == ".jsonl":
        frame.to_json(file, orient="records", lines=True)
    else:
        quoting = chance.choice([csv.QUOTE_ALL, csv.QUOTE_MINIMAL])
        encoding = chance.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"])
        frame.to_csv(file, sep=chance.choice(",;\t"), index=chance.random() < 0.5, quoting=quoting, encoding=encoding)


@pytest.mark.parametrize("seed", range(20))
def test_any_table_gives_the_same_labels_however_it_is_saved(tmp_path, seed):
    chance = random.Random(seed)
    data = photos(*(f"images/{number:04}.jpg" for number in range(40)))
    classes = chance.choice([["NA", "007", "crème"], ["dog", "hot dog", "tench, Tinca tinca"], [0, 1, 2]])
    rows = chance.sample(range(40), 30)
    labels = [chance.choice([*classes, *classes, None]) for _ in rows]
    parts = [chance.choice(["train", "val", "test"]) for _ in rows]
    spelling = chance.choice(["images/{:04}.jpg", "{:04}.JPG", "{}", "old\\{:04}.jpg"])
    columns = {chance.choice(["file", "Image ID"]): [spelling.format(row) for row in rows], "Split": parts}
    if classes[0] == "dog" and chance.random() < 0.5:
        columns |= {name: [int(label == name) for label in labels] for name in classes}
    else:
        columns[chance.choice(["label", "Species", "class_id"])] = labels
    columns |= {"age": [chance.randrange(40) for _ in rows], "site": [chance.choice("ns") for _ in rows]}
    order = chance.sample(list(columns), len(columns))
    table = [order, *map(list, zip(*(columns[name] for name in order), strict=True))]

    expected = {row: str(label) for row, label in zip(rows, labels, strict=True) if label is not None}
    for ending in (".csv", ".xlsx", ".json", ".jsonl", ".parquet"):
        save(table, file := tmp_path / f"labels{ending}", chance)
        assert read_labels(file, data) == FileLabels(expected, {}, [], 0, dict(zip(rows, parts, strict=True))), ending
