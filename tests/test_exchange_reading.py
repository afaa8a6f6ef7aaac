"""Label files as people and annotation tools save them."""

import json
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pytest

from sslcore.data.dataset import Dataset
from sslcore.data.formats.matching import FileLabels, read_labels
from sslcore.errors import UserError

PATHS = ["day1/a.jpg", "day2/a.jpg", "day1/b.jpg", "cafe\u0301 1.PNG", "c.jpg", "day2/c.jpg"]
B, CAFE = 2, 3
TABLE = "path,label\nday1/b.jpg,NA\ncafé 1.PNG,crème\n"
LABELS = {B: "NA", CAFE: "crème"}


def dataset(paths: list[str], root: Path | None) -> Dataset:
    zeros = np.zeros(len(paths), dtype=int)
    return Dataset(paths, paths, np.arange(len(paths)), [], zeros - 1, zeros, (4, 4, 3), root)


PHOTOS = dataset(PATHS, Path("/srv/photos"))
ARRAY = dataset([str(index) for index in range(20)], None)


@pytest.fixture
def read(tmp_path):
    def read(content: str | bytes, name: str = "labels.csv", data: Dataset = PHOTOS) -> FileLabels:
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_labels(tmp_path / name, data)

    return read


@pytest.mark.parametrize(
    "content",
    [
        TABLE,
        TABLE.encode("utf-8-sig"),
        TABLE.encode("cp1252"),
        TABLE.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
        TABLE.replace("\n", "\r"),
        TABLE.replace(",", ";"),
        "sep=:\n" + TABLE.replace(",", ":"),
        TABLE.replace(",", " , ").replace("\n", " \n"),
        TABLE.replace("è", "e\u0300"),
        TABLE.replace("path,label", "File Name,Class"),
        TABLE.replace("path,label", "Bild,label"),
        TABLE.replace("path,label", "image,species"),
        TABLE.replace("path,label\n", ""),
        TABLE.replace("\n", ",,\n"),
        TABLE + TABLE,
        "Survey, spring;;\n;;\n\n" + TABLE.replace(",", ";") + ";;\n",
        "NA,day1/b.jpg\ncrème,café 1.PNG",
        ",id,label,notes,filename\n0,7,NA,blurred,b.jpg\n1,8,crème,,café 1.PNG\n",
    ],
)
def test_spreadsheet_habits_give_the_same_labels(read, content):
    assert read(content) == FileLabels(LABELS, {}, [], 0)


@pytest.mark.parametrize(
    ("name", "row"),
    [
        ("day1\\b.jpg", B),
        ("./day1/b.jpg", B),
        ("/srv/photos/day1/b.jpg", B),
        ("C:\\Users\\kim\\pictures\\day1\\b.jpg", B),
        ("photos/day1/b.jpg", B),
        ("b.jpg", B),
        ("b", B),
        ("DAY1/B.JPG", B),
        ("DAY2/c.jpg", 5),
        ("c.jpg", 4),
        ("/data/local-files/?d=photos/caf%C3%A9%201.PNG", CAFE),
        ("/data/upload/2/5be0c7a1-b.jpg", B),
    ],
)
def test_other_spellings_of_a_path(read, name, row):
    assert read(f"path,label\n{name},x\n").labels == {row: "x"}


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("a.jpg,x", "a.jpg matches 2 images: day1/a.jpg and day2/a.jpg"),
        ("/data/upload/2/5be0c7a1-c.jpg,x", "matches 2 images: c.jpg and day2/c.jpg"),
        ("day2/b.jpg,x", "matches no image"),
        ("day3/c.jpg,x", "matches no image"),
        ("/srv/photos/day3/c.jpg,x", "matches no image"),
        ("c.png,x", "matches no image"),
        (",x", "names no image"),
        ("c.jpg,red, ripe", "more cells than the header"),
    ],
)
def test_unclear_rows_are_reported_and_the_rest_are_read(read, line, reason):
    found = read(f"{TABLE}{line}\n")
    ((where, message),) = found.problems
    assert (found.labels, where) == (LABELS, "line 4")
    assert reason in message


@pytest.mark.parametrize(("name", "encoding"), [("猫", "utf-8"), ("猫", "utf-8-sig"), ("éèà", "cp1252")])
def test_a_column_of_short_names_keeps_its_letters(read, name, encoding):
    assert read(("path,label\n" + f"b.jpg,{name}\n" * 40).encode(encoding)).labels == {B: name}


def test_conflicting_rows_give_no_label(read):
    found = read(TABLE + "b.jpg,None\n")
    assert found.labels == {CAFE: "crème"}
    assert found.problems == [("line 2 and line 4", "day1/b.jpg has conflicting labels: NA and None")]


def test_groups_come_with_or_without_a_label(read):
    found = read("path,label,group,source\nb.jpg,x,007,flickr\nc.jpg,,007,\nday1/a.jpg,y,8,Model\n")
    assert found == FileLabels({B: "x"}, {B: "007", 4: "007", 0: "8"}, [], 1)


@pytest.mark.parametrize("header", ["", "index,label\n", "Scored on,3\n\nid,class\n"])
def test_array_rows_are_named_by_index(read, header):
    assert read(header + "10,1\n11,1\n012,007\n", data=ARRAY).labels == {10: "1", 11: "1", 12: "007"}


def test_a_column_of_predictions_is_not_taken_for_labels(read):
    assert read("path,prediction\nb.jpg,x\n") == FileLabels({}, {}, [], 1)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "", "empty"),
        ("a.csv", "path,colour,shape\nb.jpg,red,round\n", "colour and shape"),
        ("a.csv", "path,label,label\nb.jpg,x,y\n", "several columns"),
        ("a.csv", "b.jpg,red,round\n", "no header"),
        ("a.csv", 'path,label\nb.jpg,"x\nc.jpg,y\n', "line 2 is never closed"),
        ("a.csv", b"path,label\nb.jpg,\x81\x8d\x8f\n", "CSV UTF-8"),
        ("a.xls", "", "Save it as .xlsx"),
        ("a.xlsx", TABLE, "not a readable Excel workbook"),
        ("a.jsonl", '{"path": "b.jpg", "label": "x"}\n{"path"', "line 2 is not valid JSON"),
        ("a.json", '[{"data": {}, "annotations": [{"result": [3]}]}]', "Label Studio"),
        ("a.json", '{"classes": ["x"], "labels": {"b": 0}}', "whether a person labelled b"),
        ("a.xml", "<annotations>", "not valid XML"),
        ("a.xml", "<annotations><image><box/></image></annotations>", "no tags"),
        ("a.zip", TABLE, "Cannot unpack"),
    ],
)
def test_a_file_that_cannot_be_understood_names_the_cause(read, name, content, cause):
    with pytest.raises(UserError, match=cause):
        read(content, name)


def test_a_missing_file(tmp_path):
    with pytest.raises(UserError, match="No such file"):
        read_labels(tmp_path / "gone.csv", PHOTOS)


def test_workbook(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("Labels")
    for row in (["Survey"], [], ["File", "Class"], ["b.jpg", 7], ["c.jpg", 2.0], ["day1/a.jpg"]):
        sheet.append(row)
    sheet["B4"].number_format = "000"
    sheet.merge_cells("B5:B6")
    book.save(tmp_path / "one.xlsx")
    assert read_labels(tmp_path / "one.xlsx", PHOTOS) == FileLabels({B: "007", 4: "2", 0: "2"}, {}, [], 0)

    book.copy_worksheet(sheet)
    book.save(tmp_path / "two.xlsx")
    with pytest.raises(UserError, match="several sheets"):
        read_labels(tmp_path / "two.xlsx", PHOTOS)


def test_json_lines(read):
    lines = '{"file_name": "b.jpg", "label": 0}\n\n{"file_name": "c.jpg", "label": NaN}\n[]\n'
    assert read(lines, "a.jsonl") == FileLabels({B: "0"}, {}, [("line 4", "is not a JSON object")], 0)


def answer(choice: str, **marks: bool) -> dict:
    return {"result": [{"type": "choices", "from_name": "kind", "value": {"choices": [choice]}}], **marks}


def test_label_studio_json(read):
    tasks = [
        {"id": 1, "data": {"img": "b.jpg"}, "annotations": [answer("x"), answer("y", was_cancelled=True)]},
        {"id": 2, "data": {"image": "c.jpg"}, "annotations": [{"result": []}], "predictions": [answer("x")]},
        {"id": 3, "data": {"image": "day1/a.jpg"}, "annotations": [answer("x"), answer("y")]},
        {"id": 4, "data": {"image": "?", "source_path": "day2/a.jpg"}, "completions": [answer("y")]},
        {"id": 5, "data": {"image": "day2/c.jpg"}, "predictions": [9], "drafts": [answer("y")]},
    ]
    conflict = ("task 3", "day1/a.jpg has conflicting labels: x and y")
    assert read(json.dumps(tasks), "a.json") == FileLabels({B: "x", 1: "y"}, {}, [conflict], 1)


def test_label_studio_flat_exports(read):
    records = [
        {"id": 1, "annotation_id": 8, "annotator": 1, "image": "b.jpg", "kind": "x"},
        {"id": 2, "annotation_id": 9, "annotator": 1, "image": "c.jpg", "kind": {"choices": ["x", "y"]}},
    ]
    table = 'annotation_id,id,image,kind\n8,1,b.jpg,x\n9,2,c.jpg,"{""choices"": [""x"", ""y""]}"\n'
    for found in (read(json.dumps(records), "min.json"), read(table)):
        assert found.labels == {B: "x"}
        assert [problem.reason for problem in found.problems] == ['c.jpg has several labels: ["x", "y"]']


def test_cvat_zip(tmp_path):
    xml = """<annotations><meta><job/></meta>
      <image id="0" name="day1/b.jpg"><box label="y"/><tag label="x" source="manual"/></image>
      <image id="1" name="c.jpg"><tag label="x" source="auto"/></image>
      <image id="2" name="gone.jpg"><tag label="x"/></image>
    </annotations>"""
    with zipfile.ZipFile(tmp_path / "job.zip", "w") as archive:
        archive.writestr("annotations.xml", xml)
    missing = ("annotations.xml, image 2", "gone.jpg matches no image")
    assert read_labels(tmp_path / "job.zip", PHOTOS) == FileLabels({B: "x"}, {}, [missing], 1)
