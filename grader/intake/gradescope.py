"""Read Gradescope's export: a folder for each submission, and a file that says whose they are."""

import re
from typing import Any

from grader.errors import GraderError, Unreadable
from grader.intake.entries import MB, Items, inside
from grader.intake.found import Found
from grader.intake.times import parse_time
from grader.model.submission import Concern, Student

METADATA = "submission_metadata.yml"
MAX_METADATA_BYTES = 1000 * MB
_NOT_EXPORTED = Concern("not-in-download", "Gradescope lists work that is not in its export.")


def is_gradescope(items: Items) -> bool:
    return METADATA in items and any(re.match(r"(submission_)?\d+\b", name) for name in items)


def read_gradescope(items: Items, place: str) -> list[Found]:
    """Remove the submissions that the metadata describes from `items`, and return them."""
    import yaml

    try:
        metadata = _load(items.pop(METADATA)[0].read(MAX_METADATA_BYTES))
        return [
            found
            for name, about in metadata.items()
            for found in _submitters(name, about, items, place)
        ]
    except (Unreadable, yaml.YAMLError, AttributeError, TypeError, RecursionError) as error:
        raise GraderError(
            f"{place}{METADATA} is not as Gradescope writes it ({error}). Export it again."
        ) from error


def _load(data: bytes) -> Any:
    import yaml

    # Earlier attempts and their results are most of the file, and hold students' output.
    wanted = re.sub(rb"(?m)^  :(?:results|history):.*\n(?:(?:   |  - ).*\n|\r?\n)*", b"", data)
    one_document = re.sub(rb"(?m)^\.\.\.\r?$", b"", wanted)
    # The base loader builds only text, lists and tables, so an id keeps its leading zeros.
    return yaml.load(one_document, getattr(yaml, "CBaseLoader", yaml.BaseLoader))


def _submitters(name: str, about: Any, items: Items, place: str) -> list[Found]:
    people = about.get(":submitters") or [{}]
    entries = items.pop(name, [])
    spelled = about.get(":created_at", "")
    time = parse_time(spelled)
    found = []
    for person in people:
        ids = {"sis": person.get(":sid", ""), "email": person.get(":email", "")}
        ids = {kind: value for kind, value in ids.items() if value}
        full_name = person.get(":name", "")
        student = Student(
            ids.get("email") or ids.get("sis") or name,
            full_name,
            ids,
            group=name if len(people) > 1 else "",
        )
        found.append(
            Found(
                student,
                inside(entries) or entries,
                place + name,
                time,
                "" if time else spelled,
                concerns=() if entries else (_NOT_EXPORTED,),
                attempt=time.timestamp() if time else None,
            )
        )
    return found
