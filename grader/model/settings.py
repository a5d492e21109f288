"""assignment.toml."""

from typing import Annotated

from msgspec import Meta, Struct

from grader.model.deadline import Deadline

Positive = Annotated[int, Meta(gt=0, le=10**6)]
MAX_ITEM_CHARACTERS = 2000


class Limits(Struct, frozen=True, forbid_unknown_fields=True):
    """For one run of a notebook, over all the processes that it starts."""

    seconds: Annotated[float, Meta(gt=0, le=86_400)] | None = None
    """By default a multiple of the reference's uncached running time."""
    memory_mb: Positive = 2048
    disk_mb: Positive = 256
    files: Positive = 2000
    processes: Positive = 64

    @property
    def value_bytes(self) -> int:
        """The most that one value may take. Copying it out needs a few times its size."""
        return self.memory_mb * 2**20 // 8


class RubricItem(Struct, frozen=True, forbid_unknown_fields=True):
    """Words and points that a marker applies to an answer with one key."""

    text: Annotated[str, Meta(pattern=r"\S", max_length=MAX_ITEM_CHARACTERS)]
    points: Annotated[float, Meta(ge=-(10**6), le=10**6)]
    """Below 0 where it takes points off."""


class Settings(Struct, frozen=True, forbid_unknown_fields=True):
    title: str
    seed: Annotated[int, Meta(ge=0)]
    """Of the hidden draw and of hidden checks' inputs. Students never see it."""
    limits: Limits = Limits()
    deadline: Deadline | None = None
    accepted_mutants: tuple[str, ...] = ()
    """Text from the mutants that `grader verify` lists and that are right answers too."""
    wrong_rewrites: tuple[str, ...] = ()
    """Text from the rewrites that `grader verify` lists and that should lose marks."""
    built_in_credit: bool = True
    """Whether the slips that `expect` knows by itself earn part of the points."""
    follow_through: bool = True
    """Whether a failed answer is tried again with the reference's code for the others."""
    starter_marks: dict[str, float] = {}
    """By question, the points that the starter is known to get."""
    before_each_cell: str = ""
    """Code that grading runs before each cell, such as a line that sets a seed."""
    hide_before_each_cell: bool = False
    """Whether that code is a secret, which the released folder neither holds nor runs."""
    markers: tuple[str, str] | None = None
    """The course's own lines that open and close a region, if they are none of those known."""
    hand_in: tuple[str, ...] = ()
    """The files that students hand in besides their code, such as "predictions.csv"."""
    rubric: dict[str, dict[str, RubricItem]] = {}
    """By question, the items that markers start with, each under a name that stays the same."""
    format: Annotated[int, Meta(ge=1, le=1)] = 1
