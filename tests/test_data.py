import shutil
import unicodedata
import zipfile

import numpy as np
import pytest
from PIL import Image

import sslcore
from sslcore.data import sources
from sslcore.data.arrays import from_arrays
from sslcore.data.builtin import BUILT_IN
from sslcore.data.dataset import Role
from sslcore.data.splits import apply_budget, grouped, hold_out, units_of
from sslcore.errors import UserError
from sslcore.testing.toy_data import tinted
from sslcore.workspace.home import Workspace
from sslcore.workspace.uploads import store_upload
from tests.support import write_images


def roles_by_path(source, **options):
    data = sslcore.open_data(source, **options).data
    return dict(zip(data.paths, data.roles.tolist(), strict=True))


def test_class_folders_mixed_with_loose_hidden_and_damaged_files(tmp_path):
    root = tmp_path / "set"
    folders = ["007", "NA/deeper", "unlabeled", "Unlabelled", "_unlabeled", "no_label", "", ".hidden", "__MACOSX/NA"]
    for number, folder in enumerate([*folders, unicodedata.normalize("NFD", "café")]):
        write_images(root / folder, tinted(2, 0, seed=number))
    (root / "007" / "._0.png").write_bytes(b"resource fork")
    (root / "007" / "broken.jpg").write_bytes(b"not a picture")
    (root / "notes.txt").write_text("no image")
    (root / "007" / "loop").symlink_to(root)
    before = sorted(root.rglob("*"))

    report = sslcore.inspect(root)
    assert (report["images"], report["unlabelled"]) == (16, 10)
    assert report["classes"] == {"007": 2, "café": 2, "NA": 2}
    assert [each["path"] for each in report["skipped"]] == ["007/broken.jpg"]
    assert sorted(root.rglob("*")) == before
    assert sslcore.inspect(sslcore.open_data(root, folder_classes=False))["classes"] == {}


@pytest.mark.parametrize(
    "folders, scored",
    [
        (["train/a", "train/b", "val/a", "test/a"], "test"),
        (["Train/a", "Train/b", "valid/a"], "valid"),
        (["train/a", "train/b", "val/a", "test"], "val"),
    ],
)
def test_the_datas_own_split_is_used(tmp_path, folders, scored):
    for number, folder in enumerate(folders):
        write_images(tmp_path / "set" / folder, tinted(3, 0, seed=number))
    data = sslcore.open_data(tmp_path / "set").data
    assert data.classes == ["a", "b"]
    assert {data.paths[row].split("/")[0] for row in data.test} == {scored}
    assert not any(data.paths[row].startswith("test") for row in data.pool)


def test_a_class_may_be_called_train(tmp_path):
    for number, folder in enumerate(["bus", "car", "train"]):
        write_images(tmp_path / "set" / folder, tinted(3, number))
    assert sslcore.inspect(tmp_path / "set")["classes"] == {"bus": 3, "car": 3, "train": 3}


def test_a_stratified_fifth_is_held_out_by_content(photos, tmp_path):
    data = sslcore.open_data(photos).data
    assert np.bincount(data.labels[data.test]).tolist() == [6, 6, 6]
    renamed = shutil.copytree(photos, tmp_path / "renamed")
    for number, file in enumerate(sorted(renamed.rglob("*.png"), reverse=True)):
        file.rename(file.with_name(f"x{number}.png"))
    other = sslcore.open_data(renamed).data
    assert {data.digests[row] for row in data.test} == {other.digests[row] for row in other.test}


def test_too_few_labels_give_no_test_set(photos):
    for file in photos.glob("*/*1?.png"):
        file.unlink()
    assert sslcore.inspect(photos)["test_size"] == 0


def test_copies_stay_on_one_side_even_when_saved_again(tmp_path):
    for label in range(2):
        (folder := tmp_path / "set" / str(label)).mkdir(parents=True)
        for number, pixels in enumerate(tinted(25, label, side=6)):
            image = Image.fromarray(pixels).resize((128, 128), Image.Resampling.BICUBIC)
            image.save(folder / f"{number}.png")
            image.resize((96, 96)).save(folder / f"{number}.jpg", quality=85)
    roles = roles_by_path(tmp_path / "set")
    assert sum(role == Role.TEST for role in roles.values()) == 20
    assert all(role == roles[path[:-3] + "png"] for path, role in roles.items())


def test_copies_across_the_users_split_are_reported(tmp_path):
    write_images(tmp_path / "set/train/a", tinted(3, 0))
    write_images(tmp_path / "set/test/a", tinted(1, 0))
    assert sslcore.inspect(tmp_path / "set")["copies_across_split"] == [
        {"test": "test/a/0.png", "train": "train/a/0.png"}
    ]


def test_groups_in_a_label_file_stay_on_one_side(loose, tmp_path):
    rows = [f"{name}{n}.png,{name},{name}{n // 3}" for name in ("red", "green", "blue") for n in range(30)]
    (tmp_path / "labels.csv").write_text("\n".join(["path,label,group", *rows]))
    roles = roles_by_path(loose, label_file=tmp_path / "labels.csv")
    assert sum(role == Role.TEST for role in roles.values()) == 18
    assert len({(row.split(",")[2], roles[row.split(",")[0]]) for row in rows}) == 30


@pytest.mark.parametrize("seed", range(20))
def test_split_properties(seed):
    random = np.random.default_rng(seed)
    content = random.integers(0, 150, 200)
    labels = np.where(random.random(200) < 0.2, -1, content % 3)
    data = from_arrays({"x": np.column_stack([content, content]).astype(float), "y": labels})
    groups = {path: str(random.integers(30)) for path in data.paths if random.random() < 0.3}
    roles = hold_out(data, units_of(grouped(data, groups)))
    is_test, is_pool = roles == Role.TEST, roles == Role.POOL
    assert is_test.any() and (labels[is_test] >= 0).all() and set(labels[is_pool]) >= {0, 1, 2}
    assert not set(content[is_test]) & set(content[is_pool])
    of = np.array([groups.get(path, f"own {path}") for path in data.paths])
    assert not set(of[is_test]) & set(of[is_pool])


@pytest.mark.parametrize("seed", range(10))
def test_budgets_are_exact_balanced_and_nested(seed):
    labels = np.random.default_rng(seed).permutation([-1] * 5 + [0] * 2 + [1] * 20 + [2] * 20)
    small, large = apply_budget(labels, 6, seed), apply_budget(labels, 22, seed)
    assert np.bincount(small[small >= 0]).tolist() == [2, 2, 2]
    assert np.bincount(large[large >= 0]).tolist() == [2, 10, 10]
    assert (large[small >= 0] == labels[small >= 0]).all()
    with pytest.raises(UserError, match="42 training labels"):
        apply_budget(labels, 43, seed)


def test_a_zip_reads_like_the_folder_it_wraps(photos, tmp_path):
    archive = shutil.make_archive(tmp_path / "photos", "zip", tmp_path, "photos")
    assert roles_by_path(archive) == roles_by_path(photos)


def test_archive_members_stay_in_their_folder(photos, tmp_path, home):
    with zipfile.ZipFile(tmp_path / "odd.zip", "w") as archive:
        archive.writestr("../../../../out.png", (photos / "red/red0.png").read_bytes())
        archive.writestr("windows\\b.png", (photos / "red/red1.png").read_bytes())
    assert sslcore.open_data(tmp_path / "odd.zip").data.paths == ["out.png", "windows/b.png"]
    assert all(file.is_relative_to(home / "cache/archives") for file in tmp_path.rglob("out.png"))


def test_uploads_keep_their_folders_and_stay_in_the_workspace(photos, home):
    files = {"set/red/a.png": photos / "red/red0.png", "../set/blue/b.png": photos / "blue/blue0.png"}
    stored = store_upload(Workspace(), [(name, file.read_bytes()) for name, file in files.items()])
    assert stored.is_relative_to(home / "uploads")
    assert sslcore.inspect(stored)["classes"] == {"blue": 1, "red": 1}


PIXELS = tinted(4, 0)


@pytest.mark.parametrize(
    "arrays",
    [
        {"images": PIXELS, "labels": np.array([0, 1, -1, 0]), "classes": np.array(["a", "b"])},
        {"X": PIXELS.transpose(0, 3, 1, 2) / 255, "y": np.array(["a", "b", "", "a"])},
        {
            "x_train": PIXELS.astype(float),
            "y_train": np.array([[0], [1], [np.nan], [0]]),
            "classes": np.array([b"a", b"b"]),
        },
        {
            "train_images": PIXELS,
            "train_labels": np.array([[1, 0], [0, 1], [0, 0], [1, 0]]),
            "classes": np.array(["a", "b"]),
        },
    ],
)
def test_arrays_as_people_save_them(tmp_path, arrays):
    np.savez(tmp_path / "a.npz", **arrays)
    data = sslcore.open_data(tmp_path / "a.npz").data
    assert np.array_equal(data.array, PIXELS)
    assert data.label_names() == ["a", "b", None, "a"]


@pytest.mark.parametrize(
    "arrays, cause",
    [
        ({"stuff": PIXELS}, "found: stuff"),
        ({"images": PIXELS, "labels": np.arange(3)}, "3 labels for 4"),
        ({"embeddings": np.array([[1, 2], [np.nan, 0]])}, "Row 1"),
        ({"images": np.array([{}], dtype=object)}, "Python objects"),
        ({"images": PIXELS, "labels": np.arange(4), "classes": np.array(["a"])}, "no name"),
    ],
)
def test_unusable_arrays_name_the_cause(tmp_path, arrays, cause):
    np.savez(tmp_path / "a.npz", **arrays)
    with pytest.raises(UserError, match=cause):
        sslcore.open_data(tmp_path / "a.npz")


@pytest.mark.parametrize("name", [name for name, each in BUILT_IN.items() if not each.needs_network])
def test_built_in_sets_need_no_network(name):
    data = sslcore.open_data(name).data
    assert (len(data.pool), len(data.test)) == ((10_000, 2_000) if name == "digits" else (1000, 500))


def test_downloads_go_through_torchvision_and_fail_clearly(monkeypatch, home):
    class Fake(list):
        classes = ("plane", "car")

        def __init__(self, root, download, train):
            super().__init__((Image.fromarray(each), n % 2) for n, each in enumerate(tinted(4, 0, seed=train)))

    def offline(*arguments, **options):
        raise OSError("no route")

    monkeypatch.setattr("torchvision.datasets.CIFAR10", Fake)
    monkeypatch.setattr("torchvision.datasets.SVHN", offline)
    assert sources.read(sources.locate("CIFAR-10"), home).class_counts() == {"plane": 4, "car": 4}
    with pytest.raises(UserError, match="Could not download SVHN"):
        sslcore.open_data("svhn")
