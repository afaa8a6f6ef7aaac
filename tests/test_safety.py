"""Damage, degenerate data, limits and the data root."""

import errno
import io
import pickle
import zipfile
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import openpyxl
import pytest
from PIL import Image

import sslcore
from sslcore.config import TrainConfig
from sslcore.data import arrays, listing
from sslcore.data.access import ROOTS, require_protection
from sslcore.errors import UserError
from sslcore.testing.toy_data import blobs, tinted
from sslcore.training.job import Job
from tests.support import write_images
from tests.test_studies import command

QUICK = {"method": "poisson", "mode": "scratch"}


def result_or_message(action):
    """Anything else raises, or is reported as unexpected."""
    try:
        return action()
    except UserError as error:
        assert "unexpected" not in str(error) and "\n" not in str(error)
        return str(error)


@pytest.mark.parametrize("count", [0, 1, 2, 15])
@pytest.mark.parametrize("kind", ["two classes", "one class", "identical"])
def test_degenerate_data_gets_a_result_or_a_clear_message(tmp_path, count, kind):
    (folder := tmp_path / "few").mkdir()
    for number in range(count):
        label = 0 if kind == "one class" else number % 2
        write_images(
            folder / "ab"[label], tinted(1, 0) if kind == "identical" else tinted(1, label, seed=number), f"{number}-"
        )
    learnable = count > 1 and kind != "one class"
    for options in (QUICK, {"method": "fixmatch"}, {"method": "mil"}, {"pretrain": "simclr"}, {"pretrain": "rotation"}):
        settings = {"mode": "scratch", "steps": 2, "pretrain_steps": 2} | options
        run = result_or_message(
            lambda settings=settings: Job.new(sslcore.open_data(folder), TrainConfig(**settings)).execute(live=True)
        )
        assert isinstance(run, str) != learnable, run
    picks = result_or_message(lambda: sslcore.pick(folder, 3, budget=0, mode="scratch"))
    assert len(picks) == min(count, 3) if count else "no readable images" in picks
    assert isinstance(result_or_message(lambda: sslcore.compare(folder, ["auto"], [2])), str)


@pytest.mark.parametrize(
    "budget, outcome", [(0, "two classes"), (1, "two classes"), (2, None), (181, "180 training"), (-1, "is -1")]
)
def test_odd_budgets(vectors, budget, outcome):
    found = result_or_message(lambda: sslcore.train(vectors, budget=budget))
    assert outcome in found if outcome else found.accuracy == pytest.approx(2 / 3)


@pytest.mark.parametrize("name", ["run.json", "outcome.npz", "model.safetensors"])
def test_a_damaged_run_says_so_and_can_be_deleted(vectors, tmp_path, name):
    whole, damaged = (sslcore.train(vectors, method="poisson", budget=6) for _ in range(2))
    file = damaged.folder / name
    file.write_bytes(file.read_bytes()[:50])
    assert f"{name} is damaged" in command("pick", vectors, "--run", damaged.id)
    assert whole.id in [row["run"] for row in command("runs")]
    command("delete", damaged.id)
    assert [item["name"] for item in command("storage")] == [whole.id]


def test_a_damaged_checkpoint_or_cache_says_so_and_the_next_try_works(photos, tiny_backbone, home):
    job = Job.new(sslcore.open_data(photos), TrainConfig("fixmatch", 6, steps=40, **tiny_backbone))
    job.execute(progress=lambda activity, *_: activity == "Training" and job.stop())
    job.run.checkpoint_file.write_bytes(b"x" * 100)
    assert "checkpoint.safetensors is damaged" in command("resume", job.run.id)
    job.run.checkpoint_file.unlink()
    for cache in home.glob("cache/**/*.sqlite"):
        cache.write_bytes(b"x" * 5000)
    assert all("has been emptied" in command("resume", job.run.id) for _ in range(2))
    assert command("resume", job.run.id)["status"] == "finished"


@pytest.mark.parametrize("code, words", [(errno.ENOSPC, "No space left"), (errno.EROFS, "Read-only")])
def test_a_full_or_read_only_disk_is_one_message_and_loses_nothing(vectors, monkeypatch, tmp_path, code, words):
    def refuse(*arguments, **options):
        raise OSError(code, words)

    run = sslcore.train(vectors, method="poisson", budget=6)
    with monkeypatch.context() as patch:
        patch.setattr("tempfile.mkdtemp", refuse)
        for words_given in (["train", vectors], ["labels", "export", vectors, "--out", tmp_path / "out.csv"]):
            assert words in command(*words_given)
    assert [each.id for each in sslcore.list_runs()] == [run.id] and not (tmp_path / "out.csv").exists()


def test_images_are_not_mapped_onto_a_disk_without_room(photos, monkeypatch):
    monkeypatch.setattr("sslcore.models.tensor_store.MOST_RESIDENT_BYTES", 0)
    monkeypatch.setattr("shutil.disk_usage", lambda folder: Mock(free=1000))
    assert "free disk space" in command("train", photos, "--mode", "scratch")


def test_caches_are_listed_and_deleted_but_nothing_else_is(photos, home):
    project = sslcore.open_data(photos)
    project.mark({"red/red0.png": "odd"})
    active = Job.new(project, TrainConfig(**QUICK))
    assert {item.name for item in sslcore.storage()} == {"cache/scans", active.run.id}
    for name, words in (
        (active.run.id, "still going"),
        ("../labels.sqlite", "There is no"),
        ("cache/..", "There is no"),
    ):
        assert words in command("delete", name)
    sslcore.delete("cache/scans")
    assert not list(home.glob("cache/*")) and sslcore.inspect(photos)["classes"]["odd"] == 1


def test_a_data_root_holds_against_paths_and_links(photos, loose, vectors, monkeypatch, tiny_backbone):
    (photos / "red/folder").symlink_to(loose)
    (photos / "red/file.png").symlink_to(loose / "blue0.png")
    (photos / "red/inner.png").symlink_to(photos / "red/red1.png")
    (photos / "out.npz").symlink_to(vectors)
    monkeypatch.setenv(ROOTS, str(photos))
    report = sslcore.inspect(photos)
    assert report["images"] == 91 and [each["path"] for each in report["skipped"]] == [
        "out.npz",
        "red/file.png",
        "red/folder",
    ]
    for outside in (loose, photos / "../loose", photos / "red/folder", photos / "out.npz", photos.parent / "missing"):
        assert "reads only beneath" in result_or_message(lambda outside=outside: sslcore.open_data(outside))
    for options in (tiny_backbone, QUICK | {"source": str(loose)}):
        assert "reads only beneath" in result_or_message(lambda options=options: sslcore.train(photos, **options))
    assert sslcore.inspect("moons")["images"] == 1500


def test_beyond_loopback_it_needs_a_password_and_a_root(monkeypatch, tmp_path):
    monkeypatch.setenv(ROOTS, str(tmp_path))
    for address in ("0.0.0.0", None):
        with pytest.raises(UserError, match="needs a password"):
            require_protection(address)


class Trap:
    def __init__(self, file):
        self.file = file

    def __reduce__(self):
        return Path.touch, (self.file,)


def test_no_pickle_is_loaded(photos, tmp_path):
    trap = Trap(tmp_path / "sprung")
    np.savez(tmp_path / "objects.npz", images=np.array([trap], dtype=object))
    for name in ("plain.npy", "weights.pth", "weights.safetensors"):
        (tmp_path / name).write_bytes(pickle.dumps(trap))
    assert all("Python objects" in command("inspect", tmp_path / name) for name in ("objects.npz", "plain.npy"))
    for name, words in (("weights.pth", "must be a .safetensors"), ("weights.safetensors", "Could not load")):
        assert words in command("train", photos, "--backbone", "test_vit", "--weights", tmp_path / name)
    assert not trap.file.exists()


def test_input_past_a_limit_is_refused_before_it_is_unpacked(photos, tmp_path, monkeypatch):
    deep = "/".join("d" * (listing.MOST_NESTING + 2))
    with zipfile.ZipFile(tmp_path / "deep.zip", "w") as archive:
        archive.writestr(f"{deep}/a.png", b"")
    write_images(tmp_path / "deep" / deep, tinted(1, 0))
    assert all("nested more than 64" in command("inspect", tmp_path / name) for name in ("deep.zip", "deep"))

    Image.new("1", (20_000, 20_000)).save(photos / "red/huge.png")
    assert "million pixels" in sslcore.inspect(photos)["skipped"][0]["reason"]

    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "<f4", "fortran_order": False, "shape": (10**7, 10**7)})
    (tmp_path / "boastful.npy").write_bytes(header.getvalue())
    assert "damaged" in command("inspect", tmp_path / "boastful.npy")
    monkeypatch.setattr(arrays, "MOST_BYTES", 1000)
    np.savez_compressed(tmp_path / "large.npz", **blobs())
    assert "unpacks to more than" in command("inspect", tmp_path / "large.npz")

    (tmp_path / "deep.json").write_text("[" * 200_000)
    assert "nested too deeply" in command("labels", "import", photos, tmp_path / "deep.json")
    (book := openpyxl.Workbook()).active["XFD1048576"] = "stray"
    book.save(tmp_path / "wide.xlsx")
    assert "stray ones" in command("labels", "import", photos, tmp_path / "wide.xlsx")

    monkeypatch.setattr("sslcore.data.formats.matching.MOST_BYTES", 10_000)
    with zipfile.ZipFile(tmp_path / "labels.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("sheet", "0" * 100_000)
    assert "larger than" in command("labels", "import", photos, tmp_path / "labels.xlsx")


def test_a_nan_loss_no_network_and_a_deleted_image_each_give_one_message(photos, vectors, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("torch.nn.functional.cross_entropy", lambda logits, *_, **__: logits.sum() * np.nan)
        assert "became NaN" in command("train", vectors, "--method", "fixmatch")
    with monkeypatch.context() as patch:
        patch.setattr("sslcore.embeddings.timm_backbone.cached_weights", Mock(side_effect=ConnectionError("no route")))
        assert "Check the network" in command("train", photos)
    job = Job.new(sslcore.open_data(photos), TrainConfig(**QUICK))
    (photos / "red/red3.png").unlink()
    assert "red3.png: No such file" in result_or_message(job.execute)
    assert [run.status for run in sslcore.list_runs()] == ["failed"] * 3 and command(
        "train", photos, "--mode", "scratch", "--steps", 2
    )["run"]
