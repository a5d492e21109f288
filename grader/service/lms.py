"""The site's link to an LMS: its keys, the platforms and courses it trusts, and who gets in."""

import secrets
import threading
from contextlib import closing
from datetime import UTC, datetime

import msgspec
from msgspec.structs import replace

from grader.lms.lti.connection import Connector, LmsError
from grader.lms.lti.keys import Keys
from grader.lms.lti.launch import CLOCKS_DIFFER, LASTS, Launch, PlatformKeys, Refused
from grader.lms.lti.members import read_members
from grader.lms.lti.registration import Addresses, checked_platform, register
from grader.lms.lti.scores import Grades
from grader.log import suppress_and_log
from grader.model.lti import GradeColumn, LmsCourse, Platform
from grader.model.site import Noted, Person
from grader.service.seats import BY, already_seated, give_seats, seat_all, seats_of
from grader.service.service import Service
from grader.store.site import lti
from grader.store.site.database import log_change

MOST_ASKING = 20
"""Courses that wait for approval. Where the whole institution has the tool, any teacher can ask."""
_KEYS, _INVITATION = "lti keys", "lti invitation"


class NotApproved(Refused):
    """A teacher has come from a course that now waits for approval."""

    def __init__(self, course: LmsCourse) -> None:
        super().__init__(
            f'"{course.title}" is not linked to this site yet. An instructor of the site can link '
            f"it on the page LMS, where it waits with the code {course.code}."
        )


class Lms:
    """Any thread may use it."""

    def __init__(self, service: Service) -> None:
        self.service, self.store = service, service.store
        self.addresses = Addresses(service.address)
        self.platform_keys = PlatformKeys(service.address)
        self.news = 0
        """Rises whenever a mark may have a new place to go."""
        self._keying, self._seating = threading.RLock(), threading.Lock()
        self._registering = threading.Lock()

    def keys(self) -> Keys:
        """Give the site's keys. They are made when first needed."""
        with self._keying:
            if (stored := self.store.value(_KEYS)) is None:
                stored = msgspec.json.encode(Keys.first()).decode()
                self.store.set_value(_KEYS, stored)
        return msgspec.json.decode(stored, type=Keys)

    def rotate_keys(self, by: str) -> None:
        with self._keying:
            self.store.set_value(_KEYS, msgspec.json.encode(self.keys().rotated()).decode())
        self.store.note(Noted("Replaced the key that the site signs with."), by)

    def invitation(self) -> str:
        """Give the secret with which one LMS may register itself."""
        with self._registering:
            if not (secret := self.store.value(_INVITATION)):
                self.store.set_value(_INVITATION, secret := secrets.token_hex(20))
            return secret

    def is_invitation(self, secret: str) -> bool:
        stored = self.store.value(_INVITATION)
        return bool(stored and secrets.compare_digest(stored.encode(), secret.encode()))

    def register(self, secret: str, configuration_url: str, token: str) -> None:
        with self._registering:
            if not self.is_invitation(secret):
                raise Refused("This address has been used. Ask the instructor for a new one.")
            self.add_platform(register(self.addresses, configuration_url, token), BY)
            self.store.set_value(_INVITATION, "")

    def platforms(self) -> list[Platform]:
        with self.store.reading() as connection:
            return lti.find(connection, Platform)

    def add_platform(self, platform: Platform, by: str) -> None:
        """Trust what an LMS signs. Each of its courses still needs approval."""
        checked_platform(platform, self.addresses.site)
        with self.store.writing() as connection:
            for known in lti.find(connection, Platform):
                if (known.issuer, known.client_id) == (platform.issuer, platform.client_id):
                    raise LmsError("That issuer and client ID are registered already.")
            lti.save(connection, platform)
            log_change(connection, Noted(f"Registered with the LMS {platform.issuer}."), by)

    def approve(self, course: LmsCourse, by: str) -> None:
        with self.store.writing() as connection:
            lti.save(connection, replace(course, is_approved=True))
            log_change(connection, Noted(f'Linked the course "{course.title}".'), by)

    def remove(self, record: Platform | LmsCourse | GradeColumn, by: str) -> None:
        """Forget something of the LMS's. People, their work and the grades in the LMS all stay."""
        match record:
            case Platform():
                words = f"Removed the LMS {record.issuer}."
            case LmsCourse():
                words = f'Removed the course "{record.title}".'
            case GradeColumn():
                words = f"Removed a column of the LMS for {record.assignment}."
        with self.store.writing() as connection:
            lti.remove(connection, record)
            log_change(connection, Noted(words), by)

    def admit(self, launch: Launch, nonce: str) -> Person:
        """Give the person that a checked launch is of, and learn from it where marks go."""
        with self.store.writing() as connection:
            if not lti.use_once(connection, nonce, (LASTS + CLOCKS_DIFFER).total_seconds()):
                raise Refused("This sign-in has been used already.")
        course = self._course_of(launch)
        if not course.is_approved:
            raise NotApproved(course)
        if (person := already_seated(self.store, course, launch.member)) is None:
            if launch.member.role == "instructor":
                self._require_no_student(course, launch.member.subject)
            with self._seating:
                person = give_seats(self.store, course, [launch.member]).get(launch.member.subject)
            self.news += 1
        if person is None:
            raise Refused(
                "The LMS calls you an assistant, and your ids are those of an instructor of this "
                "site. If you are that instructor, sign in with your personal link."
            )
        if not person.active:
            raise Refused("You have been shut out of this site. Ask your instructor.")
        if launch.column_url and launch.assignment in self.service.desks and not launch.choosing:
            self._learn_column(course, launch.column_url, launch.assignment)
        return person

    def _require_no_student(self, course: LmsCourse, subject: str) -> None:
        """Moodle signs in a non-editing teacher as an instructor, but lists them as a student."""
        seat = seats_of(self.store, course).get(subject)
        role = seat.role if seat else None
        if role != "instructor" and course.members_url:
            with (
                suppress_and_log("The launch is not compared with the members", LmsError),
                closing(self.connect(course)) as connector,
            ):
                members = read_members(connector, course.members_url)
                role = next((each.role for each in members if each.subject == subject), role)
            if role == "student":
                raise Refused(
                    "The LMS signs you in as a teacher but lists you as a student, as Moodle does "
                    "with a non-editing teacher. Ask the instructor for a personal link."
                )

    def connect(self, course: LmsCourse) -> Connector:
        with self.store.reading() as connection:
            platform = lti.first(connection, Platform, key=course.platform)
        if platform is None:
            raise LmsError("The LMS has been removed.")
        return Connector(platform, self.keys().current, self.addresses.site)

    def read_course(self, course: LmsCourse) -> None:
        """Bring in a course's members and columns. What goes wrong is kept with the course."""
        troubles = []
        with closing(self.connect(course)) as connector:
            for read in (self._read_members, self._read_columns):
                try:
                    read(course, connector)
                except LmsError as error:
                    troubles.append(str(error))
        with self.store.writing() as connection:
            if current := lti.first(connection, LmsCourse, key=course.key):
                trouble = " ".join(dict.fromkeys(troubles))
                lti.save(connection, replace(current, read_at=datetime.now(UTC), trouble=trouble))
        self.news += 1

    def _read_members(self, course: LmsCourse, connector: Connector) -> None:
        if not course.members_url:
            raise LmsError("The LMS does not give its list of members. People appear as they come.")
        earlier = seats_of(self.store, course)
        members = read_members(connector, course.members_url)
        if not members:
            raise LmsError("The LMS's list of members is empty, so it was not used.")
        with self._seating:
            seat_all(self.store, course, members, earlier)

    def _read_columns(self, course: LmsCourse, connector: Connector) -> None:
        """Find the columns of assignments that nobody has opened from the LMS yet."""
        grades = Grades(connector, course.scopes, course.columns_url)
        listed = grades.columns() if grades.can_list else []
        with self.store.writing() as connection:
            known = lti.find(connection, GradeColumn, course=course.key)
            for url, name in listed:
                is_known = any(url == each.url or name == each.assignment for each in known)
                if name in self.service.desks and not is_known:
                    lti.save(connection, GradeColumn(course=course.key, url=url, assignment=name))

    def _learn_column(self, course: LmsCourse, url: str, assignment: str) -> None:
        with self.store.writing() as connection:
            known = lti.find(connection, GradeColumn, course=course.key)
            key = next((each.key for each in known if each.url == url), 0)
            column = GradeColumn(key=key, course=course.key, url=url, assignment=assignment)
            if column not in known:
                lti.save(connection, column)

    def _course_of(self, launch: Launch) -> LmsCourse:
        """Give the launch's course as it is now. Only a teacher can bring in a new one."""
        platform, deployment, context = launch.platform.key, launch.deployment, launch.context
        with self.store.writing() as connection:
            known = lti.first(
                connection, LmsCourse, platform=platform, deployment=deployment, context=context
            )
            if not ((known and known.is_approved) or launch.member.role == "instructor"):
                raise Refused("This site is not linked to the course that you came from.")
            if known is None:
                asking = [each for each in lti.find(connection, LmsCourse) if not each.is_approved]
                for oldest in asking[: 1 - MOST_ASKING]:
                    lti.remove(connection, oldest)
            who = ", ".join(filter(None, (launch.member.name, launch.member.ids.get("email"))))
            old = known or LmsCourse(
                platform=platform, deployment=deployment, context=context, title="", asked_by=who
            )
            # A launch that names no service, as Deep Linking may, takes none away.
            course = replace(
                old,
                title=launch.course_title[:200],
                members_url=launch.members_url or old.members_url,
                columns_url=launch.columns_url or old.columns_url,
                scopes=launch.scopes or old.scopes,
            )
            if (course.members_url, course.columns_url) != (old.members_url, old.columns_url):
                course = replace(course, read_at=None)
            return course if course == known else lti.save(connection, course)
