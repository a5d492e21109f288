"""Begin a launch, and check the signed message that ends it.

The token is checked by PyJWT, and only its content by the LTI library. That library's own check
takes a token without an expiry, looks at the first audience alone, and allows no clock to differ.
"""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta
from typing import Any
from urllib.parse import urlencode

import jwt
import msgspec
from msgspec import field
from pylti1p3.exception import LtiException
from pylti1p3.message_validators.deep_link import DeepLinkMessageValidator
from pylti1p3.message_validators.resource_message import ResourceMessageValidator

from grader.errors import GraderError
from grader.lms.lti.connection import Session, talking
from grader.lms.lti.members import ID_VARIABLES, Identifier, Member, Named
from grader.model.lti import Platform

LASTS = timedelta(minutes=10)
"""From the start of a launch to its end."""
CLOCKS_DIFFER = timedelta(minutes=1)
KEYS_KEPT_SECONDS = 600.0
KEYS_ASKED_EVERY_SECONDS = 1.0

_CLAIM = "https://purl.imsglobal.org/spec/lti/claim/"
_OTHER = "https://purl.imsglobal.org/spec/lti-"


class Refused(GraderError):
    """A launch lets nobody in. The message is for the person who tried."""


class _Context(msgspec.Struct):
    id: Identifier
    title: str | None = None
    label: str | None = None


class _Grades(msgspec.Struct):
    scope: tuple[str, ...] = ()
    lineitems: str | None = None
    lineitem: str | None = None


class _Members(msgspec.Struct):
    context_memberships_url: str | None = None


class _Claims(Named, kw_only=True):
    sub: Identifier
    roles: list[str] = field(name=f"{_CLAIM}roles")
    deployment: Identifier = field(name=f"{_CLAIM}deployment_id")
    context: _Context | None = field(name=f"{_CLAIM}context", default=None)
    # PHP writes an empty object as a list.
    custom: dict[str, Any] | list[Any] | None = field(name=f"{_CLAIM}custom", default=None)
    lis: dict[str, Any] | list[Any] | None = field(name=f"{_CLAIM}lis", default=None)
    grades: _Grades | None = field(name=f"{_OTHER}ags/claim/endpoint", default=None)
    members: _Members | None = field(name=f"{_OTHER}nrps/claim/namesroleservice", default=None)


@dataclass(frozen=True)
class Launch:
    platform: Platform
    deployment: str
    context: str
    course_title: str
    member: Member
    assignment: str
    """The one that the link was made for, if any. It is never taken from an address."""
    column_url: str
    columns_url: str
    scopes: tuple[str, ...]
    members_url: str
    choosing: dict[str, Any] | None
    """The settings of Deep Linking, if the LMS asks which assignment to link."""


class PlatformKeys:
    """The keys that each LMS publishes. An unknown one is a reason to fetch them again."""

    def __init__(self, site: str) -> None:
        self._site = site
        self._known: dict[str, tuple[float, dict[str | None, jwt.PyJWK]]] = {}

    def find(self, url: str, key_id: str | None) -> jwt.PyJWK:
        fetched_at, keys = self._known.get(url, (float("-inf"), {}))
        patience = KEYS_KEPT_SECONDS if key_id in keys else KEYS_ASKED_EVERY_SECONDS
        if time.monotonic() - fetched_at >= patience:
            with talking(), Session(self._site) as session:
                published = jwt.PyJWKSet.from_dict(session.get(url).json())
            keys = {each.key_id: each for each in published.keys}
            self._known[url] = time.monotonic(), keys
        if key_id not in keys:
            raise Refused("The LMS's message is not signed with any key that the LMS publishes.")
        return keys[key_id]


def login_address(
    platform: Platform, asked: Mapping[str, str], launch_url: str, state: str, nonce: str
) -> str:
    """Give the page of the LMS that will send the browser back with a signed message."""
    query = {
        "scope": "openid",
        "response_type": "id_token",
        "response_mode": "form_post",
        "prompt": "none",
        "client_id": platform.client_id,
        "redirect_uri": launch_url,
        "state": state,
        "nonce": nonce,
    }
    query |= {name: asked[name] for name in ("login_hint", "lti_message_hint") if name in asked}
    return f"{platform.login_url}{'&' if '?' in platform.login_url else '?'}{urlencode(query)}"


def read_launch(token: str, platform: Platform, nonce: str, keys: PlatformKeys) -> Launch:
    """Check that `platform` signed this just now, for us, in answer to the login with `nonce`."""
    said = _verified(token, platform, keys)
    if said["nonce"] != nonce:
        raise Refused("The LMS's message answers another sign-in than this one.")
    is_choosing = DeepLinkMessageValidator().can_validate(said)
    validator = DeepLinkMessageValidator() if is_choosing else ResourceMessageValidator()
    if not validator.can_validate(said):
        raise Refused("The LMS asked for something that this site does not do.")
    try:
        claims = msgspec.convert(said, _Claims)
        validator.validate(said)
    except (LtiException, msgspec.ValidationError, AttributeError) as error:
        raise Refused(f"The LMS's message is incomplete: {error}.") from None
    if claims.context is None:
        raise Refused("Open this site from inside a course.")

    custom, lis = (each if isinstance(each, dict) else {} for each in (claims.custom, claims.lis))
    ids = {kind: custom.get(f"{kind}_id") for kind in ID_VARIABLES}
    ids["sis"] = lis.get("person_sourcedid")
    member = claims.as_member(platform.issuer, claims.sub, claims.roles, ids)
    if member is None:
        raise Refused("The LMS does not list you as a student or a teacher of this course.")
    grades = claims.grades or _Grades()
    return Launch(
        platform,
        claims.deployment,
        claims.context.id,
        claims.context.title or claims.context.label or claims.context.id,
        member,
        str(custom.get("assignment") or ""),
        grades.lineitem or "",
        grades.lineitems or "",
        grades.scope,
        (claims.members and claims.members.context_memberships_url) or "",
        said[f"{_OTHER}dl/claim/deep_linking_settings"] if is_choosing else None,
    )


def _verified(token: str, platform: Platform, keys: PlatformKeys) -> dict[str, Any]:
    try:
        key = keys.find(platform.keys_url, jwt.get_unverified_header(token).get("kid"))
        said: dict[str, Any] = jwt.decode(
            token,
            key.key,
            algorithms=["RS256"],
            issuer=platform.issuer,
            audience=platform.client_id,
            leeway=CLOCKS_DIFFER,
            options={"require": ["exp", "iat", "nonce"]},
        )
    except jwt.ExpiredSignatureError:
        raise Refused("The LMS's message has expired.") from None
    except (jwt.PyJWTError, TypeError) as error:
        raise Refused(f"The LMS's message is not valid: {error}.") from None
    audiences = [said["aud"]] if isinstance(said["aud"], str) else said["aud"]
    if said.get("azp", audiences[0] if len(audiences) == 1 else None) != platform.client_id:
        raise Refused("The LMS's message is meant for another tool.")
    return said
