"""Check a synthetic class by its distinct answers, where one check is too strict and one too lax.

`python -m benchmarks.groups` grades 60 and 600 students, and has a scripted teacher go through the
marking site. The teacher follows the doubts and the link "Full marks for another result", reads one
member of each group, and decides for the group if that member's mark is wrong.
"""

import random
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from bs4 import BeautifulSoup, Tag

from benchmarks.courses import notebook_of, write_assignment, write_class
from grader.grading.batch import open_batch
from grader.model.assignment import Assignment
from grader.notebook.file import Notebook
from grader.notebook.regions import fill
from grader.results.groups.sorting import groups_of
from grader.web.marking.app import create_app
from grader.web.marking.queues import alias
from grader.web.marking.site import Site

Marks = dict[str, dict[str, float]]
"""By student and question."""

WORDING = {
    "q1": "Store `table` less its columns' means in `centred`.",
    "q2": "Write `spread(numbers)`: the standard deviation, of the sample or of the population.",
    "q3": "Store the root of the mean squared difference between the two columns in `rmse`.",
    "q4": "Write `longest(rows)`: the greatest length of a row, without `np.linalg`.",
}
# Each answer with the mark that it deserves, of 2. The first is the reference's.
ANSWERS = {
    "q1": [
        ("centred = table - table.mean(axis=0)", 2),
        ("{v} = np.mean(table, axis=0)\ncentred = table - {v}", 2),
        ("centred = np.array([{v} - table.mean(0) for {v} in table])", 2),
        ("centred = table - table.mean()", 0),
        ("{v} = table.sum() / table.size\ncentred = table - {v}", 0),
        ("centred = table - table.average(axis=0)", 0),
        ("", 0),
    ],
    "q2": [
        ("def spread(numbers):\n    return np.std(numbers)", 2),
        ("def spread({v}):\n    return np.sqrt(np.mean(({v} - {v}.mean()) ** 2))", 2),
        ("def spread({v}):\n    return np.std({v}, ddof=1)", 2),
        ("import statistics\ndef spread({v}):\n    return statistics.stdev({v})", 2),
        ("def spread({v}):\n    return np.var({v})", 0),
        ("def spread({v}):\n    return max({v}) - min({v})", 0),
    ],
    "q3": [
        ("rmse = np.sqrt(np.mean((table[:, 0] - table[:, 1]) ** 2))", 2),
        ("{v} = table[:, 0] - table[:, 1]\nrmse = ({v} @ {v} / len({v})) ** 0.5", 2),
        ("rmse = np.mean(np.abs(table[:, 0] - table[:, 1]))", 0),
        ("{v} = table[:, 0] - table[:, 1]\nrmse = np.sqrt({v} ** 2).mean()", 0),
        ("rmse = np.mean((table[:, 0] - table[:, 1]) ** 2)", 0),
    ],
    "q4": [
        ("def longest(rows):\n    return np.sqrt((rows**2).sum(axis=1)).max()", 2),
        ("def longest({v}):\n    return max(sum(row**2) ** 0.5 for row in {v})", 2),
        ("def longest({v}):\n    return np.sqrt(({v}**2).sum(axis=0)).max()", 0),
        ("def longest({v}):\n    return ({v}**2).sum(axis=1).max()", 0),
    ],
}
CHECKS = '''
from grader import Mistake, check, expect


@check("q1", points=2)
def test_centred(student, solution):
    """Centred columns"""
    one_mean = Mistake(solution["table"] - solution["table"].mean(), "One mean is used for all.")
    expect(student["centred"]).close_to(solution["centred"], mistakes=[one_mean])


@check("q2", points=2)
def test_spread(student, solution, rng):
    """The standard deviation"""
    # Too strict: the task allows the sample's too.
    expect(student["spread"]).agrees_with(solution["spread"], rng.normal(0, 3, size=(3, 7)))


@check("q3", points=2)
def test_rmse(student, solution):
    """The root mean squared difference"""
    # Too lax: the mean absolute difference is as near as that.
    expect(student["rmse"]).close_to(solution["rmse"], rtol=0.3)


@check("q4", points=2)
def test_longest(student, solution, rng):
    """The longest row"""
    expect(student["longest"]).agrees_with(solution["longest"], rng.normal(size=(2, 4, 3)))
'''
DRAW = """
import numpy as np


def draw(rng, released, out):
    np.save(out / "table.npy", rng.normal([3, 8], [2, 5], size=(200, 2)))
"""


@dataclass(frozen=True)
class Checked:
    """What came of the teacher's going through a class."""

    doubts: list[str]
    groups: int
    read: int
    decisions: int
    wrong_before: int
    wrong_after: int


def write_course(folder: Path) -> Assignment:
    cells = ['import numpy as np\n\ntable = np.load("table.npy")']
    for number, (question, words) in enumerate(WORDING.items(), 1):
        marker = f"TODO (Question {number})"
        cells += [
            f"## Question {number}\n{words}",
            f"# {marker}\n{ANSWERS[question][0][0]}\n# /{marker}",
        ]
    return write_assignment(folder, "distinct", notebook_of(*cells), CHECKS, DRAW)


def make_class(assignment: Assignment, size: int) -> tuple[list[Notebook], Marks]:
    """Give notebooks of which no two are the same, and the marks that they deserve."""
    draw, notebooks, deserved = random.Random(0), [], Marks()
    for number in range(size):
        skill, chosen = draw.uniform(0.4, 1), {}
        for question, answers in ANSWERS.items():
            is_right = draw.random() < skill
            chosen[question] = draw.choice([each for each in answers if bool(each[1]) == is_right])
        name = draw.choice(["x", "data", "values", "tmp", "arr"]) + str(number % 7)
        bodies = [code and f"# Try {number}\n{code.format(v=name)}" for code, _ in chosen.values()]
        notebooks.append(fill(assignment.reference, dict(enumerate(bodies))))
        deserved[f"synthetic-{number:04}"] = {key: mark for key, (_, mark) in chosen.items()}
    return notebooks, deserved


def grade(assignment: Assignment, notebooks: list[Notebook], folder: Path) -> Path:
    handed_in, results = write_class(notebooks, folder / "class"), folder / "results"
    with open_batch(assignment, [handed_in], results, confine="where possible") as batch:
        for _ in batch.reports:
            pass
    return results


def go_through(results: Path, deserved: Marks) -> Checked:
    site = Site.of_folder(results)
    client = create_app(site, {"Synthetic": "link"}).test_client()
    students = {alias(own): own for own in deserved}

    def page(address: str) -> BeautifulSoup:
        return BeautifulSoup(client.get(f"/link/{address}").text, "html.parser")

    def links(within: BeautifulSoup, selector: str) -> list[str]:
        return [str(each["href"]) for each in within.select(selector)]

    def forms(home: BeautifulSoup) -> Iterator[Tag]:
        addresses = links(home, "#doubts a")
        for question in links(home, "#groups td:first-child a"):
            addresses += links(page(question), ".kinds a[href*=unlike]")
        for address in addresses:
            yield from page(address).select("form.group")

    def wrong() -> int:
        rows = site.book.rows()
        return sum(each.score != deserved[row.id][each.id] for row in rows for each in row.answers)

    before, home, read, decisions = wrong(), page(""), set[str](), 0
    for form in forms(home):
        fields = {str(e["name"]): str(e["value"]) for e in form.select("input[type=hidden]")}
        student = students[str(form.select("[name=out]")[0]["value"])]
        row = site.book.table.rows[student]
        answer = next(each for each in row.answers if each.group == fields["group"])
        read.add(answer.group)
        if answer.score != (mark := deserved[student][answer.id]):
            fields |= {"action": "mark", "score": str(mark), "reason": "As the task defines it."}
            client.post(f"/link/{form['action']}", data=fields)
            decisions += 1
    site.book.write_all()
    doubts = [" ".join(each.get_text().split()) for each in home.select("#doubts p")]
    groups = sum(map(len, groups_of(site.book.rows()).values()))
    return Checked(doubts, groups, len(read), decisions, before, wrong())


def _measure(folder: Path) -> None:
    assignment = write_course(folder / "course")
    grade(assignment, make_class(assignment, 2)[0], folder / "warm")
    seconds = {}
    for size in (60, 600):
        notebooks, deserved = make_class(assignment, size)
        started = time.perf_counter()
        results = grade(assignment, notebooks, folder / str(size))
        checked = go_through(results, deserved)
        seconds[size] = time.perf_counter() - started
        print(f"{size} students, graded and checked in {seconds[size]:.1f} s: {checked}")
    print(f"600 take {seconds[600] / seconds[60]:.1f} times as long as 60")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="grader-groups-") as scratch:
        _measure(Path(scratch))
