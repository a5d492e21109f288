"""Judge the answers of a live notebook, by giving marking's `Judge` a recording of each."""

import contextlib
import dataclasses
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from grader.checks.verdict import Verdict
from grader.checks.view import FITS, PLOTS, PRINTED, Trace
from grader.errors import GraderError
from grader.grading.reference import LiveReference
from grader.marking.explain import NOT_ANSWERED, error_of
from grader.marking.outcome import CheckOutcome, Outcomes
from grader.marking.prepared import PreparedAssignment
from grader.marking.rests_on import RESTS_ON, unchecked_failures
from grader.model.rubric import Check
from grader.notebook.file_set import files_of
from grader.notebook.places import is_module
from grader.notebook.plan import AnswerSpan, Plan, Step
from grader.notebook.regions import find_regions
from grader.protocol.messages import Done, Failure
from grader.protocol.plots import PARTS, Plot
from grader.protocol.recording import Recording
from grader.runtime.variables import Variables
from grader.student.live_answer import History, LiveAnswer
from grader.student.live_calls import Caller
from grader.student.live_module import saved_module
from grader.student.watching import Watcher

Regions = tuple[int, ...]

_RECORDS = {PRINTED: "prints", PLOTS: "draws", FITS: "fits"}
_NOT_DECIDED = CheckOutcome(Verdict(undecided=True))


@dataclass(frozen=True)
class JudgedAnswer:
    """What the public checks make of the answer in some regions."""

    answer: LiveAnswer
    recording: Recording
    outcomes: Outcomes
    withheld: frozenset[Check]
    """The checks whose outcome cannot be relied on until the student does what a warning says."""
    warnings: tuple[str, ...]


class LiveJudge:
    """Judges answers on the variables as they are now. It serves one call of `feedback`."""

    def __init__(
        self,
        prepared: PreparedAssignment,
        reference: LiveReference,
        folder: Path,
        shell: Any,
        watcher: Watcher,
    ) -> None:
        self._prepared, self._reference, self._folder = prepared, reference, folder
        self._namespace, self._watcher = shell.user_ns, watcher
        self._places = find_regions(prepared.starter)
        inputs = shell.history_manager.input_hist_raw
        notebooks = (file for file in files_of(prepared.starter) if not is_module(file))
        self._histories = {file: History(prepared, inputs, watcher, file) for file in notebooks}
        self._alone: dict[Regions, JudgedAnswer] = {}

    def is_here(self, regions: Regions) -> bool:
        """Tell whether an answer is in a module, or in the notebook that seems to be running."""
        file, lines = self._file_of(regions), {f: h.lines_run() for f, h in self._histories.items()}
        return is_module(file) or lines[file] == max(lines.values())

    def judge(self, regions: Regions, may_be_last: bool) -> JudgedAnswer:
        """Judge one answer. If it `may_be_last`, a cell without markers can hold it.

        Other answers are judged too only where they can change the verdict, as that takes time.
        """
        judged = self._alone[regions] = self._judge(regions, may_be_last, {})
        for run in judged.answer.runs:
            run.outcomes |= judged.outcomes
        if any(each.lost or each.on_own_results for each in judged.outcomes.values()):
            others = {check: outcome for check, outcome in self._others(regions) if outcome.lost}
            return self._judge(regions, may_be_last, others) if others else judged
        return judged

    def _others(self, regions: Regions) -> Iterator[tuple[Check, CheckOutcome]]:
        """Give the outcomes of the answers that come before this one, or that it uses."""
        used = set().union(*(self._prepared.dependencies.needs[region] for region in regions))
        for other in sorted({c.regions for c in self._prepared.checks if not c.whole} - {regions}):
            if not ((other < regions or used.intersection(other)) and self.is_here(other)):
                continue
            with contextlib.suppress(GraderError):  # A broken module has feedback of its own.
                if other not in self._alone:
                    self._alone[other] = self._judge(other, False, {})
                yield from self._as_it_was(self._alone[other]).items()
                unchecked = [check for check in self._prepared.checks if check.regions == other]
                yield from unchecked_failures(unchecked, self._alone[other].recording).items()

    def _as_it_was(self, judged: JudgedAnswer) -> Outcomes:
        """Where later cells have changed an answer's variables, go by its last feedback, if any."""
        earlier = {c: o for run in judged.answer.runs for c, o in run.outcomes.items()}
        return {
            check: earlier.get(check, _NOT_DECIDED)
            if outcome.read & judged.answer.changed_since and not outcome.unanswered
            else outcome
            for check, outcome in judged.outcomes.items()
        }

    def _file_of(self, regions: Regions) -> str:
        return self._prepared.starter.cells[self._places[regions[0]].cell - 1].file

    @contextlib.contextmanager
    def _answer(
        self, regions: Regions, may_be_last: bool
    ) -> Iterator[tuple[LiveAnswer, dict[str, Any]]]:
        """Give an answer, and the variables of its notebook or module."""
        if is_module(file := self._file_of(regions)):
            with saved_module(self._prepared, self._folder, file, set(regions)) as found:
                yield found
        else:
            yield self._histories[file].answer(set(regions), may_be_last), self._namespace

    def _judge(self, regions: Regions, may_be_last: bool, others: Outcomes) -> JudgedAnswer:
        checks = [c for c in self._prepared.checks if c.regions == regions and not c.written]
        in_code = not self._places[regions[0]].written
        with self._answer(regions, may_be_last and in_code) as (answer, namespace):
            variables = Variables(namespace, self._prepared.watched)
            recording = _recording(answer, regions, len(self._places), variables)
            student = Trace(recording, Caller(variables, self._watcher).call, students=True)
            judge = self._reference.judge_of_trace(student)
            outcomes = judge.run_checks(checks, others) if checks else {}
            dependencies = self._prepared.dependencies
            to_come = dependencies.outcomes[regions[-1]].keys() - namespace.keys()
            to_come -= dependencies.results[regions[-1]]
        withheld, warnings = set(), []
        for check, outcome in outcomes.items():
            if (why := _why_no_mark(answer, outcome, judge.read[check], to_come)) is not None:
                outcomes[check] = _NOT_DECIDED
                withheld.add(check)
                warnings.append(why)
            else:
                outcomes[check] = _as_seen_live(answer, outcome)
                warnings += [outcome.verdict.review] if outcomes[check].verdict.unsure else []
        warnings[:0] = _about_the_cell(answer, list(outcomes.values())) if in_code else ()
        return JudgedAnswer(answer, recording, outcomes, frozenset(withheld), tuple(warnings))


def _about_the_cell(answer: LiveAnswer, outcomes: Sequence[CheckOutcome]) -> Iterator[str]:
    """Say what is amiss with the answer's cell that no check will say."""
    if answer.error and not any(outcome.crashed for outcome in outcomes):
        stopped = f"The cell stopped with an error ({answer.error.kind}) when it last ran"
        if answer.finished:
            yield f"{stopped}, below this answer."
        else:
            yield f"{stopped}. Mend that, and run it again."
    if answer.blank and not outcomes:
        yield "There is no answer between its TODO lines yet."
    elif not (answer.found or outcomes):
        yield "No cell with its TODO lines has run yet."


def _why_no_mark(
    answer: LiveAnswer, outcome: CheckOutcome, read: set[str], to_come: set[str]
) -> str | None:
    """Say why a check's outcome cannot be relied on here. Empty if that has been said.

    `to_come` are the names that given code further down has yet to make of the answer.
    """
    if not (answer.finished or answer.blank):
        # The variables may be those of an earlier run, so they can earn nothing.
        is_explained = outcome.crashed or outcome.verdict.note_code == RESTS_ON
        return None if is_explained and not outcome.verdict.credit else ""
    if outcome.lost and not answer.blank and (names := sorted(outcome.read & to_come)):
        return f"Run the cell below that sets `{names[0]}`, then this one again."
    if answer.unwatched and not outcome.verdict.credit and read & _RECORDS.keys():
        what = " and ".join(words for key, words in _RECORDS.items() if key in read)
        repair = (
            "Run the answer's cell again, then this one."
            if answer.found
            else "Run the answer's cell, with its TODO lines, then this one."
        )
        return f"A check needs to see what your answer {what}. {repair}"
    if outcome.verdict.review and FITS in read and not any(run.fits for run in answer.runs):
        return "No fit was seen. Those made with `n_jobs` cannot be, from here: use `grader check`."
    return None


def _as_seen_live(answer: LiveAnswer, outcome: CheckOutcome) -> CheckOutcome:
    """Allow for variables whose code is gone, and for cells that have no numbers here."""
    # As in grading, a check may pass on what given code has made.
    stands = not outcome.lost and not outcome.read & {*answer.left_over, *answer.changed_since}
    if answer.blank and not (stands or outcome.read & answer.set_since):
        return CheckOutcome(NOT_ANSWERED, unanswered=True)
    if outcome.crashed and outcome.failure:
        advice = outcome.verdict.help and "Mend that, and run the answer's cell again."
        verdict = dataclasses.replace(outcome.verdict, seen=error_of(outcome.failure), help=advice)
        return dataclasses.replace(outcome, verdict=verdict)
    if names := sorted(outcome.read & answer.left_over):
        verdict = Verdict(
            reason=f"`{names[0]}` is left over from an earlier run: the answer no longer sets it.",
            help=f"Store your result in `{names[0]}`.",
            code=f"left-over:{names[0]}",
        )
        return CheckOutcome(verdict, unanswered=True)
    return outcome


def _recording(answer: LiveAnswer, regions: Regions, count: int, variables: Variables) -> Recording:
    """Make a run of all that came before the answer, the answer, and any error that stopped it.

    Each of its steps has today's variables. `count` is the number of the assignment's regions.
    """

    def own(plot: Plot) -> Plot:
        parts = {
            name: tuple(
                replace(part, step=-1 if part.step in answer.others else 1) for part in drawn
            )
            for name in PARTS
            for drawn in [getattr(plot, name)]
        }
        return replace(plot, **parts)

    runs = answer.runs
    steps = [Step(1, 0, "", True, given=False), Step(2, 0, answer.code, True, given=answer.blank)]
    done = [
        Done(values=dict(variables.changes(0, ""))),
        Done(
            plots=tuple(own(plot) for run in runs for plot in run.plots.values()),
            fits=tuple(log for run in runs for log in run.fits),
            aliases=variables.aliases(),
        ),
    ]
    printed = tuple(out for run in runs for stamp, out in run.outputs if stamp not in answer.others)
    outputs = [(), printed]
    if answer.error and answer.crashed:
        steps.append(Step(2, 0, "", True, given=False))
        done.append(Done(Failure(answer.error.kind, answer.error.message, 2)))
        outputs.append(())
    variables.snapshots |= dict.fromkeys(range(1, len(steps)), variables.snapshots[0])
    own_steps = () if answer.blank else tuple(range(1, len(steps)))
    here = AnswerSpan(1, len(steps), own_steps, marked=True, cells=(), text=answer.code)
    elsewhere = AnswerSpan(1, 1, (), marked=True, cells=(), text="")
    spans = tuple(here if region in regions else elsewhere for region in range(count))
    plan = Plan(tuple(steps), spans, (), recognised=True, reordered=False)
    return Recording(plan, tuple(done), tuple(outputs))
