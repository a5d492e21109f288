"""Find the answer that each decision was for, and tell whether it has changed since."""

from collections.abc import Sequence
from dataclasses import dataclass

from grader.model.facts import Decision, now
from grader.model.report import Question, Report, ReviewReason
from grader.model.rubric import label_of
from grader.results.items import short_digest, title_of

UNKNOWN_WORK = "unreadable"
"""How `work` begins where there was no digest, so that nothing can be compared."""
_BLANK = short_digest([])


@dataclass(frozen=True)
class Placed:
    """A student's decisions, by the ids that their questions have now."""

    histories: dict[str | None, list[Decision]]
    """Oldest first. None stands for the submission as a whole."""
    unplaced: list[Decision]
    """Those that would be in force, if their answer were still there."""

    @property
    def has_any(self) -> bool:
        return bool(self.unplaced) or any(map(self.in_force, self.histories))

    def in_force(self, question: str | None) -> Decision | None:
        history = self.histories.get(question)
        return history[-1] if history and history[-1].action != "withdraw" else None

    def may_be_mixed_up(self, question: Question) -> bool:
        """Tell whether an unplaced mark names this question, and no decision since has done so."""
        history = self.histories.get(question.id, [])
        title = title_of(question)
        if any(mark.title in ("", title) for mark in history):
            return False
        by_title = any(mark.title == title != "" for mark in self.unplaced)
        return by_title or (not history and any(m.question == question.id for m in self.unplaced))

    def describe_unplaced(self) -> tuple[str, ...]:
        return tuple(map(_described, self.unplaced))


def evidence(
    computed: Report, question: Question | None, by: str, concerns: Sequence[ReviewReason] = ()
) -> Decision:
    """Make a decision that gives no mark, and that records what the marker was shown."""
    return Decision(
        student=computed.student.id,
        question=question.id if question else None,
        action="withdraw",
        at=now(),
        by=by,
        work=work_of(computed),
        files=computed.contents_digest,
        title=title_of(question) if question else "",
        answer=answer_of(question) if question else "",
        twins=twins_of(question, computed) if question else (),
        questions=len(computed.questions),
        points=question.points if question else None,
        computed=question.score if question else computed.score,
        concerns=tuple(dict.fromkeys(each.reason for each in concerns)),
        concern_codes=tuple(dict.fromkeys(each.code for each in concerns if each.code)),
    )


def work_of(report: Report) -> str:
    """What changes when the submission does. A file that cannot be read may have no digest."""
    return report.work_digest or f"{report.status} {report.submitted_at or ''}".strip()


def is_same_work(seen: str, report: Report) -> bool:
    """Tell whether a report is of the work that was seen. A name without images goes by text."""
    return seen in (work_of(report), work_of(report).partition("+")[0])


def has_seen(mark: Decision, report: Report) -> bool:
    """Tell whether a decision was on this work, with all the files that came with it."""
    same_files = (
        None in (mark.files, report.contents_digest) or mark.files == report.contents_digest
    )
    return same_files and is_same_work(mark.work, report)


def is_of_other_work(mark: Decision, report: Report) -> bool:
    """Tell whether that is certain. Work without a digest may have been this same work."""
    return not (mark.work.startswith(UNKNOWN_WORK) or has_seen(mark, report))


def answer_of(question: Question) -> str:
    """Name the answer to a question of a computed report."""
    return "" if question.score is None else short_digest(question.answer.split())


def twins_of(question: Question, computed: Report) -> tuple[str, ...]:
    """Give the titles of the other questions with this answer, such as a bare "Yes"."""
    answer = answer_of(question)
    others = (each for each in computed.questions if each.id != question.id)
    return tuple(title_of(each) for each in others if answer and answer_of(each) == answer)


def doubt_of_place(mark: Decision, question: Question, computed: Report) -> str:
    """Give the code of the reason why a mark on this same work may be another question's."""
    if is_known_by_id_alone(mark, question):
        return "title-changed"
    if mark.answer and answer_of(question) not in ("", mark.answer):
        # Renumbering moves the edges of a code answer, while its check finds the same.
        return "answer-moved" if question.written or mark.computed != question.score else ""
    doubles = twins_of(question, computed).count(title_of(question)) if mark.twins else 0
    return "twin-gone" if mark.twins.count(mark.title) > doubles else ""


def has_marks(history: Sequence[Decision]) -> bool:
    return any(mark.action != "withdraw" for mark in {m.question: m for m in history}.values())


def is_known_by_id_alone(mark: Decision, question: Question) -> bool:
    """Tell whether only its id ties a mark to a question, which may be another by now."""
    titles = {mark.title, title_of(question)}
    return len(titles) > 1 and "" not in titles and not _is_known_by_text(mark, question)


def place(computed: Report, history: Sequence[Decision]) -> Placed:
    """Find the answer that each decision was for. Questions may have gone, or changed ids."""
    homes = [(mark, _question_of(mark, computed)) for mark in history]
    # A mark that has followed its question to a new id outweighs one that only has that id.
    taken = {
        home.id
        for mark, home in homes
        if home and home.id != mark.question and not is_known_by_id_alone(mark, home)
    }
    histories: dict[str | None, list[Decision]] = {}
    homeless: dict[str | None, Decision] = {}
    for mark, home in homes:
        homeless.pop(mark.question, None)
        if mark.question is None:
            histories.setdefault(None, []).append(mark)
        elif home and not (home.id in taken and is_known_by_id_alone(mark, home)):
            histories.setdefault(home.id, []).append(mark)
        elif mark.action == "mark" or mark.comment:
            homeless[mark.question] = mark
    return Placed(histories, list(homeless.values()))


def _question_of(mark: Decision, computed: Report) -> Question | None:
    if mark.question is None:
        return None
    others = set(mark.twins) - {mark.title}
    possible = [each for each in computed.questions if title_of(each) not in others]
    if mark.answer and is_same_work(mark.work, computed):
        # In the same work, another text is another answer, whatever its id and title.
        same = [each for each in possible if answer_of(each) in ("", mark.answer)]
        if same or not 0 < mark.questions <= len(computed.questions):
            possible = same
        else:  # No question has gone, so the work is now divided among them in another way.
            possible = [e for e in possible if not e.written or title_of(e) == mark.title]
    titled = [each for each in possible if mark.title and title_of(each) == mark.title]
    alike = [each for each in possible if _is_known_by_text(mark, each)]
    for fitting in ([each for each in titled if each in alike], titled, alike):
        own = [each for each in fitting if each.id == mark.question]
        if own or len(fitting) == 1:
            return (own or fitting)[0]
    return next((each for each in possible if each.id == mark.question), None)


def _is_known_by_text(mark: Decision, question: Question) -> bool:
    return not mark.twins and mark.answer not in ("", _BLANK) and mark.answer == answer_of(question)


def _described(mark: Decision) -> str:
    what = label_of(mark.question or "") + (f", {mark.title}" if mark.title else "")
    given = "a comment" if mark.score is None else f"marked {mark.score:g}"
    return f"{what}: {given}" + (f" by {mark.author}" if mark.author else "")
