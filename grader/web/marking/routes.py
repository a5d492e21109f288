"""The marking pages' addresses, which `grader review` and `grader serve` share."""

from collections.abc import Callable
from contextlib import nullcontext
from typing import NamedTuple

from flask import abort, request
from flask.typing import ResponseReturnValue

from grader.web.marking import pages, sheet
from grader.web.marking.groups.audit import audit_page, take_audit
from grader.web.marking.groups.page import decide_group, groups_page
from grader.web.marking.site import Visit


class Route(NamedTuple):
    path: str
    page: Callable[..., ResponseReturnValue]
    methods: tuple[str, ...]
    whole_class: bool = False
    """It shows or changes any student's marks, so a marker of some sections cannot use it."""


ROUTES = (
    Route("", pages.home, ("GET",)),
    Route("mark", sheet.mark, ("GET", "POST")),
    Route("claim", sheet.claim, ("POST",)),
    Route("rubric", pages.rubric_page, ("GET",), whole_class=True),
    Route("rubric", pages.change_rubric, ("POST",), whole_class=True),
    Route("groups", groups_page, ("GET",), whole_class=True),
    Route("groups", decide_group, ("POST",), whole_class=True),
    Route("audit", audit_page, ("GET",), whole_class=True),
    Route("audit", take_audit, ("POST",), whole_class=True),
    Route("download", pages.download, ("GET",)),
    Route("results/feedback/<file>", pages.feedback_page, ("GET",)),
    Route("results/<file>", pages.class_file, ("GET",), whole_class=True),
)


def answer(route: Route, visit: Visit, **parts: str) -> ResponseReturnValue:
    if route.whole_class and visit.students is not None:
        abort(403, "This page is about the whole class, and you mark some of its sections.")
    _ = request.form  # A slow sender must not hold the lock.
    book = visit.site.book
    # Only a page about the whole class waits until an edited item has rescored it.
    if route.page not in (sheet.mark, sheet.claim):
        book.catch_up()
        book.derive_rows()
    locks_for_itself = route.page in (pages.change_rubric, decide_group)
    with nullcontext() if locks_for_itself else book.locked():
        book.derive_rows(0)
        return route.page(visit, **parts)
