"""The page on which one student is marked: show it, take its form, and go on."""

import secrets
from collections.abc import Callable
from datetime import timedelta
from itertools import islice
from math import inf
from typing import Any, cast, get_args

from flask import abort, redirect, request
from flask.typing import ResponseReturnValue
from markupsafe import Markup
from msgspec.structs import replace

from grader.model.facts import Decision, now
from grader.model.report import Question, Report
from grader.render.cells import render_cells
from grader.render.text import number
from grader.results.answer_matching import Placed, place
from grader.results.items import start_of
from grader.results.rows import Row
from grader.results.rulings import concerns_on, rule_on_question
from grader.store import submitted_files
from grader.web.marking import decisions, material, rubric
from grader.web.marking.anonymous import PLACEHOLDER, anonymous, without_names
from grader.web.marking.decisions import Action
from grader.web.marking.site import Visit
from grader.web.marking.taking_back import moved_together

MAX_EARLIER_COMMENTS = 50
JUST_MARKED = timedelta(hours=1)
TOO_LATE = "This has changed since your save. Nothing was taken back."


def mark(visit: Visit) -> ResponseReturnValue:
    if "student" not in request.args:
        return redirect(_onward(visit, None, to_mark="move" not in request.args))
    row, computed = visit.student()
    if row.id not in visit.queues.places(visit.question):
        # A regrade took the question or the score away. What was typed is in the tab's draft.
        return redirect(visit.here(row, question=None, all=1, gone=visit.question), 303)
    if move := request.args.get("move"):
        return redirect(_onward(visit, row, -1 if move == "back" else 1))
    sheet = _Sheet(visit, row, computed)
    if request.method != "POST":
        return sheet.render()
    try:
        return sheet.take_form()
    except decisions.Refused as refusal:
        if "undo" in request.form:
            return _Sheet(visit, row, computed, blank=True).render(decisions.Refused(TOO_LATE)), 409
        return sheet.render(refusal), 409 if isinstance(refusal, decisions.Conflict) else 422


def claim(visit: Visit) -> ResponseReturnValue:
    """An open page renews its claim, and one that is left gives it up. Names any other holder."""
    page, claims = request.args.get("page", "")[:16], visit.site.claims
    row = visit.queues.find(request.args.get("student", ""))
    if row is None or "leave" in request.args:
        claims.release(visit.tab, page)
        return {"holder": None}
    return {"holder": claims.take(visit.marker, visit.tab, visit.question, row, page)}


def _onward(
    visit: Visit, start: Row | None, step: int = 1, to_mark: bool = False, **query: object
) -> str:
    """Claim the next student whom nobody else has open, and give the address.

    Whoever comes `to_mark`, and not to look, also passes over what a colleague has just marked.
    """
    site, passed_over, left_out = visit.site, False, False
    mates = {each.id for each in visit.queues.mates(start)} if start and query else set()
    for row in visit.queues.onward(visit.question, visit.everyone, start, step):
        if visit.everyone and row.id in mates:
            continue
        if to_mark and visit.everyone and _colleague_just_marked(visit, row):
            left_out = True
            continue
        if site.claims.take(visit.marker, visit.tab, visit.question, row, "") is None:
            return visit.here(row, "mark", **query)
        passed_over = True
    site.claims.release(visit.tab)
    marked = {"marked": 1, "question": visit.question} if left_out else {}
    return visit.link("./", taken=passed_over and 1, **marked, **query)


def _colleague_just_marked(visit: Visit, row: Row) -> bool:
    answer = row.answer(visit.question)
    own = [each for each in visit.site.book.history(row.id) if each.question == visit.question]
    if not own or own[-1].action == "withdraw" or (answer or row).waiting:
        return False
    return own[-1].by != visit.marker and own[-1].at > now() - JUST_MARKED


class _Sheet:
    def __init__(self, visit: Visit, row: Row, computed: Report, blank: bool = False) -> None:
        self._visit, self._book = visit, visit.site.book
        self._row, self._computed = row, computed
        self._question = next((q for q in computed.questions if q.id == visit.question), None)
        self._mates = visit.queues.mates(row)
        self._version = decisions.version(self._book, computed, [e.id for e in self._mates])
        self._form = request.form.copy()
        if blank:
            self._form.clear()

    def take_form(self) -> ResponseReturnValue:
        form, visit = self._form, self._visit
        action = "mark" if "over" in form and "action" not in form else form.get("action")
        if action not in (*get_args(Action), "add"):
            abort(400)
        seen = decisions.seen_save(form.get("over", form.get("version", "")), self._version)
        is_drafted = any(form.get(name, "").strip() for name in ("new-text", "new-points"))
        if self._question and (action == "add" or (is_drafted and action in ("mark", "accept"))):
            self._add_item(self._question)
        if action == "add":
            return self.render()
        entry = self._entry(cast(Action, action))
        try:
            decided = self._decisions(entry, seen)
            if self._question and action in ("mark", "accept"):
                items_seen = form.get("items-seen", seen, int)
                decisions.require_items_as_shown(self._book, self._question, entry, items_seen)
            self._book.save(decided)
            save = self._book.ledger.last_save
        except decisions.Conflict as conflict:
            save = conflict.theirs[0].save
            if not self._was_stored_as(save, entry):
                raise
        saved: dict[str, Any] = {"saved": save, "on": visit.question}
        if action not in ("mark", "accept"):
            if self._computed.score is None:  # Without this mark it is in no question's queue.
                saved |= {"question": None, "on": None}
            return redirect(visit.here(self._row, **saved), 303)
        return redirect(_onward(visit, self._row, to_mark=True, **saved), 303)

    def render(self, refusal: decisions.Refused | None = None) -> str:
        visit, site, row = self._visit, self._visit.site, self._row
        placed = place(self._computed, self._book.history(row.id))
        final = self._book.final(row.id, whole=True)
        assert final
        hide: Callable[[str], str] = site.hidden_comments(row).hide if visit.hidden else str
        report = anonymous(final, hide) if visit.hidden else final
        page = secrets.token_hex(4)
        history = self._book.history(row.id)
        if self._question:
            history = placed.histories.get(self._question.id, [])
        theirs = refusal.theirs if isinstance(refusal, decisions.Conflict) else ()
        mark = placed.in_force(visit.question)
        # A page that comes back with its form has not yet shown that it knows of newer decisions.
        sent = self._form.get("version", "")
        is_current = sent.partition("_")[0] == self._version.partition("_")[0]
        concerns = concerns_on(report, visit.question)
        values: dict[str, Any] = {
            "row": row,
            "report": report,
            "computed": self._computed,
            "question": None,
            "cells": render_cells(report),
            "concerns": [each.reason for each in concerns if each.code != "not-yet-marked"],
            "mark": mark and replace(mark, comment=hide(mark.comment)),
            "to_take_back": moved_together(placed, visit.question, "back"),
            "to_restore": moved_together(placed, visit.question, "forward"),
            "history": [replace(each, comment=hide(each.comment)) for each in history],
            "mates": self._mates,
            "with_group": "group" in self._form if self._form else self._group_agrees(placed),
            "files_kept": submitted_files.count(self._book.path, row.files_digest),
            "position": visit.queues.places(visit.question)[row.id] + 1,
            "everyone": len(visit.queues.places(visit.question)),
            "waiting": visit.queues.waiting(visit.question),
            "holder": site.claims.take(visit.marker, visit.tab, visit.question, row, page),
            "page": page,
            "version": sent if is_current else self._version,
            "newest_version": self._version,
            "refusal": str(refusal or ""),
            "theirs": [replace(each, comment=hide(each.comment)) for each in theirs],
            "gone": request.args.get("gone"),
            "form": self._form,
        }
        if self._question is None:
            given = {q.id: self._mark_alone(q, placed) for q in self._computed.questions}
            answers = self._answers(report)
            values |= {"models": self._models(), "given": given, "answers": answers}
            return visit.render("submission.html", **values)
        values |= self._of_question(self._question, report, placed)
        return visit.render("question.html", **values)

    def _decisions(self, entry: decisions.Entry, seen: int, until: float = inf) -> list[Decision]:
        """Give what an entry comes to, on top of the saves before `until`."""
        question, step = self._visit.question, decisions.STEPS.get(entry.action)
        decided: list[list[Decision]] = []
        moved: set[int] = set()
        for row in [self._row, *(self._mates if "group" in self._form else [])]:
            if (computed := self._book.computed(row.id)) is None:
                raise decisions.Refused("A student has been removed. Nothing was saved.")
            history = [each for each in self._book.history(row.id) if each.save < until]
            before = decisions.Before(computed, history, self._book.ledger.items)
            marks = decisions.decide(self._book, before, question, entry, seen)
            # A step moves one decision, and none that a member of the group was given apart.
            own = moved_together(before.placed, question, step).values() if step else ()
            saves = {each.save for each in own}
            moved = saves if row is self._row else moved
            decided += [marks] if marks and saves == moved else []
        if not decided:
            raise decisions.Refused("There is no decision here to take back or to bring back.")
        return [replace(mark, shared=len(decided) > 1) for marks in decided for mark in marks]

    def _was_stored_as(self, save: int, entry: decisions.Entry) -> bool:
        """Tell whether this very form came before, as after a double click or a lost reply."""
        stored = decisions.decisions_of(self._book, save)
        try:
            again = self._decisions(entry, save, until=save)
        except decisions.Refused:
            return False
        return stored == [replace(each, at=stored[0].at, save=save) for each in again]

    def _of_question(self, original: Question, report: Report, placed: Placed) -> dict[str, Any]:
        question = next(each for each in report.questions if each.id == original.id)
        mark, guide = placed.in_force(original.id), self._visit.site.guide()
        applied, waived = (mark.items, mark.waived) if mark else ((), ())
        if self._form:
            entry = self._entry("mark")
            applied, waived = entry.items, entry.waived
        typed = mark and mark.score is not None and (mark.adjustment or not mark.follows_items)
        wording = material.wording_of(guide, original)
        return {
            "question": question,
            "typed": number(question.score) if typed else "",
            "can_accept": decisions.can_accept(original),
            "standing": decisions.standing(self._book, original),
            "start": start_of(original),
            "last_save": self._book.ledger.last_save,
            "offers": rubric.offers(self._book, self._computed, original, applied, waived),
            "words_of": self._words_of,
            "wording": material.wording_html(guide, original),
            "answer": material.shown(report, original.id, wording),
            "model": guide and material.shown(guide.reference, original.id, wording),
            "comments": self._earlier_comments(original),
        }

    def _earlier_comments(self, question: Question) -> list[str]:
        visit, used = self._visit, self._book.ledger.comments.get(question.id, {})
        return [
            comment
            for comment in islice(reversed(used), MAX_EARLIER_COMMENTS)
            if visit.students is None or used[comment] in visit.students
            if not (visit.hidden and visit.site.may_name(comment, used[comment]))
        ]

    def _mark_alone(self, question: Question, placed: Placed) -> float | None:
        """While one question lacks a mark, the report of work without a score shows none."""
        return rule_on_question(
            self._computed, question, placed, self._book.ledger.items
        ).question.score

    def _models(self) -> list[tuple[Question, list[Markup], material.Shown]]:
        """Work without a score, such as a PDF, is marked on one page, which must show it all."""
        guide = self._visit.site.guide()
        if guide is None or self._computed.score is not None:
            return []
        return [
            (each, material.wording_html(guide, each), model)
            for each in self._computed.questions
            if (model := material.shown(guide.reference, each.id, material.wording_of(guide, each)))
        ]

    def _answers(self, report: Report) -> dict[str, material.Shown | None]:
        guide = self._visit.site.guide()
        return {
            each.id: material.shown(report, each.id, material.wording_of(guide, each))
            for each in report.questions
        }

    def _words_of(self, offer: rubric.Offer) -> str:
        hide = self._visit.hidden and offer.item.is_diagnosed
        return without_names(offer.item.text, self._computed) if hide else offer.item.text

    def _entry(self, action: Action) -> decisions.Entry:
        form = self._form
        typed = {each.id: form.get(f"score-{each.id}", "") for each in self._computed.questions}
        if self._question:
            typed = {self._question.id: form.get("score", "")}
        ticked, mistakes = dict.fromkeys(form.getlist("item")), form.getlist("diagnosed")
        comment = form.get("comment", "").replace("\r\n", "\n").strip()
        # Even with names shown: the tab's draft may date from when they were hidden.
        if PLACEHOLDER.search(comment):
            comment = self._visit.site.hidden_comments(self._row).restore(comment)
        return decisions.Entry(
            self._visit.marker,
            action,
            typed,
            comment,
            tuple(name for name in ticked if name not in mistakes),
            tuple(name for name in mistakes if name not in ticked),
        )

    def _add_item(self, question: Question) -> None:
        text, points = self._form.get("new-text", ""), self._form.get("new-points", "")
        item = rubric.added(self._book, self._computed, question, text, points, self._visit.marker)
        self._form.add("item", item.id)
        self._form["new-text"] = self._form["new-points"] = ""

    def _group_agrees(self, placed: Placed) -> bool:
        """Tell whether no member of the group has been given a mark of their own."""

        def decided(own: Placed) -> object:
            mark = own.in_force(self._visit.question)
            return mark and (mark.action, mark.score, mark.items, mark.waived, mark.comment)

        theirs = (decided(place(self._computed, self._book.history(e.id))) for e in self._mates)
        return all(each in (None, decided(placed)) for each in theirs)
