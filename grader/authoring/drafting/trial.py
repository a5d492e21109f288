"""Try drafted checks in a scratch course, and mend them until `verify` has nothing to say."""

import contextlib
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from grader.authoring.drafting.claims import DraftedQuestion
from grader.authoring.importing.trial import Progress
from grader.authoring.mutants import Mutant
from grader.authoring.rewrites import Rewrite
from grader.authoring.verify import Result, Verification, hidden_differs
from grader.errors import GraderError
from grader.files import Content, write_files
from grader.grading.engine import Engine, open_engine
from grader.grading.pipeline import grade_submission
from grader.model.assignment import Assignment, load_assignment
from grader.model.submission import submission_of
from grader.notebook.file import Notebook
from grader.sandbox.run import run_notebook

_SURVIVES, _UNNOTICED, _CAUGHT = "mutants survive", "mutants change no result", "mutants lose marks"
_OTHER_WAY = "The check may not know every right form of this answer."


@dataclass
class Trial:
    name: str
    scratch: Path
    first: Engine
    """The engine of the reference's first run, whose sandbox and cache are used again."""
    files: Callable[[], dict[str, Content]]
    """Gives the assignment as the draft now stands."""
    questions: list[DraftedQuestion]
    jobs: int
    progress: Progress
    accepted_mutants: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)

    def fault_of_the_draw(self) -> str:
        """Say why the hidden data is of no use, if so."""
        try:
            with self._engine(strict=False) as (assignment, engine):
                if self._failed_checks(engine, 1):
                    return "a check fails the reference on it"
                is_same = hidden_differs(engine, assignment).faults
                return "an answer stays the same" if is_same else ""
        except GraderError:
            return "the reference does not run on it"

    def drop_unsteady_checks(self) -> None:
        """Run the reference afresh as a student's notebook, and drop each check that it fails."""
        for drafted in self.questions:
            drafted.checks += drafted.reserve
        with self._engine(strict=False) as (_, engine):
            failed = {
                n for at in range(len(engine.references)) for n in self._failed_checks(engine, at)
            }
        for drafted in self.questions:
            drafted.checks = [each for each in drafted.checks if each not in drafted.reserve]
            drafted.reserve = [c for c in drafted.reserve if drafted.test_name(c) not in failed]
            for check in [each for each in drafted.checks if drafted.test_name(each) in failed]:
                drafted.checks.remove(check)
                drafted.notes.append(
                    f"The reference itself fails the check of {check.subtitle}, so it is left out."
                )

    def verify(self) -> None:
        """Verify the draft, mend what can be mended, and try those parts again."""
        with self._engine() as (assignment, engine):
            verification = Verification(assignment, engine)
            results = self._results(verification, f"Verifying {self.name}")
            mutants = {mutant.text: mutant for mutant in verification.mutants}
            again = self._strengthen(results, mutants)
            again |= self._soften(results, verification, engine, assignment)
        if again:
            with self._engine() as (assignment, engine):
                verification = Verification(assignment, engine)
                verification.try_only(again)
                results = {name: each for name, each in results.items() if name not in again}
                results |= self._results(verification, "Trying the mended checks")
        for drafted in self.questions:
            own = {text for text, m in mutants.items() if m.region in drafted.question.positions}
            if not any(results[text].group == _CAUGHT for text in own & again & results.keys()):
                drafted.checks = [each for each in drafted.checks if each not in drafted.reserve]
            survivors = sorted(t for t in own & results.keys() if results[t].group == _SURVIVES)
            if survivors:
                self.accepted_mutants += survivors
                drafted.notes.append(f"Changes that no check notices: {len(survivors)}.")
        failed = (each for each in results.values() if each.faults and each.group != _SURVIVES)
        self.faults = sorted(f"{each.name}: {' '.join(each.faults)}" for each in failed)

    def _strengthen(self, results: dict[str, Result], mutants: dict[str, Mutant]) -> set[str]:
        """Where a mutant keeps its marks, bring in unusual inputs and exact comparisons."""
        again = set[str]()
        for drafted in self.questions:
            own = [m for m in mutants.values() if m.region in drafted.question.positions]
            alive = [m for m in own if results[m.text].group in (_SURVIVES, _UNNOTICED)]
            claims = [claim for check in drafted.checks for claim in check.claims if claim.exact]
            if any(m.fault != "constant" and results[m.text].group == _SURVIVES for m in alive):
                for claim in claims:
                    claim.lines, claim.what = claim.exact or [], f"{claim.what} (now exact)"
                    again |= {mutant.text for mutant in alive}
            if alive and drafted.checks and drafted.reserve:
                drafted.checks += drafted.reserve
                again |= {mutant.text for mutant in alive}
        return again

    def _soften(
        self,
        results: dict[str, Result],
        verification: Verification,
        engine: Engine,
        assignment: Assignment,
    ) -> set[str]:
        """Leave it to a person where a right answer lost points, or no answer earned some."""

        def scores(notebook: Notebook) -> Iterator[tuple[DraftedQuestion, float]]:
            work = submission_of("trial", notebook, assignment.handed_in)
            shares = {
                question.id: question.score / question.points
                for question in grade_submission(engine, work).questions
                if question.score is not None and question.points
            }
            own = (each for each in self.questions if each.checks)
            return ((each, shares[each.question.id]) for each in own if each.question.id in shares)

        again = set[str]()
        tried: list[Mutant | Rewrite] = [*verification.mutants, *verification.rewrites]
        for each in tried:
            if results[each.text].faults and results[each.text].group != _SURVIVES:
                again.add(each.text)
                for drafted, share in scores(each.notebook):
                    if share < 1 and getattr(each, "region", -1) not in drafted.question.positions:
                        for claim in (claim for c in drafted.checks for claim in c.claims):
                            claim.doubt = claim.doubt or _OTHER_WAY
        if any(result.faults and result.group == "rubric" for result in results.values()):
            for drafted, share in scores(assignment.starter):
                if share:
                    drafted.checks = []
                    drafted.notes.append("The drafted check gave points for no work.")
                    again.add(drafted.question.id)
        return again

    def _results(self, verification: Verification, title: str) -> dict[str, Result]:
        results = dict[str, Result]()
        with self.progress(title, len(verification)) as advance:
            for result in verification.results(self.jobs):
                # Two mutants of one line may have the same text, and the worse of them counts.
                if result.faults or result.name not in results:
                    results[result.name] = result
                advance()
        return results

    def _failed_checks(self, engine: Engine, at: int) -> set[str]:
        reference = engine.references[at]
        with run_notebook(engine.sandbox, reference.job, reference.stored.recording.plan) as run:
            outcomes = reference.judge_of(run).run_checks()
        return {check.id.rpartition(":")[2] for check, each in outcomes.items() if each.faulty}

    @contextlib.contextmanager
    def _engine(self, strict: bool = True) -> Iterator[tuple[Assignment, Engine]]:
        course = Path(tempfile.mkdtemp(dir=self.scratch))
        write_files(course, self.files())
        assignment = load_assignment(course, self.name)
        with open_engine(
            assignment,
            cache=self.first.cache,
            sandbox=self.first.sandbox,
            trusted=True,
            renders=False,
            strict=strict,
            for_a_class=strict,
        ) as engine:
            yield assignment, engine
