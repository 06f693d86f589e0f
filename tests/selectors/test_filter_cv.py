import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose
from sklearn.cross_decomposition import PLSRegression
from sklearn.exceptions import FitFailedWarning
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, StratifiedGroupKFold, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline

from featsift import Encoder, FilterSelector, FilterSelectorCV, screen
from featsift._selectors import filter_cv

rng = np.random.default_rng(0)
subjects = np.arange(120) // 2
y = subjects % 2
X = rng.normal(size=(120, 300))
X[:, :3] += y[:, None]


def test_scores_are_those_of_a_pipeline_on_a_mixed_frame(reference):
    frame, status = (part[:600] for part in reference.split("credit", "Status"))
    selector = FilterSelectorCV(GaussianNB(), ks=[8, 2, 99], cv=3, scoring="roc_auc")
    assert selector.fit(frame, status).ks_.tolist() == [2, 8, 13]
    for k, scores in zip(selector.ks_, selector.fold_scores_, strict=True):
        model = make_pipeline(FilterSelector(k=k), Encoder(), GaussianNB())
        assert_allclose(scores, cross_val_score(model, frame, status, cv=3, scoring="roc_auc"))
    assert selector.k_ == selector.ks_[selector.fold_scores_.mean(axis=1).argmax()]


def test_one_screening_for_each_fold_and_one_more(monkeypatch):
    calls = []
    monkeypatch.setattr(filter_cv, "screen", lambda *a, **k: calls.append(1) or screen(*a, **k))
    selector = FilterSelectorCV(LogisticRegression(), ks=[1, 3, 30, 100], cv=3).fit(X, y)
    assert (len(calls), selector.get_support(indices=True).tolist()) == (4, [0, 1, 2])


def test_a_pipeline_gets_nan_for_masked_values():
    gaps = np.where(np.arange(120)[:, None] % 7 == np.arange(3), np.nan, X[:, :3])
    masked = np.ma.masked_equal(np.nan_to_num(gaps, nan=999), 999)
    model = make_pipeline(SimpleImputer(), GaussianNB())
    selector = FilterSelectorCV(model, ks=[3], scoring="roc_auc").fit(masked, y)
    assert_allclose(selector.fold_scores_[0], cross_val_score(model, gaps, y, scoring="roc_auc"))


def test_noise_scores_as_chance():
    noise = np.random.default_rng(1).normal(size=(50, 5000))
    selector = FilterSelectorCV(GaussianNB(), ks=[20], scoring="accuracy")
    assert selector.fit(noise, np.arange(50) % 2).score_ < 0.7


@pytest.mark.parametrize("name", ["strata", "covariates"])
def test_the_study_reaches_every_screening(name):
    study = {"subjects": subjects, name: subjects // 20}
    confounded = X + np.outer(study[name], np.arange(300) == 1) * 5
    selector = FilterSelectorCV(GaussianNB(), ks=[3], cv=3, scoring="roc_auc")
    with sklearn.config_context(enable_metadata_routing=True):
        make_pipeline(selector, GaussianNB()).fit(confounded, y, **study)
    for f, (train, test) in enumerate(StratifiedGroupKFold(3).split(X, y, subjects)):
        training_study = {key: value[train] for key, value in study.items()}
        kept = confounded[
            :, FilterSelector(k=3).fit(confounded[train], y[train], **training_study).support_
        ]
        expected = cross_val_score(GaussianNB(), kept, y, cv=[(train, test)], scoring="roc_auc")
        assert_allclose(selector.fold_scores_[0, f], expected)
    assert_allclose(selector.screening_.pvalue, screen(confounded, y, **study).pvalue)


def test_a_subject_is_never_on_both_sides():
    with pytest.raises(ValueError, match="both sides"):
        FilterSelectorCV(GaussianNB(), cv=KFold(7)).fit(X, y, subjects=subjects)
    with pytest.raises(ValueError, match="several groups"):
        FilterSelectorCV(GaussianNB()).fit(X, y, groups=np.arange(120) % 5, subjects=subjects)


def test_sizes_that_fail():
    with pytest.warns(FitFailedWarning, match="n_components"):
        assert FilterSelectorCV(PLSRegression(2), ks=[1, 3]).fit(X, y).k_ == 3
    with pytest.raises(ValueError, match="No size could be scored"):
        FilterSelectorCV(PLSRegression(2), ks=[1]).fit(X, y)
