"""The account of how data was read, the choices that settle it, and projects that began with the literal reading."""

import json
import shutil
import sqlite3
from pathlib import Path

import pytest
from click.testing import CliRunner

import sslcore
from sslcore.cli import main
from sslcore.experiments.commands import command_of
from sslcore.testing.toy_data import tinted
from tests.support import stored_labels, write_glinting_floats, write_images, write_nested, write_wrapped_tiffs

SPECIES = {"fox": 3, "robin": 3, "wren": 3}


def run(*words, fails=False):
    result = CliRunner().invoke(main, [*map(str, words), "--json"])
    assert bool(result.exit_code) == fails, result.output
    return result.stderr if fails else json.loads(result.stdout)


@pytest.fixture
def nested(tmp_path):
    return write_nested(tmp_path / "animals")


@pytest.fixture
def unsorted(tmp_path):
    write_images(tmp_path / "unsorted", tinted(12, 0))
    return tmp_path / "unsorted"


def write_table(file, header, row):
    file.write_text("\n".join([header, *(row(number) for number in range(12))]))
    return file


def test_plain_class_folders_raise_no_notice(photos):
    report = run("inspect", photos)
    assert (report["notices"], report["test"]) == ([], 18)
    assert "blue/blue0.png is “blue”" in report["summary"][0]


def test_a_class_level_is_asked_for_stored_and_undone(nested):
    with pytest.warns(UserWarning, match="--class-level 2"):
        assert sslcore.inspect(nested)["classes"] == {"birds": 6, "mammals": 3}
    assert "--class-level 2" in CliRunner().invoke(main, ["train", str(nested), "--method", "poisson"]).stderr
    for flags in (["--class-level", 2], ["--class-level", 2], []):
        report = run("inspect", nested, *flags)
        assert (report["classes"], report["notices"]) == (SPECIES, [])
    assert "deepest is level 2" in run("inspect", nested, "--class-level", 3, fails=True)
    assert run("labels", "undo", nested)["undone"] == "the choice of how to read the data"
    assert "--class-level 2" in run("inspect", nested)["notices"][0]


def test_the_choice_follows_a_renamed_or_copied_project(nested, tmp_path):
    sslcore.open_data(nested, class_level=2).mark({"birds/wren/0.png": "robin"})
    for place in (shutil.copytree(nested, tmp_path / "copy"), nested.rename(tmp_path / "renamed")):
        assert sslcore.inspect(place)["classes"] == {"fox": 3, "robin": 4, "wren": 2}


def test_a_choice_that_no_longer_fits_locks_nobody_out(nested):
    sslcore.open_data(nested, class_level=2)
    for file in list(nested.glob("*/*/*")):
        file.rename(file.parent.with_name(f"{file.parent.name}-{file.name}"))
    report = sslcore.inspect(nested)
    assert report["classes"] == {"birds": 6, "mammals": 3} and "no longer fits" in report["notices"][0]


def test_a_run_keeps_the_reading_that_it_began_with(nested):
    trained = sslcore.train(sslcore.open_data(nested, class_level=2), method="label-spreading", mode="scratch")
    assert "--class-level 2" in command_of(trained)
    sslcore.open_data(nested, class_level=1)
    assert sslcore.refit(trained.id).classes == list(SPECIES)


def test_columns_are_asked_for_and_stored(unsorted, tmp_path):
    table = write_table(tmp_path / "sheet.csv", "image_id,dx,site", lambda n: f"{n},{'ab'[n % 2]},{'xyz'[n % 3]}")
    assert "--label-column" in run("inspect", unsorted, "--label-file", table, fails=True)
    assert "--label-file" in run("inspect", unsorted, "--label-column", "dx", fails=True)
    assert run("labels", "import", unsorted, table, "--label-column", "site", "--dry-run")["imported"] == 12
    assert "--label-column" in run("labels", "import", unsorted, table, fails=True)
    for flags in (["--label-column", "dx"], []):
        assert run("inspect", unsorted, "--label-file", table, *flags)["classes"] == {"a": 6, "b": 6}
    run("labels", "import", unsorted, table, "--label-column", "site")
    assert run("inspect", unsorted)["classes"] == {"x": 4, "y": 4, "z": 4}


@pytest.mark.parametrize("is_imported", [False, True])
def test_a_split_column_keeps_its_test_rows_out_of_the_pool(unsorted, tmp_path, is_imported):
    parts = ["train"] * 6 + ["valid"] * 2 + ["test"] * 4
    table = write_table(tmp_path / "sheet.csv", "path,label,split", lambda n: f"{n}.png,{'ab'[n % 2]},{parts[n]}")
    project = sslcore.open_data(unsorted, label_file=None if is_imported else table)
    if is_imported:
        project.import_labels(table)
    assert {project.data.paths[row] for row in project.data.test} == {f"{n}.png" for n in range(8, 12)}
    assert len(project.data.pool) == 8
    if is_imported:
        project.undo()
        assert len(project.data.pool) == 12


def test_imported_test_labels_free_the_validation_part_for_training(tmp_path):
    for number, part in enumerate(["train", "valid", "test"]):
        write_images(tmp_path / "set" / part, tinted(4, 0, seed=number))
    parts = ["train", "valid", "test"]
    table = write_table(tmp_path / "all.csv", "path,label", lambda n: f"{parts[n // 4]}/{n % 4}.png,{'ab'[n % 2]}")
    (project := sslcore.open_data(tmp_path / "set")).import_labels(table)
    assert (len(project.data.pool), len(project.data.test)) == (8, 4)
    assert any("imported from all.csv" in sentence for sentence in sslcore.inspect(project)["summary"])


def test_importing_another_column_leaves_no_empty_classes(unsorted, tmp_path):
    table = write_table(tmp_path / "sheet.csv", "path,who,dx", lambda n: f"{n}.png,{'xy'[n % 2]},{2 - n % 3}")
    project = sslcore.open_data(unsorted)
    for column in ("who", "dx"):
        project.import_labels(table, label_column=column)
    assert project.data.classes == ["0", "1", "2"]
    project.undo()
    assert project.data.class_counts() == {"x": 6, "y": 6}


def test_numbers_that_are_off_by_one_are_pointed_out(unsorted, tmp_path):
    table = write_table(tmp_path / "sheet.csv", "id,label", lambda n: f"{n + 1},{'ab'[n % 2]}")
    assert "moved by -1" in run("inspect", unsorted, "--label-file", table)["notices"][0]


def test_a_reading_that_finds_no_image_is_not_stored(unsorted):
    for file in list(unsorted.iterdir()):
        file.rename(file.with_suffix(""))
    with pytest.raises(sslcore.UserError, match="stays as it is"):
        sslcore.open_data(unsorted).choose_literal(True)
    assert "no readable images" in run("inspect", unsorted, "--literal", fails=True)
    assert run("inspect", unsorted)["images"] == 12


def test_a_metadata_file_labels_its_folder_and_other_tables_are_offered(unsorted):
    table = write_table(unsorted / "answers.csv", "file_name,label", lambda n: f"{n}.png,{'ab'[n % 2]}")
    shutil.copy(table, unsorted / "sample_submission.csv")
    (unsorted / "readme.txt").write_text("Twelve pictures.")
    report = sslcore.inspect(unsorted)
    assert report["classes"] == {} and [each.split()[0] for each in report["notices"]] == ["answers.csv"]
    table.rename(unsorted / "metadata.csv")
    report = sslcore.inspect(unsorted)
    assert (report["classes"], report["notices"]) == ({"a": 6, "b": 6}, [])
    assert run("inspect", unsorted, "--classes", "none")["classes"] == {}


def test_a_table_is_offered_beside_class_folders_unless_it_only_numbers_them(nested):
    paths = sslcore.open_data(nested, class_level=2).data.paths
    for name, label in (("numbers", lambda row: row // 3), ("health", lambda row: "ab"[row % 2])):
        rows = (f"{path},{label(row)}" for row, path in enumerate(paths))
        (nested / f"{name}.csv").write_text("\n".join(["path,label", *rows]))
    assert [each.split()[0] for each in sslcore.inspect(nested)["notices"]] == ["health.csv"]


def test_captions_in_a_metadata_file_are_not_classes(unsorted):
    write_table(unsorted / "metadata.csv", "file_name,text", lambda n: f"{n}.png,A red square in state {n}")
    assert sslcore.inspect(unsorted)["classes"] == {}


@pytest.fixture
def format_1(home, tmp_path):
    """A workspace of format 1, with a run on deep TIFFs and two labels on an array of floats."""
    shutil.copytree(Path(__file__).with_name("workspace-1-deep"), home)
    (record,) = home.glob("runs/*/run.json")
    record.write_text(record.read_text().replace("/data", str(tmp_path)))
    with sqlite3.connect(home / "labels.sqlite") as database:
        database.execute("UPDATE location SET source = replace(source, '/data', ?)", (str(tmp_path),))
    return write_wrapped_tiffs(tmp_path / "tiffs"), write_glinting_floats(tmp_path / "floats.npz")


def test_a_project_of_format_1_keeps_its_reading_and_predictions_and_is_offered_the_new(format_1, home):
    tiffs, (trained,) = format_1[0], sslcore.list_runs()
    expected = json.loads((home / "predictions.json").read_text())

    def check_predictions():
        for path, label, confidence in sslcore.predict(trained, tiffs):
            assert [label, pytest.approx(confidence, abs=1e-4)] == expected[path]

    report = sslcore.inspect(tiffs)
    assert (report["classes"], report["test"]) == ({"test_set": 4, "training_set": 8}, 0)
    assert all(words in report["notices"][0] for words in ("--no-literal", "“bright” and “dim”", "one scale"))
    check_predictions()
    for flags in (["--no-literal"], []):
        report = run("inspect", tiffs, *flags)
        assert (report["classes"], report["test"], report["notices"]) == ({"bright": 6, "dim": 6}, 4, [])
    check_predictions()
    assert sslcore.refit(trained).classes == ["test_set", "training_set"]


def test_labels_on_an_array_of_format_1_outlast_a_change_of_reading(format_1):
    floats, given = format_1[1], {"1": "odd", "2": "even"}
    assert stored_labels(floats) == given and sslcore.open_data(floats).data.array.max() == 1
    (project := sslcore.open_data(floats, literal=False)).mark({"3": "odd"})
    given["3"] = "odd"
    assert (len(project.data), project.data.array.max()) == (12, 255)
    assert stored_labels(floats) == given | {"8": "0", "9": "1", "10": "0", "11": "1"}
    assert sslcore.inspect(sslcore.open_data(floats, literal=True))["notices"][0].startswith("These arrays")
    assert stored_labels(floats) == given


def test_the_account_prints_in_a_narrow_encoding(nested):
    result = CliRunner(charset="latin-1").invoke(main, ["inspect", str(nested)], catch_exceptions=False)
    assert "birds" in result.stdout
