"""What an LMS must know of this site, and Dynamic Registration, which tells it."""

from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

import msgspec

from grader.lms.lti.connection import LmsError, Session, checked_url, talking
from grader.lms.lti.members import ID_VARIABLES
from grader.lms.lti.scores import READ_COLUMNS, READ_GRADES, SEND_SCORES
from grader.model.lti import Platform

NAME = "Notebook grader"
SCOPES = (
    SEND_SCORES,
    READ_GRADES,
    READ_COLUMNS,
    "https://purl.imsglobal.org/spec/lti-nrps/scope/contextmembership.readonly",
)
CUSTOM = {f"{kind}_id": variable for kind, variable in ID_VARIABLES.items()}
CHOOSING = "?choose=1"
"""Ends the address for Deep Linking, which has to stay in the LMS's frame."""
_PLACEMENTS = {"canvas": ["assignment_selection", "link_selection"]}


@dataclass(frozen=True)
class Addresses:
    site: str

    @property
    def login(self) -> str:
        return f"{self.site}/lti/login"

    @property
    def launch(self) -> str:
        return f"{self.site}/lti/launch"

    @property
    def choose(self) -> str:
        return self.launch + CHOOSING

    @property
    def keys(self) -> str:
        return f"{self.site}/lti/jwks"

    @property
    def domain(self) -> str:
        return urlsplit(self.site).netloc


class _Product(msgspec.Struct):
    product_family_code: str = ""


class _Offer(msgspec.Struct):
    issuer: str
    authorization_endpoint: str
    token_endpoint: str
    jwks_uri: str
    registration_endpoint: str
    product: _Product = msgspec.field(
        name="https://purl.imsglobal.org/spec/lti-platform-configuration"
    )
    authorization_server: str | None = None


class _Accepted(msgspec.Struct):
    client_id: str


def checked_platform(platform: Platform, site: str) -> Platform:
    if not (platform.issuer and platform.client_id):
        raise LmsError("An LMS needs an issuer and a client ID.")
    for url in (platform.login_url, platform.token_url, platform.keys_url):
        checked_url(url, site)
    return platform


def register(ours: Addresses, configuration_url: str, token: str) -> Platform:
    """Register with the LMS that sent its administrator here.

    The library's class for this asks for the configuration without the token, which Canvas wants.
    """
    with talking(), Session(ours.site) as session:
        session.headers["Accept"] = "application/json"
        if token:
            session.headers["Authorization"] = f"Bearer {token}"
        offer = msgspec.json.decode(session.get(configuration_url).content, type=_Offer)
        platform = Platform(
            issuer=offer.issuer,
            client_id="to come",
            login_url=offer.authorization_endpoint,
            token_url=offer.token_endpoint,
            keys_url=offer.jwks_uri,
            audience=offer.authorization_server or "",
        )
        checked_platform(platform, ours.site)
        request = _description(ours, offer.product.product_family_code)
        reply = session.post(offer.registration_endpoint, json=request)
        accepted = msgspec.json.decode(reply.content, type=_Accepted)
    return msgspec.structs.replace(platform, client_id=accepted.client_id)


def _description(ours: Addresses, product: str) -> dict[str, Any]:
    choosing: dict[str, Any] = {
        "type": "LtiDeepLinkingRequest",
        "target_link_uri": ours.choose,
        "label": NAME,
    }
    if product in _PLACEMENTS:
        choosing["placements"] = _PLACEMENTS[product]
    return {
        "application_type": "web",
        "client_name": NAME,
        "response_types": ["id_token"],
        "grant_types": ["implicit", "client_credentials"],
        "token_endpoint_auth_method": "private_key_jwt",
        "initiate_login_uri": ours.login,
        "redirect_uris": [ours.launch],
        "jwks_uri": ours.keys,
        "scope": " ".join(SCOPES),
        "https://purl.imsglobal.org/spec/lti-tool-configuration": {
            "domain": ours.domain,
            "target_link_uri": ours.launch,
            "custom_parameters": CUSTOM,
            "claims": ["iss", "sub", "name", "given_name", "family_name", "email"],
            "messages": [choosing],
            "https://canvas.instructure.com/lti/privacy_level": "public",
        },
    }
