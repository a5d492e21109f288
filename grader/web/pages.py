"""Render the site's own pages, and read their forms."""

import functools
from datetime import UTC, datetime, tzinfo
from typing import Any

from flask import abort, current_app, flash, g, get_flashed_messages, redirect, request, url_for
from flask.typing import ResponseReturnValue
from flask_wtf.csrf import generate_csrf
from jinja2 import ChoiceLoader, Environment, PackageLoader
from markupsafe import Markup

from grader.model.rubric import label_of
from grader.render.pages import templates

MAX_TEXT = 5000
_YEARS = range(2000, 2200)


def render(template: str, **values: Any) -> str:
    page = _templates().get_template(template)
    extra = {name: current_app.extensions.get(name) for name in ("outbox", "oidc")}
    return page.render(me=g.get("person"), messages=get_flashed_messages(), **extra, **values)


def done(message: str, endpoint: str, **parts: Any) -> ResponseReturnValue:
    """End a form: go to a page, which says what was done."""
    flash(message)
    return redirect(url_for(endpoint, **parts), 303)


def typed_text(field: str) -> str:
    text = request.form.get(field, "").replace("\r\n", "\n").strip()
    if not 0 < len(text) <= MAX_TEXT:
        abort(422, f"Write from 1 to {MAX_TEXT:,} characters. Nothing was sent.")
    return text


def typed_time(field: str, zone: tzinfo | None) -> datetime:
    try:
        moment = datetime.fromisoformat(request.form.get(field, "").strip())
    except ValueError:
        moment = None
    if moment is None or moment.year not in _YEARS:
        abort(422, "Give a date and a time, such as 2031-02-03 23:59. Nothing was changed.")
    return (moment if moment.tzinfo else moment.replace(tzinfo=zone)).astimezone(UTC)


def when(moment: datetime, zone: tzinfo | None = None, seconds: bool = False) -> str:
    return moment.astimezone(zone).strftime(f"%a %d %b %Y, %H:%M{':%S' * seconds} %Z")


def _briefly(moment: datetime, zone: tzinfo | None = None) -> str:
    return moment.astimezone(zone).strftime("%d\N{NO-BREAK SPACE}%b, %H:%M")


def _csrf_field() -> Markup:
    return Markup('<input type="hidden" name="csrf_token" value="{}">').format(generate_csrf())


@functools.cache
def _templates() -> Environment:
    loaders = [PackageLoader("grader.web"), PackageLoader("grader.render")]
    own = templates().overlay(loader=ChoiceLoader(loaders))
    own.filters = {**own.filters, "when": when, "briefly": _briefly, "label": label_of}
    own.globals = {**own.globals, "url_for": url_for, "csrf": _csrf_field}
    return own
