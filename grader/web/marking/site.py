"""What the pages of the marking site share: the folder, and who is asking from which tab."""

import functools
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from flask import abort, request
from jinja2 import ChoiceLoader, Environment, PackageLoader

from grader.errors import GraderError
from grader.model.facts import Decision
from grader.model.report import Report
from grader.render.pages import templates
from grader.render.text import number
from grader.results import guide
from grader.results.folder import Results
from grader.results.gradebook import Gradebook
from grader.results.rows import Row
from grader.store import json_files
from grader.web.marking.anonymous import HiddenComments, without_students_files
from grader.web.marking.decisions import decisions_of, version
from grader.web.marking.queues import Claims, Queues, alias


class Site:
    def __init__(self, book: Gradebook, hide_names: bool = False) -> None:
        self.book = book
        self.hide_names = hide_names
        self.queues, self.claims = Queues(self.book.table), Claims()
        self.queues_of = functools.lru_cache(64)(functools.partial(Queues, book.table))
        """Gives the queues of a marker who has only these students."""
        self.nonce = secrets.token_urlsafe(16)
        self.templates = _templates()
        self._naming: dict[tuple[str, str], bool] = {}
        self._guide: tuple[json_files.Stamp, guide.Guide | None] = None, None

    @classmethod
    def of_folder(cls, folder: Path, hide_names: bool = False) -> "Site":
        Results(folder).must_exist()
        try:
            book = Gradebook(folder.resolve())
        except OSError as error:
            raise GraderError(f"Cannot keep marks in {folder}: {error.strerror}.") from error
        book.write_all()
        book.derive_rows()
        return cls(book, hide_names)

    def guide(self) -> guide.Guide | None:
        stamp = json_files.stamp(self.book.path / guide.NAME)
        if stamp != self._guide[0]:
            self._guide = stamp, guide.read_guide(self.book.path)
        return self._guide[1]

    def hidden_comments(self, row: Row) -> HiddenComments:
        """Hide the names of a student's group too, since a comment may go to all of it."""
        reports = (self.book.computed(each.id) for each in (row, *self.queues.mates(row)))
        comments = (mark.comment for mark in self.book.history(row.id))
        return HiddenComments([each for each in reports if each], comments)

    def may_name(self, comment: str, student_id: str) -> bool:
        """Tell whether a comment may name the student that it was written for."""
        if (comment, student_id) not in self._naming:
            row = self.book.row(student_id)
            names = row is None or self.hidden_comments(row).hide(comment) != comment
            self._naming[comment, student_id] = names
        return self._naming[comment, student_id]


@dataclass(frozen=True)
class Visit:
    """One request with a valid link. All that a tab remembers is in its address."""

    site: Site
    marker: str
    hidden: bool
    tab: str
    question: str | None
    """None stands for submissions as a whole."""
    everyone: bool
    """Whether the tab goes through everyone, or only those who wait."""
    students: frozenset[str] | None = None
    """The only ones whom this marker may see, if they are kept to sections."""
    csrf_token: str = ""
    """For forms, where a cookie and not the address says who is asking."""
    course_page: str = ""
    """The way back to the rest of the site, if there is one."""

    @property
    def queues(self) -> Queues:
        return self.site.queues if self.students is None else self.site.queues_of(self.students)

    @classmethod
    def of(cls, site: Site, marker: str) -> "Visit":
        query = request.args
        hidden = query["names"] == "hidden" if "names" in query else site.hide_names
        tab = query.get("tab", "")[:16] or secrets.token_hex(4)
        return cls(site, marker, hidden, tab, query.get("question") or None, "all" in query)

    def link(self, page: str = "./", **query: object) -> str:
        if self.hidden or self.site.hide_names:
            query.setdefault("names", "hidden" if self.hidden else "shown")
        encoded = urlencode({key: value for key, value in query.items() if value})
        return f"{page}?{encoded}" if encoded else page

    def here(self, row: Row | None, page: str = "mark", **query: object) -> str:
        """Give an address within this tab's way through the class."""
        own = {"question": self.question, "all": self.everyone and 1, "tab": self.tab}
        return self.link(page, **own | {"student": row and alias(row.id)} | query)

    def student(self) -> tuple[Row, Report]:
        """Give the row and computed report of the student in the address."""
        row = self.queues.find(request.args.get("student", ""))
        computed = self.site.book.computed(row.id) if row else None
        if row is None or computed is None:
            abort(404, "This student is no longer in the results folder, or has another id now.")
        return row, computed

    def who(self, row: Row) -> str:
        return f"Student {alias(row.id)[:6]}" if self.hidden else row.name or row.id

    def error_text(self, message: str) -> str:
        return without_students_files(message) if self.hidden else message

    def render(self, template: str, **values: Any) -> str:
        book = self.site.book
        first = next(iter(book.table.rows.values()), None)
        page = request.path.rpartition("/")[2] or "./"
        query = {key: request.args.get(key) for key in ("question", "all", "student", "tab")}
        if query["student"]:
            query["tab"] = self.tab
        saved = decisions_of(book, request.args.get("saved", -1, int))
        saved = [each for each in saved if self.students is None or each.student in self.students]
        return self.site.templates.get_template(template).render(
            title=first.title if first else book.assignment,
            visit=self,
            hidden=self.hidden,
            who=self.who,
            link=self.link,
            alias=alias,
            other_names=self.link(page, **query, names="shown" if self.hidden else "hidden"),
            saved=saved,
            saved_for=book.row(saved[0].student) if saved else None,
            saved_on=request.args.get("on") or None,
            undo=self._undo_form(saved),
            trouble=self.error_text(book.trouble),
            items=book.ledger.items,
            nonce=self.site.nonce,
            **values,
        )

    def _undo_form(self, saved: Sequence[Decision]) -> dict[str, str]:
        """Give the fields that take a save back from the page after it. Empty if none can."""
        book = self.site.book
        row = book.row(saved[0].student) if saved and not saved[0].step else None
        if not (row and (computed := book.computed(row.id))):
            return {}
        mates = [each.id for each in self.queues.mates(row)]
        if not {each.student for each in saved} <= {row.id, *mates}:
            return {}
        # As of that save, so that a later decision of anyone's is not taken back in its place.
        fields = {"undo": "1", "version": version(book, computed, mates, saved[0].save)}
        return fields | {"action": "withdraw"} | ({"group": "1"} if saved[0].shared else {})


@functools.cache
def _templates() -> Environment:
    loaders = [PackageLoader("grader.web.marking"), PackageLoader("grader.render")]
    own = templates().overlay(loader=ChoiceLoader(loaders))
    own.filters = {**own.filters, "signed": _signed}
    return own


def _signed(points: float) -> str:
    return f"{'+' if points > 0 else ''}{number(points)}"
