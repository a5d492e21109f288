"""Talk to a course's site with a student's personal link."""

import ipaddress
import time
import urllib.error
import urllib.request
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from http.client import HTTPException
from urllib.parse import quote, urlencode, urljoin, urlsplit

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from grader.errors import GraderError

TIMEOUT_SECONDS = 120
TRIES = 3
LONGEST_PAUSE_SECONDS = 5.0


class Reply(Struct, frozen=True, kw_only=True):
    """What the site says of a hand-in."""

    receipt: str
    student: str
    file_name: str
    attempt: int
    at: datetime
    time: str
    """`at` in words, in the assignment's time zone."""
    digest: str
    page: str
    notes: list[str]
    is_waiting: bool
    progress: str
    """Why there is no feedback. Empty if there is."""
    text: str
    html: str


class _Refusal(Struct):
    error: str


class LinkRefused(GraderError):
    """The site does not know the link, or no longer."""


class NoAnswer(GraderError):
    """Nobody can tell whether the site got the request."""


class SiteClient:
    def __init__(self, link: str) -> None:
        self.address, _, self._secret = link.strip().strip("<>\"'").rstrip("/").rpartition("/link/")
        parts = None
        with suppress(ValueError):
            parts = urlsplit(self.address)
        is_whole = parts and parts.hostname and self._secret.isascii() and self._secret.isalnum()
        if not (parts and is_whole and parts.scheme in ("http", "https")):
            raise LinkRefused(
                "That is not a personal link. Yours has /link/ in it: copy all of it."
            )
        if parts.scheme == "http" and not _is_this_machine(parts.hostname or ""):
            raise LinkRefused("That link is not https://, so others on the network could read it.")

    def hand_in(self, assignment: str, file_name: str, content: bytes) -> Reply:
        """Sending again does no harm: the site takes the same file for the same attempt."""
        path = f"assignments/{quote(assignment, safe='')}/hand-ins?{urlencode({'file': file_name})}"
        for pause in range(1, TRIES):
            with suppress(NoAnswer):
                return self._ask(path, content)
            time.sleep(pause)
        try:
            return self._ask(path, content)
        except NoAnswer as error:
            raise NoAnswer(f"{error} You have no receipt, so hand in again.") from None

    def wait(self, reply: Reply, seconds: float, show: Callable[[Reply], None]) -> Reply:
        """Ask until the feedback is there or the time is up, and show each change meanwhile."""
        started, shown = time.monotonic(), ""
        while reply.is_waiting and (waited := time.monotonic() - started) < seconds:
            if reply.progress != shown and waited > 1:
                show(reply)
                shown = reply.progress
            time.sleep(min(0.05 + waited / 10, LONGEST_PAUSE_SECONDS))
            try:
                reply = self._ask(f"receipts/{reply.receipt}")
            except NoAnswer:
                continue  # The site may be starting again.
            except GraderError as error:
                return replace(reply, progress=f"It is handed in, but no feedback came. {error}")
        return reply

    def page_of(self, reply: Reply) -> str:
        return urljoin(self.address, reply.page)

    def _ask(self, path: str, content: bytes | None = None) -> Reply:
        request = urllib.request.Request(f"{self.address}/api/{path}", content)
        request.add_header("Content-Type", "application/octet-stream")
        request.add_unredirected_header("Authorization", f"Bearer {self._secret}")
        try:
            with urllib.request.urlopen(request, timeout=TIMEOUT_SECONDS) as response:
                return msgspec.json.decode(response.read(), type=Reply)
        except urllib.error.HTTPError as error:
            said = f"{self.address} answered {error.code} {error.reason}."
            with error, suppress(msgspec.DecodeError, OSError):
                said = msgspec.json.decode(error.read(), type=_Refusal).error
            if error.code == 401:
                raise LinkRefused("The site does not know this link. It may be replaced.") from None
            raise (NoAnswer if error.code >= 500 else GraderError)(said) from None
        except (OSError, HTTPException, msgspec.DecodeError) as error:
            cause = getattr(error, "reason", error)
            raise NoAnswer(f"{self.address} did not answer as a course's site: {cause}.") from None


def _is_this_machine(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"
