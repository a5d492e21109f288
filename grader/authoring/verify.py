"""`grader verify`: test an assignment's rubric with cases, mutants, rewrites and blanks."""

import functools
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from msgspec.structs import replace

from grader.authoring.cases import Case, CaseTable, disagreements, load_cases
from grader.authoring.decided import Decided
from grader.authoring.mutants import Mutant, mutants_of
from grader.authoring.public import make_public_checks
from grader.authoring.real_kernel import fits_key_of, kernel_faults
from grader.authoring.release import stale_files
from grader.authoring.rewrites import Rewrite, rewrites_of
from grader.authoring.three_ways import FEEDBACK, Compare, three_ways
from grader.cache.store import digest
from grader.checks.objects.proxy import Remote
from grader.checks.view import PRINTED, Trace
from grader.errors import GraderError
from grader.files import identities
from grader.grading.engine import Engine, open_engine
from grader.grading.for_markers import written_items
from grader.grading.parallel import in_parallel
from grader.grading.pipeline import grade_submission, with_retries
from grader.grading.prepare import prepare
from grader.marking.outcome import CheckOutcome, MarkedNotebook, Outcomes
from grader.marking.prepared import PreparedAssignment
from grader.marking.report_builder import questions_of
from grader.marking.spans import span_of
from grader.model.assignment import Assignment
from grader.model.rubric import Check
from grader.model.submission import submission_of
from grader.notebook.file_set import align_files
from grader.notebook.global_names import used_names
from grader.notebook.places import place, place_in
from grader.notebook.regions import fill, find_regions
from grader.notebook.statements import words
from grader.protocol import wire
from grader.protocol.recording import Recording
from grader.sandbox.run import run_notebook

LEAST_MUTANT_SECONDS = 10.0
"""A mutant gets less time than a student, since many of them loop for ever."""


@dataclass(frozen=True)
class Result:
    group: str
    name: str
    faults: tuple[str, ...] = ()
    note: str = ""
    """What the instructor should know, though it is no failure."""


class Verification:
    def __init__(self, assignment: Assignment, engine: Engine) -> None:
        self._assignment, self._engine = assignment, engine
        self.cases = load_cases(assignment)
        self._decided = Decided(assignment, engine)
        self._examples = list(self._decided.examples())
        written_items(assignment, engine.assignment)  # Refuses a `[rubric]` as grading would.
        outcomes = engine.released.judge_of_itself().run_checks()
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
        assignment, prepared = self._assignment, self._engine.assignment
        zeros = {
            name: 0.0 for name, checks in questions_of(prepared).items() if not checks[0].written
        }
        known = assignment.settings.starter_marks
        ends = [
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
        repair = f"is out of date. Run `grader release {assignment.name}`."
        public_checks = make_public_checks(self._engine)
        stale = tuple(f"{file} {repair}" for file in stale_files(assignment, public_checks))
        yield Result("rubric", "no released file is out of date", stale)
        # Mutants are compared on all that students are told to make, not only what checks read.
        engine = self._engine
        whole = prepare(assignment, engine.sandbox, engine.cache, strict=False)
        told = {word for cell in prepared.starter.cells for word in words(cell.source)}
        seconds = max(LEAST_MUTANT_SECONDS, 4 * max(r.seconds for r in prepared.reference_runs))
        whole = replace(
            whole,
            watched=tuple(sorted(told | set(prepared.watched or ()))),
            limits=replace(prepared.limits, seconds=min(seconds, prepared.seconds)),
            call_seconds=prepared.call_seconds,
        )
        with (
            open_engine(whole, cache=engine.cache, sandbox=engine.sandbox) as doubter,
            three_ways(engine, public_checks, assignment.handed_in) as compare,
        ):
            yield hidden_differs(doubter, assignment)
            steady = _steady_results(doubter) if self.mutants else {}
            tasks: list[Callable[[], Result]] = [
                *([self._try_real_kernel] if self._whole else []),
                *(functools.partial(self._try_blank, compare, at) for at in self._blanks),
                *(functools.partial(self._try_case, case) for case in (*ends, *self.cases)),
                *(functools.partial(self._try_example, each) for each in self._examples),
                *(functools.partial(self._try_rewrite, each) for each in self.rewrites),
                *(functools.partial(self._try_mutant, doubter, m, steady) for m in self.mutants),
            ]
            yield from in_parallel(lambda task: task(), tasks, jobs)

    def _try_real_kernel(self) -> Result:
        faults = kernel_faults(self._assignment, self._engine.cache, fits_key_of(self._engine))
        return Result(
            "rubric", "the reference runs in a real kernel, in the released folder", faults
        )

    def _try_blank(self, compare: Compare, at: int | None) -> Result:
        """Compare the three ways of checking, on the reference with a region blank or with none."""
        reference, cache = self._assignment.reference, self._engine.cache
        group = "blanks get the same verdicts from grading, `check` and `feedback()`"
        if at is None:
            group, name = "rubric", "the reference passes `grader check` and `feedback()` too"
        else:
            region = find_regions(reference)[at]
            name = f"Question {region.number} blank, in {place_in(reference, region.cell)}"
        key = digest("three ways", self._engine.assignment.digest, at)
        found = [] if cache.read(key) else compare(fill(reference, {} if at is None else {at: ""}))
        if not found:
            cache.write(key, b"agree")
            return Result(group, name)
        if self._assignment.settings.before_each_cell and {d.way for d in found} == {FEEDBACK}:
            note = f"{found[0]} A student's Jupyter does not run `before_each_cell`."
            return Result("notebooks get other feedback in Jupyter", name, note=note)
        repair = (
            "Students would be misled. Seed what is random, and where a check reads what a later "
            "cell makes, call `grader.feedback` below that cell in the reference."
        )
        return Result(group, name, (*map(str, found), repair))

    def _try_case(self, case: Case) -> Result:
        report = self._decided.grade(case.submission)
        name = f"{case.file}, [{case.name}]" if case.file else case.name
        group = "cases get their marks" if case.file else "rubric"
        return Result(group, name, tuple(disagreements(case, report, self._par)))

    def _try_example(self, group: str) -> Result:
        name = self._decided.name_of(group)
        if self._decided.still_reaches(group):
            return Result("saved decisions reach their examples", name)
        note = "A check or the data has changed, or the example needs its author's other answers."
        return Result("saved decisions miss their examples", name, note=note)

    def _try_rewrite(self, rewrite: Rewrite) -> Result:
        if any(text in rewrite.text for text in self._assignment.settings.wrong_rewrites):
            return Result("rewrites are said to be wrong", rewrite.text)
        report = self._decided.grade(
            submission_of("rewrite", rewrite.notebook, self._assignment.handed_in)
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

    def _try_mutant(self, engine: Engine, mutant: Mutant, steady: dict[str, bytes]) -> Result:
        plan = align_files(
            mutant.notebook, engine.assignment.starter, beside=self._assignment.handed_in
        )
        changed = list[str]()
        for reference in engine.references:
            with run_notebook(engine.sandbox, reference.job, plan) as run:
                marked = MarkedNotebook(run.recording, reference.judge_of(run).run_checks())
            if len(_charged(marked)) > 1:
                marked = with_retries(engine, reference, marked)
            outcomes = marked.outcomes.values()
            if errors := tuple(f.verdict.error for f in outcomes if f.verdict.error):
                return Result("mutants that break a check", mutant.text, errors[:1])
            charged = _charged(marked) if engine.assignment.follow_through else []
            if len(charged) > 1 and not any(o.made_up for o in outcomes):
                fault = (
                    f"One slip costs points in {' and '.join(charged)}. Judge the later answer on "
                    "`own`, or give both mistakes the same `slip`."
                )
                return Result("mutants are charged twice", mutant.text, (fault,))
            if any(self._loses(*each) for each in marked.outcomes.items()):
                return Result("mutants lose marks", mutant.text)
            if reference is engine.released:
                results = _results(run.recording, engine.assignment)
                changed = [name for name in steady if results.get(name) != steady[name]]
                if not changed:
                    return Result("mutants change no result", mutant.text)
        if any(text in mutant.text for text in self._assignment.settings.accepted_mutants):
            return Result("mutants are accepted as right", mutant.text)
        fault = (
            f"It changes {changed[0]}, yet keeps full marks. Tighten a check or, if it is a right "
            f"answer, add {json.dumps(mutant.text)} to `accepted_mutants` in assignment.toml."
        )
        return Result("mutants survive", mutant.text, (fault,))

    def _loses(self, check: Check, outcome: CheckOutcome) -> bool:
        """Tell whether an outcome is worse than the reference's, which may miss a threshold."""
        return outcome.faulty if check.question in self._par else outcome.lost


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


def _charged(marked: MarkedNotebook) -> list[str]:
    """List a question for each region that loses points without a person being asked."""
    by_region = {
        check.regions: check.question
        for check, outcome in marked.outcomes.items()
        if outcome.faulty and not (outcome.verdict.review or outcome.blocked)
    }
    return list(dict.fromkeys(by_region.values()))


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


def _steady_results(engine: Engine) -> dict[str, bytes]:
    """The reference's results, less those that differ from run to run, such as printed times."""
    released = engine.released.stored
    with run_notebook(engine.sandbox, engine.released.job, released.recording.plan) as run:
        first, second = (
            _results(each, engine.assignment) for each in (released.recording, run.recording)
        )
    return {name: result for name, result in second.items() if first.get(name) == result}


def _results(recording: Recording, prepared: PreparedAssignment) -> dict[str, bytes]:
    """By what a person would call them. Labels and colours of plots are left out."""
    values, printed, drawn = dict[str, bytes](), dict[str, bytes](), dict[str, bytes]()
    for at, (step, done) in enumerate(zip(recording.plan.steps, recording.steps, strict=True)):
        where = place(step.file, step.cell)
        for name in done.values.keys() & set(prepared.watched or ()):
            values[f"`{name}` in {where}"] = done.values[name].tobytes()
        key = f"what {where} prints"
        printed[key] = printed.get(key, b"") + recording.printed(at).encode()
        for plot in done.plots:
            parts: list[Any] = [*plot.contours, *plot.points, *plot.lines]
            lines = [part.xy for part in parts]
            bars = [bar.height for bar in plot.bars]
            shapes = [[image.values for image in plot.images], lines, bars]
            drawn[f"plot {plot.number}, in {where}"] = wire.encode(shapes)
    return values | printed | drawn
