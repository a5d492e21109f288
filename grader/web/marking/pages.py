"""The marking site's other pages: the overview, a question's rubric, and files."""

import io
import re
import zipfile
from collections import Counter
from collections.abc import Sequence
from pathlib import PurePosixPath

from flask import abort, redirect, request, send_file
from flask.typing import ResponseReturnValue
from msgspec.structs import replace

from grader.errors import GraderError
from grader.model.facts import Item, now
from grader.model.report import Question, Report
from grader.render.pages import render_feedback
from grader.results.items import short_digest
from grader.results.overview import totals
from grader.results.rows import questions_of
from grader.results.summary import render_index
from grader.store import submitted_files
from grader.web.marking import decisions, rubric
from grader.web.marking.anonymous import without_names
from grader.web.marking.groups.page import overview
from grader.web.marking.queues import alias, in_order
from grader.web.marking.site import Visit

EDITOR_WAITS_SECONDS = 1.0
"""For the pages of those who hold an edited item. The server writes the rest meanwhile."""


def home(visit: Visit) -> ResponseReturnValue:
    book = visit.site.book
    visit.site.claims.release(request.args.get("left", ""))
    rows = visit.queues.rows()
    done: Counter[tuple[str, str | None]] = Counter()
    settled: Counter[str | None] = Counter()
    for row in rows:
        done.update((each.marker, each.id) for each in row.answers if each.marker is not None)
        whole = [mark for mark in book.history(row.id) if mark.question is None][-1:]
        done.update((mark.author, None) for mark in whole if mark.action != "withdraw")
        settled.update(e.id for e in row.answers if e.marker is not None and not e.waiting)
        settled.update(None for mark in whole if mark.action != "withdraw" and not row.waiting)
    claims = visit.site.claims.current().values()
    return visit.render(
        "home.html",
        # In the order of their ids, students could be told by their place.
        rows=in_order(rows, None) if visit.hidden else rows,
        by_group=overview(visit, rows) if visit.students is None else None,
        totals=totals(rows),
        questions=questions_of(rows),
        waiting={question: visit.queues.waiting(question) for question in book.table.waiting},
        done=done,
        settled=settled,
        markers=sorted({marker for marker, _ in done}),
        at_work={(each.marker, each.question) for each in claims},
        taken="taken" in request.args,
        marked="marked" in request.args,
        recovered=len(book.recovered),
    )


def change_rubric(visit: Visit) -> ResponseReturnValue:
    """Store a change to an item, and rescore its holders while other markers go on."""
    book = visit.site.book
    with book.locked():
        computed, question = _example(visit)
        try:
            items = _changes(visit, computed, question, rubric.uses(book, computed, question))
        except decisions.Refused as error:
            return rubric_page(visit, str(error))
        if request.form.get("action") in rubric.STARTS:
            rescored = rubric.rescored(book, question.id, items)
            # The page that asks names what it showed, so a mark given since is asked about too.
            if rescored and request.form.get("confirmed") != short_digest(rescored):
                return rubric_page(visit, rescored=rescored)
        before = dict(book.table.rows)
        if items:
            book.save([replace(each, at=now(), by=visit.marker) for each in items])
    changed = sum(row.id in before and row.score != before[row.id].score for row in book.rows())
    try:
        book.write_students(EDITOR_WAITS_SECONDS)
    except GraderError as error:
        book.trouble = str(error)
    edited = request.form.get("id")
    return redirect(_rubric_address(visit, changed=str(changed), edited=edited), 303)


def rubric_page(
    visit: Visit, refusal: str = "", rescored: Sequence[rubric.Rescored] = ()
) -> ResponseReturnValue:
    book = visit.site.book
    computed, question = _example(visit)
    uses = rubric.uses(book, computed, question)
    page = visit.render(
        "rubric.html",
        question=question,
        uses=uses,
        unnamed=lambda said: without_names(said, computed) if visit.hidden else said,
        address=_rubric_address(visit),
        back=visit.queues.find(request.args.get("student", "")),
        changed=request.args.get("changed", type=int),
        edited=request.args.get("edited", ""),
        refusal=refusal,
        form=request.form,
        rescored=Counter((each.old, each.new) for each in rescored).most_common(),
        confirmed=short_digest(rescored),
        last_save=book.ledger.last_save,
    )
    return page, 422 if refusal else 200


def download(visit: Visit) -> ResponseReturnValue:
    """Send what was handed in: one file as it is, and several as a zip."""
    row, _ = visit.student()
    copy = submitted_files.copy_of(visit.site.book.path, row.files_digest)
    if copy is None or not submitted_files.count(visit.site.book.path, row.files_digest):
        abort(404, "This submission's files are not in the results folder. Grade it again.")
    with zipfile.ZipFile(copy) as archive:
        paths = archive.namelist()
        content = archive.read(paths[0]) if len(paths) == 1 else copy.read_bytes()
    suffix = re.sub(r"[^\w.]", "", PurePosixPath(paths[0]).suffix) if len(paths) == 1 else ".zip"
    name = f"student-{alias(row.id)[:6]}" if visit.hidden else row.stem
    return send_file(io.BytesIO(content), "application/octet-stream", True, name + suffix)


def class_file(visit: Visit, file: str) -> ResponseReturnValue:
    book = visit.site.book
    if file == "index.html":
        return render_index(
            book.assignment, book.rows(), book.strays(), "../", book.ledger.groups.opened
        )
    if file != "grades.csv":
        abort(404)
    return send_file(io.BytesIO(book.table.grades_csv()), "text/csv")


def feedback_page(visit: Visit, file: str) -> ResponseReturnValue:
    pages = (row.id for row in visit.queues.rows() if file == f"{row.stem}.html")
    final = visit.site.book.final(next(pages, ""), whole=True)
    return render_feedback(final) if final else abort(404)


def _rubric_address(visit: Visit, **query: object) -> str:
    return visit.here(None, "rubric", student=request.args.get("student"), **query)


def _example(visit: Visit) -> tuple[Report, Question]:
    """Give any report that has the question, for its title and points."""
    students = visit.queues.places(visit.question)
    found = (
        (computed, question)
        for computed in filter(None, map(visit.site.book.computed, students))
        for question in computed.questions
        if question.id == visit.question
    )
    example = next(found, None) if visit.question else None
    return example or abort(404, "No student has this question any more.")


def _changes(
    visit: Visit, computed: Report, question: Question, uses: list[rubric.Use]
) -> list[Item]:
    """Give the new versions of items that a form of the rubric page asks for."""
    book, form = visit.site.book, request.form
    action, text, points = (form.get(name, "") for name in ("action", "text", "points"))
    if action == "add":
        rubric.added(book, computed, question, text, points, visit.marker)
        return []
    if action in rubric.STARTS and question.written:
        return [replace(each.item, from_zero=action == "from-zero") for each in uses]
    use = next((each for each in uses if each.item.id == form.get("id")), None)
    if use is None:
        raise decisions.Refused("Nobody has this mistake any more. Nothing was saved.")
    latest = book.ledger.items.get(use.item.id)
    if latest and latest.save > form.get("seen", 0, int):
        raise decisions.Refused(
            f"{latest.by} has changed this item since your page was shown, to "
            f'"{use.item.text}" ({use.item.points:+g}). Yours was not saved. '
            "Save again to replace it."
        )
    if action in ("retire", "offer"):
        return [replace(use.item, retired=action == "retire")]
    return [rubric.edited(use, question, text, points, form.getlist("settles"))]
