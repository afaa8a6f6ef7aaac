"""What is particular to each method, against its definition or an independent implementation."""

import math
from itertools import pairwise

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from scipy import sparse
from scipy.sparse.linalg import spsolve
from sklearn.semi_supervised import LabelPropagation, LabelSpreading
from sklearn.svm import LinearSVC

from sslcore.augment.ctaugment import CTAugment
from sslcore.augment.views import ImageViews
from sslcore.methods import augmix, freematch, s3vm
from sslcore.methods.components import losses
from sslcore.methods.components.averages import follow
from sslcore.methods.components.denoising import Combinator
from sslcore.methods.components.graphs import conjugate_gradients
from sslcore.randomness import Random
from sslcore.testing.toy_data import blobs, tinted_arrays
from tests.support import make_trainer, same_tensors

pytestmark = pytest.mark.numerical

IMAGES, OVERLAPPING = tinted_arrays(), blobs(spread=1.2)
LOGITS = torch.randn(3, 8, 4, generator=torch.Generator().manual_seed(0)) * 3


def on_images(name, done=0.0, arrays=IMAGES, settings=(), **params):
    method = make_trainer(arrays, name, mode="scratch", steps=20, params=params, **dict(settings))[0].method
    method.advance_to(done)
    return method


def solved(name, arrays=OVERLAPPING, labels=None, **params):
    method = make_trainer(arrays, name, mode="frozen", labels=labels, params=params)[0].method
    method.advance_to(1)
    return method


def weights(method):
    return method.predictor().state_dict()


UNAUGMENTED = {"strength": 0}


def test_the_baseline_learns_nothing_from_unlabelled_images():
    plain = on_images("supervised")
    noise = np.random.default_rng(0).integers(0, 256, IMAGES["x_train"].shape, np.uint8)
    replaced = np.where((plain.known < 0)[:, None, None, None], noise, IMAGES["x_train"])
    other = on_images("supervised", arrays=IMAGES | {"x_train": replaced})
    # The pool sets the inputs' mean and scale, and nothing else. Those must agree to the last bit: a gap of 1e-7
    # changes how bfloat16 rounds some inputs, and Adam turns that into whole steps of the weights.
    other.network.stem.load_state_dict(plain.network.stem.state_dict())
    for method in (plain, other):
        method.advance_to(1)
    assert same_tensors(weights(plain), weights(other))
    assert len(plain.draw_batch().unlabelled) == 0


def test_method_and_baseline_start_alike_and_get_the_same_labels_and_steps():
    trainer = make_trainer(IMAGES, "fixmatch", mode="scratch", steps=7)[0]
    assert same_tensors(weights(trainer.method), weights(trainer.baseline))
    trainer.train(until=3)
    trainer.relabel(IMAGES["y_train"])
    assert (trainer.baseline.done, len(trainer.baseline.labelled)) == (3, 90)


def test_pseudo_label_at_threshold_zero_is_minus_log_confidence():
    method = on_images("pseudo-label", settings=UNAUGMENTED, threshold=0, ramp=0)
    batch = method.eval().draw_batch()
    _, logits = method.jointly(batch.labelled, batch.unlabelled)
    assert torch.allclose(method.loss(batch)["unlabelled"], -logits.log_softmax(1).amax(1).mean())


def test_self_training_keeps_true_labels_and_without_adoptions_is_the_baseline():
    assert same_tensors(weights(on_images("self-training", 1, threshold=1.01)), weights(on_images("supervised", 1)))
    method = on_images("self-training", 0.5, threshold=0)
    adopted, guesses = method.kept.clone(), method.guesses.clone()
    method.advance_to(1)
    assert adopted.any() and torch.equal(method.guesses[adopted], guesses[adopted]) and method.kept[adopted].all()
    assert not method.kept[method.labelled].any()


def test_noisy_students_teacher_stands_still_within_a_round():
    method = on_images("noisy-student", 0.4)
    taught = method.soft_labels.clone()
    method.advance_to(0.65)
    assert torch.equal(method.soft_labels, taught) and torch.allclose(taught.sum(1), torch.ones(90))
    logits = LOGITS[0].clone().requires_grad_()
    assert torch.autograd.grad(F.cross_entropy(logits, logits.detach().softmax(1)), logits)[0].abs().max() < 1e-7


def test_co_training_views_are_separate_and_nothing_adopted_changes():
    method = make_trainer(OVERLAPPING, "co-training")[0].method
    first = next(method.solve())
    method.features[:, 1::2] *= -1  # only the second classifier can tell, and it is symmetric in sign
    rounds = list(method.solve())
    assert np.array_equal(rounds[0], first) and rounds[-1].sum(1).max() == 1
    assert all((later >= earlier).all() for earlier, later in pairwise(rounds))


def test_entropy_at_its_limits():
    uniform = torch.zeros(2, 5, requires_grad=True)
    assert losses.entropy(uniform).item() == pytest.approx(math.log(5))
    assert torch.autograd.grad(losses.entropy(uniform), uniform)[0].abs().max() < 1e-7
    assert losses.entropy(torch.tensor([[1e4, 0, -1e4]])) == 0


def test_pi_model_has_nothing_to_say_without_noise():
    method = on_images("pi-model", settings=UNAUGMENTED, ramp=0)
    assert method.loss(method.draw_batch())["unlabelled"] < 1e-9
    first, second = LOGITS[:2].softmax(2)
    assert torch.equal(losses.squared_gaps(first, second), losses.squared_gaps(second, first))
    assert torch.allclose(losses.squared_gaps(first, second).mean() / 4, F.mse_loss(first, second))


def test_temporal_ensembling_corrects_its_bias_per_image():
    method = on_images("temporal-ensembling", settings=UNAUGMENTED, ramp=0)
    batch = method.draw_batch()
    assert [method.loss(batch)["unlabelled"].item() for _ in range(3)] == pytest.approx([0, 0, 0], abs=1e-9)
    assert torch.allclose(method.ensemble[batch.rows].sum(1), torch.tensor(1 - 0.6**3))
    assert method.ensemble.any(1).sum() == len(batch.rows)


def test_mean_teacher_follows_its_student_and_gets_no_gradient():
    method = on_images("mean-teacher", 0.5, memory=0.5)
    teacher, student = (network.head.linear.weight for network in (method.teacher, method.network))
    gap = (teacher - student).detach()
    follow(method.teacher, method.network, 0.1)
    assert gap.abs().max() > 0 and torch.allclose(teacher - student, 0.9 * gap, atol=1e-6)
    assert all(each.grad is None for each in method.teacher.parameters())
    assert method.teacher.encoder[0].norm.running_mean.abs().sum() > 0


def test_vat_finds_the_steepest_direction_at_the_right_length():
    method = make_trainer(blobs(classes=2, spread=1.2), "vat", mode="frozen", budget=8)[0].method
    method.network.stem = torch.nn.Identity()
    inputs = method.task.pool.sample(20) / 10
    change = method.adversarial(inputs, method.guess(inputs))
    weight = method.network.head.linear.weight
    assert torch.allclose(change.norm(dim=1), method.reach)
    assert F.cosine_similarity(change, (weight[0] - weight[1])[None]).abs().min() > 0.999
    assert all(each.grad is None for each in method.parameters())


@pytest.mark.parametrize("name", ["ladder", "gamma-model"])
def test_the_ladders_clean_pass_is_the_network_that_predicts(name):
    method = on_images(name, 1)
    images = method.task.pool.sample(90)
    assert not torch.equal(method.encode(images, 0.3)[1], method.encode(images, 0.3)[1])
    logits = method.encode(images, 0)[1]  # with so short a memory, this also sets the running statistics
    with (network := method.predictor()).evaluating():
        assert torch.allclose(network(images), logits, atol=0.1)  # it may use bfloat16
    assert not Combinator(4)(LOGITS[0], LOGITS[1]).any()


def test_sharpen_mix_up_and_alignment():
    guess = torch.tensor([[0.6, 0.3, 0.1]])
    assert losses.sharpen(guess, 0.5)[0].tolist() == pytest.approx([0.7826, 0.1957, 0.0217], abs=1e-4)
    assert torch.allclose(losses.sharpen(guess, 1), guess)
    inputs, targets = losses.mix_up(torch.eye(50), torch.eye(50), 0.75, Random(0))
    assert torch.equal(inputs, targets) and targets.diagonal().min() >= 0.5
    assert torch.allclose(targets.sum(1), torch.ones(50))
    prior = torch.tensor([0.2, 0.3, 0.5])
    assert torch.allclose(losses.align(guess, prior, prior), guess)
    aligned = losses.align(guess, torch.tensor([0.5, 0.3, 0.2]), prior)[0]
    assert aligned[0] / aligned[2] == pytest.approx(6 * 0.4 / 2.5, rel=1e-3)


def test_remixmatch_averages_unaligned_guesses_and_rotates_only_images():
    method = on_images("remixmatch", settings=UNAUGMENTED)
    batch = method.draw_batch()
    assert "rotation" in method.loss(batch)
    assert torch.allclose(method.mean_guess, method.guess(batch.unlabelled).mean(0), atol=1e-6)
    assert "rotation" not in solved("remixmatch").losses


def test_fixmatch_divides_by_the_whole_batch_and_its_guesses_carry_no_gradient():
    targets, ones = LOGITS[1].argmax(1), torch.ones(8)
    doubled = losses.masked_cross_entropy(LOGITS[:2].flatten(0, 1), targets.repeat(2), torch.cat([ones, 0 * ones]))
    assert torch.allclose(doubled, losses.masked_cross_entropy(LOGITS[0], targets, ones) / 2)
    method = on_images("fixmatch")
    assert not method.guess(method.task.pool.sample(4)).requires_grad


def test_cold_uda_is_fixmatch():
    uda, fixmatch = on_images("uda", threshold=0.4, temperature=0.001), on_images("fixmatch", threshold=0.4)
    soft, hard = (method.loss(method.draw_batch())["unlabelled"] for method in (uda, fixmatch))
    assert hard > 0 and torch.allclose(soft, hard, rtol=1e-2)


def test_ctaugment_moves_only_the_bins_used_and_keeps_its_best():
    control = CTAugment(ImageViews(Random(0), False, 1))

    def learn(count):
        control.learn(torch.zeros(count, 1, 8, 8), torch.zeros(count, dtype=int), lambda images: torch.zeros(count, 9))

    learn(3)
    assert 1 <= (control.weights != 1).sum() <= 6
    learn(2000)
    assert control.weights.min() >= 0 and control.weights.max() <= 1 and (control.odds.max(1) == 1).all()
    control.odds[:] = np.eye(17)[4]
    assert (control.augment(torch.zeros(50, 1, 8, 8), control.odds)[2] == 4).all()


def test_flexmatch_thresholds():
    method = on_images("flexmatch", threshold=0.9)
    assert not method.thresholds().any()
    method.confident[:] = torch.tensor([0] * 40 + [1] * 20 + [3] * 30)
    assert method.thresholds().tolist() == pytest.approx([0.9, 0.3, 0])


def test_freematch_thresholds():
    assert on_images("freematch").thresholds().tolist() == pytest.approx([1 / 3] * 3)
    method = on_images("freematch", 0.5)
    assert method.thresholds().max() == pytest.approx(method.confidence.item())
    assert freematch.per_win(torch.tensor([2.0, 1, 1]), torch.tensor([2.0, 1, 0])).tolist() == [0.5, 0.5, 0]


def test_softmatch_weights():
    method = on_images("softmatch")
    method.mean.fill_(0.7)
    method.variance.fill_(0.01)
    assert method.trust(torch.tensor([0.5, 0.6, 0.7, 0.9])).tolist() == pytest.approx(
        [math.exp(-8), math.exp(-2), 1, 1], rel=1e-3
    )


def test_jensen_shannon():
    assert 0 < augmix.jensen_shannon(LOGITS) == pytest.approx(augmix.jensen_shannon(LOGITS.flip(0)).item())
    assert augmix.jensen_shannon(LOGITS[:1].expand(3, -1, -1)).item() == pytest.approx(0, abs=1e-5)
    assert augmix.jensen_shannon(100 * torch.eye(3)[:, None]).item() == pytest.approx(math.log(3))


def test_the_gans_two_players_learn_only_from_their_own_terms():
    method = on_images("gan", weight=1)
    torch.nn.init.zeros_(method.network.head.linear.weight)
    torch.nn.init.zeros_(method.network.head.linear.bias)
    batch = method.draw_batch()
    terms = method.loss(batch)
    assert terms["unlabelled"].item() == pytest.approx(-(math.log(3 / 4) + math.log(1 / 4)) / 2)
    players = next(method.network.parameters()), next(method.generator.parameters())
    for term, learns in (("unlabelled", [True, False]), ("generator", [False, True])):
        gradients = torch.autograd.grad(terms[term], players, allow_unused=True, retain_graph=True)
        assert [each is not None for each in gradients] == learns
    assert method.feature_gap(batch.unlabelled, batch.unlabelled) == 0
    assert method.watch()["Generated images"].shape == (24, 3, 12, 12)


def test_the_two_phase_gan_reads_no_label_in_its_first_phase():
    first, second = on_images("gan", recipe="two-phase"), on_images("gan", recipe="two-phase")
    second.relabel(np.where(second.known < 0, -1, 2 - second.known))
    for progress, is_same in ((0.5, True), (1, False)):
        first.advance_to(progress)
        second.advance_to(progress)
        assert same_tensors(weights(first), weights(second)) == is_same


def test_conjugate_gradients_on_a_path_gives_scores_linear_in_position():
    laplacian = sparse.diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(9, 9))
    *_, scores = conjugate_gradients(laplacian, np.eye(9)[:, [8]])
    assert np.allclose(scores[:, 0], np.arange(1, 10) / 10)


def test_propagation_and_spreading_match_scikit_learn_on_the_same_graph():
    propagation = solved("label-propagation", class_mass="free", iterations=500)
    spreading = solved("label-spreading", alpha=0.9, iterations=500)
    for method, model in ((propagation, LabelPropagation()), (spreading, LabelSpreading(alpha=0.9))):
        model.set_params(kernel=lambda a, b, method=method: method.graph().toarray(), max_iter=10**5, tol=1e-10)
        expected = model.fit(method.features, method.known).label_distributions_
        assert np.allclose(method.scores / method.scores.sum(1, keepdims=True), expected, atol=1e-4)
    assert np.array_equal(propagation.scores[propagation.labelled], propagation.one_hot()[propagation.labelled])
    assert np.allclose(solved("label-spreading", alpha=0).scores * 3, propagation.one_hot())


def test_poisson_solves_its_equation_and_spreads_one_edge_at_a_time():
    method = solved("poisson", leak=1e-9, iterations=500)
    graph, sources = method.graph(), method.one_hot()
    sources[method.labelled] -= 1 / 3
    degrees = graph.sum(1)
    expected = np.linalg.pinv(np.diag(degrees) - graph.toarray()) @ sources
    assert np.allclose(method.scores, expected - degrees @ expected / degrees.sum(), atol=1e-4)
    _, second, *_ = method.solve()
    assert np.array_equal(second.any(1), (method.known >= 0) | (graph @ (method.known >= 0) > 0))
    leaky = solved("poisson", leak=0.1, iterations=500).scores
    assert np.allclose(leaky, spsolve(sparse.csc_array(sparse.diags_array(1.1 * degrees) - graph), sources), atol=1e-5)


def test_s3vm_without_unlabelled_weight_is_an_svm_and_swaps_keep_counts():
    method = solved("s3vm", weight=0, penalty=0.01)
    known = method.labelled
    svm = LinearSVC(C=1 / (0.01 * len(known)), intercept_scaling=100, tol=1e-8, max_iter=10**6, dual=False)
    expected = svm.fit(method.features[known], method.known[known]).decision_function(method.features)
    assert np.allclose(method.scores, expected, atol=0.02)

    scores, before = LOGITS[0], torch.where(LOGITS[1] > 0, 1.0, -1.0)
    after = s3vm.swapped(scores, (before > 0).sum(0))
    assert torch.equal(after.sum(0), before.sum(0))
    assert (1 - after * scores).relu().square().sum() < (1 - before * scores).relu().square().sum()


def test_the_mixtures_objective_never_falls():
    method = make_trainer(OVERLAPPING, "mixture")[0].method
    objectives = [method.step() or method.objective for _ in range(method.steps)]
    assert np.diff(objectives).min() > -1e-9 and objectives[-1] > objectives[0]
    assert np.array_equal(solved("mixture", labels=OVERLAPPING["y_train"]).scores.argmax(1), OVERLAPPING["y_train"])


def test_cluster_then_label_needs_one_label_per_blob_and_ignores_cluster_numbers():
    arrays = blobs()
    method = solved("cluster-then-label", arrays, np.where(np.arange(180) < 3, arrays["y_train"], -1))
    assert np.array_equal(method.scores.argmax(1), arrays["y_train"])
    clusters = np.arange(180) % 7
    assert np.array_equal(method.vote(clusters), method.vote((3 * clusters + 2) % 7))
