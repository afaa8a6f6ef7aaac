import json
import subprocess
import sys
import time

import numpy as np
import onnxruntime
import pytest
import timm
import torch
from PIL import Image, ImageOps
from safetensors.torch import load_file

import sslcore
from sslcore import devices
from sslcore.annotation.session import AnnotationSession
from sslcore.api import background
from sslcore.config import TrainConfig
from sslcore.data.images import decode, fit
from sslcore.diagnostics.metrics import Score
from sslcore.embeddings import store
from sslcore.embeddings.store import embed
from sslcore.errors import UserError
from sslcore.models import tensor_store
from sslcore.scheduler import Scheduler, Task
from sslcore.testing.toy_data import blobs, tinted, tinted_arrays
from sslcore.training.job import Job
from sslcore.training.saved.onnx_process import write_onnx
from sslcore.workspace import run as run_module
from sslcore.workspace.annotations import SPOT_CHECK
from sslcore.workspace.frames import Frame
from tests.support import same_tensors, write_images


def until(condition):
    deadline = time.monotonic() + 240
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def weights(run):
    return load_file(run.model_file)


@pytest.fixture
def pictures(tmp_path):
    np.savez(tmp_path / "pictures.npz", **tinted_arrays())
    return sslcore.open_data(tmp_path / "pictures.npz")


@pytest.fixture
def scheduler():
    scheduler = Scheduler()
    yield scheduler
    scheduler.close()


@pytest.mark.parametrize("method", ["fixmatch", "mean-teacher", "poisson"])
def test_the_live_view_changes_no_weight(pictures, method):
    settings = TrainConfig(method, 6, mode="scratch", steps=20)
    watched, unwatched = (Job.new(pictures, settings).execute(live=live) for live in (True, False))
    assert same_tensors(weights(watched), weights(unwatched))
    assert len(watched.history) > 1 and not list(unwatched.folder.glob("frames/*"))
    last = Frame.load(watched.frame_file(watched.history[-1].step))
    assert len(last.rows) == 90 and list(last.picks) == ["entropy", "margin", "k-center"]


def test_test_images_and_the_pool_do_not_reach_what_they_should_not(tmp_path):
    def train(name, method, change):
        arrays = tinted_arrays()
        change(arrays)
        np.savez(tmp_path / name, **arrays)
        return weights(sslcore.train(tmp_path / name, method=method, budget=6, mode="scratch", steps=5))

    def spoil(arrays):
        arrays["x_test"], arrays["y_test"] = 255 - arrays["x_test"], arrays["y_test"][::-1]

    for method in ("fixmatch", "poisson"):
        assert same_tensors(train("a.npz", method, lambda arrays: None), train("b.npz", method, spoil))


def test_pause_reveal_resume_stop_and_the_queue(vectors, scheduler):
    project = sslcore.open_data(vectors)
    first, dropped, last = (Job.new(project, TrainConfig("fixmatch", 6, steps=steps)) for steps in (10**7, 10, 10))
    for job in (first, dropped, last):
        scheduler.submit(job)
    until(lambda: first.run.history)
    first.pause()
    until(lambda: sslcore.open_run(first.run.id).status == "paused")
    step = first.tracker.activity.done
    hidden = np.flatnonzero(first.run.pool().labels < 0)[:4].tolist()
    first.reveal(hidden)
    until(lambda: first.run.history[-1].labels == 10)
    assert (first.tracker.activity.done, first.run.reveals) == (step, [(step, hidden)])
    assert sslcore.open_run(last.run.id).status == "queued"

    scheduler.stop(dropped)
    first.pause(False)
    until(lambda: first.tracker.activity.done > step)
    scheduler.stop(first)
    until(lambda: not scheduler.tasks(Task))
    saved = [sslcore.open_run(job.run.id) for job in (first, dropped, last)]
    assert [(run.status, run.has_model, run.budget) for run in saved] == [
        ("stopped", True, 10),
        ("stopped", False, 6),
        ("finished", True, 6),
    ]


def test_a_failure_is_told_in_plain_words_and_the_next_run_works(photos, scheduler):
    project = sslcore.open_data(photos)
    failing = Job.new(project, TrainConfig("poisson", 6, backbone="no_such_net"))
    working = Job.new(project, TrainConfig("poisson", 6, mode="scratch"))
    scheduler.submit(failing)
    scheduler.submit(working)
    until(lambda: not scheduler.tasks(Task))
    assert sslcore.open_run(failing.run.id).error == "timm has no model named 'no_such_net'."
    assert sslcore.open_run(working.run.id).accuracy == 1


DIES_AT_STEP_NINE = """
import os, sys, sslcore.training.job as job
job.CHECKPOINT_SECONDS = job.SLICE_SECONDS = 0
import timm
import torch
import sslcore
from sslcore import devices
from sslcore.data.images import fit
sslcore.train(sys.argv[1], budget=6, mode="scratch", steps=20, progress=lambda _, step, __: step == 9 and os._exit(9))
"""


def test_a_run_whose_process_died_shows_as_interrupted_and_resumes_exactly(pictures):
    assert subprocess.run([sys.executable, "-c", DIES_AT_STEP_NINE, pictures.source]).returncode == 9
    (run,) = sslcore.list_runs()
    assert run.status == "interrupted"
    steps = []
    resumed = sslcore.resume(run, progress=lambda activity, step, _: activity == "Training" and steps.append(step))
    unbroken = sslcore.train(pictures, budget=6, mode="scratch", steps=20)
    assert min(steps) > 8 and same_tensors(weights(resumed), weights(unbroken))
    assert (resumed.status, resumed.baseline_accuracy) == ("finished", unbroken.baseline_accuracy)


def test_saved_frames_are_bounded(vectors, monkeypatch):
    monkeypatch.setattr(run_module, "MOST_FRAMES", 3)
    monkeypatch.setattr("sslcore.training.observer.CHEAP_SECONDS", 1e9)
    run = Job.new(sslcore.open_data(vectors), TrainConfig("fixmatch", 6, steps=50)).execute(live=True)
    assert sorted(int(file.stem) for file in run.folder.glob("frames/*")) == [each.step for each in run.history]
    assert len(run.history) == 3 and run.history[-1].step == 50


@pytest.mark.parametrize("data, kind", [("moons", "exact"), (None, "UMAP")])
def test_a_run_without_live_view_gets_its_map_later(vectors, scheduler, data, kind):
    project = sslcore.open_data(data or vectors)
    run = sslcore.train(project, method="poisson", budget=6)
    background.draw_missing_maps(scheduler, run, project.raw)
    until(lambda: not scheduler.tasks(Task))
    assert [Frame.load(run.frame_file(each.step)).layout.kind for each in run.history] == [kind] * len(run.history)
    assert run.accuracy > 0.97 and len(run.history) >= 5


def test_features_are_cached_by_content(photos, tiny_backbone, monkeypatch):
    def computed():
        batches = []
        monkeypatch.setattr(store, "embed", lambda *given: batches.append(len(given[1])) or embed(*given))
        sslcore.train(photos, method="poisson", budget=6, **tiny_backbone)
        return sum(batches)

    assert [computed(), computed()] == [90, 0]
    write_images(photos / "red", tinted(2, 0, seed=8), "red")
    (photos / "blue/blue0.png").rename(photos / "blue/renamed.png")
    assert computed() == 2


@pytest.mark.parametrize("bfloat16, tolerance", [(False, 1e-4), (True, 0.1)])
def test_features_are_those_of_plain_timm(photos, tiny_backbone, monkeypatch, bfloat16, tolerance):
    for module in (devices, store):
        monkeypatch.setattr(module, "has_bfloat16", lambda device: bfloat16)
    model = timm.create_model(
        "test_vit", True, pretrained_cfg_overlay={"file": tiny_backbone["weights"]}, num_classes=0, img_size=32
    ).eval()
    data = sslcore.open_data(photos).data
    pixels = torch.tensor(np.stack([fit(data.picture(row), 32) for row in range(90)])) / 255
    standard = (pixels - torch.tensor(model.pretrained_cfg["mean"])) / torch.tensor(model.pretrained_cfg["std"])
    expected = model(standard.permute(0, 3, 1, 2)).detach()
    assert np.allclose(sslcore.embed(photos, device="cpu", **tiny_backbone), expected, atol=tolerance)


def test_an_image_changed_after_reading_gets_no_features(photos, tiny_backbone):
    project = sslcore.open_data(photos)
    write_images(photos / "red", tinted(1, 2, side=20), "red")
    with pytest.raises(UserError, match="changed after it was read"):
        sslcore.train(project, **tiny_backbone)


def test_memory_mapped_images_train_to_the_same_weights(photos, monkeypatch):
    held = sslcore.train(photos, budget=6, mode="scratch", steps=5)
    monkeypatch.setattr(tensor_store, "MOST_RESIDENT_BYTES", 0)
    assert same_tensors(weights(held), weights(sslcore.train(photos, budget=6, mode="scratch", steps=5)))


def test_fine_tuning_on_a_cpu_moves_only_the_last_blocks(photos, tiny_backbone):
    run = sslcore.train(photos, method="fixmatch", budget=6, mode="finetune", steps=5, device="cpu", **tiny_backbone)
    before, after = load_file(tiny_backbone["weights"]), weights(run)
    moved = [
        n for n in range(6) if not before[(key := f"blocks.{n}.mlp.fc1.weight")].equal(after[f"encoder.model.{key}"])
    ]
    assert moved == [4, 5] and run.accuracy > 0.9


@pytest.mark.parametrize(
    "method, mode", [("poisson", "frozen"), ("poisson", "scratch"), ("fixmatch", "scratch"), ("fixmatch", "finetune")]
)
def test_the_exported_model_predicts_the_same_without_sslcore(
    photos, tiny_backbone, tmp_path, monkeypatch, method, mode
):
    if mode != "frozen":  # starting a process takes seconds, and once shows that it works
        monkeypatch.setattr("sslcore.training.saved.export._write_onnx", write_onnx)
    run = sslcore.train(photos, method=method, mode=mode, budget=6, steps=5, **tiny_backbone)
    sslcore.export_model(run, tmp_path / "model")
    session = onnxruntime.InferenceSession(tmp_path / "model/model.onnx")
    about = json.loads(session.get_modelmeta().custom_metadata_map["sslcore"])
    ours, size = sslcore.predict(run, photos), about["input_shape"][1:]
    images = [ImageOps.fit(Image.open(photos / each.path), size, Image.Resampling.BICUBIC) for each in ours]
    (probabilities,) = session.run(None, {"inputs": np.float32(images).transpose(0, 3, 1, 2) / 255})
    assert [about["classes"][best] for best in probabilities.argmax(1)] == [each.label for each in ours]
    assert np.allclose(probabilities.max(1), [each.confidence for each in ours], atol=0.05)  # we may use bfloat16
    assert str(tmp_path.parent).encode() not in (tmp_path / "model/model.onnx").read_bytes()
    with pytest.raises(UserError, match="already exists"):
        sslcore.export_model(run, tmp_path / "model")


def test_exported_safetensors_rebuild_with_timm_alone(photos, tiny_backbone, tmp_path):
    import timm
    import torch

    run = sslcore.train(photos, method="poisson", budget=6, **tiny_backbone)
    sslcore.export_model(run, tmp_path / "model.safetensors")
    saved, ours = load_file(tmp_path / "model.safetensors"), sslcore.predict(run, photos / "red/red0.png")[0]
    backbone = timm.create_model("test_vit", num_classes=0, img_size=32).eval()
    backbone.load_state_dict({name: saved[f"backbone.model.{name}"] for name in backbone.state_dict()})
    image = (
        torch.tensor(np.float32(ImageOps.fit(decode(photos / "red/red0.png"), (32, 32)))).permute(2, 0, 1)[None] / 255
    )
    features = backbone((image - saved["backbone.standardise.mean"]) / saved["backbone.standardise.scale"])
    unit = torch.nn.functional.normalize(features - saved["network.stem.mean"])
    best = (unit @ saved["network.head.linear.weight"].T + saved["network.head.linear.bias"]).softmax(1).max(1)
    assert run.classes[best.indices] == ours.label and best.values.item() == pytest.approx(ours.confidence, abs=0.05)


def test_a_refit_uses_the_held_out_labels_and_claims_no_score(photos):
    run = sslcore.train(photos, method="poisson", mode="scratch")
    again = sslcore.refit(run)
    assert [(each.budget, each.accuracy) for each in (run, again)] == [(72, 1), (90, None)]


def test_the_annotation_model_follows_the_labels(tmp_path):
    arrays = blobs()
    np.savez(tmp_path / "unlabelled.npz", embeddings=arrays["x_train"])
    project, truth = sslcore.open_data(tmp_path / "unlabelled.npz"), arrays["y_train"].astype(str)
    session = AnnotationSession(project, Scheduler())
    first = [each.row for each in session.current_state().picks]
    project.mark({row: truth[row] for row in first[:6]})
    assert [each.row for each in session.current_state().picks][:5] == first[6:11]
    assert session.state.score.accuracy is None

    checked = project.annotations().spot_check_queue()[:20].tolist()
    project.mark({row: truth[row] for row in checked}, origin=SPOT_CHECK)
    until(lambda: session.refresh() or session.is_settled)
    assert session.state.curve[-1] == Score(6, 20, 1, [1] * 3, 1, [1] * 3) and len(session.state.outcome.labels) == 160


def test_a_pick_on_show_keeps_the_reason_that_it_was_picked_for(tmp_path):
    project = sslcore.open_data(blobs()["x_train"])
    session = AnnotationSession(project, Scheduler(), strategy="margin")
    first = session.current_state().picks
    project.mark({first[0].row: "a", first[1].row: "b"})
    assert [each.why for each in session.current_state().picks[:6]] == [first[2].why] * 5 + ["Among the closest calls"]


def test_the_annotation_model_starts_on_the_images_embedded_so_far(loose, tiny_backbone, monkeypatch):
    monkeypatch.setattr(store, "BATCH", 0.2)
    monkeypatch.setattr("sslcore.annotation.session.FIRST_EMBEDDED", 20)
    session, states = AnnotationSession(sslcore.open_data(loose), Scheduler()), []
    session.settings, stages = TrainConfig(**tiny_backbone), session._stages
    session._stages = lambda: (states.append(state) or state for state in stages())
    assert len(session.current_state().annotations.data.pool) == 90
    assert 0 < states[0].waiting == 90 - len(states[0].annotations.data.pool) and states[0].picks
    assert states[0].fitted.learner.tensors.pool.sample(90).abs().sum(1).all() and states[1].frame


def test_the_gpu_checks_import_on_a_bare_pytorch_machine():
    script = (
        "import sys; sys.modules.update(dict.fromkeys(['streamlit', 'faiss', 'umap', 'pillow_heif', 'platformdirs']))\n"
        "import benchmarks.gpu, tests.test_methods"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
