"""Markers' comments while names are hidden. All names are synthetic."""

import re

import pytest
from bs4 import BeautifulSoup
from msgspec.structs import replace
from reviewer import Reviewer, fields_of, text_of
from synthetic_reports import report, store

from grader.model.submission import Student
from grader.results.folder import Results
from grader.web.marking.site import Site

ZOE = Student("zb7", "Zoe Brown", {"canvas": "73195", "email": "zbrown@example.edu"}, "Owls")
COMMENT = "Well put, zoe. Is 73195 or zb7 yours, Ms Brown? Tell Ivo."
NAMES = re.compile(r"(?i)\b(zoe|brown|73195|zb7|ivo)\b")


@pytest.fixture
def ben(tmp_path):
    """A marker with names hidden, after a colleague has commented on Zoe's work."""
    students = ZOE, Student("ik2", "Ivo Kern", group="Owls"), Student("other", "Una Lind")
    store(tmp_path, *(replace(report(written="Variance."), student=each) for each in students))
    ann = Reviewer(tmp_path, site=Site.of_folder(tmp_path, hide_names=True))
    ann.decide("other", "essay", "mark", score="2", comment="Clear.")
    ann.decide("zb7", "essay", "mark", score="1", comment=COMMENT)
    ann.decide("zb7", None, "accept", comment=COMMENT)
    return ann.colleague()


def comments(folder):
    (zoes,) = (each for each in Results(folder).reports() if each.student == ZOE)
    return zoes.questions[-1].ruling.comment, zoes.comment


@pytest.mark.parametrize("question", ["essay", None])
def test_no_page_shows_a_name_from_a_comment(ben, question):
    page = ben.get("mark", "zb7", question=question)
    assert "Well put" in text_of(page, "#history") and not NAMES.findall(page.text)
    assert COMMENT in text_of(ben.get("mark", "zb7", question=question, names="shown"), "#history")


def test_a_comment_that_names_its_student_is_not_offered_for_others(ben):
    page = ben.get("mark", "other", question="essay")
    assert text_of(page, "#earlier option:not(:first-child)") == "Clear."
    assert not NAMES.findall(page.text)


def test_a_newer_decision_is_shown_without_names(ben):
    send = ben.open("zb7", "essay")
    Reviewer(None, site=ben.site).decide("zb7", "essay", "mark", score="0", comment="No, Zoe.")
    page = send("mark", score="2")
    assert "No, [hidden" in text_of(page, ".theirs") and not NAMES.findall(page.text)


def test_the_student_reads_the_names_after_another_marker_saves_or_edits(ben, tmp_path):
    ben.decide("zb7", "essay", "mark", score="2")
    ben.decide("zb7", None, "accept")
    assert comments(tmp_path) == (COMMENT, COMMENT)
    page = BeautifulSoup(ben.get("mark", "zb7", question="essay").text, "html.parser")
    (shown,) = fields_of(page.select_one("#decision"))["comment"]
    ben.decide("zb7", "essay", "mark", comment=shown.partition("yours, ")[2] + " Thanks.")
    assert comments(tmp_path)[0] == "Ms Brown? Tell Ivo. Thanks."
