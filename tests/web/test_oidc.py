"""Sign-in against oidc-provider-mock, on loopback."""

from operator import attrgetter

import pytest
import requests
from authlib.oauth2.rfc6749 import OAuth2Request
from lti_platform import reuse_keys
from oidc_provider_mock import User, run_server_in_thread
from oidc_provider_mock._app import OpenIDCode
from served_course import running_site, soup, text_of

from grader.service.people import set_active

pytestmark = pytest.mark.slow

ACCOUNTS = {
    "ada": {"email": "Ada@Example.edu", "email_verified": True},
    "unverified": {"email": "bo@example.edu", "email_verified": False},
    "silent": {"email": "bo@example.edu"},
    "stranger": {"email": "zed@example.edu", "email_verified": True, "name": "Bo Synthetic"},
    "shut out": {"email": "cy@example.edu", "email_verified": True},
    "shared": {"email": "di@example.edu", "email_verified": True},
}


def mend_the_provider(patch):
    """oidc-provider-mock 0.3.4 uses four names that Authlib 1.10's servers no longer have."""
    for name in ("redirect_uri", "data"):
        patch.setattr(OAuth2Request, name, property(attrgetter(f"payload.{name}")), raising=False)
    claims, key = (
        lambda self, client: {"iss": self.get_jwt_config(None)["iss"]},
        lambda self, client: self.get_jwt_config(None)["key"],
    )
    patch.setattr(OpenIDCode, "get_client_claims", claims)
    patch.setattr(OpenIDCode, "resolve_client_private_key", key)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    users = [User(sub=name, claims=claims) for name, claims in ACCOUNTS.items()]
    with (
        pytest.MonkeyPatch.context() as patch,
        run_server_in_thread(require_nonce=True, user_claims=users) as provider,
        running_site(tmp_path_factory.mktemp("course"), is_open=False) as site,
    ):
        reuse_keys(patch)
        patch.setenv("AUTHLIB_INSECURE_TRANSPORT", "1")  # For the provider.
        mend_the_provider(patch)
        site.issuer, ines = f"http://localhost:{provider.server_port}", site.visitor("Ines")
        assert not soup(requests.get(site.service.address)).select("#sign-in")
        ines.post("/staff/lms/single-sign-on", issuer=site.issuer, client_id="a", secret="hush")
        ines.post("/staff/people", name="Di", role="instructor", email="di@example.edu")
        set_active(site.service.store, site.person("cy"), False, "Ines")
        yield site


def come_back(site, browser, **choice):
    """Press the button, answer the provider, and give the address that it sends us back to."""
    button = soup(browser.get(site.service.address)).select_one("#sign-in")
    form = browser.get(site.service.address + button["href"], allow_redirects=False)
    assert "code_challenge=" in form.headers["Location"]
    return browser.post(form.headers["Location"], choice, allow_redirects=False).headers["Location"]


def test_a_verified_address_signs_its_owner_in_and_leads_to_their_link(site):
    browser, thief = requests.Session(), requests.Session()
    address = come_back(site, browser, sub="ada")
    assert thief.get(address).status_code == 403
    assert text_of(browser.get(address), "#me") == "Ada Synthetic"
    link = soup(browser.get(f"{site.service.address}/me")).select_one("#link")["value"]
    assert link.endswith(site.person("ada").link)
    assert browser.get(address).status_code == 403


@pytest.mark.parametrize(
    ("choice", "words"),
    [
        ({"sub": "unverified"}, "no verified"),
        ({"sub": "silent"}, "no verified"),
        ({"sub": "stranger"}, "Nobody in this course"),
        ({"sub": "shut out"}, "Nobody in this course"),
        ({"sub": "shared"}, "Several people"),
        ({"action": "deny"}, "access_denied"),
    ],
)
def test_nobody_else_gets_in(site, choice, words):
    browser = requests.Session()
    response = browser.get(come_back(site, browser, **choice))
    assert (response.status_code, words in text_of(response)) == (403, True)
    assert browser.get(f"{site.service.address}/me").status_code == 401


def test_a_wrong_issuer_changes_nothing_and_the_secret_is_never_shown(site):
    ines = site.visitor("Ines")
    for issuer, status in ((f"{site.issuer}/wrong", 502), ("accounts.example", 422)):
        response = ines.post("/staff/lms/single-sign-on", issuer=issuer, client_id="a", secret="b")
        assert response.status_code == status
    page = ines.get("/staff/lms")
    assert f"with {site.issuer} ." in text_of(page, "#provider")
    assert "hush" not in page.text + ines.get("/staff/history").text
