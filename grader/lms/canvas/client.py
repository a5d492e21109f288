"""The calls that pull and push make, on one assignment."""

import contextlib
import mimetypes
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import msgspec
from canvasapi import exceptions
from canvasapi.paginated_list import PaginatedList
from canvasapi.requester import Requester
from canvasapi.util import combine_kwargs

from grader.errors import GraderError
from grader.lms.canvas.address import Address
from grader.lms.canvas.connection import Connection, Refused
from grader.lms.canvas.records import (
    Attachment,
    CanvasAssignment,
    CanvasGroup,
    CanvasSubmission,
    LatePolicy,
    Record,
    User,
)

MAX_LISTED = 100_000

T = TypeVar("T")
R = TypeVar("R", bound=Record | CanvasSubmission)


class NotFound(Refused):
    """Canvas has no such thing, or hides it from this token."""


class _UploadTicket(msgspec.Struct):
    upload_url: str
    upload_params: dict[str, Any] = {}


class Client:
    def __init__(self, address: Address, token: str, tell: Callable[[str], None]) -> None:
        self.address = address
        self.connection = Connection(address.origin, token, tell)
        # canvasapi would log the token's end, so it gets none: the connection adds the token.
        # It has no timeouts or retries either, nor a public way to give it a session.
        self._requester = Requester(address.origin, "")
        self._requester._session = self.connection
        self._course = f"courses/{address.course}"
        self._submissions = f"{address.path}/submissions"

    def close(self) -> None:
        self.connection.close()

    def assignment(self) -> CanvasAssignment:
        try:
            return self._call(
                CanvasAssignment, "GET", self.address.path, override_assignment_dates=False
            )
        except NotFound:
            raise GraderError(f"Canvas has no assignment at {self.address}.") from None

    def students(self) -> dict[int, User]:
        """List those who are enrolled now. Canvas leaves its test student out."""
        path = f"{self._course}/users"
        users = self._list(User, path, enrollment_type=["student"], include=["email"])
        return {user.id: user for user in users}

    def staff(self) -> set[int]:
        """Give the ids of the teachers, the assistants and the token's owner."""
        users = self._list(User, f"{self._course}/users", enrollment_type=["teacher", "ta"])
        return {user.id for user in (*users, self._call(User, "GET", "users/self"))}

    def groups(self, assignment: CanvasAssignment) -> dict[int, CanvasGroup]:
        """Give each member's group as it is now, by the member's id."""
        if assignment.group_category_id is None:
            return {}
        # Listing a group set's own groups takes the right to manage groups. This takes none.
        groups = self._list(CanvasGroup, f"{self._course}/groups")
        return {
            member.id: group
            for group in groups
            if group.group_category_id == assignment.group_category_id
            for member in self._list(User, f"groups/{group.id}/users")
        }

    def late_policy(self) -> LatePolicy:
        """Give the course's rules for late and missing work. Without any, none is enabled."""
        try:
            reply = self._call(dict[str, LatePolicy], "GET", f"{self._course}/late_policy")
        except NotFound:
            return LatePolicy()
        return reply["late_policy"]

    def submissions(self, include: str) -> dict[int, CanvasSubmission]:
        """Give the submission of each student who has the assignment, by the student's id."""
        listed = self._list(CanvasSubmission, self._submissions, include=[include])
        return {submission.user_id: submission for submission in listed}

    def submission(self, user: int) -> CanvasSubmission:
        path = f"{self._submissions}/{user}"
        return self._call(CanvasSubmission, "GET", path, include=["submission_comments"])

    def upload(self, user: int, name: str, content: bytes) -> int:
        """Upload a file for a comment, and give its id. Nobody sees it until it is attached."""
        # canvasapi's own upload takes the third step without the token, and then posts a comment.
        kind = mimetypes.guess_type(name)[0] or "application/octet-stream"
        path = f"{self._submissions}/{user}/comments/files"
        ticket = self._call(
            _UploadTicket, "POST", path, name=name, size=len(content), content_type=kind
        )
        with self._explained():
            file = self.connection.upload(ticket.upload_url, ticket.upload_params, name, content)
            return msgspec.convert(file, Attachment).id

    def grade(self, user: int, points: str, comment: dict[str, Any]) -> None:
        """Write a grade and a comment in one request. After `ReplyLost`, look before repeating."""
        self._call(
            object,
            "PUT",
            f"{self._submissions}/{user}",
            submission={"posted_grade": points},
            comment=comment,
            # On a GPA scale, "4" would otherwise be the name of the top grade.
            prefer_points_over_scheme=True,
        )

    def delete_comment(self, user: int, comment: int) -> None:
        # The copies of a group's comment all go with the first.
        with contextlib.suppress(NotFound):
            self._call(object, "DELETE", f"{self._submissions}/{user}/comments/{comment}")

    def _call(self, kind: type[T], method: str, path: str, **fields: Any) -> T:
        with self._explained():
            reply = self._requester.request(method, path, _kwargs=combine_kwargs(**fields))
            return msgspec.convert(reply.json(), kind, strict=False)

    def _list(self, kind: type[R], path: str, **fields: Any) -> Sequence[R]:
        def record(_requester: Requester, attributes: Any) -> R:
            return msgspec.convert(attributes, kind, strict=False)

        pages = PaginatedList(
            record, self._requester, "GET", path, _kwargs=combine_kwargs(**fields)
        )
        # By id, since a list that grows while it is paged through repeats an item.
        listed: dict[int, R] = {}
        with self._explained():
            for count, item in enumerate(pages):
                if count == MAX_LISTED or count > 2 * len(listed) + 100:
                    raise GraderError(f"Canvas's list of {path} does not end.")
                listed[item.id] = item
        return list(listed.values())

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        """Turn canvasapi's errors into messages."""
        try:
            yield
        except exceptions.InvalidAccessToken:
            raise GraderError(
                f"{self.address.origin} does not accept the token in CANVAS_TOKEN. Make a new "
                "one there, under Account, Settings."
            ) from None
        except (exceptions.Unauthorized, exceptions.Forbidden):
            raise Refused(
                "Canvas does not allow it. The token's owner needs the right to edit grades in "
                "this course, and its grading period must be open."
            ) from None
        except exceptions.ResourceDoesNotExist:
            raise NotFound("Canvas does not find it.") from None
        except exceptions.CanvasException as error:
            raise Refused(f"Canvas says: {self.connection.without_token(str(error))}") from None
        except ValueError as error:  # What is not JSON, or not the JSON that was expected.
            raise GraderError(
                f"{self.address.origin} does not answer as Canvas does: "
                f"{self.connection.without_token(str(error))}"
            ) from None
