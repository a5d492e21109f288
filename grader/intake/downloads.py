"""Parse the file names in a download from Canvas, Moodle, Blackboard or Brightspace.

Each reader takes a folder's items by name, removes those that it knows, and returns their hand-ins.
"""

import os
import re
from collections.abc import Callable, Collection, Iterable
from datetime import datetime

from grader.errors import Unreadable
from grader.intake import canvas
from grader.intake.entries import MB, Entry, Items, inside
from grader.intake.found import Found
from grader.intake.times import parse_time
from grader.log import suppress_and_log
from grader.model.submission import Student

_MOODLE = re.compile(
    r"(?P<name>.*?)(?:_(?P<id>\d+))?_+assignsubmission_(?P<plugin>[a-z]+)(?:_(?P<file>.*))?"
)
_BLACKBOARD = re.compile(
    r"(?P<who>.+?_.+?)_attempt_(?P<time>\d{4}(?:-\d\d){5})(?:_(?P<file>.+)|\.txt)"
)
_BRIGHTSPACE = re.compile(
    r"(?P<id>\d+)-\d+ - (?P<name>.+?) ?- (?P<time>[^-]*\b20\d\d\b[^-]*?)(?: - (?P<file>.+))?"
)


def is_download_name(name: str) -> bool:
    return any(each.fullmatch(name) for each in (_MOODLE, _BLACKBOARD, _BRIGHTSPACE, *canvas.NAMES))


def read_downloads(items: Items, place: str, users: Collection[str]) -> list[Found]:
    readers: dict[Callable[[Items, str], Iterable[Found]], tuple[re.Pattern[str], ...]] = {
        _moodle: (_MOODLE,),
        _blackboard: (_BLACKBOARD,),
        _brightspace: (_BRIGHTSPACE,),
        lambda items, place: canvas.read_canvas(items, place, users): canvas.NAMES,
    }
    # The end of each name is the student's own, and may look like another LMS's. So the reader
    # that knows the most names goes first.
    ranked = sorted(readers, key=lambda reader: -len(_matches(items, *readers[reader])))
    return [found for reader in ranked for found in reader(items, place)]


def _matches(items: Items, *patterns: re.Pattern[str]) -> list[re.Match[str]]:
    tried = (
        next(filter(None, (each.fullmatch(name) for each in patterns)), None) for name in items
    )
    return [match for match in tried if match]


def _take(items: Items, match: re.Match[str], file: str | None) -> list[Entry]:
    """An item's files, under the names that the student gave them."""
    entries = items.pop(match.string)
    return [entry.at(file, *entry.parts[1:]) for entry in entries] if file else inside(entries)


def _moodle(items: Items, place: str) -> Iterable[Found]:
    for match in _matches(items, _MOODLE):
        name, number = match["name"], match["id"]
        folder = f"{name}_{number}" if number else name
        ids = {"moodle": number, "moodle_folder": folder} if number else {}
        files = _take(items, match, match["file"])
        yield Found(Student(folder, name, ids), files, place + match.string, attempt=0)


def _blackboard(items: Items, place: str) -> Iterable[Found]:
    matches = _matches(items, _BLACKBOARD)
    # Both the title and the username may hold underscores. Receipts say where one ends.
    receipts = {m["who"]: _receipt(items[m.string][0]) for m in matches if not m["file"]}
    titles = [who.removesuffix(s.id) for who, s in receipts.items() if s and who.endswith(s.id)]
    shared = os.path.commonprefix([match["who"] for match in matches] + titles)  # noqa: RUF071
    for match in matches:
        username = match["who"][shared.rfind("_") + 1 :]
        student = receipts.get(match["who"]) or Student(username, ids={"login": username})
        files = _take(items, match, match["file"] or "the receipt")
        time = parse_time(re.sub(r"-(\d\d)-(\d\d)-(\d\d)$", r" \1:\2:\3", match["time"]))
        unread = "" if time else match["time"]
        source = f"{place}{match['who']}_attempt_{match['time']}"
        yield Found(student, files, source, time, unread, attempt=_order(time))


def _receipt(entry: Entry) -> Student | None:
    with suppress_and_log("A receipt was not read", Unreadable):
        first_line = entry.read(MB).decode("utf-8-sig", "replace").partition("\n")[0].strip()
        if named := re.fullmatch(r"\w+: (.{0,200}) \(([^()]+)\)", first_line):
            return Student(named[2], named[1], {"login": named[2]})
    return None


def _brightspace(items: Items, place: str) -> Iterable[Found]:
    matches = _matches(items, _BRIGHTSPACE)
    if matches:
        items.pop("index.html", None)
    for match in matches:
        number, _, name = match["name"].rpartition(" - ")
        ids = {"brightspace": match["id"]} | ({"id": number} if number else {})
        # A file name cannot hold a colon, so 4:05 PM comes as 405 PM.
        clock = r"\b(\d\d?)[_.]?(\d\d)(\s*[AP]M)?$"
        time = parse_time(re.sub(clock, r"\1:\2\3", match["time"], flags=re.IGNORECASE))
        yield Found(
            Student(f"{name}_{match['id']}", name, ids),
            _take(items, match, match["file"]),
            place + match.string,
            time,
            "" if time else match["time"],
            attempt=_order(time),
        )


def _order(time: datetime | None) -> float | None:
    return (time.replace(tzinfo=None) - datetime.min).total_seconds() if time else None
