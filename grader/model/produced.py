"""What an answer produced, for markers alone: it may show hidden inputs and expected values."""

from msgspec import Struct


class Preview(Struct, frozen=True, omit_defaults=True):
    """A value in brief: as text, or a few rows and columns of it."""

    text: str
    """Of a table, its size."""
    columns: tuple[str, ...] = ()
    rows: tuple[tuple[str, ...], ...] = ()
    """Each begins with its label."""
    marked: tuple[tuple[int, int], ...] = ()
    """The row and column of each cell shown that differs between answer and reference."""
    differing: int = 0
    """How many cells differ, shown or not."""


class Produced(Struct, frozen=True, omit_defaults=True):
    """One thing that a check read: a variable, the result of a call, a drawing or an error."""

    label: str
    digest: str
    differs: bool | None = None
    """From the reference's. None where the two were not compared."""
    own: Preview | None = None
    right: Preview | None = None
    is_drawing: bool = False
    is_error: bool = False
