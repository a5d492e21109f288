"""Tables, charts and pipelines, answered in the many ways that pandas and seaborn allow."""

import pytest
from room import assignment_of, marks, region, said

GIVEN = """
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
from sklearn.compose import make_column_transformer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

rng = np.random.default_rng(0)
shops = pd.DataFrame({"town": rng.choice(list("NESW"), 60), "area": rng.integers(10, 90, 60)})
shops["sales"] = 3 * shops["area"] + 40 * (shops["town"] == "N") + rng.normal(size=60)
train, test = shops[:40], shops[40:]
steps = (OneHotEncoder(), ["town"]), (StandardScaler(), ["area"])
alphas = [0.1, 1.0, 10.0]
"""
FIT = 'model = make_pipeline(make_column_transformer({}), Ridge()).fit({}, {}["sales"])'
CELLS = [
    GIVEN,
    region(1, 'means = shops.groupby("town")["sales"].mean()'),
    region(2, 'shops.groupby("town")["sales"].mean().plot.bar()'),
    region(3, 'plt.hist(shops["area"], bins=8)'),
    region(4, FIT.format("*steps", 'train[["town", "area"]]', "train")),
    region(5, "errors = pd.Series([5.0, 2.5, 4.0], alphas)"),
    region(6, "plt.semilogx(errors)"),
]
CHECKS = """
    @check("q1", points=6)
    def test_means(student, solution):
        expect(student["means"]).close_to(solution["means"])

    @check("q2", points=6)
    def test_bars(student, own):
        expect(student.plots).shows_values(own["means"].index, own["means"])

    @check("q3", points=6)
    def test_histogram(student, solution):
        expect(student.plots).shows_histogram(solution["shops"]["area"], bins=8)

    @check("q4", points=6)
    def test_model(student, solution):
        expect(student["model"]).fitted_on(solution["train"][["town", "area"]])
        expect(student.fits).never_fitted_on(solution["test"][["town", "area"]])
        expect(student["model"]).is_like(solution["model"])

    @check("q5", points=6)
    def test_errors(student, solution):
        expect(student["errors"]).close_to(solution["errors"])

    @check("q6", points=6)
    def test_line(student, own):
        expect(student.plots).shows_values(own["errors"].index, own["errors"])
"""
X = '[["town", "area"]]'
ANSWERS = [
    (1, 'means = shops.groupby("town")[["sales"]].mean()', 6, ""),
    (1, 'means = dict(shops.groupby("town")["sales"].mean().sort_values())', 6, ""),
    (1, 'means = shops.groupby("town")["sales"].mean().reset_index()', 6, ""),
    (1, 'means = shops.groupby("town")["sales"].median()', 0, "not right"),
    (2, "plt.bar(means.index, means)", 6, ""),
    (2, "means.sort_values().plot.barh()", 6, ""),
    (2, 'sns.barplot(shops, x="town", y="sales", hue="town", legend=True, errorbar=None)', 6, ""),
    (2, "plt.bar(range(4), means)\nplt.xticks(range(4), means.index)", 6, ""),
    (2, "plt.bar(means.index[::-1], means)", 3, "other places or labels"),
    (2, 'shops.groupby("town")["sales"].sum().plot.bar()', 0, "No line, markers or bars"),
    (3, 'plt.hist(shops["area"], 8, histtype="step", density=True)', 6, ""),
    (3, 'plt.hist(shops["area"], 8, orientation="horizontal")', 6, ""),
    (3, 'plt.hist(shops["area"], 8, rwidth=0.8)', 6, ""),
    (3, 'plt.stairs(*np.histogram(shops["area"], 8))', 6, ""),
    (3, 'sns.histplot(shops["area"], bins=8, element="step", stat="percent")', 6, ""),
    (3, 'shops["area"].hist()', 3, "number of bins"),
    (3, 'plt.hist(shops["sales"], 8)', 0, "not a histogram"),
    (3, 'plt.hist(train["area"], 8)', 0, "not a histogram"),
    (4, FIT.format("*steps[::-1]", 'train[["area", "town"]]', "train"), 6, ""),
    (4, FIT.format('*steps, remainder="passthrough"', f"train{X}", "train"), 6, ""),
    (4, FIT.format("*steps", f"shops{X}", "shops"), 0, "more rows"),
    (4, FIT.format("*steps", f"test{X}", "test"), 0, "other data"),
    (4, FIT.format('steps[0], remainder="passthrough"', f"train{X}", "train"), 0, "earlier steps"),
    (5, "errors = pd.Series([5.0, 2.5, 4.0], [1, 2, 3])", 4, "other labels"),
    (5, "errors = pd.Series([4.0, 2.5, 5.0], alphas[::-1])", 6, ""),
    (6, "errors.plot(logx=True)", 6, ""),
    (6, "errors.plot.bar()", 6, ""),
    (6, "plt.scatter(np.log10(alphas), errors)", 6, ""),
    (6, "plt.plot(errors.values)", 3, "other places"),
    (6, "plt.plot(errors**2)", 0, "No line, markers or bars"),
]  # fmt: skip


@pytest.fixture(scope="module")
def mark(room):
    return room.marker(assignment_of(CELLS, CHECKS))


@pytest.mark.parametrize(("question", "code", "score", "words"), ANSWERS)
@pytest.mark.slow
def test_an_answer_gets_its_mark_and_costs_no_other(mark, question, code, score, words):
    report = mark({question: code})
    assert marks(report) == [score if at == question else 6 for at in range(1, 7)]
    assert words in said(report, f"q{question}")


def test_a_list_for_a_series_serves_later_checks_too(mark):
    assert marks(mark({5: "errors = [5.0, 2.5, 4.0]", 6: "plt.plot(alphas, errors)"})) == [6] * 6


@pytest.mark.slow
def test_a_setting_that_came_after_the_fit_goes_to_a_person(mark):
    fitted = FIT.format("*steps", f"train{X}", "train").replace("Ridge()", "Ridge(1.01)")
    changed = f"{fitted}\nmodel.set_params(ridge__alpha=1.0)"
    report = mark({4: changed})
    assert report.status == "needs_review"
    assert "`alpha` only after" in " ".join(each.reason for each in report.concerns)
    refitted = mark({4: f'{changed}.fit(train{X}, train["sales"])'})
    assert (refitted.status, marks(refitted)) == ("graded", [6] * 6)
