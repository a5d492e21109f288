"""Hits of the fit cache against the real calls, in this process."""

import numpy as np
import pytest
import sklearn
from sample_fits import COSTS, FRAME, LABELS, X, Y, everyday, forest, sweep
from scipy import sparse
from sklearn import metrics, svm
from sklearn import model_selection as selection
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import SelectKBest, mutual_info_classif
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from watching_fits import has_failed


def steps_in_place():
    steps = [("scale", StandardScaler()), ("model", LogisticRegression())]
    pipeline = Pipeline(steps)
    return steps, pipeline, pipeline.fit(X, Y), pipeline.fit(X[4:], Y[4:]), pipeline.predict(X)


def one_step_twice():
    scaler = StandardScaler()
    return make_pipeline(scaler, scaler).fit(X), make_pipeline(
        StandardScaler(), StandardScaler()
    ).fit(X)


def frames_by_config():
    with sklearn.config_context(transform_output="pandas"):
        return StandardScaler().fit_transform(X), make_pipeline(StandardScaler()).fit_transform(X)


def holding_its_input():
    table = X.copy()
    return table, KNeighborsClassifier(algorithm="brute").fit(table, Y)


def after_a_normal_number():
    return np.random.normal(), forest().fit(X, Y), forest().fit(X, Y)


SCORER = metrics.make_scorer(metrics.fbeta_score, beta=2)
HITS = {
    "a search over a pipeline, on a frame": lambda: selection.GridSearchCV(
        everyday(), {"model__C": COSTS}, cv=2, scoring=["accuracy", "roc_auc"], refit="roc_auc"
    ).fit(FRAME, LABELS),
    "a random search": lambda: selection.RandomizedSearchCV(
        svm.SVC(), {"C": COSTS, "gamma": [1, 2]}, n_iter=3, cv=2
    ).fit(X, Y),
    "scores of a seeded forest": lambda: [
        selection.cross_val_score(forest(max_depth=depth, random_state=0), X, Y, cv=2)
        for depth in (1, None)
    ],
    "the models of each fold": lambda: selection.cross_validate(
        estimator=everyday(), X=FRAME, y=Y, cv=2, return_estimator=True, scoring=SCORER
    ),
    "shuffled folds": lambda: selection.cross_val_predict(
        svm.SVC(), X, Y, cv=selection.KFold(2, shuffle=True), method="decision_function"
    ),
    "repeated folds": lambda: selection.cross_val_score(
        svm.SVC(), X, Y, cv=selection.RepeatedKFold(n_splits=2, n_repeats=2, random_state=1)
    ),
    "a curve": lambda: selection.validation_curve(
        svm.SVC(), X, Y, param_name="C", param_range=COSTS, cv=2
    ),
    "text": lambda: make_pipeline(TfidfVectorizer(), SGDClassifier(random_state=0)).fit(
        ["red fox", "blue hen"] * 15, Y.tolist()
    ),
    "columns by type": lambda: ColumnTransformer(
        [("log", FunctionTransformer(np.exp), make_column_selector(dtype_include=float))]
    ).fit_transform(FRAME),
    "a function that draws": lambda: SelectKBest(mutual_info_classif, k=1).fit_transform(X, Y),
    "frames as output": lambda: (
        StandardScaler().set_output(transform="pandas").fit_transform(FRAME[["count"]])
    ),
    "a warning": lambda: [LogisticRegression(max_iter=1).fit(X, Y) for _ in range(2)],
    "a warning in each fold": lambda: selection.cross_val_score(
        everyday(max_iter=1), FRAME, Y, cv=2
    ),
    "a sparse table": lambda: sweep(LogisticRegression, sparse.csr_array(X)),
    "weights": lambda: sweep(sample_weight=np.arange(30.0) + 1),
    **{
        action.__name__: action
        for action in (
            steps_in_place,
            one_step_twice,
            frames_by_config,
            holding_its_input,
            after_a_normal_number,
        )
    },
}


@pytest.mark.parametrize("action", HITS.values(), ids=HITS)
def test_a_hit_is_the_real_call_whoever_made_the_entry(lab, action):
    real = lab.real(action)
    assert not has_failed(real)
    reference, student = lab.run(action, [], trusted=True), lab.run(action, [])
    assert reference.seen == student.seen == real
    assert not any(group.entries for group in student.groups)
    for stored in (reference.groups, lab.made(student.groups)):
        served = lab.run(action, stored)
        assert served.seen == real
        assert not served.real_fits and not served.groups
        assert served.done == student.done


def test_order_seed_and_the_type_of_a_float_do_not_cost_an_svm_the_hit(lab, swept):
    def action():
        models = [svm.SVC(C=float(cost), random_state=42).fit(X=X, y=Y) for cost in COSTS[::-1]]
        return np.random.random(), models, sweep(sample_weight=None)

    served = lab.run(action, swept)
    assert served.seen == lab.real(action)
    assert not served.real


def test_searches_and_loops_hit_each_others_fits(lab):
    folds = [(np.arange(20), np.arange(20, 30))]

    def loops():
        return [svm.SVC(C=cost).fit(X[:20], Y[:20]).predict(X[20:]) for cost in COSTS]

    def search():
        return selection.GridSearchCV(svm.SVC(), {"C": COSTS}, cv=folds, refit=False).fit(X, Y)

    def scores():
        return [selection.cross_val_score(svm.SVC(C=cost), X, Y, cv=folds) for cost in COSTS]

    for donor, action in ((loops, search), (loops, scores), (search, loops), (scores, search)):
        served = lab.run(action, lab.stored(donor))
        assert served.seen == lab.real(action)
        assert not {"SVC.fit", "SVC.predict"} & {*served.real}


@pytest.mark.parametrize(
    "model", [everyday, lambda: make_pipeline(everyday()[0], forest(random_state=0))]
)
def test_inside_another_call_the_predictions_of_any_model_hit(lab, model):
    def action():
        return selection.cross_validate(
            model(), FRAME, Y, cv=2, scoring="accuracy", return_estimator=True
        )

    served = lab.run(
        action, lab.stored(lambda: selection.cross_val_predict(model(), FRAME, Y, cv=2))
    )
    assert served.seen == lab.real(action)
    assert served.real == ["cross_validate"]


def scoring(**settings):
    return [svm.SVC(C=cost, **settings).fit(X, Y).score(X[9:], Y[9:]) for cost in COSTS]


def test_a_score_hits_and_is_recorded_with_its_own_models_settings(lab):
    served = lab.run(lambda: scoring(random_state=5), lab.stored(scoring))
    assert served.seen == lab.real(lambda: scoring(random_state=5)) and not served.real


@pytest.mark.parametrize(
    "use",
    [
        lambda model: model.score(X, Y),
        lambda model: model.score(X, Y, sample_weight=np.arange(30.0)),
        lambda model: model.predict(X[3:]),
        lambda model: model.decision_function(X),
        lambda model: model.predict_proba(X),
    ],
)
@pytest.mark.parametrize(
    "make",
    [
        lambda C: LogisticRegression(C=C),
        lambda C: GradientBoostingClassifier(n_estimators=2, learning_rate=C, random_state=0),
    ],
    ids=["flat", "an ensemble"],
)
def test_a_new_use_of_cached_fits_is_shared_too(lab, make, use):
    def action():
        return [use(make(cost).fit(X, Y)) for cost in COSTS]

    stored, real = lab.stored(lambda: sweep(make)), lab.real(action)
    first = lab.run(action, stored)
    assert first.seen == real and first.real and not first.real_fits
    (offered,) = first.groups
    assert first.asked[1].key in offered.keys
    (made,) = lab.made([offered], stored)
    second = lab.run(action, [*stored, made])
    assert second.seen == real and not second.real and not second.groups


def test_a_reference_counts_what_its_hits_once_took(lab, swept):
    timed = lab.run(sweep, swept, trusted=True)
    assert timed.saved_seconds > 0 and not timed.real
