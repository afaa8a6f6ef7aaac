"""Arrays with values far from the usual size give the right result, or a message that names the row."""

import numpy as np
import pytest
import torch

import sslcore
from sslcore.data.arrays import from_arrays
from sslcore.errors import UserError
from sslcore.neighbors.search import affinity, neighbours_of
from sslcore.testing.toy_data import blobs, tinted_arrays


def with_value(arrays, key, value):
    array = arrays[key].astype(np.float64)
    array.reshape(len(array), -1)[17, 0] = value
    return arrays | {key: array}


def accuracies(arrays, tmp_path, **options):
    np.savez(tmp_path / "data.npz", **arrays)
    run = sslcore.train(tmp_path / "data.npz", budget=9, **options)
    return run.accuracy, run.baseline_accuracy


@pytest.mark.parametrize("value", [1e20, -1e39, 1e300])
def test_a_value_too_large_for_single_precision_is_refused(value):
    with pytest.raises(UserError, match="Row 17 holds a value"):
        from_arrays(with_value(blobs(), "x_train", value))


@pytest.mark.parametrize("value", [1e6, 1e20, -1e39, 1e300, np.nan])
def test_one_wild_pixel_leaves_the_others_as_they_are(value):
    wild, usual = from_arrays(with_value(tinted_arrays(), "x_train", value)), from_arrays(tinted_arrays())
    assert np.count_nonzero(wild.array != usual.array) <= 1


@pytest.mark.parametrize("value", [1e39, np.inf])
def test_a_huge_label_is_refused(value):
    with pytest.raises(UserError, match="row 17"):
        from_arrays(with_value(blobs(), "y_train", value))


@pytest.mark.parametrize("scale, offset", [(1e-25, 0), (1, 1e9)])
def test_differences_that_single_precision_would_lose_are_refused(scale, offset):
    with pytest.raises(UserError, match="differ by at most"):
        from_arrays({"embeddings": blobs()["x_train"].astype(np.float64) * scale + offset})


@pytest.mark.parametrize("dimensions, method", [(3, "auto"), (3, "fixmatch"), (24, "auto")])
def test_one_distant_row_does_not_upset_the_others(tmp_path, dimensions, method):
    arrays = with_value(blobs(dimensions=dimensions), "x_train", 1e14)
    assert accuracies(arrays, tmp_path, method=method, steps=60) == (1, 1)


def test_the_unit_of_points_does_not_matter(tmp_path):
    arrays = blobs(dimensions=3, spread=1)
    small = arrays | {key: arrays[key] * 2.0**-32 for key in ("x_train", "x_test")}
    assert accuracies(small, tmp_path) == accuracies(arrays, tmp_path)


def test_features_with_nan_make_no_graph():
    points = torch.from_numpy(with_value(blobs(), "x_train", np.nan)["x_train"]).float()
    with pytest.raises(UserError, match="NaN"):
        affinity(*neighbours_of(points, 10))
