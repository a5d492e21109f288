from contextlib import closing, nullcontext
from types import SimpleNamespace

import pytest
from databases import SERVER, empty_postgresql
from lti_platform import LEARNER, Platform, User, reuse_keys

from grader.lms.lti.registration import SCOPES
from grader.model import lti as records
from grader.service.lms import Lms
from grader.store.site import lti, people
from grader.store.site.database import SiteStore


class Linked:
    """A site's store with a linked course. Its published marks are those in `marks`, by id."""

    def __init__(self, store, lms):
        self.store, self.lms, self.marks, self.history = store, lms, {}, []
        self.address, self.workshop = "http://127.0.0.1", SimpleNamespace(tell=pytest.fail)
        self.desks = {"tiny": SimpleNamespace(is_published=True, graded_at=0, has_results=False)}
        self.link = Lms(self)
        lms.tool_keys = self.link.keys().published()
        lms.links = [{"lineItem": {"scoreMaximum": 30, "resourceId": "tiny"}}]
        lms.users = {own: User(own.title(), LEARNER, sis=own) for own in ("ada", "bo", "cy")}
        self.link.add_platform(records.Platform(**lms.details), "Ines")
        course = records.LmsCourse(
            **dict.fromkeys(("deployment", "context", "title", "asked_by"), "1"),
            platform=self.link.platforms()[0].key,
            is_approved=True,
            members_url=f"{lms.origin}/members",
            columns_url=f"{lms.origin}/columns",
            scopes=SCOPES[:3],
        )
        self.course = self.save(course)

    def published_marks(self, name):
        return [(self.people()[own], mark) for own, mark in self.marks.items()]

    def people(self):
        with self.store.reading() as connection:
            return {each.student.id: each for each in people.everyone(connection)}

    def stored(self, kind):
        with self.store.reading() as connection:
            return lti.find(connection, kind)

    def save(self, record):
        with self.store.writing() as connection:
            return lti.save(connection, record)


@pytest.fixture
def linked(tmp_path, monkeypatch):
    reuse_keys(monkeypatch)
    with (
        empty_postgresql() if SERVER else nullcontext(tmp_path / "site.sqlite") as where,
        closing(SiteStore(where)) as store,
        closing(Platform("")) as lms,
    ):
        yield Linked(store, lms)
