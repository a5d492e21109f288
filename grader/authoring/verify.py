"""`grader verify`: test an assignment's rubric with cases, mutants, rewrites and blanks."""

import contextlib
import functools
import json
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import msgspec
import numpy as np
from msgspec.structs import replace

from grader.authoring.cases import Case, CaseTable, disagreements, load_cases
from grader.authoring.decided import Decided
from grader.authoring.mutant_runs import MutantRuns, seeing_all
from grader.authoring.mutants import Mutant, mutants_of
from grader.authoring.public import make_public_checks
from grader.authoring.real_kernel import fits_key_of, kernel_faults
from grader.authoring.release import stale_files
from grader.authoring.rewrites import Rewrite, rewrites_of
from grader.authoring.three_ways import FEEDBACK, Compare, plan_with_feedback, three_ways
from grader.cache.outside import stamp_of_modules
from grader.cache.store import digest
from grader.checks.objects.proxy import Remote
from grader.checks.view import PRINTED, Trace
from grader.errors import GraderError
from grader.files import Content, identities, in_memory
from grader.grading.engine import Engine
from grader.grading.for_markers import written_items
from grader.grading.parallel import Lazy, in_parallel
from grader.grading.pipeline import grade_submission
from grader.grading.variants import for_variants
from grader.log import suppress_and_log
from grader.marking.outcome import Outcomes
from grader.marking.prepared import PreparedAssignment
from grader.marking.report_builder import questions_of
from grader.marking.spans import span_of
from grader.model.assignment import Assignment
from grader.model.rubric import Check
from grader.model.submission import submission_of
from grader.notebook.global_names import used_names
from grader.notebook.places import place_in
from grader.notebook.regions import fill, find_regions
from grader.notebook.statements import imported_modules
from grader.protocol import wire
from grader.student.public_checks import PublicChecks


@dataclass(frozen=True)
class Result:
    group: str
    name: str
    faults: tuple[str, ...] = ()
    note: str = ""
    """What the instructor should know, though it is no failure."""


@dataclass(frozen=True)
class _Task:
    inputs: object
    """All that bears on its result besides the prepared assignment. With None, it always runs."""
    run: Callable[[], Result]


class Verification:
    def __init__(self, assignment: Assignment, engine: Engine) -> None:
        self._assignment, self._engine = assignment, engine
        self.cases = load_cases(assignment)
        self._decided = Decided(assignment, engine.assignment)
        self._examples = list(self._decided.examples())
        written_items(assignment, engine.assignment)  # Refuses a `[rubric]` as grading would.
        outcomes = self._right = engine.released.judge_of_itself().run_checks()
        self._par = _marks_below_full(assignment, engine, outcomes)
        self.mutants = mutants_of(assignment.reference, _open_regions(engine.assignment, outcomes))
        self.rewrites = _rewrites(assignment, engine, outcomes)
        regions = enumerate(find_regions(assignment.reference))
        self._blanks = [None, *(at for at, region in regions if not region.written)]
        self._whole = True

    def __len__(self) -> int:
        tried = [*self.cases, *self.mutants, *self.rewrites, *self._blanks, *self._examples]
        return 4 + self._whole + len(tried)

    def keep_only(self, texts: list[str]) -> None:
        self.cases = [case for case in self.cases if any(text in case.name for text in texts)]
        self.mutants, self.rewrites, self._blanks, self._whole = [], [], [], False
        self._examples = []
        if not self.cases:
            raise GraderError(f"No case of {self._assignment.name} has {texts[0]!r} in its name.")

    def try_only(self, names: set[str]) -> None:
        """Keep only these mutants and rewrites, for a second look after the checks have changed."""
        self.mutants = [each for each in self.mutants if each.text in names]
        self.rewrites = [each for each in self.rewrites if each.text in names]
        self._blanks, self._whole = [], False

    def results(self, jobs: int) -> Iterator[Result]:
        assignment, engine = self._assignment, self._engine
        repair = f"is out of date. Run `grader release {assignment.name}`."
        public_checks = _public_checks(engine)
        stale = tuple(f"{file} {repair}" for file in stale_files(assignment, public_checks))
        yield Result("rubric", "no released file is out of date", stale)
        with contextlib.ExitStack() as stack:
            tasks = self._tasks(public_checks, stack)
            yield from in_parallel(self._remembered, tasks, jobs)

    def _tasks(self, public_checks: PublicChecks, stack: contextlib.ExitStack) -> list[_Task]:
        """List all that is to be tried. What they need is opened on `stack` when they need it."""
        assignment, engine, saved = self._assignment, self._engine, self._decided.saved
        settings, handed_in = assignment.settings, assignment.handed_in
        in_jupyter = plan_with_feedback(engine.assignment, assignment.reference, handed_in)
        variants = Lazy(lambda: stack.enter_context(for_variants(engine, [in_jupyter])))
        compare = Lazy(
            lambda: stack.enter_context(three_ways(variants(), public_checks, handed_in))
        )
        mutants = MutantRuns(assignment, variants, self._right, set(self._par), stack)

        def case_task(case: Case, runner: Callable[[], Engine]) -> _Task:
            code = (cell.source for cell in case.notebook.cells if cell.kind == "code")
            loose = stamp_of_modules(name for source in code for name in imported_modules(source))
            return _Task((case, saved, loose), lambda: self._try_case(runner(), case))

        blanks = [
            _Task(("blank", at), functools.partial(self._try_blank, compare, at))
            for at in self._blanks
        ]
        others = [
            _Task("hidden draw", self._try_hidden_draw),
            # These two take the very way that a student's notebook does.
            *(case_task(case, lambda: engine) for case in self._reference_and_starter()),
            *(case_task(case, variants) for case in self.cases),
            *(
                _Task((group, saved), functools.partial(self._try_example, variants, group))
                for group in self._examples
            ),
            *(
                _Task(
                    (each, saved, _is_listed(each.text, settings.wrong_rewrites)),
                    functools.partial(self._try_rewrite, variants, each),
                )
                for each in self.rewrites
            ),
            *(
                _Task(
                    (each, _is_listed(each.text, settings.accepted_mutants)),
                    functools.partial(self._try_mutant, mutants, each),
                )
                for each in self.mutants
            ),
        ]
        kernel = [_Task(None, self._try_real_kernel)] if self._whole else []
        # Blanks that ran at the same time would each have to start a kernel.
        return [*kernel, *_spread(blanks, others)]

    def _remembered(self, task: _Task) -> Result:
        """Do a task, unless it has passed with all that bears on it as it is now."""
        if task.inputs is None:
            return task.run()
        engine = self._engine
        is_confined = engine.sandbox.confinement is not None
        inputs = msgspec.to_builtins(task.inputs, builtin_types=[bytes], str_keys=True)
        key = digest("verified", engine.assignment.digest, is_confined, self._par, inputs)
        with suppress_and_log("It has not been verified before", msgspec.DecodeError):
            return msgspec.json.decode(engine.cache.read(key), type=Result)
        result = task.run()
        if not result.faults:
            engine.cache.write(key, msgspec.json.encode(result))
        return result

    def _reference_and_starter(self) -> list[Case]:
        assignment, known = self._assignment, self._assignment.settings.starter_marks
        questions = questions_of(self._engine.assignment).items()
        zeros = {name: 0.0 for name, checks in questions if not checks[0].written}
        return [
            Case(
                f"the reference gets {'its' if self._par else 'full'} marks again, on all data",
                "",
                assignment.reference,
                CaseTable(),
                assignment.handed_in,
            ),
            Case(
                f"the starter gets {'its `starter_marks`' if known else 0}",
                "",
                assignment.starter,
                CaseTable(marks=zeros | known),
            ),
        ]

    def _try_hidden_draw(self) -> Result:
        if self._engine.hidden is None:
            return hidden_differs(self._engine, self._assignment)
        with seeing_all(self._assignment, self._engine) as engine:
            return hidden_differs(engine, self._assignment)

    def _try_real_kernel(self) -> Result:
        faults = kernel_faults(self._assignment, self._engine.cache, fits_key_of(self._engine))
        return Result(
            "rubric", "the reference runs in a real kernel, in the released folder", faults
        )

    def _try_blank(self, compare: Lazy[Compare], at: int | None) -> Result:
        """Compare the three ways of checking, on the reference with a region blank or with none."""
        reference = self._assignment.reference
        group = "blanks get the same verdicts from grading, `check` and `feedback()`"
        if at is None:
            group, name = "rubric", "the reference passes `grader check` and `feedback()` too"
        else:
            region = find_regions(reference)[at]
            name = f"Question {region.number} blank, in {place_in(reference, region.cell)}"
        if not (found := compare()(fill(reference, {} if at is None else {at: ""}))):
            return Result(group, name)
        if self._assignment.settings.before_each_cell and {d.way for d in found} == {FEEDBACK}:
            note = f"{found[0]} A student's Jupyter does not run `before_each_cell`."
            return Result("notebooks get other feedback in Jupyter", name, note=note)
        repair = (
            "Students would be misled. Seed what is random, and where a check reads what a later "
            "cell makes, call `grader.feedback` below that cell in the reference."
        )
        return Result(group, name, (*map(str, found), repair))

    def _try_case(self, engine: Engine, case: Case) -> Result:
        report = self._decided.grade(engine, case.submission)
        name = f"{case.file}, [{case.name}]" if case.file else case.name
        group = "cases get their marks" if case.file else "rubric"
        return Result(group, name, tuple(disagreements(case, report, self._par)))

    def _try_example(self, engine: Lazy[Engine], group: str) -> Result:
        name = self._decided.name_of(group)
        if self._decided.still_reaches(engine(), group):
            return Result("saved decisions reach their examples", name)
        note = "A check or the data has changed, or the example needs its author's other answers."
        return Result("saved decisions miss their examples", name, note=note)

    def _try_rewrite(self, engine: Lazy[Engine], rewrite: Rewrite) -> Result:
        if _is_listed(rewrite.text, self._assignment.settings.wrong_rewrites):
            return Result("rewrites are said to be wrong", rewrite.text)
        report = self._decided.grade(
            engine(), submission_of("rewrite", rewrite.notebook, self._assignment.handed_in)
        )
        if rewrite.list_in is not None:
            own = {
                c.question for c in self._engine.assignment.checks if rewrite.list_in in c.regions
            }
            questions = tuple(each for each in report.questions if each.id in own)
            concerns = tuple(each for each in report.concerns if each.question in own)
            report = replace(report, questions=questions, concerns=concerns)
        case = Case("", "", rewrite.notebook, CaseTable())
        if not (found := list(disagreements(case, report, self._par))):
            return Result("rewrites keep their marks", rewrite.text)
        if any(concern.code != "not-yet-marked" for concern in report.concerns):
            where = report.diagnostics.partition("\n")[0]
            repair = "" if rewrite.list_in is None else " Convert it first, with `np.asarray`."
            return Result(
                "rewrites wait for a person", rewrite.text, note=f"{where or found[-1]}{repair}"
            )
        repair = (
            "This is the reference written in another way. Loosen the check or, if that way is "
            f"wrong, add {json.dumps(rewrite.text)} to `wrong_rewrites` in assignment.toml."
        )
        return Result("rewrites lose marks", rewrite.text, (*found, repair))

    def _try_mutant(self, runs: MutantRuns, mutant: Mutant) -> Result:
        fate = runs.fate_of(mutant)
        match fate.kind:
            case "caught":
                return Result("mutants lose marks", mutant.text)
            case "changes nothing":
                return Result("mutants change no result", mutant.text)
            case "breaks a check":
                return Result("mutants that break a check", mutant.text, (fate.detail,))
            case "charged twice":
                fault = (
                    f"One slip costs points in {fate.detail}. Judge the later answer on `own`, or "
                    "give both mistakes the same `slip`."
                )
                return Result("mutants are charged twice", mutant.text, (fault,))
        if _is_listed(mutant.text, self._assignment.settings.accepted_mutants):
            return Result("mutants are accepted as right", mutant.text)
        fault = (
            f"It changes {fate.detail}, yet keeps full marks. Tighten a check or, if it is a right "
            f"answer, add {json.dumps(mutant.text)} to `accepted_mutants` in assignment.toml."
        )
        return Result("mutants survive", mutant.text, (fault,))


def _is_listed(text: str, parts: Iterable[str]) -> bool:
    return any(part in text for part in parts)


def _spread(*kinds: list[_Task]) -> list[_Task]:
    """Mix lists so that each is spread evenly over the whole."""
    placed = [(at / len(tasks), task) for tasks in kinds for at, task in enumerate(tasks)]
    return [task for _, task in sorted(placed, key=lambda each: each[0])]


def _public_checks(engine: Engine) -> PublicChecks:
    """Make what a release would hold, or take it from the cache, which need not keep the data."""

    def with_data(checks: PublicChecks, files: dict[str, Content]) -> PublicChecks:
        runs = tuple(replace(each, files=files) for each in checks.prepared.reference_runs)
        return replace(checks, prepared=replace(checks.prepared, reference_runs=runs))

    key = digest("public checks", engine.assignment.digest, engine.released.job.fits is None)
    with suppress_and_log("The public checks are made afresh", wire.WireError):
        stored: PublicChecks = wire.decode(engine.cache.read(key), PublicChecks, sys.maxsize)
        return with_data(stored, in_memory(engine.released.stored.files))
    public_checks = make_public_checks(engine)
    engine.cache.write(key, wire.encode(with_data(public_checks, {})))
    return public_checks


def _marks_below_full(
    assignment: Assignment, engine: Engine, outcomes: Outcomes
) -> dict[str, float]:
    """Give the reference's marks for the questions where it misses a threshold."""
    open_ended = {c.question for c, each in outcomes.items() if each.verdict.figure is not None}
    if not open_ended:
        return {}
    reference = submission_of("reference", assignment.reference, assignment.handed_in)
    return {
        question.id: question.score
        for question in grade_submission(engine, reference).questions
        if question.id in open_ended and question.score is not None
        if question.score < question.points
    }


def _open_regions(prepared: PreparedAssignment, outcomes: Outcomes) -> set[int]:
    """Give the regions with no one right answer: only a person or thresholds judge them."""
    exact = [check for check, outcome in outcomes.items() if outcome.verdict.figure is None]
    checked = {region for check in exact for region in check.regions}
    return {region for check in prepared.checks for region in check.regions} - checked


def _rewrites(assignment: Assignment, engine: Engine, outcomes: Outcomes) -> list[Rewrite]:
    """Rewrite the reference, knowing which of the results that checks read are arrays."""
    trace, arrays = engine.released.trace, dict[int, set[str]]()
    for check, outcome in outcomes.items():
        region = check.regions[-1]
        end = trace.recording.plan.spans[region].end - 1
        for name in outcome.read & engine.assignment.dependencies.results[region]:
            value = None if trace.last_change(name, end) is None else trace.value(name, end)
            if type(value) is np.ndarray and value.ndim and value.dtype.kind in "biuf":
                arrays.setdefault(region, set()).add(name)
    return rewrites_of(assignment.reference, engine.assignment.watched or (), arrays)


def hidden_differs(engine: Engine, assignment: Assignment) -> Result:
    """Require that the hidden data changes each answer that could be typed in."""
    if len(engine.references) < 2:
        return Result("rubric", f"no data/{assignment.name}/draw.py, so no hidden draw to try")
    released, hidden = (reference.trace for reference in engine.references)
    judge = engine.released.judge_of_itself()
    judge.run_checks()
    faults = [
        f"{check.question} has the same answer on the hidden draw ({check.id}), so a typed-in one "
        "would pass. "
        "Choose another `seed` in assignment.toml, or vary the data more in draw.py."
        for check, read in judge.read.items()
        if _same_answer(check, read, engine.assignment, released, hidden)
    ]
    given, drawn = (identities(each.files) for each in engine.assignment.reference_runs)
    if given == drawn:
        faults = [f"data/{assignment.name}/draw.py writes nothing new. Write its files into `out`."]
    return Result("rubric", "the hidden draw has other answers", tuple(dict.fromkeys(faults)))


def _same_answer(
    check: Check, read: set[str], prepared: PreparedAssignment, released: Trace, hidden: Trace
) -> bool:
    """Only of answers that come from the data and could be typed: not functions or models."""
    plan = released.recording.plan
    span = span_of(plan, check.regions)

    def same(name: str, at: int) -> bool:
        return released.has_same(name, at, hidden, at)

    inputs = set().union(*(used_names(plan.steps[step].source) for step in span.steps))
    names = read & set().union(*(prepared.dependencies.results[region] for region in check.regions))
    names = {name for name in names if released.frame(name, span.end - 1).size}
    if all(same(name, span.start - 1) for name in inputs) or any(
        isinstance(released.value(name, span.end - 1), Remote) for name in names
    ):
        return False
    answers = [same(name, span.end - 1) for name in names]
    if PRINTED in read:
        texts = [[t.recording.printed(step) for step in span.steps] for t in (released, hidden)]
        answers.append(texts[0] == texts[1])
    return bool(answers) and all(answers)
