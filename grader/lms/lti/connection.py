"""HTTP to an LMS: where it may go, access tokens, paging, and errors in plain words."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

import msgspec
import requests
from jwt import PyJWKSetError
from pylti1p3.exception import LtiException, LtiServiceException
from pylti1p3.registration import Registration
from pylti1p3.service_connector import ServiceConnector, TServiceConnectorResponse
from requests.structures import CaseInsensitiveDict
from requests.utils import parse_header_links

from grader.errors import GraderError
from grader.lms.canvas.address import is_loopback
from grader.lms.lti.keys import Key, loaded
from grader.model.lti import Platform

TIMEOUTS = (10, 30)
"""Seconds to wait for a connection, and then for each part of a reply."""
_BUSY = (408, 429, 502, 503, 504)
"""Not 500, which Moodle gives for one student whose grade is locked."""


class LmsError(GraderError):
    """The LMS turned a request down, or its reply made no sense."""


class Unreachable(LmsError):
    """No request to this LMS would work just now. A write may have been made or not."""


def checked_url(url: str, site: str) -> str:
    """Refuse an address without encryption. A site on loopback may talk to loopback, for trials."""
    try:
        parts = urlsplit(url)
        host, _ = parts.hostname or "", parts.port
    except ValueError:
        raise LmsError(f"{url[:200]!r} is not an address.") from None
    if is_loopback(host):
        if parts.scheme in ("http", "https") and is_loopback(urlsplit(site).hostname or ""):
            return url
        raise LmsError(f"{url[:200]!r} is on the site's own machine. Give the public address.")
    if parts.scheme != "https" or not host:
        raise LmsError(f"{url[:200]!r} is not an address that starts with https://.")
    return url


class Session(requests.Session):
    """Goes only to checked addresses, follows no redirect, and never waits for ever."""

    def __init__(self, site: str) -> None:
        super().__init__()
        self._site = site
        self.headers["User-Agent"] = "notebook-grader"

    def request(self, method: Any, url: Any, *args: Any, **options: Any) -> requests.Response:
        options |= {"timeout": TIMEOUTS, "allow_redirects": False}
        reply = super().request(method, checked_url(url, self._site), *args, **options)
        # The library would take a redirect, such as to a sign-in page, for success.
        if reply.status_code >= 300:
            raise LtiServiceException("", reply)
        return reply


class Connector(ServiceConnector):
    """Makes the library's requests to one platform, and keeps the tokens for them."""

    def __init__(self, platform: Platform, key: Key, site: str) -> None:
        super().__init__(registration_of(platform, key), Session(site))
        self.issuer = platform.issuer
        self._tokens: dict[str, tuple[str, float]] = {}

    def close(self) -> None:
        self._requests_session.close()

    def get_access_token(self, scopes: Sequence[str]) -> str:
        try:
            with talking():
                return super().get_access_token(scopes)
        except LmsError as error:
            raise Unreachable(f"The LMS gave this site no token. {error}") from error

    def make_service_request(self, *args: Any, **options: Any) -> TServiceConnectorResponse:
        try:
            reply = super().make_service_request(*args, **options)
        except LtiServiceException as error:
            if error.response.status_code == 401:
                self._tokens.clear()
            raise
        # The library misses a next page unless its `rel` is in quotes and comes first.
        links = parse_header_links(CaseInsensitiveDict(reply["headers"]).get("Link", ""))
        reply["next_page_url"] = next((e["url"] for e in links if e.get("rel") == "next"), None)
        return reply

    def _get_cached_access_token(self, scope_key: str) -> str | None:
        token, until = self._tokens.get(scope_key, ("", 0.0))
        return token if time.monotonic() < until else None

    def _cache_access_token(self, scope_key: str, access_token: str, expires_in: float) -> None:
        self._tokens[scope_key] = access_token, time.monotonic() + float(expires_in) / 2


def registration_of(platform: Platform, key: Key) -> Registration:
    return (
        Registration()
        .set_issuer(platform.issuer)
        .set_client_id(platform.client_id)
        .set_auth_token_url(platform.token_url)
        .set_auth_audience(platform.audience)
        .set_tool_private_key(loaded(key))
        .set_tool_public_key(key.public)
    )


@contextmanager
def talking() -> Iterator[None]:
    """Turn whatever goes wrong in an exchange with the LMS into an `LmsError`."""
    try:
        yield
    except LtiServiceException as error:
        reply = error.response
        is_page = "html" in reply.headers.get("Content-Type", "")
        words = reply.reason if is_page else " ".join(reply.text.split())[:200] or reply.reason
        kind = Unreachable if reply.status_code in _BUSY else LmsError
        raise kind(f"{_host(reply.url)} answered {reply.status_code}: {words}") from error
    except (requests.JSONDecodeError, msgspec.MsgspecError, PyJWKSetError, LtiException) as error:
        raise LmsError(f"The LMS's reply was not understood: {error}") from error
    except requests.RequestException as error:
        host = _host(error.request.url or "") if error.request else "the LMS"
        if isinstance(error, requests.exceptions.SSLError):
            raise Unreachable(
                f"No secure connection to {host} could be made. If your institution signs its "
                "own certificates, name their file in REQUESTS_CA_BUNDLE."
            ) from error
        raise Unreachable(f"No answer came from {host}.") from error
    except (KeyError, TypeError, AttributeError, AssertionError) as error:
        # The library reads replies without checking their shape.
        raise LmsError(f"The LMS's reply was not understood: {error!r}") from error


def _host(url: str) -> str:
    return urlsplit(url).hostname or "the LMS"
