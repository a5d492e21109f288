"""A question's groups before a marker: showing them, and taking a decision on one."""

from collections.abc import Callable, Sequence
from typing import Any

from flask import abort, redirect, request
from flask.typing import ResponseReturnValue

from grader.errors import GraderError
from grader.model.facts import ByPeople, Exclusion, GroupDecision, Opened, now
from grader.model.report import Question
from grader.render.text import number
from grader.results.groups.audit import tally_of
from grader.results.groups.doubts import doubts_of
from grader.results.groups.sorting import Group, groups_of
from grader.results.rows import Row
from grader.web.marking import material
from grader.web.marking.decisions import MAX_COMMENT, Refused, can_accept, typed_number
from grader.web.marking.groups.cards import card_of, computed_question
from grader.web.marking.queues import alias
from grader.web.marking.site import Visit

GROUPS_ON_A_PAGE = 12
WAITS_SECONDS = 1.0
"""For the members' reports and pages. The server writes the rest meanwhile."""


def overview(visit: Visit, rows: Sequence[Row]) -> dict[str, Any]:
    """Give what the site's first page says of groups, doubts and the audit."""
    ledger = visit.site.book.ledger
    return {
        "doubts": doubts_of(rows, ledger.groups.opened),
        "groups": groups_of(rows),
        "tally": tally_of(ledger),
    }


def groups_page(visit: Visit, refusal: str = "") -> ResponseReturnValue:
    book, guide = visit.site.book, visit.site.guide()
    rows = book.rows()
    groups = _groups(visit, rows)
    questions = guide.reference.questions if guide else ()
    reference = next((each for each in questions if each.id == visit.question), None)
    kinds = _kinds(visit, groups, reference)
    chosen = kinds.get(request.args.get("show", ""), groups)
    if key := request.args.get("group"):
        chosen = [each for each in groups if each.key == key]
    start = max(0, request.args.get("from", 0, int))
    shown = chosen[start : start + GROUPS_ON_A_PAGE]

    doubts = [each for each in doubts_of(rows) if each.question.id == visit.question]
    seen = (e.id for e in doubts if not e.group or any(e.group == each.key for each in shown))
    book.add([Opened(name, visit.marker) for name in seen if name not in book.ledger.groups.opened])
    question = computed_question(visit, groups[0].members[0], groups[0].answer.id)
    page = visit.render(
        "groups.html",
        question=question,
        wording=material.wording_html(guide, question),
        reference=reference,
        model=guide and material.shown(guide.reference, question.id, ()),
        groups=groups,
        kinds=kinds,
        doubts=doubts,
        cards=[card_of(visit, each, reference) for each in shown],
        start=start,
        step=GROUPS_ON_A_PAGE,
        more=len(chosen) - start - len(shown),
        args=request.args,
        address=lambda **query: _address(visit, **query),
        last_save=book.ledger.last_save,
        refusal=refusal,
        form=request.form,
    )
    return page, 422 if refusal else 200


def decide_group(visit: Visit) -> ResponseReturnValue:
    """Store a decision, and rescore the group while other markers go on."""
    book, key = visit.site.book, request.form.get("group", "")
    with book.locked():
        group = next((each for each in _groups(visit, book.rows()) if each.key == key), None)
        try:
            if group is None:
                raise Refused(
                    "Since grading ran again, nobody is in that group. Nothing was saved."
                )
            facts = _facts(visit, group)
        except Refused as error:
            return groups_page(visit, str(error))
        if facts:
            book.save(facts)
    try:
        book.write_students(WAITS_SECONDS)
    except GraderError as error:
        book.trouble = str(error)
    return redirect(f"{_address(visit, done=key)}#group-{key}", 303)


def _groups(visit: Visit, rows: Sequence[Row]) -> list[Group]:
    groups = groups_of(rows).get(visit.question or "")
    return groups or abort(404, "No answer to this question has a group. Grade the class again.")


def _address(visit: Visit, **query: object) -> str:
    kept = {name: request.args.get(name) for name in ("show", "group", "from")}
    return visit.link("groups", question=visit.question, **kept | query)


def _kinds(visit: Visit, groups: list[Group], reference: Question | None) -> dict[str, list[Group]]:
    """Give the selections that the page offers."""

    def has_another_result(group: Group) -> bool:
        own = computed_question(visit, group.members[0], group.answer.id)
        is_on_own = any(check.note_code == "on-own" for check in own.checks)
        return bool(reference and own.outcome != reference.outcome and not is_on_own)

    tests: dict[str, Callable[[Group], object]] = {
        "waiting": lambda each: each.waiting,
        "lost": lambda each: not (each.is_full or each.answer.written),
        "full": lambda each: each.is_full,
        "unlike": lambda each: each.is_full and has_another_result(each),
    }
    return {kind: list(filter(test, groups)) for kind, test in tests.items()}


def _facts(visit: Visit, group: Group) -> list[ByPeople]:
    """Give what a group's form asks to store. Raises `Refused`."""
    ledger, form = visit.site.book.ledger, request.form
    if ledger.groups.last_saves.get(group.key, 0) > form.get("seen", 0, int):
        raise Refused(
            "Someone has decided on this group since your page was shown. Yours was not saved: "
            "save again to replace theirs."
        )
    taken_out = set(form.getlist("out"))
    facts: list[ByPeople] = [
        Exclusion(student=row.id, group=group.key, is_out=is_out, at=now(), by=visit.marker)
        for row in group.members
        if (is_out := alias(row.id) in taken_out) != (group.key in ledger.records[row.id].left_out)
    ]
    return facts if form.get("action") == "members" else [*facts, _decision(visit, group)]


def _decision(visit: Visit, group: Group) -> GroupDecision:
    form, action = request.form, request.form.get("action")
    question = computed_question(visit, group.members[0], group.answer.id)
    earlier = visit.site.book.ledger.groups.in_force(group.key)
    reason = form.get("reason", "").strip()
    if len(reason) > MAX_COMMENT:
        raise Refused(f"A reason may have {MAX_COMMENT:,} characters.")
    if form.get("points", type=float) != question.points:
        raise Refused("The question's points have changed. Nothing was saved: look again.")
    if action == "undo" and not earlier:
        raise Refused("This group has no decision to take back.")
    read = {*form.getlist("read"), *(earlier.read if earlier else ())}
    return GroupDecision(
        group=group.key,
        question=question.id,
        share=None if action == "undo" else _share(question, action or "", reason),
        reason="" if action == "undo" else reason,
        read=tuple(sorted(read & {row.work for row in group.members})),
        takes_back=action == "undo",
        at=now(),
        by=visit.marker,
    )


def _share(question: Question, action: str, reason: str) -> float | None:
    if action == "right":
        return 1.0
    if action == "accept" and can_accept(question):
        return None
    score = typed_number(request.form.get("score", ""))
    if action != "mark" or not 0 <= score <= question.points:
        raise Refused(f"{question.label} takes a mark from 0 to {number(question.points)}.")
    if score < (question.score or 0) + question.waiting and not reason:
        raise Refused("Give a reason: these students will read why they lost points.")
    return abs(score) / question.points if question.points else 1.0
