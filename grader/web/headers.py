"""The headers that every page is sent with."""

from flask import Response

MAX_FORM_BYTES = 200_000


def guarded(response: Response, nonce: str | None) -> Response:
    """Let no script run but those with `nonce`. A page that has a policy of its own keeps it."""
    scripts = f"'nonce-{nonce}'" if nonce else "'none'"
    response.headers.setdefault(
        "Content-Security-Policy",
        f"default-src 'none'; script-src {scripts}; img-src data:; connect-src 'self'; "
        "style-src 'unsafe-inline'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    )
    response.headers.update(
        {
            "Referrer-Policy": "no-referrer",
            "X-Content-Type-Options": "nosniff",
            "Cache-Control": "no-store",
        }
    )
    return response
