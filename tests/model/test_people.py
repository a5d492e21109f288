import pytest

from grader.model.people import Listed, people_of, under_new_ids
from grader.model.submission import Student

LTI = "https://lms.example.edu 7f3"
ON_THE_SITE = Student(
    "ada@example.edu",
    "Ada Byron",
    {"lti": LTI, "sis": "S1", "email": "ada@example.edu", "login": "abyron"},
)


def moved(earlier, arriving):
    return under_new_ids(*([Listed(each, True) for each in rows] for rows in (earlier, arriving)))


@pytest.mark.parametrize(
    "downloaded",
    [
        Student("Ada Byron_31", "Ada Byron", {"moodle": "31", "email": "ADA@example.edu"}),
        Student("kingada_9", "King, Ada", {"canvas": "9", "sis": "S1", "email": "new@example.edu"}),
        Student("abyron", ids={"login": "abyron"}),
        Student("abyron"),
        Student("S1", "Byron, Ada", {"id": "S1"}),
    ],
)
def test_a_download_joins_the_row_of_work_that_came_through_the_site(downloaded):
    other = Student("bo", "Bo", {"email": "bo@example.edu"})
    assert moved([ON_THE_SITE, other], [downloaded]) == {ON_THE_SITE.id: downloaded.id}
    assert moved([downloaded, other], [ON_THE_SITE]) == {downloaded.id: ON_THE_SITE.id}


@pytest.mark.parametrize(
    "arriving",
    [
        [Student("Ada Byron_31", "Ada Byron", {"moodle": "31"})],
        [Student("twin", "Ada Byron", {"sis": "S2", "email": "ada@example.edu"})],
        [Student(own, ids={"email": "ada@example.edu"}) for own in ("one", "other")],
        [ON_THE_SITE, Student("abyron")],
    ],
    ids=["a name alone", "a surer id differs", "two fit", "the old id comes too"],
)
def test_no_row_moves_on_a_doubt(arriving):
    assert moved([ON_THE_SITE], arriving) == {}


def test_two_sections_that_both_count_from_one_stay_apart():
    assert moved([Student("ada", "Ada", {"id": "1"})], [Student("bo", "Bo", {"id": "1"})]) == {}


def test_a_row_never_moves_onto_another_that_is_there():
    assert moved([ON_THE_SITE, Student("abyron")], [Student("abyron")]) == {}


def test_what_an_lms_calls_a_student_outlasts_their_address():
    later = Student("king", ids={"lti": LTI, "email": "king@example.edu"})
    heir = Student("heir", ids={"lti": f"{LTI}0", "email": "ada@example.edu"})
    assert people_of({"one": [ON_THE_SITE], "two": [later, heir]}) == [
        {"one": ON_THE_SITE, "two": later},
        {"two": heir},
    ]
