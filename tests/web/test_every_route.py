"""Every route of the site, as every role. A new route fails here until it is in the table."""

import pytest
import requests
from served_course import running_site, text_of
from tiny_course import answer

from grader.model.lti import GradeColumn, LmsCourse, Platform
from grader.model.site import Publishing
from grader.store.site import lti
from grader.web.app import create_app
from grader.web.marking.queues import alias

pytestmark = pytest.mark.slow

# Ada (section A) has handed in, and the routes are tried on her work. Bo is in section B.
# Ines is the instructor, Mo a marker, and Sam a marker of section A. None is a stranger.
STUDENTS, OWNER, LEAD = {"ada", "bo"}, {"ada"}, {"Ines"}
WHOLE_CLASS = LEAD | {"Mo"}
STAFF = WHOLE_CLASS | {"Sam"}
SIGNED_IN = STUDENTS | STAFF
ANYONE = SIGNED_IN | {None}

WHO_MAY = {
    "link.enter": ANYONE,
    "link.front": SIGNED_IN,
    "link.own_link": SIGNED_IN,
    "link.replace_own_link": SIGNED_IN,
    "link.sign_out": SIGNED_IN,
    "student.home": STUDENTS,
    "student.assignment": STUDENTS,
    "student.starter": SIGNED_IN,
    "student.hand_in": STUDENTS,
    "student.receipt": OWNER,
    "student.ask_for_feedback": OWNER,
    "student.feedback_page": OWNER,
    "student.file": OWNER | LEAD,
    "student.mark": STUDENTS,
    "student.ask_for_regrade": STUDENTS,
    "api.hand_in": STUDENTS,
    "api.receipt": OWNER,
    "course.home": STAFF,
    "course.history": LEAD,
    **dict.fromkeys(
        [
            *("assignment.page", "assignment.set_opening", "assignment.set_budget"),
            *("assignment.publish", "assignment.apply_edit", "assignment.reply"),
            *("students.page", "students.student", "students.extend", "students.excuse"),
            *("people.page", "people.add_staff", "people.person"),
            *("people.new_link", "people.set_access"),
        ],
        LEAD,
    ),
    "lti.keys": ANYONE,
    # Without the word of an LMS or a provider. test_lti.py and test_oidc.py bring that.
    **dict.fromkeys(["lti.login", "lti.launch", "lti.register"], frozenset()),
    **dict.fromkeys(["oidc.login", "oidc.callback"], frozenset()),
    **dict.fromkeys(
        [
            *("lms.page", "lms.add_platform", "lms.remove_platform", "lms.rotate_keys"),
            *("lms.link_course", "lms.read_course", "lms.remove_course", "lms.set_provider"),
            *("lms.column", "lms.try_again", "lms.remove_column"),
        ],
        LEAD,
    ),
    **dict.fromkeys(
        [f"marking.{each}" for each in ("home", "mark", "claim", "download", "feedback_page")],
        STAFF,
    ),
    **dict.fromkeys(
        [
            *("marking.rubric_page", "marking.change_rubric", "marking.groups_page"),
            *("marking.decide_group", "marking.audit_page", "marking.take_audit"),
            "marking.class_file",
        ],
        WHOLE_CLASS,
    ),
}
REFUSED = (401, 403, 404)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with running_site(tmp_path_factory.mktemp("course")) as running:
        ada = running.visitor("ada")
        running.receipt = ada.hand_in(answer({1: "centred = values"}))["receipt"]
        running.visitor("bo").hand_in(answer())
        running.settle()
        running.service.change(Publishing(True), "Ines", "tiny")
        ada.post("/assignments/tiny/regrade-requests", question="q2", text="Please look.")
        yield running


def new_lms_records(site):
    """Store an LMS that has no address, since some routes remove what they are given."""
    nowhere = dict.fromkeys(("issuer", "client_id", "login_url", "token_url", "keys_url"), "")
    with site.service.store.writing() as connection:
        platform = lti.save(connection, Platform(**nowhere | {"issuer": "synthetic"}))
        texts = dict.fromkeys(("deployment", "context", "title", "asked_by"), "1")
        course = lti.save(connection, LmsCourse(platform=platform.key, **texts))
        column = lti.save(connection, GradeColumn(course=course.key, url="", assignment="tiny"))
    return {"platforms": platform, "courses": course, "columns": column}


def requests_of(site):
    """Give each route's endpoint, method and an address at which it finds something."""
    url_map = create_app(site.service).url_map
    for rule in url_map.iter_rules():
        parts = {
            "name": "tiny",
            "receipt": site.receipt,
            "secret": site.person("cy").link,
            "key": 1 if rule.endpoint == "assignment.reply" else site.person("di").key,
            "file": "ada.html" if rule.endpoint == "marking.feedback_page" else "grades.csv",
        }
        parts = {name: parts.get(name, "1") for name in rule.arguments}
        if rule.endpoint.startswith("marking."):
            parts |= {"student": alias("ada"), "question": "q1"}
        if rule.endpoint.startswith("lms.") and "key" in parts:
            parts["key"] = new_lms_records(site)[rule.rule.split("/")[3]].key
        for method in sorted(rule.methods - {"HEAD", "OPTIONS"}):
            yield rule.endpoint, method, url_map.bind("").build(rule.endpoint, parts, method)


def send(site, visitor, method, path, token=True):
    if visitor is None:
        return requests.request(method, site.service.address + path, allow_redirects=False)
    headers = {"Authorization": f"Bearer {visitor.secret}"} if "/api/" in path else {}
    data = {"csrf_token": visitor.token} if method == "POST" and token else None
    return visitor.session.request(
        method, site.service.address + path, data=data, headers=headers, allow_redirects=False
    )


def test_the_table_has_every_route(site):
    assert {endpoint for endpoint, _, _ in requests_of(site)} == WHO_MAY.keys()


@pytest.mark.parametrize("who", sorted(ANYONE, key=str))
def test_each_route_lets_in_just_those_whom_it_is_for(site, who):
    wrong, visitor = [], who and site.visitor(who)
    for endpoint, method, path in requests_of(site):
        status = send(site, visitor, method, path).status_code
        is_forged = who is None and method == "POST" and status == 400
        if status >= 500 or (status not in REFUSED) != (who in WHO_MAY[endpoint]):
            wrong += [] if is_forged and who in WHO_MAY[endpoint] else [(endpoint, method, status)]
        if who and endpoint.startswith("link.") and method == "POST":
            visitor = site.visitor(who)
    assert wrong == []


def test_no_form_is_taken_without_its_token(site):
    before = len(site.service.store.changes())
    for who in ("ada", "Ines"):
        visitor = site.visitor(who)
        for endpoint, method, path in requests_of(site):
            if method == "POST" and who in WHO_MAY[endpoint] and not endpoint.startswith("api."):
                response = send(site, visitor, method, path, token=False)
                assert "This form is out of date" in text_of(response), endpoint
    assert len(site.service.store.changes()) == before


def test_a_cookie_does_not_open_the_addresses_for_programs(site):
    ada = site.visitor("ada")
    assert ada.get(f"/api/receipts/{site.receipt}").status_code == 401
    assert ada.post("/api/assignments/tiny/hand-ins?file=tiny.ipynb").status_code == 401


def test_a_marker_of_a_section_reaches_nobody_else(site):
    sam, bo = site.visitor("Sam"), f"student={alias('bo')}"
    assert "Ada Synthetic" in sam.get("/marking/tiny/").text
    assert "Bo Synthetic" not in sam.get("/marking/tiny/").text
    for path in (f"mark?{bo}", f"download?{bo}", "results/feedback/bo.html"):
        assert sam.get(f"/marking/tiny/{path}").status_code == 404
        assert site.visitor("Mo").get(f"/marking/tiny/{path}").status_code == 200
    assert sam.post(f"/marking/tiny/mark?{bo}&question=q1", action="mark").status_code == 404
    onward = f"/marking/tiny/mark?student={alias('ada')}&question=q1&all=1&move="
    assert not any(alias("bo") in sam.get(onward + way).url for way in ("on", "back"))


def test_an_upload_is_never_sent_as_a_page(site):
    cy = site.visitor("cy")
    page = b'{"cells": [], "nbformat": 4, "x": "<script>alert(1)</script>"}'
    receipt = cy.hand_in(page, "<img src=x>%0d%0aX: y.html.ipynb")["receipt"]
    response = cy.get(f"/receipts/{receipt}/file")
    assert response.content == page
    assert response.headers["Content-Type"] == "application/octet-stream"
    assert response.headers["Content-Disposition"].startswith("attachment")
    assert "script-src 'none'" in response.headers["Content-Security-Policy"]
    assert "<img src=x>" not in cy.get(f"/receipts/{receipt}").text


def test_size_and_rate_are_limited_and_nothing_is_stored(site):
    cy, path = site.visitor("cy"), "assignments/tiny/hand-ins?file=tiny.ipynb"
    assert cy.post("/assignments/tiny/regrade-requests", text="x" * 300_000).status_code == 413
    chunks = iter([b"{}"] + [b" " * 1_000_000] * 50)
    assert cy.api(path, chunks).status_code == 413
    statuses = [cy.api(path, b"").status_code for _ in range(31)]
    assert set(statuses) == {422, 429}
    assert "Attempt 2" not in cy.get("/assignments/tiny").text


def test_another_hosts_name_is_refused(site):
    assert requests.get(site.service.address, headers={"Host": "other.example"}).status_code == 400
