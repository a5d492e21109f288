"""Trying a draft in a scratch course: which way each test works, and what `verify` makes of it."""

import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path

from grader.authoring.importing.check_files import check_function, check_module, helper_files
from grader.authoring.importing.draft import Draft
from grader.authoring.importing.layout import Allowances, assignment_files
from grader.authoring.importing.names import place_test
from grader.authoring.importing.translation import Translation, translations_of
from grader.authoring.public import make_public_checks
from grader.authoring.release import release
from grader.authoring.solution_signs import IMPORT_ADVICE
from grader.authoring.verify import Verification
from grader.cache.store import Cache
from grader.errors import GraderError
from grader.files import write_files
from grader.grading.engine import Engine, open_engine
from grader.grading.pipeline import grade_submission
from grader.model.assignment import Assignment, load_assignment
from grader.model.submission import submission_of
from grader.sandbox.sandbox import Sandbox

Progress = Callable[[str, int], AbstractContextManager[Callable[[], None]]]
"""Takes a title and a number of items, and gives the function to call after each."""


@dataclass(frozen=True)
class Trial:
    name: str
    seed: int
    draft: Draft
    scratch: Path
    cache: Cache
    sandbox: Sandbox

    def translate_tests(self) -> list[Translation]:
        """Give each test in the first way that the solution passes. The others get a remark."""
        tests = [(test, notebook) for notebook in self.draft.notebooks for test in notebook.tests]
        ways = {
            at: translations_of(test, notebook)
            for at, (test, notebook) in enumerate(tests)
            if place_test(test, notebook)
        }
        passed, faults = dict[int, Translation](), dict.fromkeys(ways, "it is not valid Python")
        while trying := {at: way for at in ways.keys() - passed if (way := next(ways[at], None))}:
            failed = self._failures(dict(sorted(trying.items())))
            faults |= {at: f"the solution fails it ({fault})" for at, fault in failed.items()}
            passed |= {at: way for at, way in trying.items() if at not in failed}
        for at, (test, notebook) in enumerate(tests):
            if at not in passed:
                why = faults.get(at, "its notebook has no answer in code")
                self.draft.leave_out(test, notebook, why)
        for at in self._needing_the_seed(passed):
            passed[at] = replace(passed[at], hidden=True)
            name = passed[at].test.name
            self.draft.remark(f"{name} is now hidden: it passes only with the secret seed.")
        return [passed[at] for at in sorted(passed)]

    def _needing_the_seed(self, ways: Mapping[int, Translation]) -> list[int]:
        """List the public tests that a right answer would fail on the student's own computer."""
        public = {at: way for at, way in ways.items() if not way.hidden}
        if not (public and self.draft.before_each_cell):
            return []
        try:
            return list(
                replace(self, draft=replace(self.draft, before_each_cell=""))._failures(public)
            )
        except GraderError:  # The solution itself does not run without it.
            return list(public)

    def verify(
        self, checks: Mapping[str, bytes], jobs: int, progress: Progress
    ) -> tuple[Allowances, list[str]]:
        """Give the allowances that make `verify` pass, and the faults that none can mend."""
        assignment = self._assignment(checks, Allowances())
        with self._engine(assignment) as engine:
            blank = grade_submission(engine, submission_of("starter", assignment.starter))
            marks = {question.id: question.score for question in blank.questions if question.score}
            assignment = self._assignment(checks, Allowances(starter_marks=marks))
            verification, failed = Verification(assignment, engine), []
            with progress(f"Verifying {self.name}", len(verification)) as advance:
                for result in verification.results(jobs):
                    failed += [result] if result.faults else []
                    advance()
            refusals = self._refusals(assignment, engine)
        allowed: dict[str, list[str]] = {"mutants survive": [], "rewrites lose marks": []}
        faults = []
        for result in sorted(failed, key=lambda result: result.name):
            if result.group in allowed:
                allowed[result.group].append(result.name)
            else:
                faults.append(f"`grader verify` fails: {result.name}: {' '.join(result.faults)}")
        faults += refusals
        mutants, rewrites = allowed.values()
        return Allowances(mutants, rewrites, marks), faults

    def _refusals(self, assignment: Assignment, engine: Engine) -> list[str]:
        """Release the assignment into the scratch folder, and say what stops that."""
        try:
            release(assignment, make_public_checks(engine), self.scratch / "released")
        except GraderError as refusal:
            lines = str(refusal).removeprefix("Nothing was written.\n").split("\n")
            return [
                f"`grader release` refuses: {line}".replace(IMPORT_ADVICE, "") for line in lines
            ]
        return []

    def _failures(self, ways: Mapping[int, Translation]) -> dict[int, str]:
        """Run each of these as a check of its own on the solution, and say why any fails."""
        functions: Sequence[str] = [
            check_function(f"test_{at}", [replace(way, test=replace(way.test, points=1))])
            for at, way in ways.items()
        ]
        checks = {"test_public.py": check_module(functions, "On trial."), **helper_files()}
        with self._engine(self._assignment(checks, Allowances()), strict=False) as engine:
            outcomes = engine.released.judge_of_itself().run_checks()
        verdicts = {int(c.id.rpartition("_")[2]): o.verdict for c, o in outcomes.items() if o.lost}
        return {
            at: " ".join((v.seen or v.error or v.review or v.reason).split())[:200].rstrip(".")
            for at, v in verdicts.items()
        }

    def _assignment(self, checks: Mapping[str, bytes], allowances: Allowances) -> Assignment:
        course = Path(tempfile.mkdtemp(dir=self.scratch))
        write_files(course, assignment_files(self.name, self.seed, self.draft, checks, allowances))
        return load_assignment(course, self.name)

    def _engine(
        self, assignment: Assignment, strict: bool = True
    ) -> AbstractContextManager[Engine]:
        return open_engine(
            assignment,
            cache=self.cache,
            sandbox=self.sandbox,
            renders=False,
            strict=strict,
            for_a_class=strict,
        )
