import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn.calibration import calibration_curve
from sklearn.metrics import confusion_matrix

from sslcore.diagnostics import metrics
from sslcore.diagnostics.alerts import alerts
from sslcore.diagnostics.review import PoolPredictions
from sslcore.methods.base.method import UNSEEN
from sslcore.testing.toy_data import blobs
from sslcore.viz import charts

RANDOM = np.random.default_rng(0)
CONFIDENCE = RANDOM.random(500).round(2).clip(0.011, 0.989) + 0.001
RIGHT = (RANDOM.random(500) < CONFIDENCE).astype(float)


def test_pseudo_label_quality_by_hand():
    guesses, truth = np.array([0, 0, 0, 1, UNSEEN, 0]), np.array([0, 1, 0, 1, 0, -1])
    kept = np.array([True, True, False, False, False, True])
    found = metrics.pseudo_label_quality(guesses, kept, metrics.correctness(guesses, truth), 3)
    assert found == (3 / 5, 1 / 2, [3 / 4, 0, None], [1 / 2, None, None], [3, 0, 0])


def test_the_trade_off_curve_matches_thresholding_by_hand():
    for threshold, coverage, precision in metrics.precision_against_coverage(CONFIDENCE, RIGHT):
        kept = threshold <= CONFIDENCE
        assert (coverage, precision) == pytest.approx((kept.mean(), RIGHT[kept].mean()))


def test_calibration_and_confusion_match_scikit_learn():
    table, _ = metrics.calibration(CONFIDENCE, RIGHT)
    assert np.allclose(table[:, [1, 0]].T, calibration_curve(RIGHT, CONFIDENCE, n_bins=10))
    truth, guesses = RANDOM.integers(4, size=(2, 200))
    assert np.array_equal(metrics.confusion(truth, guesses, 4), confusion_matrix(truth, guesses))


@pytest.mark.parametrize("hits, count", [(0, 5), (27, 30), (30, 30), (500, 1000)])
def test_the_interval_matches_scipy(hits, count):
    expected = binomtest(hits, count).proportion_ci(method="wilson")
    assert metrics.wilson_interval(hits / count, count) == pytest.approx(tuple(expected), abs=1e-6)


def test_alerts():
    labels, even = np.array([0, 1, *[-1] * 98]), np.arange(100) % 2
    assert alerts(even, labels, ["a", "b"], 0.5, 0.9, 0.8) == []
    collapsed, starved, beaten = alerts(np.ones(100, int), labels, ["a", "b"], 0.0, 0.5, 0.8)
    assert "100% of the images “b”" in collapsed and "threshold" in starved and "80.0% against 50.0%" in beaten


def test_planted_faults_are_ranked_first():
    arrays = blobs()
    points, truth = arrays["x_train"], arrays["y_train"]
    labels = np.where(np.arange(180) < 30, truth, -1)
    labels[4] = (truth[4] + 1) % 3
    points[50] = points[47] + 1e-3
    points[60, -1] += 9
    probabilities = np.eye(3)[truth] * 0.7 + 0.1
    probabilities[70] = np.roll(probabilities[70], 1)
    names = np.arange(180).astype(str)
    for known in (truth, labels):
        outcome = PoolPredictions(
            list("abc"), names, names, np.arange(180), labels, known, points, probabilities, np.eye(180, dtype=int)[80]
        )
        assert outcome.has_truth == (known is truth)
        assert outcome.doubtful_labels().tolist() == [4]
        assert outcome.near_duplicates().tolist() == [[50, 47]]
        assert (outcome.outliers()[0], outcome.confident_mistakes().tolist(), outcome.flipping().tolist()) == (
            60,
            [70],
            [80],
        )


def test_charts_of_many_classes_show_the_weakest_and_the_commonest_mistakes():
    classes, precision = [f"c{n}" for n in range(100)], [None, *np.linspace(1, 0, 99)]
    assert charts.class_quality(classes, [1] * 100, precision)["layout"]["xaxis"]["ticktext"][:2] == ["c99", "c98"]
    counts = 50 * np.eye(100, dtype=int)
    counts[3, 70], counts[80, 2] = 4, 9
    figure = charts.confusion_matrix(counts, classes, "true")
    assert figure["layout"]["yaxis"]["ticktext"] == ["c80 → c2", "c3 → c70"] and list(figure["data"][0]["x"]) == [9, 4]
