"""The staff's first page, and the history of changes."""

from collections.abc import Mapping
from typing import NamedTuple

from flask import Blueprint
from flask.typing import ResponseReturnValue

from grader.model.site import (
    Budget,
    Change,
    Excused,
    Extended,
    InService,
    Noted,
    Opening,
    Publishing,
)
from grader.render.text import counted
from grader.service.desk import Desk
from grader.service.edits import Edits
from grader.store.site import hand_ins, people, regrade_requests
from grader.web.access import STAFF, allowed, service
from grader.web.marking.on_site import students_of_marker
from grader.web.pages import render, when

routes = Blueprint("course", __name__, url_prefix="/staff")


class Line(NamedTuple):
    desk: Desk
    edits: Edits
    handed_in: int
    to_mark: int
    to_answer: int


@routes.get("/")
@allowed(*STAFF)
def home() -> ResponseReturnValue:
    lines = []
    for name, bench in service().benches.items():
        desk, to_mark = bench.desk, 0
        with service().store.reading() as connection:
            handed_in = len(hand_ins.last_of_each(connection, name))
            to_answer = sum(not each.reply for each in regrade_requests.of(connection, name))
        if desk.has_results:
            own = students_of_marker(desk)
            to_mark = sum(row.queued and (own is None or row.id in own) for row in desk.book.rows())
        lines.append(Line(desk, bench.edits, handed_in, to_mark, to_answer))
    return render("course.html", lines=lines, trouble=service().trouble.words)


@routes.get("/history")
@allowed("instructor")
def history() -> ResponseReturnValue:
    service().catch_up()
    with service().store.reading() as connection:
        names = {each.key: each.name for each in people.everyone(connection)}
    changes = [(each, _in_words(each, names)) for each in reversed(service().history)]
    return render("history.html", changes=changes)


def _in_words(change: Change, names: Mapping[int, str]) -> str:
    desk = service().desks.get(change.assignment)
    zone = desk.zone if desk else None
    match change.what:
        case Opening(at):
            return f"Opens {when(at, zone)}." if at else "Opens once it is released."
        case Budget(0):
            return "Every hand-in gets feedback."
        case Budget(size, minutes):
            return f"Feedback for {size} in a row, and one more every {counted(minutes, 'minute')}."
        case Publishing(is_published):
            return "Published the marks." if is_published else "Withdrew the marks."
        case Extended(keys, until):
            who = ", ".join(names[key] for key in keys)
            return f"Extended to {when(until, zone)}: {who}." if until else f"No extension: {who}."
        case Excused(key, is_excused):
            return f"{'Excused' if is_excused else 'No longer excused'}: {names[key]}."
        case InService(version):
            return f"Version {version[:8]} went into service."
        case Noted(text):
            return text
