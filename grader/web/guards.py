"""The extensions that guard the site against forged forms and too many requests."""

from flask import g, request
from flask_limiter import Limiter
from flask_wtf import CSRFProtect

MB = 1_000_000
MAX_HAND_IN_BYTES = 50 * MB
HAND_INS = "30 per minute; 500 per day"
HANDED_IN_MEGABYTES = "1000 per day"
DOWNLOADS = "30 per minute"
REQUESTS = "1200 per minute"
REQUESTS_OF_STRANGERS = "6000 per minute"
"""For each address, which a whole campus may share."""


def _asker() -> str:
    """Name whom a request counts against, on this site."""
    who = f"person {g.person.key}" if g.get("person") else f"address {request.remote_addr}"
    return f"{g.site_id} {who}"


def _requests() -> str:
    return REQUESTS if g.get("person") else REQUESTS_OF_STRANGERS


def _megabytes() -> int:
    length = request.content_length
    return min(MAX_HAND_IN_BYTES if length is None else length, MAX_HAND_IN_BYTES) // MB + 1


csrf = CSRFProtect()
limiter = Limiter(
    _asker, application_limits=[_requests], storage_uri="memory://", retry_after="delta-seconds"
)
limit_hand_ins = limiter.shared_limit(HAND_INS, scope="hand-ins")
limit_megabytes = limiter.shared_limit(HANDED_IN_MEGABYTES, scope="megabytes", cost=_megabytes)
limit_downloads = limiter.shared_limit(DOWNLOADS, scope="downloads")
