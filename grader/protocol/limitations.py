"""The ways in which a graded run can differ from Jupyter on the student's own computer."""

import enum


class Limitation(enum.StrEnum):
    """Something that a notebook wanted and did not get. The value is the code of its review."""

    PACKAGE = "missing-package"
    NETWORK = "no-network"
    FILE = "missing-file"
    PROGRAM = "missing-program"
    GPU = "no-gpu"
    INPUT = "no-input"
    EVENT_LOOP = "event-loop"
    SYSTEM = "refused-by-system"

    @property
    def words(self) -> str:
        """Give the end of a sentence that begins "The notebook" or "The answer"."""
        return _WORDS[self]


_WORDS = {
    Limitation.PACKAGE: "imports something that the grader does not have",
    Limitation.NETWORK: "needs a connection that the grader does not give it",
    Limitation.FILE: "looks for a file that the grader does not give it",
    Limitation.PROGRAM: "uses a command that the grader does not have",
    Limitation.GPU: "asks for a graphics card, and the grader has none",
    Limitation.INPUT: "asks for input, and nobody was there to give any",
    Limitation.EVENT_LOOP: "relies on an event loop that runs on between cells, as Jupyter's does",
    Limitation.SYSTEM: "met a limit or a refusal of the system",
}
