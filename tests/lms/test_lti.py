import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

pytest.importorskip("pylti1p3")

from grader.lms.lti.connection import LmsError, checked_url
from grader.lms.lti.members import role_of
from grader.lms.lti.scores import Shown
from grader.model.lti import Delivery

ROLE = "http://purl.imsglobal.org/vocab/lis/v2/"


@pytest.mark.parametrize(
    ("roles", "role"),
    [
        (["membership#Learner", "institution/person#Instructor"], "student"),
        (["membership#Instructor", "institution/person#Student"], "instructor"),
        (["membership#Instructor", "membership/Instructor#TeachingAssistant"], "marker"),
        (["membership#Instructor", "membership/instructor#TeachingAssistant"], "marker"),
        (["membership/Learner#Instructor"], "student"),
        (["membership#Mentor"], None),
        (["membership#ContentDeveloper"], None),
        (["institution/person#Instructor", "system/person#Administrator"], None),
        ([], None),
    ],
)
def test_only_a_role_in_the_course_counts(roles, role):
    assert role_of(ROLE + each for each in roles) == role


def test_short_roles_are_understood_and_foreign_ones_are_not():
    assert (role_of(["Learner"]), role_of(["Instructor"])) == ("student", "instructor")
    assert role_of(["https://lms.example.edu/roles#Instructor"]) is None


@pytest.mark.parametrize(
    "url",
    [
        "http://lms.example.edu/keys",
        "javascript:1",
        "https://",
        "https://[",
        "https://localhost/",
        "",
    ],
)
def test_a_public_site_talks_only_over_https_and_not_to_itself(url):
    with pytest.raises(LmsError):
        checked_url(url, "https://grader.example.edu")


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.integers(0, 5000), st.integers(2, 1000), st.integers(1, 100))
def test_our_mark_is_known_again_in_a_column_of_any_size(hundredths, column, change):
    share = hundredths / 5000
    later = Delivery(column=1, subject="a", score=60, out_of=50, last_sent=share)
    as_stored = round(share * column, 2)
    assert Shown(as_stored, column).may_be_replaced_by(later)
    assert not Shown(as_stored - 0.01 - change / 100, column).may_be_replaced_by(later)
    assert not Shown(None, column).may_be_replaced_by(later)
