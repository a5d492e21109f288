"""A stand-in for one Canvas assignment with synthetic students, on loopback.

It follows Canvas's API documentation and source, and has never been compared with a live Canvas.
Files are on a second server, as they are with Instructure's hosting.
"""

import itertools
import json
import math
import re
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from urllib.parse import quote_plus, urlencode

from loopback import Server, reply_with
from werkzeug.exceptions import abort
from werkzeug.wrappers import Response

TOKEN = "1234~SyntheticTokenQzXw"
DUE = datetime(2031, 2, 3, 23, 59, 59, tzinfo=UTC)
TEACHER, ASSISTANT = 7, 8
STUDY_GROUP = 999
"""Everyone is in this group, which belongs to another group set."""
GPA_SCALE = {"4": 1.0, "3": 0.86, "2": 0.76, "1": 0.66}

throttle_403 = reply_with(403, "403 Forbidden (Rate Limit Exceeded)\n")
throttle_429 = reply_with(429, "429 Too Many Requests (Rate Limit Exceeded)\n")


def as_json(value, status=200, headers=None):
    text = json.dumps(value, default=lambda time: time.strftime("%Y-%m-%dT%H:%M:%SZ"))
    return Response(text, status, headers, mimetype="application/json")


def refuse(status, message, headers=None):
    abort(as_json({"errors": [{"message": message}]}, status, headers))


@dataclass
class Person:
    id: int
    name: str
    due: datetime | None = DUE
    group: int | None = None
    listed: bool = True
    """False for the test student, who has a submission and is in no list of users."""
    excused: bool = False
    status: str | None = None
    custom_status: bool = False
    seconds_late_override: int = 0
    entered: float | None = None
    grader: int | None = None
    graded_at: datetime | None = None
    posted_at: datetime | None = None
    attempts: list = field(default_factory=list)
    comments: list = field(default_factory=list)

    @property
    def seconds_late(self):
        if self.status == "late":
            return self.seconds_late_override
        if not (self.attempts and self.due):
            return 0
        return max(0, int((self.attempts[-1]["submitted_at"] - self.due).total_seconds()))

    @property
    def late(self):
        return not (self.excused or self.custom_status) and (
            self.status == "late" if self.status else self.seconds_late > 0
        )


class FileStore(Server):
    def __init__(self, canvas, tls):
        super().__init__(tls)
        self.canvas, self.tickets = canvas, {}
        self.ending = "redirect"
        """How an upload ends: in a `redirect`, or in 201 with a `location` or the `record`."""

    def answer(self, request):
        if request.method == "GET":
            return Response(self.canvas.files[int(request.path.rpartition("/")[2])]["content"])
        fields = self.tickets.pop(request.form.get("key"), None)
        order = re.findall(rb'form-data; name="(\w+)"', request.get_data())
        if fields != request.form.to_dict() or order[-1] != b"file":
            return Response("The signature does not match.", 403)
        file = self.canvas.files[int(fields["key"])]
        file |= {"content": request.files["file"].read(), "available": self.ending != "redirect"}
        place = f"{self.canvas.origin}/api/v1/files/{file['id']}"
        if self.ending == "record":
            return as_json({"id": file["id"]}, 201, {"Location": place})
        if self.ending == "redirect":
            return Response("", 303, {"Location": f"{place}/create_success?uuid=ABC"})
        return Response("", 201, {"Location": place})


class StandInCanvas(Server):
    def __init__(self, tls=None, **assignment):
        super().__init__(tls)
        self.store = FileStore(self, tls)
        self.address = f"{self.origin}/courses/12/assignments/345"
        self.assignment = {
            "id": 345,
            "name": "Lab 3",
            "points_possible": 10.0,
            "grading_type": "points",
            "due_at": DUE,
            "group_category_id": None,
            "grade_group_students_individually": False,
            "post_manually": False,
            "anonymous_grading": False,
            "moderated_grading": False,
            "grades_published": True,
        } | assignment
        self.people, self.files = {}, {}
        self.percent_per_day = self.percent_for_missing = None
        self.me, self.most_per_page = TEACHER, 50
        self.now = DUE + timedelta(days=10)
        self._ids = itertools.count(90001)

    def close(self):
        super().close()
        self.store.close()

    # What people do in Canvas.

    def enrol(self, name, **fields):
        person = Person(4001 + len(self.people), name, **fields)
        self.people[person.id] = person
        return person

    def hand_in(self, person, files, at=DUE - timedelta(hours=1)):
        """Every member of a group gets the attempt. A name that was used before gets a number."""
        used = [file["filename"] for each in person.attempts for file in each["attachments"]]
        attachments = []
        for name, content in files.items():
            stem, _, suffix = name.rpartition(".")
            copies = used.count(quote_plus(name))
            attachments.append(self._file(f"{stem}-{copies}.{suffix}" if copies else name, content))
            attachments[-1]["filename"] = quote_plus(name)
        for member in self._with_group(person):
            number = len(member.attempts) + 1
            member.attempts.append(
                {"attempt": number, "submitted_at": at, "attachments": attachments}
            )
            member.status = None
        self.now = max(self.now, at)

    def give_grade(self, person, points, by=ASSISTANT):
        together = not self.assignment["grade_group_students_individually"]
        for member in self._with_group(person) if together else [person]:
            if member is person or not member.excused:
                member.entered, member.grader, member.excused = points, by, False
                member.graded_at = self.now
                if not self.assignment["post_manually"]:
                    member.posted_at = member.posted_at or self.now

    def grade_as_missing(self, person, percent=100):
        """The course's policy grades work that is not there at the due date."""
        self.percent_for_missing, person.graded_at = percent, person.due
        person.entered = self.assignment["points_possible"] * (100 - percent) / 100

    def set_status(self, person, status, by=ASSISTANT):
        """Canvas names whoever changes a status as the grader, though the grade stays."""
        person.status, person.grader = status, by

    def add_comment(self, person, text, by, files=(), for_group=False):
        together = next(self._ids)
        self.now += timedelta(seconds=1)
        for member in self._with_group(person) if for_group else [person]:
            member.comments.append(
                {
                    "id": next(self._ids),
                    "author_id": by,
                    "comment": text,
                    "created_at": self.now,
                    "edited_at": None,
                    "attachments": list(files),
                    "group_comment_id": together if for_group else None,
                }
            )

    def score(self, person):
        """The grade that counts, after Canvas's own late penalty."""
        if person.entered is None or not (self.percent_per_day and person.late):
            return person.entered
        percent = self.percent_per_day * math.ceil(person.seconds_late / 86400)
        return max(0, person.entered - self.assignment["points_possible"] * percent / 100)

    def attached(self, person, suffix=".html"):
        """The text of a file on the last comment."""
        files = person.comments[-1]["attachments"]
        return next(f["content"] for f in files if f["display_name"].endswith(suffix)).decode()

    # The API.

    def answer(self, request):
        if request.headers.get("Authorization") != f"Bearer {TOKEN}":
            refuse(401, "Invalid access token.", {"WWW-Authenticate": 'Bearer realm="canvas-lms"'})
        submissions = "GET /api/v1/courses/12/assignments/345/submissions"
        one = submissions.removeprefix("GET ") + r"/(\d+)"
        routes = {
            "GET /api/v1/users/self": lambda _: as_json({"id": self.me, "name": "Synthetic"}),
            "GET /api/v1/courses/12/users": self._users,
            "GET /api/v1/courses/12/late_policy": self._late_policy,
            "GET /api/v1/courses/12/assignments/345": self._assignment,
            # The token's owner may grade, and may not manage groups.
            "GET /api/v1/group_categories/5/groups": lambda _: refuse(403, "user not authorized"),
            "GET /api/v1/courses/12/groups": self._groups,
            r"GET /api/v1/groups/(\d+)/users": self._members,
            submissions: self._submissions,
            f"GET {one}": lambda request, user: as_json(self._shown(request, self.people[user])),
            f"PUT {one}": self._update,
            f"POST {one}/comments/files": self._start_upload,
            rf"DELETE {one}/comments/(\d+)": self._delete_comment,
            r"GET /api/v1/files/(\d+)": lambda _, file: as_json(self._public(self.files[file])),
            r"GET /api/v1/files/(\d+)/create_success": self._confirm_upload,
            r"GET /files/(\d+)/download": self._download,
        }
        for pattern, route in routes.items():
            if found := re.fullmatch(pattern, f"{request.method} {request.path}"):
                return route(request, *map(int, found.groups()))
        return refuse(404, "The specified resource does not exist.")

    def _paged(self, request, items, show=lambda item: item):
        size = min(int(request.args.get("per_page", 10)), self.most_per_page)
        start = int(request.args.get("page", "bookmark:0").removeprefix("bookmark:"))
        kept = [pair for pair in request.args.items(multi=True) if pair[0] != "page"]
        pages = {"current": start, "first": 0}
        if start + size < len(items):
            pages["next"] = start + size
        place = f"{self.origin}{request.path}?{urlencode(kept)}"
        links = (f'<{place}&page=bookmark:{at}>; rel="{rel}"' for rel, at in pages.items())
        return as_json([*map(show, items[start : start + size])], headers={"link": ",".join(links)})

    def _is_anonymous(self):
        listed = (person for person in self.people.values() if person.listed)
        return self.assignment["anonymous_grading"] and not all(p.posted_at for p in listed)

    def _assignment(self, request):
        return as_json(self.assignment | {"anonymize_students": self._is_anonymous()})

    def _users(self, request):
        if request.args.getlist("enrollment_type[]") == ["student"]:
            return self._paged(request, [p for p in self.people.values() if p.listed], self._user)
        return self._paged(request, [{"id": TEACHER}, {"id": ASSISTANT}])

    def _user(self, person):
        first, _, last = person.name.rpartition(" ")
        return {
            "id": person.id,
            "name": person.name,
            "sortable_name": f"{last}, {first}",
            "sis_user_id": f"S{person.id + 500}",
            "login_id": f"login{person.id}",
            "email": f"student{person.id}@example.edu",
        }

    def _late_policy(self, request):
        if self.percent_per_day is None and self.percent_for_missing is None:
            refuse(404, "The specified resource does not exist.")
        policy = {
            "late_submission_deduction_enabled": bool(self.percent_per_day),
            "late_submission_deduction": self.percent_per_day or 0,
            "missing_submission_deduction_enabled": self.percent_for_missing is not None,
            "missing_submission_deduction": self.percent_for_missing or 0,
            "late_submission_interval": "day",
        }
        return as_json({"late_policy": policy})

    def _groups(self, request):
        groups = sorted({person.group for person in self.people.values()} - {None})
        listed = [{"id": each, "name": f"Team {each}", "group_category_id": 5} for each in groups]
        return self._paged(request, [*listed, {"id": STUDY_GROUP, "group_category_id": 6}])

    def _members(self, request, group):
        return self._paged(
            request,
            [p for p in self.people.values() if group in (p.group, STUDY_GROUP)],
            self._user,
        )

    def _submissions(self, request):
        return self._paged(request, [*self.people.values()], lambda p: self._shown(request, p))

    def _shown(self, request, person):
        none = {"attempt": None, "submitted_at": None}
        shown = (self._public(person.attempts[-1]) if person.attempts else none) | {
            "id": 700000 + person.id * 7 % 1000,
            "user_id": person.id,
            "score": self.score(person),
            "entered_score": person.entered,
            "grader_id": person.grader,
            "graded_at": person.graded_at,
            "posted_at": person.posted_at,
            "excused": person.excused or None,
            "cached_due_date": person.due,
            "late": person.late,
            "seconds_late": person.seconds_late,
            "late_policy_status": person.status,
        }
        lists = {"submission_history": person.attempts, "submission_comments": person.comments}
        for name in request.args.getlist("include[]"):
            shown[name] = [self._public(each) for each in lists[name]]
        for comment in shown.get("submission_comments", ()):
            del comment["group_comment_id"]
            if comment["author_id"] != self.me and self._is_anonymous():
                comment["author_id"] = None
        return shown

    def _public(self, record):
        """An attempt, comment or file as the API shows it. Canvas leaves out an empty list."""
        shown = {k: v for k, v in record.items() if k not in ("content", "attachments")}
        if files := record.get("attachments"):
            shown["attachments"] = [self._public(file) for file in files]
        return shown

    def _update(self, request, user):
        """The grade comes first, and stays if the comment then fails."""
        person, form = self.people[user], request.form
        if self.assignment["moderated_grading"] and not self.assignment["grades_published"]:
            refuse(401, "user not authorized to perform that action")
        points = float(grade := form["submission[posted_grade]"])
        by_name = form.get("prefer_points_over_scheme") != "true"
        if self.assignment["grading_type"] == "gpa_scale" and by_name and grade in GPA_SCALE:
            points = GPA_SCALE[grade] * self.assignment["points_possible"]
        self.give_grade(person, points, by=self.me)
        if text := form.get("comment[text_comment]"):
            asked = form.getlist("comment[file_ids][]", type=int)
            files = [self.files[each] for each in asked if each in self.files]
            if not all(file.get("available") for file in files):
                refuse(401, "user not authorized to perform that action")
            for_group = form.get("comment[group_comment]") == "true"
            self.add_comment(person, text, self.me, files, for_group)
        return as_json(self._shown(request, person))

    def _delete_comment(self, request, user, number):
        found = [each for each in self.people[user].comments if each["id"] == number]
        if not found:
            refuse(404, "The specified resource does not exist.")
        together = found[0]["group_comment_id"] or -1
        for person in self.people.values():
            person.comments[:] = [
                each
                for each in person.comments
                if each["id"] != number and each["group_comment_id"] != together
            ]
        return as_json(self._public(found[0]))

    def _start_upload(self, request, user):
        file = self._file(request.form["name"], b"")
        fields = {"key": str(file["id"]), "Signature": f"a+b/{file['id']}=", "acl": "private"}
        self.store.tickets[fields["key"]] = fields
        return as_json({"upload_url": f"{self.store.origin}/upload", "upload_params": fields})

    def _confirm_upload(self, request, number):
        self.files[number]["available"] = True
        return as_json(self._public(self.files[number]))

    def _download(self, request, number):
        return Response("", 302, {"Location": f"{self.store.origin}/signed/{number}"})

    def _file(self, name, content):
        number = next(self._ids)
        self.files[number] = {
            "id": number,
            "display_name": name,
            "filename": quote_plus(name),
            "size": len(content),
            "url": f"{self.origin}/files/{number}/download?download_frd=1",
            "content": content,
        }
        return self.files[number]

    def _with_group(self, person):
        if person.group is None or self.assignment["group_category_id"] is None:
            return [person]
        return [each for each in self.people.values() if each.group == person.group]
