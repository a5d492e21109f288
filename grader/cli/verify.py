"""`grader verify`"""

from collections import Counter
from typing import TYPE_CHECKING, Annotated

import typer

from grader.cli.common import Course, Data, Jobs, NoCache, progress, tell

if TYPE_CHECKING:
    from grader.authoring.verify import Result


def verify(
    names: Annotated[
        list[str] | None, typer.Argument(metavar="[NAME...]", help="By default, every assignment.")
    ] = None,
    course: Course = None,
    data: Data = None,
    case: Annotated[
        list[str] | None,
        typer.Option(
            metavar="TEXT", help="Only the cases with this in their name, and no mutants."
        ),
    ] = None,
    jobs: Jobs = None,
    no_cache: NoCache = False,
) -> None:
    """Test the rubric: the reference, the starter, the hidden draw, cases, mutants and rewrites."""
    from grader.authoring.cases import load_cases
    from grader.authoring.verify import Verification
    from grader.cache.store import open_cache
    from grader.grading.engine import open_engine
    from grader.grading.parallel import cores
    from grader.model.assignment import assignment_names, find_course, load_assignment

    root, failed = find_course(course), False
    assignments = [load_assignment(root, name, data) for name in names or assignment_names(root)]
    for assignment in assignments:
        code = (cell.source for each in load_cases(assignment) for cell in each.notebook.cells)
        with (
            open_cache(not no_cache) as cache,
            open_engine(
                assignment,
                cache=cache,
                trusted=True,
                renders=False,
                for_a_class=True,
                other_code=code,
                tell=tell,
            ) as engine,
        ):
            verification = Verification(assignment, engine)
            if case:
                verification.keep_only(case)
            results = []
            with progress(f"Verifying {assignment.name}", len(verification)) as advance:
                for result in verification.results(jobs or cores()):
                    results.append(result)
                    advance()
            _print(assignment.name, results)
            failed = failed or any(result.faults for result in results)
    if failed:
        raise typer.Exit(1)


def _print(name: str, results: list["Result"]) -> None:
    from grader.render.text import visible_text

    sound = [result for result in results if not result.faults]
    lines = [f"  ok      {result.name}" for result in sound if result.group == "rubric"]
    groups = Counter(result.group for result in sound if result.group != "rubric")
    lines += [f"  ok      {group}: {count}" for group, count in sorted(groups.items())]
    for result in sorted(results, key=lambda result: (result.group, result.name)):
        what = {"mutants": "mutant in ", "rewrites": "rewrite: "}.get(result.group.split()[0], "")
        if result.faults:
            lines += [f"  FAILED  {what}{result.name}", *(f"{'':10}{f}" for f in result.faults)]
        elif result.note:
            lines += [f"  note    {what}{result.name}", f"{'':10}{result.note}"]
    typer.echo(visible_text("\n".join([name, *lines])))
