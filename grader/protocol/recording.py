"""All that one run of a notebook left behind, as plain data."""

from msgspec import Struct

from grader.model.output import Output
from grader.notebook.plan import Plan
from grader.protocol.messages import Done, Failure

STOPPED = "Stopped"
"""The kind of failure of a step that hit a limit or took its process down."""
NOT_RUN = "NotRun"


class Recording(Struct, frozen=True):
    plan: Plan
    steps: tuple[Done, ...]
    outputs: tuple[tuple[Output | None, ...], ...]
    """For each step. None stands where the cell's output was cleared."""
    fatal: dict[int, Failure] = {}
    """The steps that were left out. Later runs skip them too, to pay for an endless loop once."""

    def printed(self, step: int) -> str:
        """The text that a step printed or displayed."""
        return "".join(
            output.text if output.kind == "stdout" else f"{_displayed(output)}\n"
            for output in self.outputs[step]
            if output and output.kind in ("stdout", "result", "display")
        )


def only_names_objects(text: str) -> bool:
    """Tell whether a display's text is such as <Figure size 640x480>, or a list of those."""
    lines = (line.strip(" [](),") for line in text.split("\n"))
    return text.startswith(("<", "[<")) and all(line.endswith(">") for line in lines)


def _displayed(output: Output) -> str:
    if not only_names_objects(output.text):
        return output.text
    return next((text for kind, text in output.rich.items() if kind.startswith("text/")), "")
