"""Labels stay with their project, and every change can be taken back."""

import json
import random
import shutil
import sqlite3
from pathlib import Path

import pytest
from click.testing import CliRunner

import sslcore
from sslcore.cli import main
from sslcore.errors import UserError
from sslcore.testing.toy_data import tinted
from tests.support import stored_labels, write_images

GIVEN = {f"{name}{number}.png": name for name in ("red", "blue") for number in range(10)}


def command(*words):
    return json.loads(CliRunner().invoke(main, [*map(str, words), "--json"], catch_exceptions=False).stdout)


def test_a_copy_opened_while_the_original_is_away_changes_nothing_of_it(loose, tmp_path):
    sslcore.open_data(loose).mark(GIVEN)
    (part := tmp_path / "part").mkdir()
    for name in list(GIVEN)[:15]:
        shutil.copy(loose / name, part)
    away = loose.rename(tmp_path / "unplugged")
    sslcore.open_data(part).mark({"red0.png": "blue"})
    away.rename(loose)
    assert stored_labels(loose) == GIVEN
    assert stored_labels(part) == dict(list(GIVEN.items())[:15]) | {"red0.png": "blue"}


def test_a_renamed_folder_keeps_its_labels_and_runs_though_a_copy_is_opened_first(loose, tmp_path):
    (project := sslcore.open_data(loose)).mark(GIVEN)
    run = sslcore.train(project, method="poisson", mode="scratch")
    copy, renamed = shutil.copytree(loose, tmp_path / "copy"), loose.rename(tmp_path / "renamed")
    sslcore.open_data(copy).mark({"green0.png": "green"})
    assert stored_labels(renamed) == GIVEN
    assert stored_labels(copy) == GIVEN | {"green0.png": "green"}
    assert [(each["name"], each["labels"]) for each in command("projects")] == [("copy", 21), ("renamed", 20)]
    assert sslcore.refit(run).source == str(renamed)


def test_folders_that_swap_names_keep_their_own_labels(loose, tmp_path):
    other = shutil.copytree(loose, tmp_path / "other")
    sslcore.open_data(other).mark({"red0.png": "second"})
    (project := sslcore.open_data(loose)).undo()
    project.mark({"red0.png": "first"})
    loose.rename(tmp_path / "spare"), other.rename(loose), (tmp_path / "spare").rename(other)
    assert (stored_labels(loose), stored_labels(other)) == ({"red0.png": "second"}, {"red0.png": "first"})


def test_another_folder_under_the_old_name_starts_empty(loose, tmp_path):
    sslcore.open_data(loose).mark(GIVEN)
    renamed = loose.rename(tmp_path / "last year")
    write_images(loose, tinted(30, 0, seed=8), "red")
    assert sslcore.open_data(loose).data.classes == [] and stored_labels(renamed) == GIVEN


def test_the_same_images_sorted_for_another_purpose_are_no_copy(loose, photos):
    sslcore.open_data(loose).mark(dict.fromkeys(GIVEN, "sharp"))
    assert sslcore.open_data(photos).data.classes == ["blue", "green", "red"]


@pytest.mark.parametrize("wrapped", [True, False])
def test_a_later_upload_adds_to_a_project_and_loses_no_photo(photos, tmp_path, wrapped):
    from sslcore.workspace.uploads import add_upload, store_upload

    def upload():
        where = (photos.parent, photos.name) if wrapped else (photos,)
        shutil.make_archive(tmp_path / "set", "zip", *where)
        return store_upload(sslcore.open_data("moons").workspace, [("set.zip", (tmp_path / "set.zip").read_bytes())])

    (project := sslcore.open_data(upload())).mark({"red/red0.png": "pink"})
    write_images(photos / "red", tinted(1, 2, seed=3), "red")  # another photo under a name that is taken
    assert [add_upload(project.entry, upload())[1] for _ in range(2)] == [1, 0]
    labels = stored_labels(project.source)
    assert (len(labels), labels["red/red0.png"], labels["red/red0 (2).png"]) == (91, "pink", "red")
    assert len(list(project.workspace.uploads.iterdir())) == len(sslcore.list_projects()) == 1


def test_projects_are_renamed_and_deleted_with_all_that_is_theirs(loose, photos):
    project, other = sslcore.open_data(loose), sslcore.open_data(photos)
    project.mark(GIVEN)
    kept = sslcore.train(other, method="poisson", mode="scratch")
    sslcore.train(project, method="poisson", mode="scratch")
    project.rename("  Two\u00a0colours ")
    with pytest.raises(UserError, match="already"):
        other.rename("two colours")
    assert [each.name for each in sslcore.list_projects()] == ["photos", "Two colours"]
    sslcore.delete_project(project.entry)
    with pytest.raises(UserError, match="deleted"):
        project.mark({0: "late"})
    assert [run.id for run in sslcore.list_runs()] == [kept.id]
    assert stored_labels(loose) == {} and len(list(loose.iterdir())) == 90


def test_an_import_is_previewed_and_is_one_step_of_undo(loose, tmp_path):
    sslcore.open_data(loose).mark(GIVEN)
    (file := tmp_path / "sheet.csv").write_text(
        "path,label\nred0.png,cat\nred1.png,RED\ngreen0.png,cat\nlost.png,cat\n"
    )
    preview = command("labels", "import", loose, file, "--dry-run")
    assert (preview["changed"], preview["replaced"], len(preview["problems"])) == (2, 1, 1)
    assert stored_labels(loose) == GIVEN
    assert [command("labels", "import", loose, file)["changed"] for _ in range(2)] == [2, 0]
    assert command("labels", "undo", loose) == {"undone": "2 labels from a file"} and stored_labels(loose) == GIVEN
    command("labels", "redo", loose)
    assert stored_labels(loose) == GIVEN | {"red0.png": "cat", "green0.png": "cat"}


def test_dropping_a_copy_keeps_its_label_and_its_twin(loose):
    for name in ("red0", "red1"):
        shutil.copy(loose / f"{name}.png", loose / f"z-{name}.png")
    (project := sslcore.open_data(loose)).mark({"z-red0.png": "red"})
    project.mark(exclude=["z-red1.png"], origin="duplicate")
    assert "red1.png" in {each.path for each in sslcore.pick(project, 100, "random", mode="scratch")}
    project.drop_duplicate(project.rows["z-red0.png"], project.rows["red0.png"])
    assert stored_labels(loose) == {"red0.png": "red"}
    (loose / "z-red0.png").unlink()
    assert stored_labels(loose) == {"red0.png": "red"}


def test_undoing_an_earlier_rename_does_not_split_the_class(loose):
    (project := sslcore.open_data(loose)).mark({"red0.png": "red"})
    renaming = project.rename_class("red", "crimson")
    project.mark({"red1.png": "crimson"})
    project.undo(renaming)
    assert project.data.class_counts() == {"red": 2}
    project.undo(renaming)
    assert project.data.class_counts() == {"red": 2}


@pytest.mark.parametrize("seed", range(3))
def test_undo_and_redo_from_any_tab_walk_one_history(loose, seed):
    dice, tabs = random.Random(seed), [sslcore.open_data(loose) for _ in range(2)]
    states, at = [{}], 0
    for _ in range(60):
        tab, move = dice.choice(tabs), dice.choice(["label", "label", "clear", "rename", "undo", "undo", "redo"])
        path, name, now = f"red{dice.randrange(5)}.png", dice.choice("abc"), states[at]
        if move in ("undo", "redo"):
            to = min(max(at + (1 if move == "redo" else -1), 0), len(states) - 1)
            assert bool(getattr(tab, move)()) == (to != at)
            at = to
        elif move != "rename" or now.get(path, name) != name:
            if move == "label":
                tab.mark({path: name})
                new = now | {path: name}
            elif move == "clear":
                tab.mark(clear=[path])
                new = {each: label for each, label in now.items() if each != path}
            else:
                tab.rename_class(now[path], name)
                new = {each: name if label == now[path] else label for each, label in now.items()}
            states, at = [*states[: at + 1], new], at + 1
        assert [stored_labels(each) for each in tabs] == [states[at]] * 2


def test_an_undo_that_is_sent_again_after_a_redo_does_nothing(loose):
    batch = (project := sslcore.open_data(loose)).mark({"red0.png": "red"})
    assert project.undo(batch, request="first") == "the label “red” on red0.png"
    project.redo()
    project.undo(batch, request="first")
    assert stored_labels(loose) == {"red0.png": "red"}


def test_spellings_of_one_name_are_one_class(loose):
    (project := sslcore.open_data(loose)).add_classes(["ox eye", "Ox  Eye", "a"])
    project.mark({0: "daisy", 1: "Daisy", 2: "ox\u00a0eye", 3: "\u200bDAISY\u00a0", 4: "A"})
    assert project.data.class_counts() == {"ox eye": 1, "a": 0, "daisy": 3, "A": 1}
    project.rename_class("daisy", "Daisy")
    project.rename_class("A", "OX EYE")
    assert project.data.class_counts() == {"ox eye": 2, "a": 0, "Daisy": 3}


@pytest.mark.parametrize("image", [-1, 90, True, 1.0, None, "90.png"])
def test_only_an_image_that_exists_can_be_marked(loose, image):
    with pytest.raises(UserError, match="no image"):
        sslcore.open_data(loose).mark({0: "x", image: "x"} if image is not True else {image: "x"})
    assert stored_labels(loose) == {}


def test_one_path_is_not_read_as_a_list_of_its_letters(vectors):
    with pytest.raises(UserError, match="list of images"):
        sslcore.open_data(vectors).mark(exclude="12")


def test_folders_and_uploads_of_format_1_become_projects_with_their_labels(home, loose, photos, tmp_path):
    from sslcore.workspace.uploads import add_upload, store_upload

    raw = sslcore.open_data(loose, workspace=tmp_path / "other").raw
    shutil.copytree(Path(__file__).with_name("workspace-1"), home)
    zipped = shutil.make_archive(home / "uploads/0123456789ab/set", "zip", loose)
    (home / "recent.json").write_text(json.dumps([str(photos), str(loose)]))
    with sqlite3.connect(home / "labels.sqlite") as database:
        places = [(str(tmp_path / "before"), "folder"), (str(loose), "folder"), (zipped, "zip")]
        database.executemany("INSERT INTO location VALUES (?, ?)", places)
        insert = (
            "INSERT INTO event (project, batch, action, source, value, path, digest) VALUES (?, ?, ?, 'api', ?, ?, ?)"
        )
        for project, batch, name, row in [
            ("folder", "a", "Tit", 0),
            ("folder", "b", "tit", 1),
            ("zip", "c", "wren", 2),
        ]:
            database.execute(insert, (project, batch, "label", name, raw.paths[row], raw.digests[row]))
        database.execute(insert, ("folder", "d", "label", "slip", raw.paths[3], raw.digests[3]))
        database.execute(insert, ("folder", "undo-d", "undo", "d", None, None))

    projects = {each.name: each for each in sslcore.list_projects()}
    assert list(projects) == ["loose", "moons", "photos", "set.zip"]
    assert stored_labels(loose.rename(tmp_path / "renamed")) == {raw.paths[0]: "Tit", raw.paths[1]: "tit"}
    assert stored_labels(zipped) == {raw.paths[2]: "wren"}
    write_images(tmp_path, tinted(1, 0, seed=6), "new")
    upload = store_upload(projects["set.zip"].workspace, [("new.png", (tmp_path / "new0.png").read_bytes())])
    source, _ = add_upload(projects["set.zip"], upload)
    assert (len(sslcore.open_data(source).raw), stored_labels(source)) == (91, {raw.paths[2]: "wren"})
