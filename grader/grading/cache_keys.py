"""Digest all that can change an assignment's marks, without running or importing any of it."""

import os

from grader.cache.outside import OutsideFiles, installed_packages, stamp_of_modules
from grader.cache.store import Cache, code_digest, digest, library_versions
from grader.files import identities
from grader.model.assignment import Assignment
from grader.notebook.openings import openings_of
from grader.notebook.statements import imported_modules


class CacheKeys:
    def __init__(self, assignment: Assignment, cache: Cache) -> None:
        settings = assignment.settings
        self.of_data = _data_keys(assignment)
        self.of_software = _software(assignment)
        self.outside = OutsideFiles(
            cache, digest("outside", os.fsencode(assignment.course), assignment.name)
        )
        marks = (
            settings.title,
            settings.seed,
            settings.limits,
            settings.built_in_credit,
            settings.follow_through,
            settings.before_each_cell,
            settings.hide_before_each_cell,
            settings.markers,
            settings.hand_in,
            assignment.handed_in,
        )
        self.of_course = digest(
            assignment.reference,
            assignment.check_files,
            marks,
            self.of_data,
            self.of_software,
            cache.keeps_fits,  # Whoever turns the cache off wants no report that was made with it.
        )

    def of_everything(self) -> str:
        """Give the prepared assignment's digest, with the outside files that are known by now."""
        return digest(self.of_course, self.outside.stamp())


def _software(assignment: Assignment) -> str:
    """Digest the grader, every installed package, and any loose module that the reference uses."""
    code = [cell.source for cell in assignment.reference.cells if cell.kind == "code"]
    modules = {name for source in code for name in imported_modules(source)}
    return digest(code_digest(), installed_packages(), stamp_of_modules(modules))


def _data_keys(assignment: Assignment) -> list[str]:
    """Name the fit cache of each data set.

    It holds the fits of the opening given code, which must go when that code becomes an answer.
    """
    given = [[step.source for step in each.steps] for each in openings_of(assignment.starter)]
    released = digest(assignment.name, identities(assignment.data), given, library_versions())
    if assignment.draw is None:
        return [released]
    return [released, digest(released, assignment.draw, assignment.settings.seed)]
