"""Find the variable name of a value for messages, as `expect(student["x"])` is not told it."""

from dataclasses import dataclass
from typing import TypeVar

from grader.checks.attempt import current_attempt

_T = TypeVar("_T")


@dataclass
class _Name:
    value: object
    text: str
    used: bool = False


def named(value: _T, name: str) -> _T:
    """Remember what a value is called until the check ends, and give the value back."""
    if attempt := current_attempt():
        attempt.names.append(_Name(value, name))
    return value


def name_of(value: object) -> str:
    """Give the name under which the running check got a value."""
    if found := _entries(value):
        # Equal small numbers are one object, so that a value may answer to several names.
        fresh = [entry for entry in found if not entry.used] or found[-1:]
        for entry in fresh:
            entry.used = True
        return " or ".join(dict.fromkeys(entry.text for entry in fresh[-3:]))
    parts = value if isinstance(value, tuple) and len(value) <= 10 else ()
    if not parts or not all(map(_entries, parts)):
        return "the answer"
    names: list[str] = []
    for part in reversed(parts):
        texts = [entry.text for entry in _entries(part)]
        names.insert(0, next((text for text in reversed(texts) if text not in names), texts[-1]))
    return f"the choice of {' and '.join(dict.fromkeys(names))}"


def last_named() -> tuple[str, object] | None:
    """Give the name and the value of what the running check got last."""
    attempt = current_attempt()
    return (attempt.names[-1].text, attempt.names[-1].value) if attempt and attempt.names else None


def _entries(value: object) -> list[_Name]:
    attempt = current_attempt()
    return [entry for entry in attempt.names if entry.value is value] if attempt else []


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:]
