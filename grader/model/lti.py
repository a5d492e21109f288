"""What a site stores of the LMS that it is linked to. Each record's `key` is given by the store."""

import hashlib
from datetime import datetime
from typing import Literal

from msgspec import Struct

from grader.model.site import Role


class Platform(Struct, frozen=True, kw_only=True):
    """One registration of this site in an LMS. All hosted Canvas sites share an issuer."""

    key: int = 0
    issuer: str
    client_id: str
    login_url: str
    token_url: str
    keys_url: str
    audience: str = ""
    """Of our requests for a token, where that is not `token_url`."""


class LmsCourse(Struct, frozen=True, kw_only=True):
    """A course in an LMS, from which a teacher has opened this site."""

    key: int = 0
    platform: int
    deployment: str
    context: str
    """The LMS's id for the course."""
    title: str
    asked_by: str
    is_approved: bool = False

    members_url: str = ""
    columns_url: str = ""
    scopes: tuple[str, ...] = ()
    """What the LMS lets us do with its grades."""
    read_at: datetime | None = None
    """When its members were last read."""
    trouble: str = ""
    """Why they could not be read since."""

    @property
    def code(self) -> str:
        """Give what the instructor compares before approving, since anyone can choose a title."""
        said = ascii((self.platform, self.deployment, self.context))
        return hashlib.sha256(said.encode()).hexdigest()[:8].upper()


class Seat(Struct, frozen=True, kw_only=True):
    """Says which person of the site a member of an LMS's course is."""

    key: int = 0
    course: int
    subject: str
    """The LMS's id for them."""
    person: int
    role: Role
    """As the LMS last gave it."""
    has_left: bool = False


class GradeColumn(Struct, frozen=True, kw_only=True):
    """The column of an LMS's gradebook that takes an assignment's marks. LTI says line item."""

    key: int = 0
    course: int
    url: str
    assignment: str


class Delivery(Struct, frozen=True, kw_only=True):
    """One student's place in one column: the mark that belongs there, and what was done about it.

    There is one for each place, so an older mark is never left waiting behind a newer one.
    Grades in the LMS are remembered as shares of full marks, since its column may be rescaled.
    """

    key: int = 0
    column: int
    subject: str
    state: Literal["waiting", "sent", "held", "withdrawn"] = "waiting"
    """A held one waits for the instructor. A withdrawn mark is no longer published or final."""
    score: float
    out_of: float
    handed_in_at: datetime | None = None
    is_forced: bool = False
    """The instructor has said to replace the LMS's grade with this mark."""

    last_sent: float | None = None
    unconfirmed: tuple[float, ...] = ()
    """Sent since without a reply, so any of them may have arrived, or may yet."""
    stamped_at: datetime | None = None
    """The time that the latest score was sent with."""

    failures: int = 0
    retry_at: datetime | None = None
    reason: str = ""
    """Why it is held, has failed or was withdrawn."""

    @property
    def share(self) -> float:
        return self.score / self.out_of
