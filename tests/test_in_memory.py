"""Data that is given as Python objects reads as the same data does from files."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import datasets
import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from torch.utils.data import Subset, TensorDataset
from torchvision import transforms
from torchvision.datasets import FakeData, ImageFolder

import sslcore
from sslcore import UserError
from sslcore.data import sources
from sslcore.data.access import ROOTS
from sslcore.data.in_memory import images_in_memory, labels_of
from sslcore.workspace.home import Workspace
from sslcore.workspace.project import Project
from sslcore.workspace.uploads import store_upload, takes_more
from tests.support import blobs, tinted

NAMES = ["red", "green", "blue"]
PIXELS = np.concatenate([tinted(4, label) for label in range(3)])
Y = np.repeat(np.arange(3), 4)
NAMED = [NAMES[label] for label in Y]
NUMBERS = [str(row) for row in range(12)]
TENSOR = torch.from_numpy(PIXELS).permute(0, 3, 1, 2)


def pictures(data):
    return [np.asarray(data.picture(row)).tolist() for row in range(len(data))]


def hugging_face():
    features = datasets.Features({"img": datasets.Image(), "kind": datasets.ClassLabel(names=NAMES)})
    return datasets.Dataset.from_dict({"img": list(map(Image.fromarray, PIXELS)), "kind": Y}, features)


class Pairs:
    classes = NAMES

    def __init__(self, images):
        self.images = images

    def __len__(self):
        return len(self.images)

    def __getitem__(self, index):
        return self.images[index], Y[index]


@pytest.fixture
def frame(tmp_path, monkeypatch):
    """Absolute, relative and upward paths, in no sorted order, beside a file that is not listed."""
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")
    paths = [f"{['test', '../up', tmp_path / 'far'][row % 3]}/{20 - row}.png" for row in range(12)]
    for path, pixels in zip([*paths, "test/unlisted.png"], [*PIXELS, PIXELS[0]], strict=True):
        Path(path).parent.mkdir(exist_ok=True)
        Image.fromarray(pixels).save(path)
    return pd.DataFrame({"path": paths, "label": NAMED}, index=range(50, 38, -1))


@pytest.fixture
def run(tiny_backbone):
    return sslcore.train((PIXELS, NAMED), method="supervised", **tiny_backbone)


@pytest.mark.parametrize(
    "make",
    [
        lambda: (PIXELS, NAMED),
        lambda: (TENSOR, pd.Series(NAMED, dtype="category")),
        lambda: ((TENSOR / 255).requires_grad_(), np.array(NAMED)),
        lambda: (TENSOR.bfloat16(), NAMED),
        lambda: (list(map(Image.fromarray, PIXELS)), NAMED),
        lambda: ([Image.fromarray(each).convert("RGBA") for each in PIXELS], NAMED),
        lambda: (TensorDataset(TENSOR), NAMED),
        lambda: Pairs(TENSOR),
        hugging_face,
        lambda: hugging_face().with_format("torch", columns=["img"]),
    ],
)
def test_each_form_of_images_keeps_its_pixels_labels_and_order(make):
    data = sslcore.open_data(make()).data
    assert (data.paths, data.label_names(), pictures(data)) == (NUMBERS, NAMED, PIXELS.tolist())


@pytest.mark.parametrize(
    "y",
    [
        [0, 10, -1, 2],
        [0, 10, None, 2],
        np.array([[0], [10], [np.nan], [2]]),
        torch.tensor([0, 10, -1, 2]),
        pd.Series([0, 10, None, 2], dtype="Int64"),
        pd.Series(["0", "10", None, "2"], dtype="string"),
        np.array(["0", "10", -1, "2"]),
    ],
)
def test_each_form_of_labels(y):
    data = sslcore.open_data((np.eye(4), y)).data
    assert (data.label_names(), data.classes) == (["0", "10", None, "2"], ["0", "2", "10"])


def test_vectors_give_what_their_file_gives(tmp_path):
    X, y = blobs()["x_train"], blobs()["y_train"]
    np.savez(file := tmp_path / "same.npz", x=X, y=y)
    forms = [(X, y), (X.tolist(), y), (pd.DataFrame(X), y), pd.DataFrame(X).assign(label=y)]
    forms += [TensorDataset(torch.tensor(X), torch.tensor(y)), datasets.Dataset.from_dict({"x": X, "label": y})]
    assert {sslcore.open_data(form).data.fingerprint for form in forms} == {sslcore.open_data(file).data.fingerprint}
    runs = [sslcore.train(form, method="poisson", budget=6) for form in ((X, y), file)]
    assert sslcore.predict(runs[0], X) == sslcore.predict(runs[1], file)
    assert sslcore.pick((X, y), 3, budget=6) == sslcore.pick(file, 3, budget=6)
    assert sslcore.inspect(X)["unlabelled"] == len(X)


def test_a_frame_lists_files_where_they_are(frame, home):
    frame.loc[50, "label"] = None
    project = sslcore.open_data(frame.set_axis(["file", "kind"], axis=1), path_column="file", label_column="kind")
    data = Project(project.workspace, project.source).data  # as the dashboard and a resumed run open it
    assert (data.paths, data.label_names()) == (frame.path.tolist(), [None, *NAMED[1:]])
    assert pictures(data) == PIXELS.tolist() and len(data.pool) == 12
    assert project.name == "12 images from Python" and not takes_more(project.entry)
    assert sslcore.open_data(frame).id == project.id and not list(home.rglob("*.png"))
    assert sslcore.open_data(frame[["path"]]).data.classes == []

    before = sources.fingerprint(project.source)
    Image.fromarray(PIXELS[5]).save(frame.path[50])
    assert sources.fingerprint(project.source) != before
    sslcore.delete_project(project.entry)
    assert not Path(project.source).parent.exists() and all(Path(path).exists() for path in frame.path)


def test_predict_and_embed_answer_each_row_in_order(frame, run, home, tiny_backbone):
    rows, uploads = [7, 0, 11, 0], list((home / "uploads").iterdir())
    expected = sslcore.predict(run, PIXELS[rows])
    for form in (frame.iloc[rows], frame.path.iloc[rows], frame.path.iloc[rows].tolist()):
        found = sslcore.predict(run, form)
        assert [each.path for each in found] == frame.path.iloc[rows].tolist()
        assert [each[1:] for each in found] == [each[1:] for each in expected]
    assert list((home / "uploads").iterdir()) == uploads
    embedded = sslcore.embed(frame.iloc[rows], **tiny_backbone)
    np.testing.assert_allclose(embedded, sslcore.embed(PIXELS, **tiny_backbone)[rows], atol=0.02)


def test_normalised_images_are_shown_on_the_scale_of_the_run(tiny_backbone):
    normalised = (TENSOR / 255 - 0.45) / 0.22
    run = sslcore.train((normalised, Y), method="supervised", **tiny_backbone)
    dark = normalised[:1].clamp(max=-1)  # on its own scale, it would be bright
    among_others = sslcore.predict(run, torch.cat([dark, normalised]))[0]
    for form in (dark, [dark[0], dark[0, :, :9]]):
        assert sslcore.predict(run, form)[0].confidence == pytest.approx(among_others.confidence, abs=1e-3)


def test_torchvision_data_sets(photos):
    folder, rows = ImageFolder(photos, transforms.RandomRotation(90)), [80, 3, 41]
    data, whole = sslcore.open_data(Subset(folder, rows)).data, sslcore.open_data(photos).data
    same = [whole.paths.index(Path(folder.samples[row][0]).relative_to(photos).as_posix()) for row in rows]
    assert (data.paths, data.label_names()) == (["0", "1", "2"], ["red", "blue", "green"])
    assert data.digests == [whole.digests[row] for row in same]

    plain, augmented = FakeData(5, (3, 8, 8)), FakeData(5, (3, 8, 8), transform=transforms.RandomRotation(90))
    assert sslcore.open_data(augmented).id == sslcore.open_data(plain).id and augmented.transform


def test_images_of_mixed_sizes(tmp_path):
    images = [each[: 8 + row % 3] for row, each in enumerate(PIXELS)]
    for form in (images, list(map(Image.fromarray, images)), [torch.tensor(x).permute(2, 0, 1) / 255 for x in images]):
        data = sslcore.open_data(Pairs(form)).data
        assert (data.paths, data.label_names(), pictures(data)) == (NUMBERS, NAMED, [x.tolist() for x in images])
    sslcore.export_labels(Pairs(images), tmp_path / "out", "folders")
    assert (tmp_path / "out" / "blue" / "11.png").exists()


def test_hugging_face_splits_follow_select_and_shuffle():
    train, test = hugging_face().select(range(1, 12)).shuffle(seed=0), hugging_face().select([0])
    data = sslcore.open_data(datasets.DatasetDict(test=test, train=train)).data
    assert pictures(data) == [np.asarray(row["img"]).tolist() for row in (*train, *test)]
    assert data.label_names() == [NAMES[row["kind"]] for row in (*train, *test)]
    assert (data.classes, data.test.tolist()) == (NAMES, [11])


def test_only_the_same_data_with_the_same_labels_is_the_same_project(tmp_path, home):
    first = sslcore.open_data(PIXELS)
    first.mark(dict.fromkeys(range(12), "mine"))
    np.savez(tmp_path / "same.npz", x=PIXELS)
    for other in ((PIXELS, [0] + [-1] * 11), PIXELS[:11], tmp_path / "same.npz"):
        project = Project(Workspace(), other, relation=None)  # which raises if it has to ask
        assert project.id != first.id and "mine" not in project.data.classes
        project.mark({1: "other"})
    shutil.rmtree(Path(first.source).parent)
    again = Project(Workspace(), PIXELS.copy(), relation=None)
    assert again.id == first.id and again.data.label_names() == ["mine"] * 12
    assert sslcore.open_data(PIXELS, workspace=home.rename(tmp_path / "moved")).id == first.id


def test_a_bad_row_is_named_and_nothing_is_kept(frame, home):
    Path("broken.png").write_text("no image")
    for path, message in [
        ("gone.png", "no file .*gone.png, which row 12"),
        ("broken.png", "row 12, .*broken.png: not an image"),
        ("test/../test/20.png", "'red' in row 0, and 'blue' in row 12"),
        (None, "Row 12 has no path"),
    ]:
        with pytest.raises(UserError, match=message):
            sslcore.open_data(pd.concat([frame, pd.DataFrame({"path": [path], "label": "blue"})]))
    assert not list((home / "uploads").iterdir())


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (None, "Give a path"),
        ({"x": PIXELS}, "Give a path"),
        ([1, 2, 3], "Give a path"),
        (pd.DataFrame({"file": ["a.png"]}), "no column “path”"),
        ([], "no rows"),
        ((PIXELS, [0, 1]), "each of the 12 rows"),
        ((PIXELS, Y + 0.5), "row 0 is 0.5"),
        ([[1, 2], [1, 2, 3]], "vector of length"),
        (np.arange(5), "Expected numbers shaped"),
    ],
)
def test_other_things_are_refused(data, message):
    with pytest.raises(UserError, match=message):
        sslcore.open_data(data)


def test_a_manifest_reads_nothing_outside_the_data_root(frame, home, monkeypatch):
    project = sslcore.open_data(frame)
    content = Path(project.source).read_bytes()
    with pytest.raises(UserError, match="no images"):
        store_upload(project.workspace, [("list.manifest", content)])
    upload = store_upload(project.workspace, [("list.manifest", content), ("a.png", Path("test/20.png").read_bytes())])
    assert sslcore.open_data(upload).data.paths == ["a.png"]

    monkeypatch.setenv(ROOTS, str(home / "uploads"))
    missing = json.loads(content) | {"files": ["/no/such.png"] * 12}
    (upload / "missing.manifest").write_text(json.dumps(missing))
    for manifest in (project.source, upload / "list.manifest", upload / "missing.manifest"):
        with pytest.raises(UserError, match="row 0 is outside the data root"):
            sslcore.open_data(manifest)
    assert Path(project.source).exists()


def test_images_and_labels_without_a_workspace(frame, tmp_path, home):
    splits = datasets.DatasetDict(train=hugging_face().select(range(8)), test=hugging_face().select(range(8, 12)))
    for form in (frame, splits, Pairs(PIXELS)):
        data = images_in_memory(form, tmp_path / "scratch")
        assert (pictures(data), data.classes, len(data.pool)) == (PIXELS.tolist(), [], 12)
        assert labels_of(form).tolist() == NAMED
    assert labels_of(frame.assign(label=[np.nan, *Y[1:]])).tolist() == [None, *Y[1:]]
    assert labels_of(PIXELS) is None and labels_of(frame[["path"]]) is None and not home.exists()


def test_no_slow_library_is_imported():
    code = "import sys, sslcore.data.in_memory; print({'pandas', 'torch', 'torchvision', 'datasets'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True, timeout=60).strip() == "set()"


def test_exports_of_a_frame_stay_inside_their_folder(frame, run, tmp_path):
    beside = {*(tmp_path / "far").iterdir(), *(tmp_path / "up").iterdir()}
    assert [each.path for each in sslcore.explain(run, frame, "explained")] == frame.path.tolist()
    for format in ("folders", "cvat", "label-studio", "fiftyone", "imagefolder"):
        sslcore.export_labels(frame, format, format)
        assert len(list(Path(format).rglob("*.png"))) == 12
    sslcore.export_labels(frame, "tasks.json", "label-studio")
    assert len(list(Path("explained/masks").rglob("*.png"))) == len(list(Path("tasks-images").rglob("*.png"))) == 12
    assert beside == {*(tmp_path / "far").iterdir(), *(tmp_path / "up").iterdir()}
