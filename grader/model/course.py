"""course.toml, and what else is true of a course as a whole."""

from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct

from grader.model.assignment import assignment_names, read_toml
from grader.model.deadline import Deadline
from grader.model.settings import Settings


class CourseSettings(Struct, frozen=True, forbid_unknown_fields=True):
    slip_days: Annotated[int, Meta(ge=0, le=365)] = 0
    """The days that each student may be late without a penalty, over all the assignments."""


def course_settings(course: Path) -> CourseSettings:
    if not (course / "course.toml").exists():
        return CourseSettings()
    return read_toml(course, "course.toml", CourseSettings)


def deadlines_of(course: Path) -> dict[str, Deadline]:
    """Give the deadline of each assignment that has one, the earliest first."""
    deadlines = {}
    for name in assignment_names(course):
        file = f"solutions/{name}/assignment.toml"
        if (course / file).exists() and (deadline := read_toml(course, file, Settings).deadline):
            deadlines[name] = deadline
    return dict(sorted(deadlines.items(), key=lambda each: each[1].moment.timestamp()))
