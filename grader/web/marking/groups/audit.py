"""The audit's page: one final mark at a time, drawn at random, to confirm or overturn."""

from flask import abort, redirect, request
from flask.typing import ResponseReturnValue
from msgspec.structs import replace

from grader.model.facts import Audit, now
from grader.results.groups.audit import next_to_audit, tally_of
from grader.results.items import short_digest
from grader.results.rows import Answer, Row
from grader.web.marking import material
from grader.web.marking.anonymous import anonymous
from grader.web.marking.queues import alias
from grader.web.marking.site import Visit


def audit_page(visit: Visit, refusal: str = "") -> ResponseReturnValue:
    book, guide = visit.site.book, visit.site.guide()
    tally = tally_of(book.ledger)
    shown: dict[str, object] = {"drawn": None}
    drawn = next_to_audit(book.ledger, book.rows())
    if drawn and (report := book.final(drawn[0].id, whole=True)):
        row, answer = drawn
        if visit.hidden:
            report = anonymous(report, visit.site.hidden_comments(row).hide)
        question = next(each for each in report.questions if each.id == answer.id)
        wording = material.wording_of(guide, question)
        shown = {
            "drawn": row,
            "question": question,
            "version": _version(row, answer),
            "wording": material.wording_html(guide, question),
            "answer": material.shown(report, question.id, wording),
            "model": guide and material.shown(guide.reference, question.id, wording),
        }
    can_undo = any(each.by == visit.marker for each in tally.audits)
    page = visit.render("audit.html", tally=tally, can_undo=can_undo, refusal=refusal, **shown)
    return page, 422 if refusal else 200


def take_audit(visit: Visit) -> ResponseReturnValue:
    book, form = visit.site.book, request.form
    action = form.get("action")
    if action == "undo":
        own = [
            replace(each, student=student)
            for student, record in book.ledger.records.items()
            for each in record.audits.values()
            if each.by == visit.marker
        ]
        if own:
            book.save([replace(max(own, key=lambda each: each.save), agreed=None, at=now())])
        return redirect(visit.link("audit"), 303)
    if action not in ("agree", "overturn"):
        abort(400, "Say whether the mark is right or wrong.")
    row = visit.queues.find(form.get("student", ""))
    answer = row.answer(form.get("question")) if row else None
    if row is None or answer is None or _version(row, answer) != form.get("version"):
        return audit_page(visit, "That mark changed while you looked, so it was not counted.")
    # Of two markers who were shown the same mark, the one who doubts it is heard.
    if action == "overturn" or answer.id not in book.ledger.records[row.id].audits:
        audit = Audit(
            student=row.id,
            question=answer.id,
            is_full=(answer.score or 0) >= answer.points,
            agreed=action == "agree",
            at=now(),
            by=visit.marker,
        )
        book.save([audit])
    if action == "agree":
        return redirect(visit.link("audit"), 303)
    # A group's decision would not reach an answer that has a mark of its own.
    if answer.group and (answer.marker is None or answer.by_group):
        address = visit.link("groups", question=answer.id, group=answer.group, audit=1)
    else:
        address = visit.link("mark", question=answer.id, student=alias(row.id), all=1)
    return redirect(address, 303)


def _version(row: Row, answer: Answer) -> str:
    return short_digest(row.work, answer.score, answer.points)
