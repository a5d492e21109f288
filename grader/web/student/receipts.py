"""Take a hand-in, and say how far it has come. The pages and `grader submit` share this."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PureWindowsPath

import msgspec
from flask import abort

from grader.intake import modules
from grader.intake.entries import MAX_NAME, in_memory
from grader.intake.found import could_be_graded
from grader.model.attempt import Attempt
from grader.model.deadline import lateness
from grader.model.site import HandIn
from grader.render.public_result import PublicResult
from grader.render.text import duration
from grader.service.desk import Desk
from grader.store.site import hand_ins
from grader.web.access import desk_named, me, service
from grader.web.guards import MAX_HAND_IN_BYTES
from grader.web.pages import when

MAX_REQUEST_BYTES = MAX_HAND_IN_BYTES + 100_000


def plain_name(sent: str) -> str:
    """Give a file's name without any folder, and without what cannot be shown."""
    name = "".join(filter(str.isprintable, PureWindowsPath(sent).name)).strip(". ")
    return name[-MAX_NAME // 4 :] or "work"


def take(desk: Desk, name: str, content: bytes) -> HandIn:
    """Refuse what cannot be work, since it would take the place of an attempt that is."""
    if len(content) >= MAX_HAND_IN_BYTES:  # One of no stated length has been cut off there.
        abort(413)
    entry = in_memory(name, content)
    if not content:
        abort(422, f"{name} is empty. Nothing was handed in.")
    if not (could_be_graded([entry]) or modules.is_module(entry)):
        abort(422, f"{name} is not a notebook, a module or a zip. Nothing was handed in.")
    return service().receive(desk, me(), name, content)


@dataclass(frozen=True)
class Receipt:
    desk: Desk
    hand_in: HandIn
    attempts: Sequence[HandIn]
    """All of this student's, oldest first."""

    @classmethod
    def named(cls, receipt: str) -> "Receipt":
        with service().store.reading() as connection:
            if (hand_in := hand_ins.by_receipt(connection, receipt, me())) is None:
                abort(404, "You have no such receipt.")
            attempts = hand_ins.of_person(connection, me(), hand_in.assignment)
        return cls(desk_named(hand_in.assignment), hand_in, attempts)

    @property
    def number(self) -> int:
        return [each.key for each in self.attempts].index(self.hand_in.key) + 1

    @property
    def notes(self) -> list[str]:
        """Say what a student should know of this attempt's standing."""
        desk, hand_in = self.desk, self.hand_in
        if hand_in.key != self.attempts[-1].key:
            return ["A later attempt counts in its place."]
        notes = ["It is your last attempt, so it counts."]
        if (deadline := desk.deadline) and (due := desk.due_of(me())):
            attempt = Attempt(student="", submitted_at=hand_in.at)
            if late := lateness(deadline, attempt, due)[0]:
                notes.append(f"It came {duration(late.seconds)} after your due time.")
        if hand_in.after_publishing:
            notes.append("It came after your mark was published, so a person will look at it.")
        return notes

    @property
    def progress(self) -> str:
        """Say why there is no feedback yet. Empty once there is."""
        hand_in, desk = self.hand_in, self.desk
        if hand_in.headline is not None:
            return ""
        if not hand_in.awaits_feedback:
            left = service().feedback_left(desk, self.attempts)
            if left and not left.hand_ins and left.next_at:
                again = when(left.next_at, desk.zone)
                return f"It is handed in. You have no feedback left until {again}."
            return "It is handed in, and came while you had no feedback left."
        if desk.trouble.words:
            return "Feedback is held up. Your work is safe, and its time stands."
        if place := service().queue.place_of(hand_in):
            return f"You are number {place} in the queue for feedback."
        return "It is being checked."

    def feedback(self) -> PublicResult | None:
        if self.hand_in.headline is None:
            return None
        with service().store.reading() as connection:
            content = hand_ins.feedback_of(connection, self.hand_in)
        return msgspec.json.decode(content, type=PublicResult)
