"""The instructor's page of the whole class. All names are synthetic."""

from bs4 import BeautifulSoup
from msgspec.structs import replace
from synthetic_reports import SWAPPED, report, store

from grader.model.report import CheckResult, Question


def with_second_wrong(each):
    wrong = CheckResult("Test error", 4, 1, "partial", "The training set was used.")
    return replace(
        each, questions=(each.questions[0], Question("q2", "Question 2", 4, 1, (wrong,)))
    )


def page(folder, *reports):
    store(folder, *reports)
    return BeautifulSoup((folder / "index.html").read_text("utf-8"), "html.parser")


def test_mistakes_are_ranked_across_questions_and_names_stand_apart(tmp_path):
    groups = page(
        tmp_path,
        with_second_wrong(report("a", name="Li, Bo", q1=2)),
        with_second_wrong(report("b", name="Orr, Eve")),
        with_second_wrong(report("c", name="Orr, Eve")),
    ).select("#mistakes .group")
    first, second = (" ".join(each.span.get_text().split()) for each in groups)
    assert first == "Question 2. The training set was used. Mean loss 3 of 4."
    assert second == f"Question 1. {SWAPPED} Lost 4 of 6."
    assert [each.get_text() for each in groups[0].select("li")] == [
        "Li, Bo",
        "Orr, Eve b",
        "Orr, Eve c",
    ]


def test_a_mistake_is_charged_only_its_own_points(tmp_path):
    checks = (CheckResult("A", 5, 0, "failed", "Dear."), CheckResult("B", 1, 0, "failed", "Cheap."))
    both = (Question("q1", "Question 1", 6, 0, checks),)
    found = page(tmp_path, report("a", questions=both), report("b", questions=both))
    assert [
        " ".join(each.span.get_text().split()) for each in found.select("#mistakes .group")
    ] == [
        "Question 1. Dear. Mean loss 5 of 6.",
        "Question 1. Cheap. Mean loss 1 of 6.",
    ]
