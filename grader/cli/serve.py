"""`grader serve` and `grader invite`."""

import importlib.util
import signal
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from grader.cli.common import (
    Certificate,
    Course,
    Database,
    Host,
    Jobs,
    Key,
    Markers,
    Port,
    Results,
    Scheduler,
    Url,
    tell,
    until_stopped,
)
from grader.errors import GraderError, some

if TYPE_CHECKING:
    from grader.model.assignment import Assignment
    from grader.model.site import Person
    from grader.service.service import Service
    from grader.web.listening import Listening


def serve(
    course: Course = None,
    port: Port = 0,
    host: Host = "127.0.0.1",
    cert: Certificate = None,
    key: Key = None,
    url: Url = "",
    marker: Markers = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    database: Database = "",
    results: Results = None,
) -> None:
    """Run the course's site: students hand in and get feedback, and the staff mark and publish."""
    _get_ready()
    from grader.model.assignment import find_course
    from grader.service.home import Home
    from grader.service.people import staff_at_start
    from grader.service.service import open_service
    from grader.web.listening import Listening

    home, listening = Home.of(find_course(course), results), Listening(host, port, cert, key, url)
    listening.address(port)  # Options that do not go together are refused before all else.
    with open_service(
        home, database=database, scheduler=scheduler, jobs=jobs, tell=tell
    ) as service:
        _run(service, listening, staff_at_start(service.store, marker or ()))


def serve_demo(
    assignment: "Assignment", work: Sequence[Path], results: Path, jobs: int | None
) -> None:
    _get_ready()
    from grader.service.demo import hand_in_class
    from grader.service.home import Home
    from grader.service.people import staff_at_start
    from grader.service.service import open_service
    from grader.web.listening import Listening

    home = Home.of(assignment.course, results)
    with open_service(home, jobs=jobs, only=[assignment.name], tell=tell) as service:
        student = hand_in_class(service, assignment.name, work)
        tell(f"\nAs the student, hand in any file of {work[0].parent}.")
        _run(service, Listening(), [*staff_at_start(service.store, ()), student])


def invite(
    out: Annotated[Path, typer.Option("--out", "-o", metavar="FILE", help="The CSV to write.")],
    roster: Annotated[
        Path | None,
        typer.Argument(metavar="[ROSTER]", help="CSV or xlsx. Without it, those known so far."),
    ] = None,
    replace: Annotated[
        list[str] | None,
        typer.Option(metavar="STUDENT", help="Give this student a new link. Repeat for each."),
    ] = None,
    groups: Annotated[
        bool | None,
        typer.Option(
            help="Whether the roster's groups share their attempts. By default, small ones do.",
            show_default=False,
        ),
    ] = None,
    course: Course = None,
    database: Database = "",
    results: Results = None,
) -> None:
    """Give each student a personal link to the site. Whoever has one keeps it."""
    from grader.model.assignment import find_course
    from grader.render.text import counted
    from grader.service.home import Home
    from grader.service.rosters import groups_of
    from grader.web import invitations
    from grader.web.address import known_address

    invitations.require_room(out)
    with Home.of(find_course(course), results).open_store(database) as store:
        invited, others = invitations.invite(store, roster, replace or (), groups)
        address = known_address(store)
    invitations.write_links(out, invited, address)
    typer.echo(
        f"{out} has {counted(len(invited), 'link')} to {address}. Send each student their own."
    )
    if shared := groups_of(invited):
        sizes = some(f"{name} ({len(members)})" for name, members in shared.items())
        tell(f"These groups share their attempts: {sizes}.")
    if others:
        names = some(each.name for each in others)
        tell(f"Not on this roster, and still let in: {names}. The site's People page shuts out.")


def _get_ready() -> None:
    if not all(map(importlib.util.find_spec, ("flask_wtf", "flask_limiter"))):
        raise GraderError(
            'The site needs an extra. In the grader\'s folder, run pip install ".[serve]".'
        )
    signal.signal(signal.SIGTERM, signal.default_int_handler)


def _run(service: "Service", listening: "Listening", shown: Sequence["Person"]) -> None:
    from grader.web.address import link_of
    from grader.web.server import serving

    with serving(service, listening) as answering:
        tell("The site is running, until Ctrl-C. Whoever has a link can act as its owner.")
        for person in shown:
            typer.echo(f"{link_of(person, service.address)}  {person.name} ({person.role})")
        until_stopped(answering)
