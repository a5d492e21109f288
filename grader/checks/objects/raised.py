"""Raise a notebook's exception again in the check, as an instance of its own class."""

import functools
import re
from typing import Any

from grader.checks.naming import sentence
from grader.checks.objects.proxy import loaded_class
from grader.checks.verdict import Verdict
from grader.protocol.messages import Failure


class Raised:
    """Marks an exception that came from a notebook. If no check catches it, `verdict` stands."""

    verdict: Verdict
    args: tuple[object, ...]

    def __init__(self, *args: object) -> None:
        self.args = args

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or "_original" not in vars(self):
            raise AttributeError(name)
        return getattr(vars(self)["_original"], name)

    def __str__(self) -> str:
        return str(self.args[0]) if self.args else ""


@functools.lru_cache(maxsize=256)
def error_class(classes: tuple[str, ...]) -> type[Exception]:
    """Give the class that stands for a notebook's, from its name and those of its bases.

    A class that this process has is itself. Any other is made here, once, so that
    `pytest.raises(student["MyError"])` knows it again.
    """
    own, *others = "".join(classes[:1]).split() or ["builtins:Exception"]
    if known := loaded_class(own):
        usable = issubclass(known, Exception) and not issubclass(known, BaseExceptionGroup)
        return known if usable else Exception
    lines = {line.partition(" ")[0]: line for line in classes[1:20]}
    found = [
        error_class(tuple(lines[name] for name in lines[other].split() if name in lines))
        for other in others
        if other in lines
    ]
    bases = [
        a for a in dict.fromkeys(found) if not any(b is not a and issubclass(b, a) for b in found)
    ]
    name = re.sub(r"\W", "_", own.rpartition(":")[2].rpartition(".")[2]) or "Error"
    try:
        return type(name, tuple(bases) or (Exception,), {})
    except TypeError:  # No such class can exist, so the notebook has made it up.
        return Exception


@functools.lru_cache(maxsize=256)
def _marked(kind: type) -> type[Exception]:
    return type(kind.__name__, (Raised, kind), {})


def raised_by(failure: Failure, label: str, students: bool, original: object = None) -> Exception:
    """Make the exception for a failed call. `label` says what the check was using."""
    kind: type = error_class(failure.classes)
    error = _marked(kind)(failure.message)
    subject, seen = (
        label.removeprefix("what ").removesuffix(" returns"),
        f"{failure.kind}: {failure.message}",
    )
    assert isinstance(error, Raised)
    if original is not None:
        vars(error)["_original"] = original
    if not students:
        error.verdict = Verdict(error=f"The reference's {subject} failed: {seen}")
    elif failure.kind == "NotImplementedError" and not failure.message:
        error.verdict = Verdict(
            reason=f"Not yet answered: {subject} is not implemented.",
            named=True,
            code="not-implemented",
        )
    else:
        place = f" ({failure.place})" if failure.line else ""
        error.verdict = Verdict(
            reason=sentence(f"{subject} raised an error when the check used it."),
            seen=seen + place,
            help="Use it yourself as the question describes, and read the error.",
            named=True,
            code="raised",
        )
    return error
