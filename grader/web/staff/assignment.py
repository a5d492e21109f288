"""An instructor's page for one assignment: opening, edits, publishing and regrade requests."""

from datetime import UTC, datetime

from flask import Blueprint, abort, request
from flask.typing import ResponseReturnValue
from msgspec.structs import replace

from grader.model.site import Budget, Opening, Publishing, What
from grader.results.overview import mistakes, question_totals
from grader.store.site import hand_ins, people, regrade_requests
from grader.web.access import allowed, desk_named, me, service
from grader.web.marking.queues import alias
from grader.web.pages import done, render, typed_text, typed_time

routes = Blueprint("assignment", __name__, url_prefix="/staff/assignments/<name>")

MAX_BUDGET, MAX_REFILL_MINUTES = 1000, 100_000


@routes.get("")
@allowed("instructor")
def page(name: str) -> ResponseReturnValue:
    desk, edits = desk_named(name), service().benches[name].edits
    with service().store.reading() as connection:
        everyone = {each.key: each for each in people.everyone(connection)}
        last = hand_ins.last_of_each(connection, name)
        requests = regrade_requests.of(connection, name)
    students = [each for each in everyone.values() if each.role == "student" and each.active]
    rows = desk.book.rows() if desk.has_results else []
    ids = desk.row_ids(everyone[each.person] for each in requests) if requests else {}
    commonest = {each.question.id: each for each in reversed(mistakes(rows))}
    trial = edits.trial if desk.version else None
    return render(
        "staff_assignment.html",
        desk=desk,
        edits=edits,
        trial=trial,
        preview=trial and trial.preview(desk, service().desks),
        students=len(students),
        handed_in=sum(each.key in last for each in students),
        ungraded=sum(map(desk.is_being_graded, last.values())),
        to_mark=sum(row.queued for row in rows),
        held_back=sum(not desk.shows_marks_to(each) for each in students) * desk.is_published,
        came_since=sum(desk.came_since_publishing(each) for each in last.values()),
        totals=[each for each in question_totals(rows) if each.full + each.part + each.none],
        commonest=commonest,
        requests=[
            (each, everyone[each.person], desk.book.row(ids[each.person]))
            for each in sorted(requests, key=lambda each: bool(each.reply))
        ],
        alias=alias,
    )


@routes.post("/opening")
@allowed("instructor")
def set_opening(name: str) -> ResponseReturnValue:
    match request.form.get("how"):
        case "now":
            return _change(name, Opening(datetime.now(UTC)), "It is open.")
        case "released":
            return _change(name, Opening(None), "It is open whenever it has been released.")
    return _change(name, Opening(typed_time("at", desk_named(name).zone)), "The time is set.")


@routes.post("/budget")
@allowed("instructor")
def set_budget(name: str) -> ResponseReturnValue:
    size = request.form.get("size", -1, int) if request.form.get("size") else 0
    minutes = request.form.get("minutes", 0, int)
    if not (0 <= size <= MAX_BUDGET and (not size or 0 < minutes <= MAX_REFILL_MINUTES)):
        abort(422, f"Give up to {MAX_BUDGET} hand-ins, and whole minutes. Nothing was changed.")
    return _change(name, Budget(size, minutes), "The budget is set." if size else "No budget.")


@routes.post("/publishing")
@allowed("instructor")
def publish(name: str) -> ResponseReturnValue:
    if "withdraw" in request.form:
        return _change(name, Publishing(False), "Students no longer see their marks.")
    return _change(name, Publishing(True), "Students now see their marks.")


@routes.post("/version")
@allowed("instructor")
def apply_edit(name: str) -> ResponseReturnValue:
    bench = service().benches[desk_named(name).name]
    if not bench.put_in_service(request.form.get("version", ""), me().name):
        abort(
            409, "The assignment was edited again meanwhile. Nothing was changed: look once more."
        )
    return done("The edit is in service. The class is being regraded.", ".page", name=name)


@routes.post("/regrade-requests/<int:key>")
@allowed("instructor")
def reply(name: str, key: int) -> ResponseReturnValue:
    desk, text = desk_named(name), typed_text("reply")
    with service().store.writing() as connection:
        found = (each for each in regrade_requests.of(connection, desk.name) if each.key == key)
        asked = next(found, None) or abort(404, "There is no such request.")
        if asked.reply and asked.reply != text:
            abort(409, f"{asked.replied_by} has replied meanwhile. Yours was not sent.")
        answered = replace(asked, reply=text, replied_by=me().name, replied_at=datetime.now(UTC))
        regrade_requests.save(connection, answered)
    return done("The reply is sent.", ".page", name=name)


def _change(name: str, what: What, message: str) -> ResponseReturnValue:
    service().change(what, me().name, desk_named(name).name)
    return done(message, ".page", name=name)
