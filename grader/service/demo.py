"""Fill a site with a synthetic class."""

from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

from grader.model.site import Opening, Person
from grader.model.submission import Student
from grader.service.people import enrol
from grader.service.service import Service

BY = "grader demo"


def hand_in_class(service: Service, name: str, work: Sequence[Path]) -> Person:
    """Have a synthetic student hand in each file. Gives one more, who has yet to."""
    ids = [*(file.stem for file in work), "you"]
    arriving = [Person(student=Student(own, f"Synthetic: {own}")) for own in ids]
    *students, visitor = enrol(service.store, arriving, BY)
    if not service.desks[name].is_open:
        service.change(Opening(datetime.now(UTC)), BY, name)
    for student, file in zip(students, work, strict=True):
        service.receive(service.desks[name], student, f"{name}{file.suffix}", file.read_bytes())
    return visitor
