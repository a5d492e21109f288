"""Launches from a synthetic LMS, as a browser would carry them."""

import time
from urllib.parse import parse_qs, urlsplit

import jwt
import pytest
import requests
from loopback import reply_with
from lti_platform import (
    ASSISTANT,
    CLAIM,
    INSTRUCTOR,
    LEARNER,
    ROLE,
    Platform,
    User,
    key_pair,
    reuse_keys,
)
from served_course import running_site, soup, text_of

from grader.lms.lti import launch
from grader.model.lti import LmsCourse
from grader.service import outbox
from grader.service.people import set_active
from grader.store.site import lti, people
from grader.web.app import create_app

pytestmark = pytest.mark.slow


class Browser:
    def __init__(self, lms):
        self.lms, self.session = lms, requests.Session()
        self.session.trust_env = False

    def message(self, subject, link=0):
        """Go as far as the form that the LMS posts."""
        page = soup(self.session.get(self.lms.login_address(subject, link)))
        return {each["name"]: each["value"] for each in page.select("input")}

    def post(self, message):
        return self.session.post(f"{self.lms.tool}/lti/launch", message, allow_redirects=False)

    def launch(self, subject, link=0):
        return self.post(self.message(subject, link))

    def who(self):
        return text_of(self.session.get(f"{self.lms.tool}/me"), "#me")


def stored(site, kind):
    with site.service.store.reading() as connection:
        return lti.find(connection, kind)


@pytest.fixture(scope="module")
def linked(tmp_path_factory):
    """A closed assignment keeps the engines cold, and the outbox waits to be asked."""
    with pytest.MonkeyPatch.context() as patch:
        reuse_keys(patch)
        patch.setattr(outbox, "TICK_SECONDS", 1000)
        patch.setattr(launch, "KEYS_ASKED_EVERY_SECONDS", 0)
        with running_site(tmp_path_factory.mktemp("course"), is_open=False) as site:
            lms, ines = Platform(site.service.address), site.visitor("Ines")
            lms.users = {
                "t": User("Tess Synthetic", INSTRUCTOR, "tess@example.edu"),
                "a": User(
                    "Ada Synthetic", LEARNER, "ADA@example.edu", "S1", {"$Canvas.user.id": 9}
                ),
            }
            ines.post("/staff/lms/platforms", **lms.details).raise_for_status()
            Browser(lms).launch("t", "choose")
            ines.post(f"/staff/lms/courses/{stored(site, LmsCourse)[0].key}").raise_for_status()
            form = soup(Browser(lms).launch("t", "choose")).form
            requests.post(form["action"], {"JWT": form.input["value"]}).raise_for_status()
            yield site, lms
            lms.close()


@pytest.fixture
def site(linked):
    return linked[0]


@pytest.fixture
def lms(linked):
    lms, before = linked[1], vars(linked[1]).copy()
    lms.users, lms.unlisted = dict(lms.users), set()
    yield lms
    vars(lms).update(before)


@pytest.fixture
def browser(lms):
    return Browser(lms)


def refusal(browser, response):
    assert response.status_code == 403
    assert browser.who() == ""
    return text_of(response, "#said")


def resigned(message, key=0, algorithm="RS256", kid=None, **changed):
    claims = jwt.decode(message["id_token"], options={"verify_signature": False}) | changed
    claims = {name: each for name, each in claims.items() if each is not None}
    header = {"kid": kid or jwt.get_unverified_header(message["id_token"])["kid"]}
    secret = key_pair(key)[1] if isinstance(key, int) else key
    return message | {"id_token": jwt.encode(claims, secret, algorithm, header)}


def test_choosing_makes_a_link_with_a_column_and_signs_nobody_in(lms, browser):
    (link,) = lms.links
    assert (link["title"], link["custom"]["assignment"]) == ("Tiny", "tiny")
    assert link["lineItem"] == {"scoreMaximum": 5, "label": "Tiny", "resourceId": "tiny"}
    page = browser.launch("t", "choose")
    claims = jwt.decode(soup(page).input["value"], options={"verify_signature": False})
    assert claims["https://purl.imsglobal.org/spec/lti-dl/claim/data"] == {"for": "the LMS"}
    assert "frame-ancestors" not in page.headers["Content-Security-Policy"]
    assert browser.who() == ""
    assert "Only an instructor" in refusal(browser, browser.launch("a", "choose"))


def test_an_invited_student_is_the_same_student_by_lti(site, lms, browser):
    invited = site.person("ada")
    assert browser.launch("a").headers["Location"] == "/assignments/tiny"
    known = site.person("ada")
    assert known.key == invited.key
    assert known.student.ids == {
        "id": "ada",
        "email": "ADA@example.edu",
        "canvas": "9",
        "sis": "S1",
        "lti": f"{lms.origin} a",
    }
    assert soup(browser.session.get(f"{lms.tool}/me")).input["value"].endswith(invited.link)


@pytest.mark.parametrize(
    ("changed", "words"),
    [
        ({"exp": 1000, "iat": 900}, "expired"),
        ({"exp": None}, '"exp"'),
        ({"iat": 2**32}, "not yet valid"),
        ({"algorithm": "none", "key": None}, "alg"),
        ({"algorithm": "HS256", "key": "a guess" * 10}, "alg"),
        ({"key": 1}, "Signature verification failed"),
        ({"key": 1, "kid": "unknown"}, "not signed with any key"),
        ({"iss": "https://other.example"}, "issuer"),
        ({"aud": "client-2", "azp": "client-2"}, "Audience"),
        ({"aud": ["client-1", "client-2"], "azp": "client-2"}, "another tool"),
        ({"aud": ["client-1", "client-2"], "azp": None}, "another tool"),
        ({"nonce": "of another login"}, "another sign-in"),
        ({f"{CLAIM}deployment_id": "deployment-2"}, "not linked"),
        ({f"{CLAIM}context": {"id": "course-2"}}, "not linked"),
        ({f"{CLAIM}context": None}, "inside a course"),
        ({f"{CLAIM}version": "1.1"}, "incomplete"),
        ({f"{CLAIM}roles": "Learner"}, "incomplete"),
        ({f"{CLAIM}roles": [f"{ROLE}membership#Mentor"]}, "student or a teacher"),
        ({f"{CLAIM}message_type": "LtiSubmissionReviewRequest"}, "does not do"),
        ({"sub": None}, "incomplete"),
    ],
)
def test_a_wrong_launch_is_refused(browser, changed, words):
    assert words in refusal(browser, browser.post(resigned(browser.message("a"), **changed)))


@pytest.mark.parametrize(
    "changed",
    [
        lambda: {"iat": int(time.time()) + 30},
        lambda: {"aud": ["client-2", "client-1"]},
        lambda: {"azp": None, "name": None, f"{CLAIM}custom": []},
    ],
    ids=["a fast clock", "second of two audiences", "only what is required"],
)
def test_an_unusual_launch_gets_in(browser, changed):
    browser.post(resigned(browser.message("a"), **changed()))
    assert browser.who() == "Ada Synthetic"


def test_a_launch_works_once_and_only_in_the_browser_that_began_it(site, lms, browser):
    message = browser.message("a")
    thief, replayer = Browser(lms), Browser(lms)
    replayer.session.cookies = browser.session.cookies.copy()
    assert "did not begin in this browser" in refusal(thief, thief.post(message))
    assert browser.post(message).status_code == 303
    assert "used already" in refusal(replayer, replayer.post(message))

    choosing = thief.message("t", "choose")
    assert thief.post(choosing).status_code == 200
    after_a_restart = create_app(site.service).test_client().post("/lti/launch", data=choosing)
    assert "used already" in after_a_restart.text


def test_a_login_lasts_some_minutes_and_cannot_be_made_up(browser, monkeypatch):
    message = browser.message("a")
    assert "did not begin here" in refusal(browser, browser.post(message | {"state": "mine"}))
    monkeypatch.setattr("itsdangerous.TimestampSigner.get_timestamp", lambda _: time.time() + 700)
    assert "expired" in refusal(browser, browser.post(message))


def test_an_lms_that_is_not_registered_is_refused(lms, browser):
    lms.client_id = "client-2"
    response = browser.session.get(lms.login_address("a", 0))
    assert "not registered" in refusal(browser, response)


@pytest.mark.parametrize("other", ["context", "deployment"])
def test_a_teacher_of_another_course_can_only_ask(site, lms, browser, other):
    setattr(lms, other, "another")
    lms.users["x"] = User("Xan <i>Synthetic</i>", INSTRUCTOR)
    said = refusal(browser, browser.launch("x"))
    asking, ines = stored(site, LmsCourse)[-1], site.visitor("Ines")
    assert asking.code in said
    card = text_of(ines.get("/staff/lms"), ".asking")
    assert all(each in card for each in (asking.code, "<i>Synthetic</i>", "<b>learning</b>"))
    assert "Xan" not in ines.get("/staff/people").text

    ines.post(f"/staff/lms/courses/{asking.key}")
    assert Browser(lms).launch("x").status_code == 303
    ines.post(f"/staff/lms/courses/{asking.key}/removal")
    assert "not linked" in refusal(browser, browser.launch("x"))
    with site.service.store.writing() as connection:
        connection.execute(people.people.delete().where(people.people.c.body.contains("Xan")))


def test_roles_lead_to_their_pages_and_one_who_is_shut_out_stays_out(site, lms, browser):
    lms.users["m"] = User("Ines", ASSISTANT, "max@example.edu")
    assert Browser(lms).launch("t").headers["Location"] == "/staff/assignments/tiny"
    assert browser.launch("m").headers["Location"] == "/"
    assert browser.session.get(f"{lms.tool}/staff/lms").status_code == 403
    set_active(site.service.store, site.person("max@example.edu"), False, "Ines")
    assert "shut out" in refusal(browser, browser.launch("m"))


def test_one_who_is_listed_as_a_student_does_not_launch_as_a_teacher(lms, browser):
    lms.users["n"] = User("Non-editing Synthetic", LEARNER)
    message = resigned(browser.message("n"), **{f"{CLAIM}roles": INSTRUCTOR})
    assert "lists you as a student" in refusal(browser, browser.post(message))


def test_keys_can_be_replaced_on_both_sides(site, lms, browser):
    def published():
        keys = requests.get(f"{lms.tool}/lti/jwks").json()["keys"]
        assert not any("d" in each for each in keys)
        return {"keys": keys}

    def signer():
        token = soup(browser.launch("t", "choose")).input["value"]
        return jwt.get_unverified_header(token)["kid"]

    old_message = browser.message("a")
    lms.key_number = 1
    assert Browser(lms).launch("a").status_code == 303
    assert "not signed with any key" in refusal(browser, browser.post(old_message))

    lms.tool_keys, before, ines = published(), signer(), site.visitor("Ines")
    ines.post("/staff/lms/keys")
    assert signer() != before
    assert before in [each["kid"] for each in published()["keys"]]
    read = f"/staff/lms/courses/{stored(site, LmsCourse)[0].key}/members"
    assert "up to date" in text_of(ines.post(read), ".strip")  # With the keys that it had cached.
    ines.post("/staff/lms/keys")
    assert "gave this site no token" in text_of(ines.post(read), ".strip")
    assert before not in [each["kid"] for each in published()["keys"]]


@pytest.mark.parametrize("reply", [reply_with(503), reply_with(200, "[]"), reply_with(200, "{}")])
def test_an_lms_without_keys_is_said_to_be_at_fault(lms, browser, reply):
    message = resigned(browser.message("a"), kid="new")
    lms.fault("GET", "/keys", reply)
    assert browser.post(message).status_code == 502


def test_a_framed_launch_moves_to_a_new_tab_and_choosing_does_not(lms, browser):
    options = {"headers": {"Sec-Fetch-Dest": "iframe"}, "allow_redirects": False}
    asked = lms.login_address("a", 0)
    button = soup(browser.session.get(asked, **options)).select_one("#open")
    assert parse_qs(urlsplit(button["href"]).query) == parse_qs(urlsplit(asked).query)
    assert browser.session.get(lms.login_address("t", "choose"), **options).status_code == 303


def test_over_https_the_cookie_comes_back_with_the_lms_s_form(site, lms, monkeypatch):
    asked = urlsplit(lms.login_address("a", 0))
    monkeypatch.setattr(site.service, "address", "https://grader.example.edu")
    cookie = create_app(site.service).test_client().get(f"/lti/login?{asked.query}")
    parts = cookie.headers["Set-Cookie"].split("; ")
    assert parts[0].startswith("__Host-")
    assert {"Secure", "HttpOnly", "SameSite=None", "Path=/"} <= set(parts)


def test_an_lms_registers_itself_once_with_the_instructor_s_address(site, lms, browser):
    lms.client_id = "client-3"
    address = soup(site.visitor("Ines").get("/staff/lms")).select_one("#setup input")["value"]
    asked = {"openid_configuration": f"{lms.origin}/configuration"}
    assert requests.get(f"{address}0", asked).status_code == 403
    assert not lms.seen("GET", "/configuration")
    assert "answered 401" in requests.get(address, asked | {"registration_token": "no"}).text

    asked["registration_token"] = "for-one-tool"
    assert "org.imsglobal.lti.close" in requests.get(address, asked).text
    assert lms.registered["initiate_login_uri"] == f"{lms.tool}/lti/login"
    assert lms.registered["redirect_uris"] == [f"{lms.tool}/lti/launch"]
    assert lms.registered["jwks_uri"] == f"{lms.tool}/lti/jwks"
    assert requests.get(address, asked).status_code == 403
    assert "is not linked to this site yet" in refusal(browser, browser.launch("t"))


def test_a_mistyped_registration_changes_nothing(site, lms):
    ines = site.visitor("Ines")
    for details in (lms.details, lms.details | {"client_id": "new", "keys_url": "lms.example"}):
        assert ines.post("/staff/lms/platforms", **details).status_code == 422
