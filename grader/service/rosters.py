"""Take a roster's students into a site, unless that could give one of them another's work."""

import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from grader.errors import GraderError
from grader.intake.roster import Roster, read_roster
from grader.intake.spelling import slug
from grader.model.people import lasting_ids, name_key
from grader.model.site import Person
from grader.service.people import enrol, sections_in
from grader.store.site.database import SiteStore

LARGEST_TEAM = 6
"""A larger group may well be a tutorial."""
_NO_GROUP = ("", "na", "nan", "none", "null", "nogroup", "noteam", "defaultgroup", "tbd", "tba")


def enrol_roster(
    store: SiteStore, roster_file: Path, by: str, groups: bool | None = None
) -> list[Person]:
    """A roster that has a column for groups or sections says all that there is of them.

    `groups` tells whether its groups share their attempts. With None, those like teams do.
    """
    roster = read_roster(roster_file)
    _require_own_ids(roster)
    spellings, arriving = dict[str, str](), []
    for row in roster.rows:
        group = row.student.group
        if groups is False or slug(group) in _NO_GROUP:
            group = ""
        key = name_key(unicodedata.normalize("NFKC", group)).rstrip(".")
        student = replace(row.student, group=spellings.setdefault(key, group))
        arriving.append(Person(student=student, sections=sections_in(roster.cell(row, "section"))))
    if groups is None:
        _require_teams(roster_file, arriving)
    sets_groups = "group" in roster.columns or groups is False
    return enrol(store, arriving, by, sets_groups, "section" in roster.columns)


def groups_of(students: Sequence[Person]) -> dict[str, list[Person]]:
    found = defaultdict(list)
    for person in (each for each in students if each.student.group):
        found[person.student.group].append(person)
    return dict(found)


def _require_own_ids(roster: Roster) -> None:
    """Whoever shares a lasting id with a row of the results is taken to be its student."""
    lines: dict[tuple[str, str], int] = {}
    for row in roster.rows:
        for kind, value in lasting_ids(row.student).items():
            if (first := lines.setdefault((kind, value), row.line)) != row.line:
                raise GraderError(
                    f'{roster.path}, lines {first} and {row.line}: two students have "{value}". '
                    "Correct one, or leave the cell empty."
                )


def _require_teams(roster_file: Path, students: Sequence[Person]) -> None:
    for name, members in groups_of(students).items():
        sections = [set(map(name_key, each.sections)) for each in members if each.sections]
        if len(members) > LARGEST_TEAM:
            doubt = f"has {len(members)} students"
        elif sections and not set.intersection(*sections):
            doubt = "has students of different sections"
        else:
            continue
        raise GraderError(
            f'{roster_file}: the group "{name}" {doubt}. They would see each other\'s work, and '
            "get one mark. Add --groups if that is meant, or --no-groups if each hands in alone."
        )
