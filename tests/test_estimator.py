"""The scikit-learn estimator, and picks for arrays."""

import pickle

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from torchvision.datasets import ImageFolder

import sslcore
from sslcore import SemiSupervisedClassifier, query
from sslcore.methods import METHODS
from sslcore.strategies import STRATEGIES
from sslcore.testing.toy_data import blobs, tinted_arrays

X, TRUTH, X_TEST, TEST_TRUTH = blobs().values()
Y = np.where(np.arange(len(X)) < 9, TRUTH, -1)
NAMES = np.array(["None", "ash", "birch"], object)


@pytest.fixture(autouse=True)
def nothing_is_stored(home, request):
    yield
    assert not home.exists() or "saved" in request.node.name


@pytest.mark.filterwarnings("ignore:y holds only -1 and 1")
@parametrize_with_checks([SemiSupervisedClassifier(), SemiSupervisedClassifier("fixmatch", mode="frozen", steps=5)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("name", METHODS)
def test_every_method_learns_from_vectors(name):
    model = SemiSupervisedClassifier(name, random_state=0, steps=60).fit(X, Y)
    assert model.score(X_TEST, TEST_TRUTH) > 0.95 and (model.transduction_ == TRUTH).mean() > 0.95


def test_it_gives_what_a_saved_run_gives():
    run = sslcore.train((X, Y), method="fixmatch", steps=20, seed=3)
    model = SemiSupervisedClassifier("fixmatch", 3, steps=20).fit(X, Y)
    assert np.array_equal(model.label_distributions_, run.outcome().probabilities)


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_query_gives_what_a_saved_project_is_given(strategy):
    rows = query(X, Y, 7, strategy, random_state=2)
    assert rows.tolist() == sslcore.pick((X, Y), 7, strategy, seed=2).rows.tolist() and rows.min() >= 9


@pytest.mark.parametrize(
    "y, classes",
    [
        (np.where(Y < 0, -1, NAMES[Y]), NAMES),
        (np.where(Y < 0, None, NAMES[Y]).tolist(), NAMES),
        (np.where(Y < 0, "-1", NAMES[Y].astype(str)), NAMES),
        (pd.Series(np.where(Y < 0, None, NAMES[Y]), dtype="string"), NAMES),
        (pd.Series(np.where(Y < 0, None, NAMES[Y]), dtype="category"), NAMES),
        (np.where(Y < 0, np.nan, Y), np.arange(3)),
        (pd.Series(np.where(Y < 0, None, Y), dtype="Int64"), np.arange(3)),
        ([None if each < 0 else 10 * each for each in Y.tolist()], 10 * np.arange(3)),
        (torch.from_numpy(Y), np.arange(3)),
    ],
)
def test_labels_as_people_hold_them(y, classes):
    model = SemiSupervisedClassifier(random_state=0).fit(torch.from_numpy(X).requires_grad_(), y)
    assert model.classes_.tolist() == classes.tolist() and model.score(X, y) == 1
    assert model.predict(X_TEST).tolist() == classes[TEST_TRUTH].tolist()


def test_given_labels_stay_even_when_they_are_wrong():
    y = TRUTH.copy()
    y[0] = 1
    assert SemiSupervisedClassifier(random_state=0).fit(X, y).transduction_[0] == 1


def test_in_a_pipeline_and_a_search():
    pipeline = make_pipeline(StandardScaler(), SemiSupervisedClassifier(random_state=0))
    grid = {"semisupervisedclassifier__method": ["auto", "supervised"]}
    search = GridSearchCV(clone(pipeline), grid, cv=3).fit(pd.DataFrame(X), Y)
    assert search.best_score_ == 1 and pickle.loads(pickle.dumps(search)).score(X_TEST, TEST_TRUTH) == 1


def test_images_as_arrays_tensors_files_and_data_sets(photos, tiny_backbone):
    images, truth, new, new_truth = tinted_arrays().values()
    y, model = np.where(np.arange(90) % 30 < 3, truth, -1), SemiSupervisedClassifier(random_state=0, **tiny_backbone)
    assert model.fit(images, y).score(torch.from_numpy(new).permute(0, 3, 1, 2) / 255, new_truth) > 0.95
    folder = ImageFolder(photos)
    frame = pd.DataFrame([(path, folder.classes[label]) for path, label in folder.samples], columns=["path", "label"])
    for data in (folder, frame.assign(label=frame["label"].where(frame.index % 10 == 0))):
        assert model.fit(data).score(frame["path"], frame["label"]) > 0.95
    assert len(set(frame["label"][query(frame["path"].tolist(), None, 3, random_state=0, **tiny_backbone)])) == 3


def test_mistakes_name_their_cause():
    for model, y, cause in (
        (SemiSupervisedClassifier(), Y[:9], "X has 180 rows, and y has 9"),
        (SemiSupervisedClassifier(), np.where(Y == 0, 0, -1), "two classes"),
        (SemiSupervisedClassifier("poison"), Y, "Choose from"),
        (SemiSupervisedClassifier(params={"iterations": 0}), Y, "iterations must be"),
    ):
        with pytest.raises(ValueError, match=cause) as raised:
            model.fit(X, y)
        assert isinstance(raised.value, sslcore.UserError)
    with pytest.warns(UserWarning, match="two classes"):
        assert SemiSupervisedClassifier().fit(X, np.where(TRUTH, 1, -1)).classes_.tolist() == [-1, 1]
    assert (
        len(query(X, np.where(np.arange(180) < 178, TRUTH, -1), 5)) == 2 and query(X, np.where(Y == 1, 1, -1), 1).size
    )
