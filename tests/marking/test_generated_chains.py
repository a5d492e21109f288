"""Generated assignments: one faulty answer never changes the mark of another.

GRADER_SEEDS=500 runs them at length.
"""

import os
import random

import pytest
from generated_chains import Chain

from grader.authoring.three_ways import three_ways
from grader.grading.pipeline import grade_submission
from grader.model.submission import submission_of

SEEDS = range(
    int(os.environ.get("GRADER_FIRST_SEED", "0")), int(os.environ.get("GRADER_SEEDS", "8"))
)


def story_of(notebook, report):
    said = [
        (q.id, q.score, [(c.reason, c.seen, c.note) for c in q.checks]) for q in report.questions
    ]
    return "\n---\n".join(
        [*(cell.source for cell in notebook.cells), *map(str, [*said, *report.concerns])]
    )


@pytest.mark.parametrize(
    "seed", [pytest.param(n, marks=[pytest.mark.slow] * (n > 0)) for n in SEEDS]
)
def test_an_answer_loses_marks_if_it_is_wrong_and_only_then(room, seed, record_property):
    chain = Chain(random.Random(seed))
    with room.engine(chain.assignment, renders=False) as engine:
        for faults in (1, 1, 2):
            notebook, wrong = chain.work(faults)
            report = grade_submission(engine, submission_of("synthetic", notebook))
            assert report.status != "error", report.diagnostics
            lost = {each.id for each in report.questions if each.score < each.points}
            assert lost == wrong, story_of(notebook, report)
            asked = {concern.question for concern in report.concerns}
            record_property("answers, waiting", (len(report.questions), len(asked)))
            assert faults > 1 or asked <= wrong, story_of(notebook, report)


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS[::4])
def test_the_three_ways_of_checking_agree(room, seed):
    chain = Chain(random.Random(seed))
    with room.engine(chain.assignment, renders=False) as engine, three_ways(engine) as compare:
        for faults in (1, 2):
            notebook, _ = chain.work(faults, shapes=[None])
            assert not compare(notebook), "\n---\n".join(cell.source for cell in notebook.cells)
