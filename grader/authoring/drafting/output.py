"""Draft the checks of what an answer prints and draws."""

import re
from collections.abc import Iterator, Sequence

from grader.authoring.drafting.claims import Claim, quoted
from grader.authoring.drafting.evidence import passes
from grader.authoring.drafting.questions import Question
from grader.checks.expectation import expect
from grader.notebook.statements import words
from grader.protocol.plots import Plot

ASKS_TO_PRINT = re.compile(r"\b(?:print|display|report)\b", re.IGNORECASE)
_TIMES = re.compile(r"%time|\btime\(\)|perf_counter|timeit|\bnow\(\)|\btoday\b")
_OF_NUMPY = {"array", "np", "float64", "int64", "e"}
_OTHER_PLOT = "A plot can be right in many ways."


def printed_claim(question: Question, printed: str) -> Claim | None:
    if not printed.strip() or _TIMES.search(question.code) or re.search(r" at 0x\w+", printed):
        return None
    computed_words = words(printed) - words(question.code) - _OF_NUMPY
    option = ", words=True" if computed_words else ""
    line = f"expect(student.printed).prints_like(solution.printed{option})"
    return Claim("what it prints", [line])


def plot_claims(
    question: Question, plots: Sequence[Plot], mine: str, right: str
) -> Iterator[Claim]:
    """Compare the plots that two expressions give. Looks count only where the task names them."""
    yield Claim("the plot", [f"expect({mine}).shows_like({right})"], _OTHER_PLOT)
    asks_for_labels = re.search(r"\blabel\w* (?:\w+ ){0,2}ax[ie]s|ax[ie]s labels", question.prose)
    if asks_for_labels and passes(expect(plots).has_axis_labels):
        yield Claim("its labels", [f"expect({mine}).has_axis_labels()"], _OTHER_PLOT)
    for name in sorted({image.colormap for plot in plots for image in plot.images} - {""}):
        if re.search(rf"\b{re.escape(name)}\b", question.prose):
            line = f"expect({mine}).uses_colormap({quoted(name)})"
            yield Claim("its colormap", [line], _OTHER_PLOT)
