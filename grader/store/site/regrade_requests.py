"""Store and find students' requests for a regrade, with the replies."""

import msgspec
from msgspec.structs import replace
from sqlalchemy import Connection, select

from grader.model.site import Person, RegradeRequest
from grader.store import json_files
from grader.store.site.schema import regrade_requests as table


def of(
    connection: Connection, assignment: str, asker: Person | None = None
) -> list[RegradeRequest]:
    """Give an assignment's requests, oldest first. With `asker`, only theirs."""
    query = select(table.c.key, table.c.body).where(table.c.assignment == assignment)
    if asker:
        query = query.where(table.c.person == asker.key)
    rows = connection.execute(query.order_by(table.c.key))
    return [replace(msgspec.json.decode(body, type=RegradeRequest), key=key) for key, body in rows]


def save(connection: Connection, request: RegradeRequest) -> None:
    body = json_files.compact(request).decode()
    if request.key:
        connection.execute(table.update().where(table.c.key == request.key), {"body": body})
    else:
        row = {"assignment": request.assignment, "person": request.person, "body": body}
        connection.execute(table.insert(), row)
