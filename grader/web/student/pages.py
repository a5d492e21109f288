"""A student's pages: assignments, handing in, receipts, marks and regrade requests."""

import io
from datetime import UTC, datetime
from typing import NamedTuple

from flask import Blueprint, abort, redirect, request, send_file, url_for
from flask.typing import ResponseReturnValue
from markupsafe import Markup

from grader.authoring.packaging import zipped
from grader.model.report import Report
from grader.model.site import HandIn, RegradeRequest
from grader.render.pages import render_feedback
from grader.render.public_result import render_card, render_page
from grader.results.slip_days import timing_of
from grader.service.desk import Desk
from grader.store.site import hand_ins, people, regrade_requests
from grader.web.access import EVERY_ROLE, allowed, desk_named, me, service
from grader.web.guards import limit_downloads, limit_hand_ins, limit_megabytes
from grader.web.pages import done, render, typed_text
from grader.web.student.receipts import MAX_REQUEST_BYTES, Receipt, plain_name, take

routes = Blueprint("student", __name__)


class Standing(NamedTuple):
    """Where a student is with one assignment."""

    desk: Desk
    due: datetime | None
    attempts: list[HandIn]
    mark: Report | None

    @classmethod
    def at(cls, desk: Desk, whole: bool = False) -> "Standing":
        with service().store.reading() as connection:
            attempts = hand_ins.of_person(connection, me(), desk.name)
        mark = desk.published_mark(me(), attempts[-1] if attempts else None, whole)
        return cls(desk, desk.due_of(me()), attempts, mark)


@routes.get("/assignments")
@allowed("student")
def home() -> ResponseReturnValue:
    standings = [Standing.at(desk) for desk in service().desks.values() if desk.is_open]
    standings.sort(key=lambda each: each.due or datetime.max.replace(tzinfo=UTC))
    return render("assignments.html", standings=standings, **_slip_days())


@routes.get("/assignments/<name>")
@allowed("student")
def assignment(name: str) -> ResponseReturnValue:
    desk = desk_named(name)
    standing = Standing.at(desk)
    desk.is_wanted |= not desk.is_published
    with service().store.reading() as connection:
        requests = regrade_requests.of(connection, name, me())
        mates = people.team_of(connection, me())[1:]
    return render(
        "assignment.html",
        **standing._asdict(),
        **_slip_days(),
        mates=mates,
        requests=requests,
        left=service().feedback_left(desk, standing.attempts),
    )


@routes.get("/assignments/<name>/starter.zip")
@allowed(*EVERY_ROLE)
@limit_downloads
def starter(name: str) -> ResponseReturnValue:
    desk = desk_named(name)
    if desk.version and desk.version.starter.exists():
        return send_file(desk.version.starter, "application/zip", True, f"{name}.zip")
    desk.is_wanted = True
    said = "The starter is being made. The download begins by itself when it is ready."
    return render("error.html", heading="One moment", said=said, again_in=5), 202


@routes.post("/assignments/<name>/hand-ins")
@allowed("student", max_bytes=MAX_REQUEST_BYTES)
@limit_hand_ins
@limit_megabytes
def hand_in(name: str) -> ResponseReturnValue:
    desk, sent = desk_named(name), [each for each in request.files.getlist("work") if each.filename]
    files = {plain_name(each.filename or ""): each.read() for each in sent}
    if not files:
        abort(422, "No file was chosen. Nothing was handed in.")
    if len(files) < len(sent):
        abort(422, "Two of those files have one name. Nothing was handed in: send a zip.")
    if len(files) > 1:
        files = {f"{name}.zip": zipped(files)}
    taken = take(desk, *files.popitem())
    return redirect(url_for("student.receipt", receipt=taken.receipt), 303)


@routes.get("/receipts/<receipt>")
@allowed("student")
def receipt(receipt: str) -> ResponseReturnValue:
    own = Receipt.named(receipt)
    feedback, left = own.feedback(), service().feedback_left(own.desk, own.attempts)
    ahead = service().queue.place_of(own.hand_in)
    return render(
        "receipt.html",
        receipt=own,
        card=feedback and Markup(render_card(feedback, pictures=True)),
        may_ask=own.hand_in.feedback_asked_at is None and (left is None or left.hand_ins),
        again_in=min(1 + ahead // 10, 15) if own.hand_in.awaits_feedback else None,
    )


@routes.post("/receipts/<receipt>/feedback")
@allowed("student")
def ask_for_feedback(receipt: str) -> ResponseReturnValue:
    own = Receipt.named(receipt)
    service().ask_for_feedback(own.desk, me(), own.hand_in)
    return redirect(url_for("student.receipt", receipt=receipt), 303)


@routes.get("/receipts/<receipt>/feedback")
@allowed("student")
@limit_downloads
def feedback_page(receipt: str) -> ResponseReturnValue:
    feedback = Receipt.named(receipt).feedback()
    return render_page(feedback) if feedback else abort(404, "This attempt has no feedback yet.")


@routes.get("/receipts/<receipt>/file")
@allowed("student", "instructor")
@limit_downloads
def file(receipt: str) -> ResponseReturnValue:
    """Send what was handed in, never as something that a browser would show."""
    with service().store.reading() as connection:
        found = hand_ins.by_receipt(connection, receipt, me() if me().role == "student" else None)
        if found is None:
            abort(404, "You have no such receipt.")
        content = io.BytesIO(hand_ins.file_of(connection, found))
    return send_file(content, "application/octet-stream", True, found.file_name)


@routes.get("/assignments/<name>/mark")
@allowed("student")
@limit_downloads
def mark(name: str) -> ResponseReturnValue:
    return render_feedback(_published(name, whole=True))


@routes.post("/assignments/<name>/regrade-requests")
@allowed("student")
def ask_for_regrade(name: str) -> ResponseReturnValue:
    question, text = request.form.get("question", ""), typed_text("text")
    if question not in (each.id for each in _published(name).questions):
        abort(422, "Choose a question. Nothing was sent.")
    with service().store.writing() as connection:
        earlier = regrade_requests.of(connection, name, me())
        if any(each.question == question and not each.reply for each in earlier):
            abort(409, "You have asked about this question, and the reply is still to come.")
        new = RegradeRequest(
            assignment=name, person=me().key, question=question, text=text, at=datetime.now(UTC)
        )
        regrade_requests.save(connection, new)
    return done("Your request is sent. The reply will be here.", "student.assignment", name=name)


def _published(name: str, whole: bool = False) -> Report:
    found = Standing.at(desk_named(name), whole).mark
    return found or abort(404, "You have no published mark for this assignment.")


def _slip_days() -> dict[str, int]:
    """Count from lateness alone, which tells nothing of any mark."""
    allowance, spent = service().home.slip_days or 0, 0
    for desk in service().desks.values() if allowance else ():
        if desk.has_results and (record := desk.book.ledger.records.get(desk.row_id(me()))):
            late = timing_of(record, desk.book.ledger.deadline).late
            spent += late.slip_days.spent if late and late.slip_days else 0
    return {"allowance": allowance, "slip_days_left": allowance - spent}
