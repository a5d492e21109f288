"""One output of a cell. A notebook's process needs this, and nothing else of a report."""

from typing import Literal

from msgspec import Struct


class Output(Struct, frozen=True, omit_defaults=True):
    """One thing that a cell showed. All of it is the student's, and none of it is trusted."""

    kind: Literal["stdout", "stderr", "result", "display", "error"]
    text: str = ""
    rich: dict[str, str] = {}
    """By media type: HTML, Markdown, LaTeX and SVG as text, PNG and JPEG in base64."""
