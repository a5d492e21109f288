"""Read downloads, folders and a roster into one submission for each student."""

from grader.intake.gathering import Intake, gather
from grader.intake.wanted import Wanted, wanted_for
from grader.intake.work import choose_work, read_one

__all__ = ["Intake", "Wanted", "choose_work", "gather", "read_one", "wanted_for"]
