"""Draft the checks of what an answer prints and draws."""

import re
from collections.abc import Iterator, Sequence

from grader.authoring.drafting.claims import Claim, quoted
from grader.authoring.drafting.evidence import Evidence, passes
from grader.authoring.drafting.freedom import draws
from grader.authoring.drafting.questions import Question
from grader.checks.expectation import expect
from grader.checks.printed import tables_in, without_tables
from grader.checks.printed_like import beside_tables
from grader.notebook.statements import reads_a_clock, words
from grader.protocol.plots import Plot

ASKS_TO_PRINT = re.compile(r"\b(?:print|display|report)\b", re.IGNORECASE)
_OF_LIBRARIES = {"array", "np", "float64", "int64", "e", "dtype"}
_PREVIEW = re.compile(r"^(?:print\(|display\()?\w+\.(?:head|tail)\(\d*\)\)?$", re.MULTILINE)
_ASKS_FOR_SOME_ROWS = re.compile(r"\b(?:first|last|top|bottom|head|tail|\w+est)\b", re.IGNORECASE)
_ASKS_FOR_AN_ORDER = re.compile(r"sort|order|scending|\brank|est to |est first", re.IGNORECASE)
_OTHER_PLOT = "A plot can be right in many ways."


def printed_claim(evidence: Evidence, question: Question) -> Claim | None:
    view = evidence.view(question)
    printed = view.printed if passes(lambda: view.printed) else ""
    if not printed.strip() or reads_a_clock(question.code) or re.search(r" at 0x\w+", printed):
        return None
    options = ""
    if _has_only_asides_as_tables(evidence, question):
        printed, options = without_tables(printed), ", tables=False"
    if words(beside_tables(printed)) - words(question.code) - _OF_LIBRARIES:
        options += ", words=True"
    line = f"expect(student.printed).prints_like(solution.printed{options})"
    return Claim("what it prints" + ", but for tables" * ("tables" in options), [line])


def _has_only_asides_as_tables(evidence: Evidence, question: Question) -> bool:
    """Tell whether each table is a preview or is optional, and stands beside the real answer."""
    asides, has_an_answer = list[bool](), False
    for at in evidence.span(question).steps:
        step, printed = evidence.plan.steps[at], evidence.recording.printed(at)
        cell = (s.source for s in evidence.plan.steps if (s.file, s.cell) == (step.file, step.cell))
        is_preview = _PREVIEW.search(step.source) and not _ASKS_FOR_SOME_ROWS.search(question.prose)
        if tables_in(printed):
            asides.append(bool(is_preview or re.search(r"(?im)^# *\(?optional", "\n".join(cell))))
        else:
            has_an_answer |= bool(printed.strip())
    return bool(asides) and all(asides) and has_an_answer


def plot_claims(
    question: Question, plots: Sequence[Plot], mine: str, right: str
) -> Iterator[Claim]:
    """Compare the plots that two expressions give. Looks count only where the task names them."""
    is_free = any(plot.bars for plot in plots) and not _ASKS_FOR_AN_ORDER.search(question.prose)
    line = f"expect({mine}).shows_like({right}{', ordered=False' * is_free})"
    yield Claim("the plot", [line], _OTHER_PLOT * draws(question.code), asks=_OTHER_PLOT)
    asks_for_labels = re.search(r"\blabel\w* (?:\w+ ){0,2}ax[ie]s|ax[ie]s labels", question.prose)
    if asks_for_labels and passes(expect(plots).has_axis_labels):
        yield Claim("its labels", [f"expect({mine}).has_axis_labels()"], _OTHER_PLOT)
    for name in sorted({image.colormap for plot in plots for image in plot.images} - {""}):
        if re.search(rf"\b{re.escape(name)}\b", question.prose):
            is_asked = re.search(rf"\b{re.escape(name)}\W+colou?r ?map", question.prose)
            is_certain = is_asked and not re.search(r"such as|for example|e\.g\.", question.prose)
            line = f"expect({mine}).uses_colormap({quoted(name)})"
            yield Claim("its colormap", [line], "" if is_certain else _OTHER_PLOT)
