"""Match hand-ins to the rows of a roster. One that fits two students goes to neither."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from enum import IntEnum

from grader.errors import some
from grader.intake import file_names, spelling
from grader.intake.roster import Roster, RosterRow
from grader.intake.spelling import Likeness, slug
from grader.model.submission import Student

# Numbers that one system hands out. Another system's 731 is someone else.
_OWN_NUMBERS = ("canvas", "moodle")
_SHARED_KINDS = ("id", "login", "sis", "github", "email", "nbgrader")


class Evidence(IntEnum):
    GROUP = 0
    NAME = 1
    ID = 2


@dataclass(frozen=True)
class RosterMatch:
    rows: tuple[int, ...]
    """Several for a group."""
    doubt: str = ""
    """For the instructor: why there is no row, though some would fit."""
    as_group: bool = False


def match_all(students: Sequence[Student], roster: Roster, assignment: str) -> list[RosterMatch]:
    """A match for each student. No row is given twice."""
    index = _Index(roster, assignment, students)
    fits = [index.fit(student) for student in students]
    claims: dict[int, list[tuple[Evidence, int]]] = {}
    for position, (rows, _) in enumerate(fits):
        for row, evidence in rows.items():
            claims.setdefault(row, []).append((evidence, position))
    winners = {}
    for row, claimed in claims.items():
        claimed.sort(reverse=True)
        if len(claimed) == 1 or claimed[0][0] > claimed[1][0]:
            winners[row] = claimed[0][1]
    matches = []
    for position, (rows, doubt) in enumerate(fits):
        won = tuple(row for row in rows if winners.get(row) == position)
        if lost := [roster.rows[row].student.id for row in rows if row not in won]:
            doubt = f"another submission fits {some(lost)} too"
        matches.append(RosterMatch(won, doubt, Evidence.GROUP in rows.values()))
    return matches


def _key(text: str) -> str:
    return unicodedata.normalize("NFC", text).casefold()


class _Index:
    def __init__(self, roster: Roster, assignment: str, students: Sequence[Student]) -> None:
        self.roster = roster
        words = spelling.words_pattern(assignment)
        self.affix = re.compile(rf"^{words}[\W_]+|[\W_]+{words}$", re.IGNORECASE)
        self.rows: dict[tuple[str, str], set[int]] = {}
        for position, row in enumerate(roster.rows):
            student = row.student
            keys = [("name", slug(each)) for each in row.spellings]
            keys.append(("group", slug(student.group) or student.group))
            keys.append(("mailbox", _key(student.ids.get("email", "").partition("@")[0])))
            for kind, value in student.ids.items():
                keys.append((kind, _key(value)))
                if kind in _SHARED_KINDS:
                    keys += [("exact", value), ("any", _key(value))]
            for key in keys:
                if key[1]:
                    self.rows.setdefault(key, set()).add(position)
        self.prefix = self._prefix_of_clones([each.id for each in students if not each.ids], words)

    def find(self, kind: str, value: str) -> set[int]:
        return self.rows.get((kind, value), set())

    def fit(self, student: Student) -> tuple[dict[int, Evidence], str]:
        labels = self._labels(student)
        named = self._named(student, labels)
        by_id = self._by_id(student, labels, named)
        # A group column may hold tutorial groups, so work is shared only under the group's name.
        members = self._members(student, labels, by_id)
        if members and not (named or (by_id and "canvas" not in student.ids)):
            groups = sorted({self.roster.rows[row].student.group for row in members})
            if len(groups) > 1:
                return {}, f"it fits more than one group: {some(groups)}"
            if by_id <= members:
                return dict.fromkeys(sorted(members), Evidence.GROUP), ""
            return {}, "the member who handed it in is not in that group on the roster"
        rows = by_id or {row for row in named if not self._contradicts(student, row)}
        evidence = Evidence.ID if by_id else Evidence.NAME
        if len(rows) > 1:
            fitting = (self.roster.rows[row].student.id for row in sorted(rows))
            return {}, f"it fits more than one student: {some(fitting)}"
        return dict.fromkeys(rows, evidence), ""

    def _labels(self, student: Student) -> list[str]:
        """What a hand-in is called: a name, or a file's stem less what students add to it."""
        if student.name:
            return [student.name]
        bare = self.affix.sub("", file_names.without_number(student.id))
        return [student.id, student.id.removeprefix(self.prefix), bare]

    def _prefix_of_clones(self, folders: list[str], assignment: str) -> str:
        """Find the `CLASSROOM-ASSIGNMENT-` that stands before each username in a class of clones.

        All three may hold hyphens, so it is the start that leaves the most usernames.
        """
        shared, fitting = Counter[str](), Counter[str]()
        for folder in folders:
            for hyphen in re.finditer("-", folder):
                start, rest = folder[: hyphen.end()], folder[hyphen.end() :]
                shared[start] += 1
                fitting[start] += any(self.find(kind, _key(rest)) for kind in ("github", "login"))
        for start in sorted(+fitting, key=lambda start: (-fitting[start], len(start))):
            is_common = fitting[start] > 1 and shared[start] > len(folders) / 2
            if is_common or re.search(rf"-{assignment}-$", start, re.IGNORECASE):
                return start
        return ""

    def _named(self, student: Student, labels: list[str]) -> set[int]:
        """Find those whose name it bears. Only an LMS can be trusted with the order of a name."""
        rows = self._closest(
            "name", student, labels, lambda row: row.spellings, Likeness.SAME_WORDS
        )
        exact = {row for row in rows if self.roster.rows[row].student.name == student.name}
        numbered = self.find("moodle", student.ids.get("moodle", ""))
        return rows if rows & numbered else exact or rows

    def _members(self, student: Student, labels: list[str], by_id: set[int]) -> set[int]:
        """Find the members of each group whose name it bears."""
        if "canvas" in student.ids:
            # Canvas leaves only letters and digits of the name, but says which member handed in.
            own = {self.roster.rows[row].student.group for row in by_id}
            spelled = self.find("group", slug(student.name))
            if members := {row for row in spelled if self.roster.rows[row].student.group in own}:
                return members
        return self._closest(
            "group", student, labels, lambda row: [row.student.group], Likeness.EXACT
        )

    def _closest(
        self,
        kind: str,
        student: Student,
        labels: list[str],
        spellings: Callable[[RosterRow], Iterable[str]],
        enough: Likeness,
    ) -> set[int]:
        """Find the rows that the first label to fit any spells best, or well enough."""

        def likeness(label: str, name: str) -> Likeness:
            # Moodle gives `Team_1` and `Team 1` one folder name, so neither has the better claim.
            if "moodle" in student.ids and spelling.in_moodle(label) == spelling.in_moodle(name):
                return enough
            return min(spelling.likeness(label, name), enough)

        for label in labels:
            fits = {
                row: max(likeness(label, name) for name in spellings(self.roster.rows[row]))
                for row in self.find(kind, slug(label) or label)
            }
            if best := max(fits.values(), default=Likeness.NONE):
                return {row for row, fit in fits.items() if fit == best}
        return set()

    def _first(self, kind: str, values: list[str]) -> set[int]:
        return next(filter(None, (self.find(kind, value) for value in values)), set())

    def _by_id(self, student: Student, labels: list[str], named: set[int]) -> set[int]:
        for kind in _OWN_NUMBERS:
            if kind in student.ids and kind in self.roster.columns:
                rows = self.find(kind, student.ids[kind])
                if kind == "moodle":
                    return {row for row in rows if self._agrees(student, row, named)}
                return rows
        values = [student.ids[kind] for kind in _SHARED_KINDS if kind in student.ids]
        typed = [self.find(kind, _key(student.ids.get(kind, ""))) for kind in _SHARED_KINDS]
        if not student.ids:
            values = labels
        folded = [_key(value) for value in values]
        for kind, tried in (("exact", values), ("any", folded), ("mailbox", folded)):
            hits = [rows for rows in typed if len(rows) == 1] or [
                rows for value in tried if (rows := self.find(kind, value))
            ]
            if hits:
                return set.intersection(*hits) or set.union(*hits)
        if not student.ids:
            return self._first("canvas", labels)
        # A plain roster's "ID" may be Canvas's or the registrar's: it only settles namesakes.
        return self.find("any", student.ids.get("canvas", "")) & named

    def _agrees(self, student: Student, row: int, named: set[int]) -> bool:
        """Moodle numbers participants and groups alike, so the name must bear the number out."""
        listed = self.roster.rows[row]
        name = slug(student.name)
        anonymous = slug(self.roster.cell(listed, "moodle"))
        if not listed.student.name:
            # Marking is blind. Only older Moodle numbers a group's work by member, as GROUP-NAME.
            group = listed.student.group
            return not group or student.name.startswith(f"{spelling.in_moodle(group)}-")
        return (
            row in named
            or anonymous in (name, name + student.ids["moodle"])
            or ("-" in student.name and any(name.endswith(slug(each)) for each in listed.spellings))
        )

    def _contradicts(self, student: Student, row: int) -> bool:
        """Whether a namesake on the roster has another id of the same kind."""
        listed = self.roster.rows[row].student.ids
        kinds = (*_OWN_NUMBERS, "sis", "login")
        return any(
            _key(student.ids[kind]) != _key(listed[kind])
            for kind in kinds
            if kind in student.ids and kind in listed
        )
