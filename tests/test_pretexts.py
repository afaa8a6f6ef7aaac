"""One contract for every pretraining task, and what is particular to each."""

import json
import math

import numpy as np
import pytest
import torch
from safetensors.torch import load, save

from sslcore.config import TrainConfig, resolve
from sslcore.data.arrays import from_arrays
from sslcore.methods import PRETEXTS
from sslcore.methods.base.method import Checkpoint
from sslcore.methods.components.pretexts import contrastive, cut_tiles, tile_corners
from sslcore.methods.pretext import autoencoder, jigsaw, moco, patch_position, rotation, simclr
from sslcore.models.tensor_store import TensorStore
from sslcore.randomness import Random
from sslcore.training.pretraining import Pretraining
from sslcore.training.trainer import build_method
from tests.support import same_tensors, tinted_arrays

IMAGES = tinted_arrays(8)
every_task = pytest.mark.parametrize("name", PRETEXTS)


@pytest.fixture
def task(tmp_path):
    def make(name, arrays=IMAGES, steps=6, device="cpu"):
        data = from_arrays(arrays)
        config = resolve(TrainConfig("supervised", pretrain=name, pretrain_steps=steps, device=device), data)
        return Pretraining(config, data, tmp_path).trainer().method

    return make


def finished(method):
    method.advance_to(1)
    return method.predictor().state_dict()


@every_task
def test_it_trains_the_encoder_repeats_and_reads_no_label_or_test_image(task, name):
    spoilt = IMAGES | {"y_train": IMAGES["y_train"][::-1], "x_test": 255 - IMAGES["x_test"]}
    before, after = task(name).predictor().state_dict(), finished(task(name))
    assert same_tensors(after, finished(task(name, spoilt)))
    assert not torch.equal(before["encoder.0.linear.weight"], after["encoder.0.linear.weight"])


@every_task
def test_it_resumes_exactly(task, name):
    unbroken, resumed = task(name), task(name)
    unbroken.advance_to(0.5)
    tensors, details = unbroken.checkpoint()
    resumed.restore(Checkpoint(load(save(tensors)), json.loads(json.dumps(details))))
    assert same_tensors(finished(unbroken), finished(resumed))


@every_task
def test_a_step_never_reads_from_the_device(tmp_path, name):
    data = from_arrays(IMAGES)
    config = Pretraining(resolve(TrainConfig(pretrain=name), data), data, tmp_path).config
    pool = TensorStore.hold(IMAGES["x_train"], torch.device("meta"))
    method = build_method(config, pool, np.full(len(pool), -1), 3)
    method.step()
    assert method.losses["pretext"].is_meta and all(method.card)


@pytest.mark.gpu
@pytest.mark.skipif(not torch.accelerator.is_available(), reason="needs a GPU")
@every_task
def test_its_first_loss_on_the_gpu_is_the_cpus(task, name):
    methods = [task(name, device=device) for device in ("cpu", str(torch.accelerator.current_accelerator()))]
    on_cpu, on_gpu = (each.step() or each.losses["pretext"].item() for each in methods)
    assert on_gpu == pytest.approx(on_cpu, rel=0.05)


@pytest.mark.parametrize("name, answers", [("rotation", 4), ("patch-position", 8), ("jigsaw", 100)])
def test_a_judge_that_knows_nothing_scores_chance(task, name, answers):
    method = task(name)
    last = [layer for layer in method.judge.modules() if isinstance(layer, torch.nn.Linear)][-1]
    last.weight.data.zero_(), last.bias.data.zero_()
    assert method.loss(method.draw_batch())["pretext"].item() == pytest.approx(math.log(answers))


def test_turning_on_by_the_rest_of_four_quarters_restores_each_image():
    images = torch.rand(3, 1, 5, 5)
    turned, turns = rotation.quarter_turns(images)
    assert all(
        each.rot90(4 - k, (1, 2)).equal(images[n % 3]) for n, (each, k) in enumerate(zip(turned, turns, strict=True))
    )


@pytest.mark.parametrize("side", [8, 12, 28, 32, 64])
def test_tiles_never_touch_and_are_cut_where_their_corners_say(side):
    images, (corners, size) = torch.rand(50, 3, side, side), tile_corners(50, side, Random(side))
    gaps = np.abs(corners[:, :, None] - corners[:, None]).max(-1) + side * np.eye(9)
    assert gaps.min() > size and corners.max() + size <= side
    (top, left), tiles = corners[7, 5], cut_tiles(images, corners, size, Random(0))
    assert tiles[7, 5].equal(images[7, :, top : top + size, left : left + size])


def test_swapping_a_pair_of_patches_gives_the_opposite_direction():
    offsets = np.stack(np.divmod(patch_position.AROUND, 3), 1) - 1
    assert (offsets == -offsets[::-1]).all()


def test_the_jigsaws_are_distinct_permutations_far_apart():
    ways = jigsaw.permutations()
    assert (np.take_along_axis(ways, ways.argsort(1), 1) == np.arange(9)).all()
    assert ((ways[:, None] != ways).sum(2) + 9 * np.eye(len(ways))).min() >= 5


def test_the_autoencoder_is_scored_against_the_clean_image(task):
    method = task("autoencoder")
    method.network.encoder = torch.nn.Flatten()
    method.decoder = torch.nn.Identity()
    assert method.loss(method.draw_batch())["pretext"].item() == pytest.approx(autoencoder.NOISE**2, rel=0.1)


def test_the_contrastive_loss_is_the_hand_calculation():
    queries, keys = torch.randn(2, 5), torch.randn(4, 5)
    odds = [[math.exp(torch.cosine_similarity(q, k, 0) / 0.5) for k in keys] for q in queries]
    wanted = -(math.log(odds[0][3] / sum(odds[0])) + math.log(odds[1][1] / sum(odds[1]))) / 2
    assert contrastive(queries, keys, torch.tensor([3, 1]), 0.5).item() == pytest.approx(wanted, rel=1e-4)


def test_identical_codes_give_the_logarithm_of_the_rivals():
    assert simclr.twin_loss(torch.ones(12, 4)).item() == pytest.approx(math.log(11))
    assert moco.queue_loss(torch.ones(3, 4), torch.ones(3, 4), torch.ones(20, 4)).item() == pytest.approx(math.log(21))


def test_mocos_queue_is_first_in_first_out(task):
    method = task("moco", tinted_arrays(30))
    before = method.queue.clone()
    method.step()
    assert method.queue.equal(torch.cat([before[64:], method.keys])) and not method.keys.requires_grad


def test_pirl_changes_only_the_batchs_rows_and_keeps_them_unit(task):
    method = task("pirl", tinted_arrays(30))
    before = method.memory.clone()
    method.step()
    assert (method.memory != before).any(1).equal(method.seen) and method.seen.sum() == 64
    assert torch.allclose(method.memory.norm(dim=1), torch.ones(90))


def test_cpcs_context_is_blind_to_lower_rows(task):
    method, grid = task("cpc"), torch.randn(2, 4, 4, 128)
    before, after = method.context(grid), method.context(torch.cat([grid[:, :2], -grid[:, 2:]], 1))
    assert torch.allclose(before[:, :2], after[:, :2]) and not torch.allclose(before[:, 2], after[:, 2])
