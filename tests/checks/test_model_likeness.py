"""`is_like` passes no setting unseen, and takes no points for one that may do the same."""

import pytest
from room import assignment_of, outcome, region, said
from sklearn.linear_model import LogisticRegressionCV

pytestmark = pytest.mark.slow

GIVEN = """
import numpy as np
import pandas as pd
from sklearn.calibration import CalibratedClassifierCV as Calibrated
from sklearn.compose import ColumnTransformer
from sklearn.decomposition import PCA
from sklearn.cluster import KMeans
from sklearn.ensemble import HistGradientBoostingClassifier as Boosted, VotingClassifier
from sklearn.ensemble import RandomForestRegressor as Forest
from sklearn.feature_selection import SelectKBest, f_classif, f_regression
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.model_selection import GridSearchCV
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier as Tree, DecisionTreeRegressor as Regressor
rows = np.random.default_rng(1).normal(size=(60, 2))
y = rows @ [2, 3] + rows[::-1, 0] > 2
amounts = rows.sum(axis=1).round()
table = pd.DataFrame({"a": rows[:, 0], "b": rows[:, 1], "y": y})
def scaled(name, scaler, columns, **more):
    return make_pipeline(ColumnTransformer([(name, scaler, columns)], **more), Tree())
def dot(a, b):
    return a @ b.T
"""
LIKE = """
@check("q1", points=1)
def test_like(student, solution):
    expect(student["model"]).is_like(solution["model"])
"""
PASSES, FAILS, WAITS = ([1], "graded"), ([0], "graded"), ([0], "needs_review")
KINDS = {
    "a model inside": {
        "Calibrated(SVC(C=2))": PASSES,
        "Calibrated(SVC(C=2.0, cache_size=50))": PASSES,
        "Calibrated(SVC(C=0.5))": WAITS,
        "Calibrated(LogisticRegression())": WAITS,
        "SVC(C=2, probability=True)": WAITS,
        "SVC(C=2)": FAILS,
    },
    "probabilities": {
        "SVC(probability=True)": PASSES,
        "Calibrated(SVC())": WAITS,
        "Calibrated(Tree())": FAILS,
    },
    "a list of models": {
        "VotingClassifier([('a', SVC()), ('b', Tree())])": PASSES,
        "VotingClassifier([('svm', SVC()), ('tree', Tree())])": PASSES,
        "VotingClassifier([('a', SVC())])": WAITS,
    },
    "a step's columns": {
        "scaled('a', StandardScaler(), [0, 1])": PASSES,
        "scaled('b', StandardScaler(), np.arange(2))": PASSES,
        "scaled('a', MinMaxScaler(), [0, 1])": WAITS,
    },
    "the other columns": {
        "scaled('a', StandardScaler(), [0])": PASSES,
        "scaled('a', StandardScaler(), [0], remainder='passthrough')": WAITS,
    },
    "a lambda": {
        "FunctionTransformer(lambda v: v ** 2)": PASSES,
        "FunctionTransformer(lambda column: column ** 2)": PASSES,
        "FunctionTransformer(lambda v: v * 2)": WAITS,
    },
    "auto": {"PCA(1)": PASSES, "PCA(1, svd_solver='full')": WAITS, "PCA(2)": FAILS},
    "what a kernel does not use": {"SVC(kernel=dot)": PASSES, "SVC(kernel=dot, gamma=3)": PASSES},
    "None": {"Tree()": PASSES, "Tree(max_depth=1)": WAITS},
    "a tuple": {"MLPClassifier((4,), max_iter=3)": PASSES, "MLPClassifier((9, 2))": WAITS},
    "a function": {"SelectKBest(f_classif, k=1)": PASSES, "SelectKBest(f_regression, k=1)": WAITS},
    "weights settle it": {
        "LogisticRegression()": PASSES,
        "LogisticRegression(class_weight={False: 1, True: 1})": PASSES,
        "LogisticRegression(class_weight='balanced')": FAILS,
    },
    "a limit that ends the fit": {
        "Boosted(max_iter=5)": PASSES,
        "Boosted(max_iter=2)": WAITS,
        "Boosted(max_iter=9)": WAITS,
    },
    "a limit that is not reached": {"SVC(max_iter=9000)": PASSES, "SVC()": PASSES},
    "a reference that stops early": {
        "LogisticRegression(max_iter=2)": PASSES,
        "LogisticRegression(max_iter=500)": WAITS,
        "LogisticRegression(max_iter=1)": FAILS,
    },
    "a tie among a model's own costs": {
        "LogisticRegressionCV(Cs=[1e-7, 1e-6], scoring='accuracy')": PASSES,
        "LogisticRegressionCV(Cs=[1e-6, 1e-7], scoring='accuracy')": WAITS,
    },
    "a tie in a search": {
        "GridSearchCV(Tree(random_state=0), {'max_depth': [50, 60]})": PASSES,
        "GridSearchCV(Tree(random_state=0), {'max_depth': [60, 50]})": WAITS,
        "GridSearchCV(Tree(random_state=0), {'max_depth': [1]})": FAILS,
        "Tree(max_depth=60)": WAITS,
    },
    "a search with one winner": {
        "GridSearchCV(Tree(random_state=0), {'min_samples_leaf': [1, 40]})": PASSES,
        "Tree(min_samples_leaf=1)": PASSES,
        "Tree(min_samples_leaf=40)": FAILS,
    },
}
DATA = {
    "labels": {
        "Tree().fit(rows, y)": PASSES,
        "Tree().fit(X=rows[::-1], y=y[::-1].astype(int).tolist())": PASSES,
        "Tree().fit(rows, np.where(y, 'yes', 'no'))": WAITS,
        "Tree().fit(rows, ~y)": WAITS,
        "Tree().fit(rows, y[::-1])": FAILS,
        "Tree().fit(rows, rows[:, 0] > 0)": FAILS,
        "Tree().fit(rows, y, sample_weight=1 + y)": WAITS,
        "Tree().fit(rows, y, sample_weight=range(60))": WAITS,
    },
    "targets": {
        "Regressor().fit(rows, amounts)": PASSES,
        "Regressor().fit(rows, amounts[:, None].astype('f4'))": PASSES,
        "Regressor().fit(rows, 100 * amounts)": WAITS,
        "Regressor().fit(rows, np.sort(amounts))": FAILS,
    },
    "targets that are all different": {
        "Regressor().fit(rows, rows[:, 0])": PASSES,
        "Regressor().fit(rows, np.sort(rows[:, 0]))": FAILS,
    },
    "columns that a step leaves out": {
        "scaled('a', StandardScaler(), ['a', 'b']).fit(table[['a', 'b']], y)": PASSES,
        "scaled('a', StandardScaler(), ['a', 'b']).fit(table, table.y)": PASSES,
        "scaled('a', StandardScaler(), ['a', 'y']).fit(table, y)": WAITS,
        "scaled('a', StandardScaler(), ['a', 'b']).fit(table[:40], y[:40])": FAILS,
        "scaled('a', StandardScaler(), ['a', 'b']).fit(table, y[::-1])": FAILS,
    },
    "weights": {
        "Tree().fit(rows, y, sample_weight=1 + y)": PASSES,
        "Tree().fit(rows[::-1], y[::-1], 1.0 + y[::-1])": PASSES,
        "Tree().fit(rows, y, sample_weight=2 - y)": WAITS,
        "Tree().fit(rows, y)": WAITS,
    },
    "in a pipeline in a search": {
        f"GridSearchCV(make_pipeline(StandardScaler(), SVC()), {{'svc__C': [2]}}).fit({data})": mark
        for data, mark in (
            ("rows, y", PASSES),
            ("rows[::-1], y[::-1]", PASSES),
            ("rows, y[::-1]", FAILS),
        )
    },
    "labels that are ignored": {
        "KMeans(2).fit(rows, y)": PASSES,
        "KMeans(2).fit(rows)": PASSES,
        "KMeans(2).fit(rows, amounts)": PASSES,
    },
    "weights settle it": {
        "LogisticRegression().fit(rows, y)": PASSES,
        "LogisticRegression().fit(rows, np.where(y, 'yes', 'no'), np.ones(60))": PASSES,
        "LogisticRegression().fit(rows, np.where(y, 'ham', 'spam'))": WAITS,
        "LogisticRegression().fit(rows, ~y)": FAILS,
    },
}


def fitted(model):
    return f"model = {model}" if ".fit(" in model else f"model = {model}.fit(rows, y)"


def marker(room, reference, checks=LIKE):
    mark = room.marker(assignment_of([GIVEN, region(1, fitted(reference))], checks))
    return lambda model: mark({1: fitted(model)})


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_setting_is_compared(room, kind):
    mark = marker(room, next(iter(KINDS[kind])))
    assert {model: outcome(mark(model)) for model in KINDS[kind]} == KINDS[kind]


@pytest.mark.parametrize("kind", DATA)
def test_each_rows_label_and_weight_is_compared(room, kind):
    mark = marker(room, next(iter(DATA[kind])))
    assert {model: outcome(mark(model)) for model in DATA[kind]} == DATA[kind]


def test_a_person_is_told_of_every_doubt(room):
    report = marker(room, "Boosted(max_iter=5)")("Boosted(max_iter=2).fit(rows, 2 * y)")
    assert "another `max_iter` and other labels" in report.questions[0].checks[0].note


def test_forests_with_the_same_settings_do_not_share_a_group_for_that(room):
    assignment = assignment_of([GIVEN, region(1, "model = Forest(3).fit(rows, amounts)")], LIKE)
    mark = room.marker(assignment, for_markers=True)
    answers = [f"model = Forest(3).fit(rows, {each})" for each in ("amounts * 2", "amounts + 9")]
    first, second, again = (mark({1: each}).questions[0].group for each in [*answers, answers[0]])
    assert first == again != second


def test_the_record_of_a_fit_hides_none_of_a_models_own_attributes(room):
    own = "Tree().fit(rows, y)\nmodel.fitted_weights, model.fitted_targets = {}, 2".format
    checks = """
        @check("q1", points=1)
        def test_own(student):
            model = student["model"]
            expect([model.fitted_weights, model.fitted_targets]).equals([1, 2])
    """
    mark = marker(room, own(1), checks)
    assert [outcome(mark(own(each))) for each in (1, 5)] == [PASSES, FAILS]


def test_a_searchs_costs_count_under_either_name(room):
    mark = marker(room, "LogisticRegressionCV(Cs=[0.1, 10])")
    assert outcome(mark("LogisticRegressionCV(Cs=(10, 0.1))")) == PASSES
    if "alphas" in LogisticRegressionCV().get_params():
        assert outcome(mark("LogisticRegressionCV(alphas=[10, 0.1])")) == PASSES
    assert outcome(wrong := mark("LogisticRegressionCV(Cs=[0.001])")) == FAILS
    assert "another `Cs`" in said(wrong, "q1")


def test_two_words_for_one_criterion_are_the_same(room):
    checks = LIKE.replace(
        'is_like(solution["model"])', 'is_model("DecisionTreeRegressor", criterion="friedman_mse")'
    )
    mark = marker(room, "Regressor()", checks)
    written = "squared_error", "absolute_error"
    assert [outcome(mark(f"Regressor(criterion={each!r})")) for each in written] == [PASSES, FAILS]


def test_a_reason_names_the_setting_as_it_was_written(room):
    assert "C=100" in said(
        marker(room, "LogisticRegression(C=2)")("LogisticRegression(C=100)"), "q1"
    )


def test_a_reason_names_a_step_that_is_out_of_place(room):
    mark = marker(room, "make_pipeline(StandardScaler(), PCA(1), Tree())")
    report = mark("make_pipeline(PCA(1), StandardScaler(), Tree())")
    assert "The `StandardScaler` in `model` is fitted on other data" in said(report, "q1")


def test_xgboosts_other_name_for_a_setting_is_for_a_person(room):
    boosted = "__import__('xgboost').XGBClassifier(n_estimators=2, {})".format
    mark = marker(room, boosted("learning_rate=0.1"))
    written = "learning_rate=0.1", "eta=0.1", "learning_rate=0.5"
    assert [outcome(mark(boosted(each))) for each in written] == [PASSES, WAITS, FAILS]


def test_a_list_in_another_order_is_for_a_person(room):
    checks = LIKE.replace(
        'is_like(solution["model"])', 'is_model("LogisticRegressionCV", Cs=[1, 2])'
    )
    mark = marker(room, "LogisticRegressionCV(Cs=[1, 2])", checks)
    found = [outcome(mark(f"LogisticRegressionCV(Cs={each})")) for each in ([1, 2], [2, 1], [1, 3])]
    assert found == [PASSES, WAITS, FAILS]


def test_a_check_does_not_pass_on_a_search_that_it_did_not_see(room):
    checks = """
        @check("q1", points=1)
        def test_search(student, solution):
            rows, y = solution["rows"], solution["y"]
            expect(student.fits).cross_validates(rows, y, grid={"C": [1, 10]}, k=5)
    """
    mark = marker(room, "GridSearchCV(SVC(), {'C': [1, 10]})", checks)
    found = [outcome(mark(f"GridSearchCV(SVC(), {{'C': {each}}})")) for each in ([10, 1], [7, 8])]
    assert found == [PASSES, WAITS]
