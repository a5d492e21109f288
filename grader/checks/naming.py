"""What to call a value in a message. `expect(student["x"])` is handed the value, not its name."""

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar
from typing import TypeVar

_T = TypeVar("_T")
_NAMED: ContextVar[list[tuple[object, str]] | None] = ContextVar("named", default=None)


@contextlib.contextmanager
def remembering_names() -> Iterator[None]:
    token = _NAMED.set([])
    try:
        yield
    finally:
        _NAMED.reset(token)


def named(value: _T, name: str) -> _T:
    if (known := _NAMED.get()) is not None:
        known.append((value, name))
    return value


def name_of(value: object, otherwise: str = "the answer") -> str:
    for known, name in reversed(_NAMED.get() or ()):
        if known is value:
            return name
    if isinstance(value, tuple) and value:
        parts = [name_of(part, "") for part in value]
        if all(parts):
            return f"the choice of {' and '.join(dict.fromkeys(parts))}"
    return otherwise


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:]
