"""What the groups of the fit cache give away, and what a student's description can bring about."""

import itertools
import threading

import msgspec
import numpy as np
import pytest
from scipy import sparse
from sklearn import model_selection as selection
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge, RidgeCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from grader.runtime.libraries.sklearn import tables
from grader.runtime.libraries.sklearn.rebuilding import DescribedGroup

X = np.random.default_rng(0).normal(size=(30, 3))
Y = np.arange(30) % 2
FOLDS = [*selection.KFold(2).split(X)]
COARSE, FINE = (0.1, 1.0, 10.0), (2.0, 3.0, 4.0)


def loops(costs, make=SVC):
    for cost, (train, test) in itertools.product(costs, FOLDS):
        make(C=cost).fit(X[train], Y[train]).predict(X[test])


def folds_first(costs):
    model = SVC()
    for (train, test), cost in itertools.product(FOLDS, costs[::-1]):
        model.set_params(C=cost).fit(X[train], Y[train]).score(X[test], Y[test])


def scores(costs):
    for cost in costs:
        selection.cross_val_score(SVC(C=cost), X, Y, cv=FOLDS)


def grid(costs):
    selection.GridSearchCV(SVC(), {"C": costs}, cv=FOLDS).fit(X, Y)


def searches(groups):
    """All that is kept of a reference."""
    return [group for group in groups if group.is_search]


def twice(first, second=None):
    def action():
        first(COARSE)
        (second or first)(FINE)

    return action


def svm_fits(run):
    return run.real.count("SVC.fit")


WAYS = (loops, folds_first, scores, grid)


@pytest.mark.parametrize("way", WAYS)
def test_a_second_search_is_there_only_for_those_who_made_the_first(lab, way):
    stored = searches(lab.stored(twice(way)))
    for other in WAYS:
        assert svm_fits(lab.run(lambda other=other: other(FINE), stored)) >= 6
        # What is left is the refit of each search.
        assert svm_fits(lab.run(twice(other), stored)) <= (2 if other is grid else 0)


def test_a_search_that_hits_as_a_whole_still_counts_as_made(lab):
    stored = lab.stored(twice(loops)) + lab.stored(lambda: grid(COARSE))
    assert not lab.run(twice(grid, loops), stored).real


def test_the_names_of_a_pipelines_steps_do_not_count_for_what_follows(lab):
    def named(costs):
        pipeline = Pipeline([("first", StandardScaler()), ("model", SVC())])
        selection.GridSearchCV(pipeline, {"model__C": costs}, cv=2).fit(X, Y)

    def unnamed(costs):
        pipeline = make_pipeline(StandardScaler(), SVC())
        selection.GridSearchCV(pipeline, {"svc__C": costs}, cv=2).fit(X, Y)

    stored = searches(lab.stored(twice(named, loops)))
    assert svm_fits(lab.run(twice(unnamed, loops), stored)) == 1


@pytest.mark.parametrize("way", WAYS)
def test_a_loop_that_zooms_in_makes_a_group_of_each_round(lab, way):
    stored = searches(lab.stored(lambda: [way(costs) for costs in (COARSE, FINE)]))
    assert svm_fits(lab.run(lambda: loops(FINE), stored)) == 6
    served = lab.run(lambda: loops(COARSE), stored)
    first = [g for g in stored if served.asked[0].key in g.keys]
    calls = 2 if way is loops else 3  # A fit, a prediction and perhaps a score.
    assert not served.real and [len(group.entries) for group in first] == [6 * calls]


def test_a_refit_is_in_no_search(lab):
    groups = lab.stored(lambda: grid(COARSE))
    for cost in COARSE:
        for stored in (searches(groups), groups):
            assert svm_fits(lab.run(lambda c=cost: [loops([0.1]), SVC(C=c).fit(X, Y)], stored)) == 1


@pytest.mark.parametrize("way", [loops, scores, grid])
def test_the_refits_of_a_loop_of_searches_each_need_their_own_search(lab, way):
    def rounds(searched=3):
        for round_ in range(3):
            if round_ < searched:
                way([cost * 1000**round_ for cost in COARSE])
            SVC(C=7 + round_).fit(X, Y)

    stored = lab.stored(rounds)
    assert svm_fits(lab.run(rounds, stored)) == 0
    assert svm_fits(lab.run(rounds, searches(stored))) == 3
    assert svm_fits(lab.run(lambda: rounds(searched=1), stored)) == 2


def test_settings_that_got_further_than_others_are_no_search(lab):
    assert not searches(
        lab.stored(
            lambda: [
                SVC(C=c).fit(X[n:], Y[n:]) for c, n in zip((1, 2, 3, 2), (0, 0, 0, 1), strict=True)
            ]
        )
    )


def test_a_prediction_of_the_best_model_alone_is_left_out(lab):
    def action():
        models = [SVC(C=cost).fit(X, Y) for cost in COARSE]
        return [model.predict(X[:9]) for model in models], models[1].predict(X[9:])

    assert lab.run(action, lab.stored(action)).real == ["SVC.predict"]


def test_nor_is_it_offered_by_a_student_whose_fits_had_hit(lab):
    def action():
        models = [SVC(C=cost).fit(X, Y) for cost in COARSE]
        return models[1].score(X[9:], Y[9:])

    stored = lab.stored(lambda: [SVC(C=cost).fit(X, Y) for cost in COARSE])
    student = lab.run(action, stored)
    assert student.real == ["SVC.score", "SVC.predict"] and not student.groups


def test_a_scaler_in_the_same_loop_is_not_needed_first_but_a_search_is(lab):
    def scaled():
        for train, _ in FOLDS:
            table = StandardScaler().fit_transform(X[train])
            [SVC(C=cost).fit(table, Y[train]) for cost in COARSE]

    def nested():
        for start, best in enumerate(FINE):
            [SVC(C=cost).fit(X[start:], Y[start:]) for cost in COARSE]
            SVC(C=best).fit(X, Y)

    assert [group.after for group in searches(lab.stored(scaled))] == [()]
    assert [len(group.after) for group in lab.stored(nested)] == [0, 1, 2, 3]


def trees(depths=(1, 2, 3), table=X):
    for depth in depths:
        DecisionTreeClassifier(max_depth=depth, random_state=0).fit(table, Y)


def forests():
    for depth in (1, 2, 4):
        RandomForestClassifier(2, max_depth=depth, random_state=0).fit(X, Y)


def components():
    pipeline = make_pipeline(PCA(), SVC())
    selection.GridSearchCV(pipeline, {"pca__n_components": [1, 2]}, cv=2).fit(X, Y)


@pytest.mark.parametrize(
    ("first", "second", "is_needed"),
    [
        (lambda: grid(COARSE), trees, False),
        (lambda: loops(COARSE), trees, False),
        (lambda: loops(COARSE), lambda: loops(FINE, LogisticRegression), True),
        (lambda: trees([9]), trees, True),
        (trees, forests, True),
        (lambda: RidgeCV().fit(X, Y), lambda: [Ridge(a).fit(X, Y) for a in FINE], True),
        (components, trees, False),
        (components, lambda: trees(table=PCA(2).fit_transform(X)), True),
    ],
)
def test_only_what_may_have_chosen_the_settings_must_come_first(lab, first, second, is_needed):
    stored = searches(lab.stored(lambda: [first(), second()]))
    assert bool(stored[-1].after) == is_needed


def test_a_search_is_offered_to_those_who_write_it_as_loops(lab):
    (offered,) = lab.run(lambda: grid(COARSE), []).groups
    assert lab.run(lambda: loops(COARSE), []).asked[0].key in offered.keys


class Own(SVC):
    pass


def test_a_search_that_cannot_be_described_still_comes_first(lab):
    stored = lab.stored(twice(lambda costs: loops(costs, Own), loops))
    assert svm_fits(lab.run(lambda: loops(FINE), stored)) == 6
    assert svm_fits(lab.run(twice(lambda costs: loops(costs, Own), loops), stored)) == 0


def test_nothing_is_kept_after_a_search_in_another_thread(lab):
    def elsewhere(costs):
        thread = threading.Thread(target=loops, args=[costs])
        thread.start()
        thread.join()

    assert not lab.stored(twice(elsewhere, loops))


def test_an_entry_does_not_show_its_settings(lab):
    gamma = 0.123456789
    search = selection.GridSearchCV(SVC(), {"gamma": [gamma, 1, 2]}, cv=2)
    stored = b"".join(e for g in lab.stored(lambda: search.fit(X, Y)) for e in g.entries.values())
    for trace in (b"gamma", np.array(gamma, "<f8").tobytes(), np.array(gamma, ">f8").tobytes()):
        assert stored and trace not in stored


def test_a_long_search_asks_a_few_times(lab):
    assert len({each.key for each in lab.run(lambda: loops(np.arange(1.0, 21)), []).asked}) == 5
    assert len(lab.run(lambda: loops(COARSE), lab.stored(lambda: loops(COARSE))).asked) == 1


def edited(lab, action, edit):
    """Give what a clean process does with a description that was changed on the way."""
    (group,) = lab.run(action, []).groups
    described = msgspec.msgpack.decode(group.calls, type=DescribedGroup)
    edit(described)
    calls = msgspec.msgpack.encode(described)
    return group, lab.run(lambda: lab.cache.make(calls), [], trusted=True)


def replacing(old, new):
    def edit(described):
        def changed(part):
            if isinstance(part, list):
                return [*map(changed, part)]
            return new if type(part) is type(old) and part == old else part

        for fit in described.fits:
            setting = changed(msgspec.msgpack.decode(fit.setting))
            assert msgspec.msgpack.encode(setting) != fit.setting
            fit.setting = msgspec.msgpack.encode(setting)

    return edit


def test_other_data_under_an_honest_digest_gets_its_own_key(lab):
    def swap(described):
        described.tables[tables.array_digest(X)] = tables.as_plain(-X)

    honest, made = edited(lab, lambda: SVC().fit(X, Y), swap)
    (group,) = made.groups
    assert group.name != honest.name and not set(honest.keys) & group.entries.keys()
    assert not lab.run(lambda: SVC().fit(-X, Y), made.groups).real


@pytest.mark.parametrize(
    "name",
    ["os:system", "builtins:eval", "eval", "numpy.load", "datasets:fetch_openml", "utils:resample",
     "metrics:_scorer", "pipeline:Parallel", "pipeline:deepcopy", "externals:x", "base:clone"],
)  # fmt: skip
def test_a_description_cannot_name_other_code(lab, name):
    _, made = edited(lab, lambda: FunctionTransformer(np.exp).fit(X), replacing("numpy.exp", name))
    assert not made.real and not made.groups


@pytest.mark.parametrize("key", ["memory", "svc__verbose", "fit__check_input", "text__input"])
def test_a_description_cannot_have_a_search_set_what_is_refused(lab, key):
    search = selection.GridSearchCV(make_pipeline(SVC()), {"svc__C": [1]}, cv=2)
    _, made = edited(lab, lambda: search.fit(X, Y), replacing("svc__C", key))
    assert not made.real


def test_a_sparse_table_with_indices_out_of_range_is_refused(lab):
    def spoil(described):
        bad = sparse.csr_array(X)
        bad.indices[0] = 99
        described.tables[tables.digest_of(sparse.csr_array(X), [])] = tables.as_plain(bad)

    assert not edited(lab, lambda: LogisticRegression().fit(sparse.csr_array(X), Y), spoil)[1].real


@pytest.mark.parametrize("calls", [b"", b"\x01", msgspec.msgpack.encode([[[b"\x01", b""]], {}])])
def test_what_is_no_description_makes_nothing(lab, calls):
    made = lab.run(lambda: lab.cache.make(calls), [], trusted=True)
    assert made.seen == lab.real(lambda: None) and not made.groups
