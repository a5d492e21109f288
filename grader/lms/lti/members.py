"""Who someone is in an LMS's course, from a launch or from Names and Roles."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Annotated

import msgspec
from pylti1p3.names_roles import NamesRolesProvisioningService

from grader.lms.lti.connection import Connector, talking
from grader.model.site import Role

Identifier = Annotated[str, msgspec.Meta(pattern=r"\A[ -~]{1,255}\Z")]

ID_VARIABLES = {"canvas": "$Canvas.user.id", "login": "$User.username"}
"""What we ask an LMS to fill in at each launch, by our kind of id. Downloads have these ids."""
_IN_THE_COURSE = "http://purl.imsglobal.org/vocab/lis/v2/membership"


@dataclass(frozen=True)
class Member:
    subject: str
    role: Role
    name: str
    ids: dict[str, str]


class Named(msgspec.Struct, kw_only=True):
    """The fields that a launch and a list of members spell alike."""

    name: str | None = None
    given_name: str | None = None
    family_name: str | None = None
    email: str | None = None

    def as_member(
        self, issuer: str, subject: str, roles: Iterable[str], ids: Mapping[str, object]
    ) -> Member | None:
        """Give None for one who neither learns nor teaches there, such as an observer."""
        if (role := role_of(roles)) is None:
            return None
        name = self.name or f"{self.given_name or ''} {self.family_name or ''}"
        said = {
            kind: str(value or "").strip() for kind, value in {**ids, "email": self.email}.items()
        }
        # An LMS leaves a variable that it does not know as it is.
        known = {kind: value for kind, value in said.items() if value and value[0] != "$"}
        lasting = {"lti": f"{issuer} {subject}"}
        return Member(subject, role, " ".join(name.split()), lasting | known)


class _Listed(Named, kw_only=True):
    user_id: Identifier | int
    roles: list[str]
    status: str | None = None
    lis_person_sourcedid: str | int | None = None


def role_of(roles: Iterable[str]) -> Role | None:
    """Go only by roles in the course. Teaching elsewhere, or running the LMS, gives none here."""
    names = set()
    for role in roles:
        # Moodle's list of members has the short forms.
        if role.startswith(_IN_THE_COURSE) or role.isalpha():
            names.update(role.removeprefix(_IN_THE_COURSE).replace("#", "/").split("/"))
    # The lesser role wins: Canvas calls each assistant an instructor too.
    if any(name.startswith("TeachingAssistant") for name in names) or "Grader" in names:
        return "marker"
    if "Learner" in names:
        return "student"
    return "instructor" if "Instructor" in names else None


def read_members(connector: Connector, url: str) -> list[Member]:
    """List those who learn or teach in a course now."""
    with talking():
        service = NamesRolesProvisioningService(connector, {"context_memberships_url": url})
        listed = msgspec.convert(service.get_members(), list[_Listed])
    members = (
        each.as_member(
            connector.issuer, str(each.user_id), each.roles, {"sis": each.lis_person_sourcedid}
        )
        for each in listed
        if each.status in (None, "Active")
    )
    return list({each.subject: each for each in members if each}.values())
