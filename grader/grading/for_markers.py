"""What a run leaves for those who mark by hand: wording, model answers and rubric items."""

import dataclasses
from collections.abc import Sequence

from msgspec.structs import replace

from grader.cache.store import digest
from grader.grading.engine import Engine
from grader.grading.pipeline import grade_submission
from grader.grading.rubric_items import rubric_items
from grader.marking.prepared import PreparedAssignment
from grader.marking.report_builder import questions_of, unscored
from grader.model.assignment import Assignment
from grader.model.facts import Item
from grader.model.report import ShownCell
from grader.model.rubric import Check
from grader.model.submission import Student, submission_of
from grader.notebook.file import Notebook
from grader.notebook.regions import PLACEHOLDER, find_regions, marker
from grader.results import guide
from grader.store import json_files

MAX_WORDING_CELLS = 3
"""Of the Markdown cells above one region."""


def guide_of(engine: Engine, assignment: Assignment, stored: guide.Guide | None) -> guide.Guide:
    """Give the guide. Unless it is stored or cached, the reference runs, to draw its figures."""
    prepared = engine.assignment
    key = digest("guide", prepared.digest)
    known = stored if stored and stored.is_of(prepared.digest) else None
    if known := known or guide.guide_from(engine.cache.read(key)):
        return known
    report = grade_submission(
        # Its lone fits have the answers for their settings.
        dataclasses.replace(engine, references=engine.references[:1], gives_fits=False),
        submission_of("reference", assignment.reference, assignment.handed_in),
        for_markers=True,
    )
    made = guide.Guide(
        reference=replace(report, rubric_digest=prepared.digest, seconds=0.0),
        wording={
            name: _wording(prepared.starter, checks, report.cells)
            for name, checks in questions_of(prepared).items()
        },
    )
    if made.is_of(prepared.digest):
        engine.cache.write(key, json_files.compact(made))
    return made


def written_items(assignment: Assignment, prepared: PreparedAssignment) -> list[Item]:
    """Give the rubric items of assignment.toml, before there is a guide."""
    return rubric_items(assignment, unscored(prepared, Student(""), "missing", "").questions)


def _wording(
    starter: Notebook, checks: Sequence[Check], shown: Sequence[ShownCell]
) -> tuple[ShownCell, ...]:
    """Find the text that asks a question: around each region, and above it up to the last."""
    regions, cells = find_regions(starter), starter.cells
    answered = {region.cell - 1 for region in regions}
    chosen: set[int] = set()
    for own in {regions[at].cell - 1 for each in checks if not each.whole for at in each.regions}:
        above = [at for at in range(own) if cells[at].file == cells[own].file]
        start = max(answered.intersection(above), default=-1)
        text = [at for at in [*above, own] if cells[at].kind == "markdown" and _asks(starter, at)]
        # Parts that follow one another may share the text above the first of them.
        chosen.update([at for at in text if at > start][-MAX_WORDING_CELLS:] or text[-1:])
    return tuple(
        ShownCell("markdown", _asks(starter, at), images=shown[at].images if shown else {})
        for at in sorted(chosen)
    )


def _asks(starter: Notebook, at: int) -> str:
    lines = starter.cells[at].source.split("\n")
    return "\n".join(
        each for each in lines if not marker(each) and each.strip() != PLACEHOLDER
    ).strip()
