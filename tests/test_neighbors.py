import numpy as np
import pytest
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.manifold import trustworthiness
from sklearn.neighbors import NearestNeighbors

from sslcore.models.heads import logistic_regression
from sslcore.neighbors import search
from sslcore.neighbors.boundary import approximate_surface
from sslcore.neighbors.layout import Projector
from sslcore.neighbors.umap_process import UMAP
from sslcore.testing.toy_data import blobs

ARRAYS = blobs(per_class=60, classes=6)
POINTS, LABELS = torch.from_numpy(ARRAYS["x_train"]), ARRAYS["y_train"]


@pytest.mark.parametrize("use_faiss", [True, False])
def test_neighbours_match_scikit_learn(monkeypatch, use_faiss):
    monkeypatch.setattr(search, "USE_FAISS", use_faiss and search.USE_FAISS)
    distances, indices = search.neighbours_of(POINTS, 5)
    expected = NearestNeighbors(n_neighbors=5).fit(POINTS).kneighbors()
    assert np.allclose(distances, expected[0], atol=1e-3) and (indices == expected[1]).mean() > 0.999


@pytest.mark.parametrize("count", [2, 3, 40])
def test_no_point_is_its_own_neighbour_even_among_duplicates(count):
    distances, indices = search.neighbours_of(torch.ones(count, 4), 10)
    assert indices.shape == (count, min(10, count - 1)) and indices.min() >= 0
    assert not (indices == np.arange(count)[:, None]).any()
    graph = search.affinity(distances, indices).toarray()
    assert np.isfinite(graph).all() and np.array_equal(graph, graph.T) and not graph.diagonal().any()


def test_logistic_regression_matches_scikit_learn():
    weight, bias = logistic_regression(POINTS + 5, torch.eye(6)[LABELS], penalty=2.0)
    expected = LogisticRegression(C=0.5, tol=1e-8, max_iter=5000).fit(POINTS.double() + 5, LABELS)
    assert np.allclose(((POINTS + 5) @ weight.T + bias).softmax(1), expected.predict_proba(POINTS + 5), atol=2e-3)


def test_the_map_is_pca_until_umap_is_ready_then_faithful_and_steady(monkeypatch):
    projector, rows = Projector(), np.arange(len(POINTS))
    with monkeypatch.context() as patch:
        patch.setattr(UMAP, "is_ready", lambda: False)
        assert projector.project(rows, POINTS).kind == "PCA"
    assert UMAP.is_ready(wait=True)
    first = projector.project(rows, POINTS)
    second = projector.project(
        rows, POINTS + 0.02 * torch.randn(POINTS.shape, generator=torch.Generator().manual_seed(0))
    )
    assert first.kind == "UMAP" and trustworthiness(POINTS, first.points) > 0.92
    assert np.linalg.norm(first.points - second.points, axis=1).mean() < 0.2


@pytest.mark.parametrize("count", [2, 15, 100])
def test_tiny_sets_and_identical_points_get_a_map(count):
    UMAP.is_ready(wait=True)
    points = Projector().project(np.arange(count), torch.ones(count, 3)).points
    assert points.shape == (count, 2) and np.isfinite(points).all()
    assert approximate_surface(points, np.zeros(count, int)).classes.max() == 0


def test_boundary_agreement_is_measured_on_points_it_has_not_seen():
    random = np.random.default_rng(0)
    points = random.uniform(-1, 1, (1000, 2))
    assert approximate_surface(points, (points[:, 0] > 0.3).astype(int)).agreement > 0.97
    assert approximate_surface(points, random.integers(2, size=1000)).agreement < 0.6


@pytest.mark.parametrize("dimensions, copies", [(3, 1), (48, 1), (200, 1), (48, 50)])
def test_large_pools_are_searched_with_high_recall(monkeypatch, dimensions, copies):
    monkeypatch.setattr("sslcore.neighbors.search.MOST_EXACT", 1000)
    random = np.random.default_rng(dimensions)
    latent = random.normal(size=(5000 // copies, 6)).repeat(copies, 0)
    points = torch.from_numpy(latent @ random.normal(size=(6, dimensions))).float()
    (distances, indices), (exact, _) = (
        search.nearest(points, points, 11),
        search.nearest(points, points, 11, exact=True),
    )
    assert (distances <= exact[:, -1:] + 0.02).mean() >= 0.95 and indices.min() >= 0
    assert np.allclose(distances, (points[indices] - points[:, None]).norm(dim=2), atol=0.02)


def test_maps_carry_on_when_the_layout_process_dies():
    points = torch.from_numpy(blobs()["x_train"])
    UMAP.is_ready(wait=True)
    UMAP._process.kill()
    UMAP._process.wait()
    assert Projector().project(np.arange(180), points).kind == "PCA"
    UMAP.is_ready(wait=True)
    assert Projector().project(np.arange(180), points).kind == "UMAP"
