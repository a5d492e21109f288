"""The checks of an assignment, as fixed when they are collected."""

import re

from msgspec import Struct


class Check(Struct, frozen=True):
    id: str
    """pytest's name for it, within the assignment's folder of checks."""
    question: str
    title: str
    points: float
    regions: tuple[int, ...]
    """Positions of the regions that answer it, counted from 0 over all the files."""
    hidden: bool = False
    written: bool = False
    """A person marks it."""
    file: str = ""
    """The file that its regions are in, if its author named one."""
    whole: bool = False
    """It is about the work as a whole, or all of `file`."""


def checks_folder_of(assignment: str) -> str:
    """Say where in a course an assignment's checks are."""
    return f"autograder_tests/{assignment}"


def is_hidden(path: str) -> bool:
    """Whether a file of checks stays with the instructor."""
    return "hidden" in path.lower()


def label_of(question: str) -> str:
    """As students know it: "Question 1a" for q1a."""
    return f"Question {re.sub(r'^[qQ](?=[0-9])', '', question)}"
