"""From downloads, folders and a roster to one submission for each student."""

from grader.intake.gathering import Intake, gather

__all__ = ["Intake", "gather"]
