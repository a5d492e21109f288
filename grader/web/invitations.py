"""Invite a roster's students, and write the table of their personal links."""

import csv
import io
from collections.abc import Iterable, Sequence
from pathlib import Path

from grader.errors import GraderError
from grader.model.site import Person
from grader.model.staff_names import login_name
from grader.render.text import spreadsheet_text
from grader.service.people import named, replace_link
from grader.service.rosters import enrol_roster
from grader.store import json_files
from grader.store.site import people
from grader.store.site.database import SiteStore
from grader.web.address import link_of

HEADER = ("student", "name", "email", "link")
_ENCODING = "utf-8-sig"
"""With the mark of UTF-8, without which Excel garbles the names."""


def require_room(out: Path) -> None:
    content = json_files.content_of(out)
    if content and not content.startswith(",".join(HEADER).encode(_ENCODING)):
        raise GraderError(f"{out} is not a table of links, and would be overwritten. Name another.")


def invite(
    store: SiteStore, roster: Path | None, to_replace: Sequence[str], groups: bool | None
) -> tuple[list[Person], list[Person]]:
    """Give the roster's students, and then the site's others. With no roster, all are the first."""
    if groups is not None and roster is None:
        raise GraderError("--groups and --no-groups say how to read a roster. Name one.")
    enrolled = enrol_roster(store, roster, login_name(), groups) if roster else None
    listed = None if enrolled is None else {each.key for each in enrolled}
    known = _students(store)
    for person in [named(known, who) for who in to_replace]:
        replace_link(store, person, login_name())
    if not (students := _students(store)):
        raise GraderError(
            "The site has no students yet. Name a roster: grader invite ROSTER -o FILE"
        )
    invited = [each for each in students if listed is None or each.key in listed]
    return invited, [each for each in students if listed is not None and each.key not in listed]


def write_links(out: Path, students: Iterable[Person], address: str) -> None:
    text = io.StringIO()
    lines = csv.writer(text)
    lines.writerow(HEADER)
    for person in students:
        who = (person.student.id, person.student.name, person.student.ids.get("email", ""))
        lines.writerow([*map(spreadsheet_text, who), link_of(person, address)])
    out.touch(mode=0o600)  # Written in place, so that it is never open to others.
    out.write_bytes(text.getvalue().encode(_ENCODING))


def _students(store: SiteStore) -> list[Person]:
    with store.reading() as connection:
        return people.students(connection)
