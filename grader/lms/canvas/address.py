"""An assignment's address, as the browser shows it."""

import ipaddress
import re
from dataclasses import dataclass
from urllib.parse import parse_qs, urlsplit

from grader.errors import GraderError

_EXAMPLE = "https://canvas.example.edu/courses/12/assignments/345"
_PATH = re.compile(r"(?:/api/v1)?/courses/([0-9~]{1,40})(?:/assignments/([0-9~]{1,40}))?(?:/.*)?")


@dataclass(frozen=True)
class Address:
    origin: str
    """The scheme, host and any port: the one place to which the token goes."""
    course: str
    assignment: str

    @property
    def path(self) -> str:
        return f"courses/{self.course}/assignments/{self.assignment}"

    def __str__(self) -> str:
        return f"{self.origin}/{self.path}"


def parse_address(text: str) -> Address:
    """Read the address of an assignment's page, or of its SpeedGrader.

    No message repeats the text, which may hold a password or a token.
    """
    unclear = GraderError(
        f"That is not the address of a Canvas assignment. Copy it from the browser: {_EXAMPLE}"
    )
    text = text.strip()
    try:
        parts = urlsplit(text if "://" in text else f"https://{text}")
        host, port = (parts.hostname or "").encode("idna").decode(), parts.port
    except ValueError:
        raise unclear from None
    path = _PATH.fullmatch(parts.path)
    if not (path and re.fullmatch(r"[\w.:-]+", host) and parts.scheme in ("http", "https")):
        raise unclear
    assignment = path[2] or parse_qs(parts.query).get("assignment_id", [""])[0]
    if "@" in parts.netloc or not re.fullmatch(r"[0-9~]{1,40}", assignment):
        raise unclear
    if parts.scheme == "http" and not is_loopback(host):
        raise GraderError("Over http:// the token would travel unencrypted. Write https://.")
    origin = f"{parts.scheme}://{f'[{host}]' if ':' in host else host}"
    if port not in (None, 443 if parts.scheme == "https" else 80):
        origin += f":{port}"
    return Address(origin, path[1], assignment)


def is_loopback(host: str) -> bool:
    """Tell whether a host is this machine."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
