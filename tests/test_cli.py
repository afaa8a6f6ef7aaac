import csv
import json

import numpy as np
import pytest
from click.testing import CliRunner

from sslcore.cli import main
from sslcore.cli.common import FORMATS
from sslcore.data.formats import writers
from sslcore.testing.toy_data import tinted
from tests.support import write_images


def invoke(*arguments):
    return CliRunner().invoke(main, [str(each) for each in arguments], catch_exceptions=False)


def as_json(*arguments):
    result = invoke(*arguments, "--json")
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


def test_list():
    names = {kind: {each["name"] for each in entries} for kind, entries in as_json("list").items()}
    assert list(names) == ["methods", "strategies", "pretraining", "datasets"]
    assert "fixmatch" in names["methods"] and "k-center" in names["strategies"] and "digits" in names["datasets"]
    assert list(FORMATS.choices) == list(writers.FORMATS)


def test_train_runs_pick_and_predict(photos, tmp_path):
    place = ("--workspace", tmp_path / "elsewhere")
    result = as_json(
        "train",
        photos,
        "--method",
        "poisson",
        "--mode",
        "scratch",
        "--budget",
        6,
        "--seed",
        2,
        "--set",
        "neighbours=5",
        *place,
    )
    expected = {"method": "poisson", "budget": 6, "seed": 2, "accuracy": 1, "baseline_accuracy": 1, "test_size": 18}
    assert result.items() >= expected.items() and result["train_seconds"] > 0
    assert (tmp_path / "elsewhere/runs" / result["run"]).is_dir()
    assert [(each["run"], each["status"]) for each in as_json(*place, "runs")] == [(result["run"], "finished")]
    picks = as_json("pick", photos, "--run", result["run"], "-n", 3, "--strategy", "margin", *place)
    assert [list(each) for each in picks] == [["path", "score", "reason"]] * 3
    predictions = as_json("predict", result["run"], photos, *place)
    assert len(predictions) == 90 and all(each["path"].startswith(each["label"]) for each in predictions)


def test_from_no_labels_through_a_spreadsheet_to_predictions(loose, tmp_path):
    assert as_json("inspect", loose).items() >= {"images": 90, "classes": {}, "unlabelled": 90, "skipped": []}.items()
    invoke("pick", loose, "-n", 6, "--mode", "scratch", "--format", "csv", "--out", tmp_path / "picks.csv")
    paths = [row["path"] for row in csv.DictReader((tmp_path / "picks.csv").open(encoding="utf-8-sig"))]
    (tmp_path / "done.csv").write_text("File;Class\n" + "".join(f"{path};{path[0]}\n" for path in paths))
    assert as_json("labels", "import", loose, tmp_path / "done.csv")["imported"] == 6

    result = as_json("train", loose, "--method", "poisson", "--mode", "scratch")
    assert (result["budget"], result["accuracy"], result["test_size"]) == (6, None, 0)
    assert as_json("labels", "export", loose, "--out", tmp_path / "people.csv") == {"human": 6, "model": 0}
    invoke("labels", "export", loose, "--run", result["run"], "--out", tmp_path / "all.csv")
    rows = list(csv.DictReader((tmp_path / "all.csv").open(encoding="utf-8-sig")))
    assert len(rows) == 90 and all(row["label"] == row["path"][0] for row in rows)
    assert {row["path"] for row in rows if row["source"] == "human"} == set(paths)


@pytest.mark.parametrize(
    "arguments, cause",
    [
        ("train nowhere", "no file or folder"),
        ("train moons --method magic", "no method 'magic'"),
        ("train moons --budget 5000", "1,000 training labels"),
        ("train moons --budget 1", "at least two classes"),
        ("train moons --budget -1", "budget is -1"),
        ("train moons --steps 0", "steps 1 or more"),
        ("train moons --method fixmatch --set threshold=high", "threshold must be a number"),
        ("train moons --set colour=red", "no parameter 'colour'"),
        ("train moons --mode finetune --method fixmatch", "needs images"),
        ("train digits --method poisson --mode finetune", "trains no backbone"),
        ("train digits --mode frozen --weights missing.pt", "no weights file"),
        ("pick moons --strategy luck", "no strategy 'luck'"),
        ("predict ../run moons", "no run"),
        ("labels import moons missing.csv", "missing.csv"),
    ],
)
def test_a_mistake_gets_one_clear_message(arguments, cause):
    result = invoke(*arguments.split())
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (1, "", 1) and cause in result.stderr
    assert as_json("runs") == []


@pytest.mark.parametrize("method", ["fixmatch", "poisson"])
@pytest.mark.parametrize(
    "pixels", [tinted(1, 0), tinted(7, 1), np.zeros((30, 9, 9, 3), np.uint8)], ids=["two", "few", "identical"]
)
def test_degenerate_data_gets_a_result(tmp_path, method, pixels):
    write_images(tmp_path / "set/a", pixels)
    write_images(tmp_path / "set/b", pixels)
    result = as_json("train", tmp_path / "set", "--method", method, "--mode", "scratch", "--steps", 3, "--budget", 2)
    assert (result["budget"], result["accuracy"]) == (2, None)
