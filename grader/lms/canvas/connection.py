"""HTTP for canvasapi: authentication, redirects and retries."""

import re
import time
from collections.abc import Callable
from typing import Any, TypeVar
from urllib.parse import urljoin, urlsplit

import requests
from requests.adapters import HTTPAdapter

from grader.errors import GraderError
from grader.lms.canvas.address import is_loopback

TIMEOUTS = (15, 120)
"""Seconds to wait for a connection, and then for each part of a reply."""
THROTTLED_WAITS = (0.5, 1, 2, 4, 8, 15, 30, 60, 60, 60, 60)
BROKEN_WAITS = (0.5, 1, 2, 4, 8, 15)
LONGEST_WAIT = 60

T = TypeVar("T")


class ReplyLost(GraderError):
    """No whole reply came, or the server failed. A write may or may not have been made."""


class Refused(GraderError):
    """One request was turned down. Those for other students may still work."""


class _Throttled(Exception):
    """Canvas turned a request away without acting on it, so even a write can be repeated."""

    def __init__(self, seconds: int) -> None:
        self.seconds = seconds


class _TokenAdapter(HTTPAdapter):
    """Adds the token as a request leaves, so that no redirect or logged header can carry it."""

    def __init__(self, origin: str, token: str) -> None:
        super().__init__()
        self._origin, self._token = origin, token

    def send(
        self, request: requests.PreparedRequest, *args: Any, **options: Any
    ) -> requests.Response:
        url = request.url or ""
        if not url.startswith("https://"):
            if not (self._origin.startswith("http://") and is_loopback(host_of(url))):
                raise Refused(f"Canvas pointed to {host_of(url)} without encryption.")
            options["proxies"] = {}  # A proxy could read plain HTTP.
        request = request.copy()
        request.headers.pop("Authorization", None)
        if url.startswith(f"{self._origin}/"):
            request.headers["Authorization"] = f"Bearer {self._token}"
        options["timeout"] = TIMEOUTS
        return super().send(request, *args, **options)


class Connection(requests.Session):
    """A session that waits out throttling, and repeats what is safe to repeat."""

    def __init__(self, origin: str, token: str, tell: Callable[[str], None]) -> None:
        super().__init__()
        self._origin, self._token, self._tell = origin, token, tell
        for scheme in ("http://", "https://"):
            self.mount(scheme, _TokenAdapter(origin, token))

    def request(self, method: Any, url: Any, *args: Any, **options: Any) -> requests.Response:
        """Make one of canvasapi's requests. Only a PUT adds anything that a student sees."""

        def once() -> requests.Response:
            reply = self._checked(method, url, **options | {"allow_redirects": False})
            following = reply.links.get("next", {}).get("url")
            if reply.is_redirect or (
                following and not following.startswith(f"{self._origin}/api/")
            ):
                place = host_of(following or reply.headers["Location"]) or "another page"
                raise GraderError(
                    f"Canvas at {self._origin} points on to {place}, which was not followed. "
                    "Give the address that the browser shows once you are signed in."
                )
            return reply

        return self.persist(once, repeatable=method.upper() != "PUT")

    def download(self, url: str, size: int) -> bytes:
        """Fetch a file of a known size, from wherever Canvas keeps it."""

        def once() -> bytes:
            content = bytearray()
            with self._checked("GET", url, stream=True) as reply:
                if not reply.ok:
                    raise Refused(f"{host_of(reply.url)} answered {reply.status_code}.")
                for chunk in reply.iter_content(1 << 16):
                    content += chunk
                    if len(content) > size:
                        break
            if len(content) != size:
                raise Refused("What came is not of the size that Canvas lists.")
            return bytes(content)

        return self.persist(once)

    def upload(self, url: str, fields: dict[str, Any], name: str, content: bytes) -> Any:
        """Take the second and third steps of an upload, and give Canvas's record of the file."""
        # The address is signed, and may be good for one try only. The file must come last.
        form = {"data": fields, "files": {"file": (name, content)}, "allow_redirects": False}
        reply = self.persist(lambda: self._checked("POST", url, **form), repeatable=False)
        # A redirect must be followed to finish. With 201, the record may have come already.
        finished = reply.status_code == 201 and b'"id"' in reply.content
        if reply.ok and "Location" in reply.headers and not finished:
            location = urljoin(reply.url, reply.headers["Location"])
            reply = self.persist(lambda: self._checked("GET", location))
        if not reply.ok:
            raise Refused(f"{host_of(reply.url)} answered {reply.status_code} to the upload.")
        return reply.json()

    def persist(self, attempt: Callable[[], T], *, repeatable: bool = True) -> T:
        """Try until it works, with growing waits. Unless `repeatable`, a lost reply ends it."""
        throttled, broken = iter(THROTTLED_WAITS), iter(BROKEN_WAITS if repeatable else ())
        while True:
            try:
                return attempt()
            except _Throttled as throttle:
                if (wait := next(throttled, None)) is None:
                    raise GraderError("Canvas keeps saying to slow down. Try later.") from None
                wait = min(max(wait, throttle.seconds), LONGEST_WAIT)
                cause = "Canvas says to slow down."
            except requests.exceptions.SSLError as error:
                if "CERTIFICATE_VERIFY_FAILED" in str(error):
                    raise GraderError(
                        f"The certificate of {self._host_in(error)} is not trusted. If your "
                        "institution signs its own, name its file in REQUESTS_CA_BUNDLE."
                    ) from None
                wait, cause = self._after_a_loss(error, next(broken, None))
            except (requests.RequestException, ReplyLost) as error:
                wait, cause = self._after_a_loss(error, next(broken, None))
            if wait >= 4:
                self._tell(f"{cause} Trying again in {wait:g} s.")
            time.sleep(wait)

    def without_token(self, text: str) -> str:
        """Make a server's words fit for a message: an error page may quote the request."""
        return " ".join(text.replace(self._token, "[token]").split())[:200]

    def _checked(self, method: str, url: str, **options: Any) -> requests.Response:
        reply = super().request(method, url, **options)
        status = reply.status_code
        # Canvas has used both. Any other 403 is about rights.
        if status == 429 or (status == 403 and "rate limit exceeded" in reply.text.lower()):
            reply.close()
            asked = reply.headers.get("Retry-After", "")
            raise _Throttled(int(asked) if re.fullmatch(r"[0-9]{1,9}", asked) else 0)
        if status >= 500:
            reply.close()
            raise ReplyLost(f"{host_of(reply.url)} failed with status {status}.")
        return reply

    def _after_a_loss(self, error: Exception, wait: float | None) -> tuple[float, str]:
        # The library's own text has the whole address, with its signature or a student's id.
        lost = f"No answer came from {self._host_in(error)}."
        cause = str(error) if isinstance(error, ReplyLost) else lost
        if wait is None:
            raise ReplyLost(cause) from None
        return wait, cause

    def _host_in(self, error: Exception) -> str:
        return host_of(getattr(getattr(error, "request", None), "url", None) or self._origin)


def host_of(url: str) -> str:
    return urlsplit(url).hostname or ""
