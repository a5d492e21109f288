"""Read the rubric items that assignment.toml holds for those who mark by hand."""

from collections.abc import Sequence

from grader.errors import GraderError
from grader.model.assignment import Assignment
from grader.model.facts import Item
from grader.model.report import Question


def rubric_items(assignment: Assignment, asked: Sequence[Question]) -> list[Item]:
    """Give the rubric items of assignment.toml. Raises `GraderError` for one that cannot apply."""
    questions, found = {each.id: each for each in asked}, []
    for question, items in assignment.settings.rubric.items():
        where = f"solutions/{assignment.name}/assignment.toml, [rubric.{question}]"
        if not (own := questions.get(question)):
            raise GraderError(f"{where}: there is no such question. Use: {', '.join(questions)}.")
        first = next((each.points for each in items.values() if each.points), 0)
        for name, each in items.items():
            if abs(each.points) > own.points:
                raise GraderError(
                    f"{where}: `{name}` has {each.points:g} points, and the question only "
                    f"{own.points:g}. Correct one of them."
                )
            found.append(
                Item(
                    id=f"{question}/{name}",
                    name=name,
                    question=question,
                    title=own.title,
                    text=each.text.strip(),
                    points=each.points,
                    from_zero=own.written and first > 0,
                )
            )
    return found
