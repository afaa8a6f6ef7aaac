import csv
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

import sslcore
from sslcore.data.dataset import Role
from sslcore.errors import UserError
from sslcore.workspace.annotations import DUPLICATE, SPOT_CHECK
from sslcore.workspace.home import Workspace
from sslcore.workspace.project import Project
from tests.support import stored_labels, tinted, write_images


def test_classes_are_added_renamed_merged_and_undone(loose):
    project = sslcore.open_data(loose)
    project.add_classes(["empty"])
    project.mark({"red0.png": "rde", "red1.png": "red", "blue0.png": " blue "})
    merge = project.rename_class("rde", "red")
    project.rename_class("blue", "navy")
    assert project.data.class_counts() == {"empty": 0, "red": 2, "navy": 1}
    project.undo(merge)
    assert project.data.class_counts() == {"empty": 0, "rde": 1, "red": 1, "navy": 1}


def test_undo_brings_back_the_earlier_label_and_erases_no_history(loose, home):
    project = sslcore.open_data(loose)
    project.mark({"red0.png": "red"}, origin="keyboard")
    project.undo(project.mark({"red0.png": "blue"}, origin="grid"))
    assert stored_labels(loose) == {"red0.png": "red"}
    database = sqlite3.connect(home / "labels.sqlite")
    assert [source for (source,) in database.execute("SELECT source FROM event")] == ["keyboard", "grid", "api"]
    with pytest.raises(sqlite3.IntegrityError, match="append only"):
        database.execute("DELETE FROM event")


def test_a_batch_sent_twice_is_stored_once(loose):
    project = sslcore.open_data(loose)
    project.mark({"red0.png": "red"}, batch="first")
    project.mark({"red0.png": "blue"})
    project.mark({"red0.png": "red"}, batch="first")
    assert stored_labels(loose) == {"red0.png": "blue"}


def test_labels_survive_a_move_added_files_a_rename_and_a_resave(loose, tmp_path):
    sslcore.open_data(loose).mark({"red0.png": "red", "red1.png": "red", "blue0.png": "blue", "blue1.png": "blue"})
    moved = loose.rename(tmp_path / "moved")
    write_images(moved, tinted(5, 1, seed=7), "added")
    (moved / "red1.png").rename(moved / "renamed.png")
    Image.open(moved / "blue0.png").save(moved / "blue0.png", compress_level=0)
    assert stored_labels(moved) == {"red0.png": "red", "renamed.png": "red", "blue0.png": "blue", "blue1.png": "blue"}


def test_a_label_does_not_pass_to_another_picture(loose):
    sslcore.open_data(loose).mark({"red0.png": "red", "red1.png": "red"})
    write_images(loose, tinted(1, 2, seed=9), "red")
    assert stored_labels(loose) == {"red1.png": "red"}
    assert sslcore.inspect(loose)["labels_without_image"] == 1


def test_deleting_a_dropped_duplicate_spares_the_original(loose):
    shutil.copy(loose / "red0.png", loose / "copy.png")
    sslcore.open_data(loose).mark(exclude=["copy.png"], origin=DUPLICATE)
    (loose / "copy.png").unlink()
    assert sslcore.inspect(loose)["excluded"] == 0


def test_writers_at_once_lose_nothing(loose):
    tabs = [sslcore.open_data(loose) for _ in range(3)]
    with ThreadPoolExecutor(3) as threads:
        list(threads.map(lambda row: tabs[row % 3].mark({row: "seen"}), range(90)))
    assert [tab.data.class_counts() for tab in tabs] == [{"seen": 90}] * 3


def test_the_test_set_does_not_shift_as_labels_are_added(photos):
    write_images(photos, tinted(40, 0, seed=5))
    project = sslcore.open_data(photos)
    before = project.data.test.tolist()
    project.mark({f"{number}.png": "red" for number in range(40)})
    project.rename_class("green", "blue")
    assert project.data.test.tolist() == before


def test_spot_checks_and_exclusions_leave_the_pool_with_their_copies(loose):
    shutil.copy(loose / "red0.png", loose / "copy.png")
    project = sslcore.open_data(loose)
    project.mark({"red0.png": "red"}, origin=SPOT_CHECK)
    project.mark({"red0.png": "blue"}, exclude=["green0.png"], skip=["green1.png"])
    roles = dict(zip(project.data.paths, project.data.roles, strict=True))
    assert [roles[f"{name}.png"] for name in ("red0", "copy", "green0", "green1")] == [
        Role.TEST,
        Role.ASIDE,
        Role.ASIDE,
        Role.POOL,
    ]
    picked = {each.path for each in sslcore.pick(project, 100, mode="scratch")}
    assert picked == set(roles) - {"red0.png", "copy.png", "green0.png", "green1.png"}


def test_an_import_changes_only_the_images_that_it_names(photos, tmp_path):
    project, before = sslcore.open_data(photos), stored_labels(photos)
    (file := tmp_path / "labels.csv").write_text("path,label\nred0.png,NA\nblue0.png,007\nmissing.png,red\n")
    assert len(project.import_labels(file).file.problems) == 1
    assert stored_labels(photos) == before | {"red/red0.png": "NA", "blue/blue0.png": "007"}


def test_a_file_that_relabels_every_folder_leaves_no_empty_classes(photos, tmp_path):
    project = sslcore.open_data(photos)
    rows = [f"{path},{'odd' if row % 2 else 'even'}" for row, path in enumerate(project.raw.paths)]
    (file := tmp_path / "labels.csv").write_text("\n".join(["path,label", *rows]))
    project.import_labels(file)
    assert project.data.class_counts() == {"even": 45, "odd": 45}


def test_only_an_unbiased_first_import_is_scored(loose, tmp_path):
    rows = [f"{name}{n}.png,{name}" for name in ("red", "green", "blue") for n in range(30)]
    (file := tmp_path / "labels.csv").write_text("\n".join(["path,label", *rows]))
    later = sslcore.open_data(loose, workspace=tmp_path / "other")
    later.mark({"red0.png": "red"})
    first = sslcore.open_data(loose)
    for project in (first, later):
        project.import_labels(file)
    assert (len(first.data.test), len(later.data.test)) == (18, 0)


@pytest.mark.parametrize("format", ["csv", "folders", "label-studio", "cvat", "fiftyone", "imagefolder"])
def test_an_export_with_guesses_brings_back_only_peoples_labels(loose, tmp_path, format):
    given = {"red0.png": "a/b", "green0.png": "=1+1", "blue0.png": "007"}
    sslcore.open_data(loose).mark(given)
    assert sslcore.export_labels(loose, tmp_path / "out", format, guesses=True, mode="scratch") == {
        "human": 3,
        "model": 87,
    }
    elsewhere = sslcore.open_data(loose, workspace=tmp_path / "other")
    elsewhere.import_labels(tmp_path / "out")
    assert stored_labels(elsewhere) == given
    if format == "folders":
        assert sorted(stored_labels(tmp_path / "out").values()) == sorted(given.values())


def test_a_newer_workspace_is_refused_untouched(loose, home):
    sslcore.open_data(loose)
    sqlite3.connect(home / "labels.sqlite").execute("PRAGMA user_version = 99")
    before = (home / "labels.sqlite").read_bytes()
    with pytest.raises(UserError, match="format 99"):
        sslcore.open_data(loose)
    assert (home / "labels.sqlite").read_bytes() == before


def test_a_folder_opens_in_part_only_when_no_label_can_be_misplaced(loose, photos, home, tmp_path):
    def opened(folder):
        sslcore.delete(*(item.name for item in sslcore.storage()))
        return Project(Workspace(), folder, seconds=0)

    write_images(loose, tinted(300, 0, seed=1), "more")
    write_images(photos / "red", tinted(300, 0, seed=2), "more")
    part = opened(loose)
    assert part.raw.unread == 390 - len(part.raw) > 0 and len({path[:3] for path in part.raw.paths}) == 4
    assert not opened(photos).raw.unread
    part.mark({part.raw.paths[0]: "first"})
    assert not opened(loose).raw.unread
    moved = opened(loose.rename(tmp_path / "moved"))
    assert not moved.raw.unread and moved.data.class_counts() == {"first": 1}


def test_a_runs_guesses_follow_classes_that_were_renamed_since(vectors, tmp_path):
    arrays = dict(np.load(vectors))
    truth, arrays["y_train"] = arrays["y_train"], np.where(np.arange(180) < 9, arrays["y_train"], -1)
    np.savez(vectors, **arrays)
    project = sslcore.open_data(vectors)
    run = sslcore.train(project)
    for old, new in (("0", "spare"), ("1", "0"), ("spare", "1"), ("2", "two")):
        project.rename_class(old, new)
    sslcore.export_labels(project, out := vectors.with_name("labels.csv"), run=run)
    rows = csv.DictReader(out.read_text(encoding="utf-8-sig").splitlines())
    assert [row["label"] for row in rows if row["source"] == "model"] == [
        ("1", "0", "two")[label] for label in truth[9:]
    ]
    assert {each.label for each in sslcore.pick(project, 30, "random", run=run).records} == {"0", "1", "two"}


def test_padding_does_not_make_a_new_class(loose, tmp_path):
    (tmp_path / "labels.csv").write_text("path,label\nred0.png,red\0\0\nred1.png,red \n")
    (project := sslcore.open_data(loose)).import_labels(tmp_path / "labels.csv")
    assert project.data.class_counts() == {"red": 2}
