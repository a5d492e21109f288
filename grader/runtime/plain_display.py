"""Spare a run the HTML of tables and models, where nobody will see it."""

from collections.abc import Collection
from typing import Any

from IPython.core.interactiveshell import InteractiveShell

NEVER_SHOWN = ("sklearn",)
"""A feedback page has a model's text in place of its diagram."""
REPEATING_THE_TEXT = ("pandas", "sklearn")
"""Their rich forms only repeat the text, whereas a notebook's own class may do anything there."""


def display_plainly(shell: InteractiveShell, libraries: Collection[str]) -> None:
    """From now on, leave out these libraries' rich forms, unless a check could read them."""
    formatter: Any = shell.display_formatter
    in_full = formatter.format

    def plainly(value: object, include: Any = None, exclude: Any = None) -> Any:
        library = str(type(value).__module__).partition(".")[0]
        if not (include or exclude) and library in libraries:
            text = formatter.formatters["text/plain"](value)
            # Where the text only names an object, its rich form counts as what was printed.
            if text and not text.startswith(("<", "[<")):
                return {"text/plain": text}, {}
        return in_full(value, include=include, exclude=exclude)

    formatter.format = plainly
