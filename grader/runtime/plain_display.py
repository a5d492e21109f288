"""Sparing a run that nobody will see the HTML of its tables and models."""

from typing import Any

from IPython.core.interactiveshell import InteractiveShell

_LIBRARIES = ("pandas", "sklearn")
"""Their rich forms only repeat the text, whereas a notebook's own class may do anything there."""


def display_plainly(shell: InteractiveShell) -> None:
    """From now on, leave out each rich form that no check could read as printed text."""
    formatter: Any = shell.display_formatter
    in_full = formatter.format

    def plainly(value: object, include: Any = None, exclude: Any = None) -> Any:
        library = str(type(value).__module__).partition(".")[0]
        if not (include or exclude) and library in _LIBRARIES:
            text = formatter.formatters["text/plain"](value)
            # Where the text only names an object, its rich form counts as what was printed.
            if text and not text.startswith(("<", "[<")):
                return {"text/plain": text}, {}
        return in_full(value, include=include, exclude=exclude)

    formatter.format = plainly
