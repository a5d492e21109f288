"""Read and write one student's grade in an LMS, by Assignment and Grade Services."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, cast

import msgspec
from pylti1p3.assignments_grades import AssignmentsGradesService
from pylti1p3.grade import Grade
from pylti1p3.lineitem import LineItem
from pylti1p3.utils import add_param_to_url

from grader.lms.lti.connection import Connector, talking
from grader.lms.sending import is_same_grade, may_replace
from grader.model.lti import Delivery

_SCOPE = "https://purl.imsglobal.org/spec/lti-ags/scope/"
SEND_SCORES = f"{_SCOPE}score"
READ_GRADES = f"{_SCOPE}result.readonly"
READ_COLUMNS = f"{_SCOPE}lineitem.readonly"
_CANVAS = "https://canvas.instructure.com/lti/submission"


@dataclass(frozen=True)
class Shown:
    """A student's grade as the LMS has it."""

    points: float | None
    out_of: float

    def __str__(self) -> str:
        return "none" if self.points is None else f"{round(self.points, 2):g} of {self.out_of:g}"

    def has(self, share: float) -> bool:
        return is_same_grade(self.points, share * self.out_of)

    def may_be_replaced_by(self, delivery: Delivery) -> bool:
        last = None if delivery.last_sent is None else delivery.last_sent * self.out_of
        ours = (share * self.out_of for share in (delivery.share, *delivery.unconfirmed))
        return may_replace(self.points, last, ours)


class _Result(msgspec.Struct, rename="camel"):
    user_id: str | int
    result_score: float | None = None
    result_maximum: float | None = None


class _Column(msgspec.Struct, rename="camel"):
    id: str
    resource_id: str | None = None


class Grades:
    """The gradebook of one course in an LMS."""

    def __init__(self, connector: Connector, scopes: Sequence[str], columns_url: str) -> None:
        data = {"scope": list(scopes), "lineitems": columns_url}
        self._service = AssignmentsGradesService(connector, cast(Any, data))
        self.can_list = bool(columns_url) and self._service.can_read_lineitem()
        self.can_read = self._service.can_read_grades()
        self.can_send = self._service.can_put_grade()

    def columns(self) -> list[tuple[str, str]]:
        """Give the address of each of our columns, and the assignment that it was made for."""
        with talking():
            listed = msgspec.convert(list(self._service.get_lineitems()), list[_Column])
        return [(each.id, each.resource_id) for each in listed if each.resource_id]

    def shown(self, column_url: str, delivery: Delivery) -> Shown:
        column = LineItem().set_id(add_param_to_url(column_url, "user_id", delivery.subject))
        with talking():
            listed = list(self._service.get_grades(column))
            results = msgspec.convert(listed, list[_Result], strict=False)
        own = next((each for each in results if str(each.user_id) == delivery.subject), None)
        if own is None or own.result_score is None:
            return Shown(None, delivery.out_of)
        if own.result_maximum in (None, 0, 1):  # A share, which two decimals would not tell apart.
            return Shown(own.result_score * delivery.out_of, delivery.out_of)
        return Shown(own.result_score, own.result_maximum or 1)

    def send(self, column_url: str, delivery: Delivery, *, unless_graded: bool) -> None:
        """Send a mark. `unless_graded` asks Canvas to keep a grade that it does not show us."""
        assert delivery.stamped_at
        score = (
            Grade()
            .set_user_id(delivery.subject)
            .set_score_given(delivery.score)
            .set_score_maximum(delivery.out_of)
            .set_activity_progress("Completed")
            .set_grading_progress("FullyGraded")
            .set_timestamp(delivery.stamped_at.isoformat(timespec="milliseconds"))
        )
        # Without a new submission Canvas uses up no attempt, and has nothing to call late. So
        # the penalty that the mark has in it is the only one.
        extra: dict[str, Any] = {
            _CANVAS: {"new_submission": False, "prioritize_non_tool_grade": unless_graded}
        }
        if delivery.handed_in_at and delivery.handed_in_at.tzinfo:
            handed_in_at = delivery.handed_in_at.isoformat(timespec="milliseconds")
            extra["submission"] = {"submittedAt": handed_in_at}
        with talking():
            self._service.put_grade(score.set_extra_claims(extra), LineItem().set_id(column_url))
