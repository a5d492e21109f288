"""Sign in with OpenID Connect. It adds nobody: a verified address must be that of one person."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import msgspec
import requests
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.flask_client import OAuth
from flask import Blueprint, abort, current_app, redirect, url_for
from flask.typing import ResponseReturnValue
from joserfc.errors import JoseError

from grader.lms.lti.connection import TIMEOUTS, checked_url
from grader.model.site import Noted
from grader.service.service import Service
from grader.store.site import people
from grader.web.access import anyone, service, sign_in

routes = Blueprint("oidc", __name__, url_prefix="/oidc")

_STORED = "oidc provider"


class Provider(msgspec.Struct, frozen=True):
    issuer: str
    client_id: str
    secret: str


class SingleSignOn:
    """The site's provider, if it has one."""

    def __init__(self, site: Service) -> None:
        self._site = site
        self._client: Any = None
        self.provider = msgspec.json.decode(
            site.store.value(_STORED) or "null", type=Provider | None
        )

    @property
    def redirect_address(self) -> str:
        return f"{self._site.address}/oidc/callback"

    def client(self) -> Any:
        if self.provider is None:
            abort(404, "This site has no single sign-on. Open your personal link.")
        self._client = self._client or self._client_for(self.provider)
        return self._client

    def use(self, provider: Provider | None, by: str) -> None:
        """Store a provider once it has answered, or none."""
        client = provider and self._client_for(provider)
        self._site.store.set_value(_STORED, msgspec.json.encode(provider).decode())
        self.provider, self._client = provider, client
        words = (
            f"Let people sign in with {provider.issuer}." if provider else "Ended single sign-on."
        )
        self._site.store.note(Noted(words), by)

    def _client_for(self, provider: Provider) -> Any:
        issuer = checked_url(provider.issuer, self._site.address).rstrip("/")
        client = OAuth(current_app).register(
            "provider",
            client_id=provider.client_id,
            client_secret=provider.secret,
            server_metadata_url=f"{issuer}/.well-known/openid-configuration",
            client_kwargs={
                "scope": "openid email",
                "code_challenge_method": "S256",
                "default_timeout": TIMEOUTS,
            },
        )
        with _explained():
            offer = client.load_server_metadata()
        if str(offer.get("issuer")).rstrip("/") != issuer:
            abort(502, f"The provider says that its issuer is {offer.get('issuer')}, not {issuer}.")
        for name in ("authorization_endpoint", "token_endpoint", "jwks_uri"):
            checked_url(str(offer.get(name)), self._site.address)
        return client


def single_sign_on() -> SingleSignOn:
    found: SingleSignOn = current_app.extensions["oidc"]
    return found


@routes.get("/login")
@anyone
def login() -> ResponseReturnValue:
    own = single_sign_on()
    reply: ResponseReturnValue = own.client().authorize_redirect(own.redirect_address)
    return reply


@routes.get("/callback")
@anyone
def callback() -> ResponseReturnValue:
    client = single_sign_on().client()
    with _explained():
        token = client.authorize_access_token()
        said = token.get("userinfo") or abort(403, "The provider did not say who you are.")
        if "email" not in said and "userinfo_endpoint" in client.server_metadata:
            more = client.userinfo(token=token)
            said = more if more.get("sub") == said["sub"] else said
    address = str(said.get("email") or "")
    if not address or said.get("email_verified") not in (True, "true"):
        abort(403, "The provider gave no verified email address for you. Open your personal link.")
    with service().store.reading() as connection:
        everyone = [each for each in people.everyone(connection) if each.active]
    # `casefold` alone would make one address of two that differ in ß and ss.
    found = [e for e in everyone if e.student.ids.get("email", "").lower() == address.lower()]
    if len(found) != 1:
        how_many = "Several people in this course have" if found else "Nobody in this course has"
        abort(
            403, f"{how_many} the address {address}. Try another account, or ask your instructor."
        )
    sign_in(found[0])
    return redirect(url_for("link.front"), 303)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (AuthlibBaseError, JoseError) as error:
        abort(403, f"The sign-in did not succeed ({str(error.error)[:60]}). Try again.")
    except (requests.RequestException, TypeError):
        abort(502, "The sign-in provider did not answer, or not as OpenID Connect does.")
