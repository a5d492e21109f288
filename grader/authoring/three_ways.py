"""Compare the verdicts of official grading, `grader check`, and `feedback()` in a real kernel."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

import msgspec
from msgspec.structs import replace

from grader.authoring.kernel import Kernel, KernelLost
from grader.authoring.public import make_public_checks
from grader.authoring.real_kernel import fits_key_of
from grader.authoring.release import checking_files
from grader.grading.engine import Engine, open_engine
from grader.grading.pipeline import grade_submission
from grader.marking.prepared import PreparedAssignment
from grader.marking.rests_on import RESTS_ON
from grader.model.rubric import Check, label_of
from grader.model.submission import submission_of, work_from
from grader.notebook.file import Notebook
from grader.notebook.file_set import align_files, by_path, write_file
from grader.notebook.places import is_module
from grader.notebook.plan import Plan
from grader.notebook.regions import is_feedback_line
from grader.student.checking import VERDICTS, BriefVerdict, check_work, verdicts_of
from grader.student.public_checks import PublicChecks
from grader.student.starter import starter_with_feedback

CHECK, FEEDBACK = "`grader check`", "`feedback()`"

Verdicts = dict[str, BriefVerdict]
"""By the id of each check that was decided."""


@dataclass(frozen=True)
class Disagreement:
    way: str
    """`CHECK` or `FEEDBACK`."""
    words: str

    def __str__(self) -> str:
        return f"{self.way} {self.words}"


Compare = Callable[[Notebook], list[Disagreement]]


@contextlib.contextmanager
def three_ways(
    official: Engine,
    public_checks: PublicChecks | None = None,
    helpers: Mapping[str, bytes] | None = None,
) -> Iterator[Compare]:
    """Give a function that lists where the students' two ways contradict official grading.

    It takes the assignment's cells with any code between their markers, and any thread may call
    it. That code runs unconfined, so it must be the course's own. `helpers` are handed in too.
    """
    public_checks, prepared = public_checks or make_public_checks(official), official.assignment
    # Under the official key, the reference's fits need not be made again.
    run = replace(public_checks.prepared.reference_runs[0], key=prepared.reference_runs[0].key)
    limits = replace(prepared.limits, seconds=prepared.seconds)
    public = replace(public_checks.prepared, reference_runs=(run,), limits=limits)
    with (
        open_engine(public, cache=official.cache, sandbox=official.sandbox, renders=False) as own,
        contextlib.closing(_Ways(official, public_checks, own, helpers or {})) as ways,
    ):
        yield ways.compare


def plan_with_feedback(
    prepared: PreparedAssignment, notebook: Notebook, helpers: Mapping[str, bytes]
) -> Plan:
    """Give the plan of a notebook in the form in which the three ways are compared."""
    released = starter_with_feedback(replace(prepared, starter=notebook))
    return align_files(released, prepared.starter, prepared.markers, helpers)


class _Ways:
    def __init__(
        self,
        official: Engine,
        public_checks: PublicChecks,
        public: Engine,
        helpers: Mapping[str, bytes],
    ) -> None:
        # Students are told that hidden data can lower a mark, so that is no contradiction.
        self._official = dataclasses.replace(official, references=official.references[:1])
        self._public_checks, self._public, self._helpers = public_checks, public, helpers
        self._files = {**checking_files(public_checks), **helpers}
        self._idle: list[Kernel] = []
        self._shown: dict[tuple[Notebook, ...], tuple[Verdicts, list[str]]] = {}

    def close(self) -> None:
        for kernel in self._idle:
            kernel.close()

    def compare(self, notebook: Notebook) -> list[Disagreement]:
        prepared = self._official.assignment
        notebook = starter_with_feedback(replace(prepared, starter=notebook))
        report = grade_submission(self._official, submission_of("work", notebook, self._helpers))
        if report.score is None:
            raise RuntimeError(f"Official grading gave no marks. {report.diagnostics}")
        work = work_from("work.ipynb", notebook, self._helpers)
        checked = check_work(self._public_checks, self._public, work)
        shown, troubles = self._feedback(notebook)
        found = [Disagreement(FEEDBACK, each) for each in troubles]
        if checked.report.score is None:
            found.append(Disagreement(CHECK, "gives no marks, as a check fails in its own code."))
        official, plan = (
            verdicts_of(report),
            align_files(notebook, prepared.starter, prepared.markers),
        )
        for check in (check for check in prepared.checks if check.id in official):
            is_plain = self._fault_is_plain(check, plan, official)
            for way, verdicts in ((CHECK, verdicts_of(checked.report)), (FEEDBACK, shown)):
                own = verdicts.get(check.id)
                if own and _contradicts(official[check.id], own, is_plain):
                    words = (
                        f"gives {_said(own)} for {label_of(check.question)} ({check.id}), and "
                        f"official grading {_said(official[check.id])}."
                    )
                    found.append(Disagreement(way, words))
        return found

    def _fault_is_plain(self, check: Check, plan: Plan, verdicts: Verdicts) -> bool:
        """Tell whether another answer is blank or fails a public check, as a student can see."""
        prepared, spans = self._official.assignment, plan.spans
        right = prepared.reference_runs[0].recording.plan.spans
        others = [c for c in prepared.checks if not {*c.regions} <= {*check.regions}]
        return any(
            (not other.hidden and other.id in verdicts and verdicts[other.id].outcome != "passed")
            or any(right[region].steps and not spans[region].steps for region in other.regions)
            for other in others
        )

    def _feedback(self, notebook: Notebook) -> tuple[Verdicts, list[str]]:
        """Run each notebook with its `feedback` cells. Gives their verdicts, and any trouble."""
        own = by_path(notebook, self._official.assignment.name)
        modules = [each for name, each in own.items() if is_module(name)]
        files = self._files | {name: write_file(name, each) for name, each in own.items()}
        verdicts, troubles = Verdicts(), list[str]()
        for name in (name for name in own if not is_module(name)):
            if (key := (own[name], *modules)) not in self._shown:
                self._shown[key] = self._run_in_kernel(files, name, own[name])
            verdicts |= self._shown[key][0]
            troubles += self._shown[key][1]
        return verdicts, troubles

    def _run_in_kernel(
        self, files: Mapping[str, bytes], name: str, notebook: Notebook
    ) -> tuple[Verdicts, list[str]]:
        """Run every cell up to the last feedback, as a student does who goes on past an error."""
        cells = [cell.source for cell in notebook.cells if cell.kind == "code"]
        while cells and "feedback" not in cells[-1]:
            cells.pop()
        official, verdicts, troubles = self._official, Verdicts(), list[str]()
        try:
            kernel = self._idle.pop()
        except IndexError:
            kernel = Kernel(
                official.assignment.name,
                official.cache,
                fits_key=fits_key_of(official),
                gives_feedback=True,
            )
        # A notebook that hangs or dies has no more feedback to contradict anything.
        with contextlib.suppress(KernelLost), contextlib.ExitStack() as stack:
            stack.callback(kernel.close)
            kernel.begin(files, name)
            for code in cells:
                result = kernel.run(code, official.assignment.seconds)
                if result.error_kind and all(map(is_feedback_line, code.split("\n"))):
                    troubles.append(f"raises {result.error_kind}: {result.error[:500]}")
                for shown in (each[VERDICTS] for each in result.displays if VERDICTS in each):
                    if shown is None:
                        troubles.append("gives no marks, as a check fails in its own code.")
                    verdicts |= msgspec.convert(shown or {}, Verdicts)
            stack.pop_all()
            self._idle.append(kernel)
        return verdicts, troubles


def _contradicts(official: BriefVerdict, own: BriefVerdict, fault_is_plain: bool) -> bool:
    """Tell whether a verdict without the reference goes against the official one.

    Where official grading tried an answer with the reference's code for another, the other ways
    must say that it rests on a failed one, unless nothing public shows that other's fault.
    """
    was_retried = official.note_code == "retried"
    if own.note_code == RESTS_ON:
        return own.score > official.score or (official.outcome == "passed" and not was_retried)
    if was_retried and not fault_is_plain:
        return own.score > official.score
    return (own.score, own.code) != (official.score, official.code)


def _said(verdict: BriefVerdict) -> str:
    why = ", ".join(filter(None, dict.fromkeys([verdict.code, verdict.note_code])))
    return f"{verdict.score:g}{why and f' ({why})'}"
