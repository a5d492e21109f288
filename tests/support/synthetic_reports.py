"""Synthetic reports, as grading would compute them."""

import csv
import json

from msgspec.structs import replace

from grader.model.report import CheckResult, Question, Report, ReviewReason, ShownCell, total
from grader.model.submission import Student
from grader.results.answer_matching import evidence
from grader.results.folder import Results
from grader.results.migration import parts_of

SWAPPED = "Rows and columns are swapped."


def report(student="ada", *, q1=6.0, written=None, concerns=(), name="", group="", **fields):
    """Question 1 of 6 points, Question 2 of 4, and with `written`, an essay of 2."""
    right = q1 == 6
    check = CheckResult(
        "Error matrix", 6, q1, "passed" if right else "partial", "" if right else SWAPPED
    )
    questions = [
        Question("q1", "Question 1", 6, q1, (check,), cells=(2,), answer="cv_error = search()"),
        Question("q2", "Question 2", 4, 4, (CheckResult("Test error", 4, 4, "passed"),)),
    ]
    if written is not None:
        pending = CheckResult("Why it overfits", 2, 0, "pending")
        questions.append(Question("essay", "Question 3", 2, 0, (pending,), (), written, True))
        concerns = (*concerns, ReviewReason("A written answer waits for a person.", "essay"))
    score, penalty = total(tuple(questions), fields.get("late"))
    defaults = {
        "assignment": "demo",
        "title": "A synthetic assignment",
        "student": Student(student, name, group=group),
        "status": "needs_review" if concerns else "graded",
        "score": score,
        "penalty": penalty,
        "max_score": sum(question.points for question in questions),
        "questions": tuple(questions),
        "concerns": concerns,
        "work_digest": "first",
        "cells": (ShownCell("markdown", "# Search"), ShownCell("code", "cv_error = search()")),
    }
    return Report(**defaults | fields)


def unscored(student="ada", status="unreadable"):
    return report(
        student,
        status=status,
        score=None,
        questions=(Question("q1", "Question 1", 6, None), Question("q2", "Question 2", 4, None)),
        max_score=10,
        concerns=() if status == "missing" else (ReviewReason("This is a PDF, not a notebook."),),
        work_digest="",
        cells=(),
    )


def add(writer, made):
    """Store the facts that a made-up report stands for, and give the final report."""
    run, attempt, count = parts_of(made)
    final = writer.add(run, attempt)
    with writer.book.locked():
        writer.book.add([count] if count else [])
        if made.comment:
            said = replace(evidence(run, None, "Ann"), action="accept", comment=made.comment)
            writer.book.save([said])
    return final


def store(folder, *reports):
    with Results(folder).writing("demo") as writer:
        return [add(writer, each) for each in reports]


def grades(folder):
    with (folder / "grades.csv").open(encoding="utf-8", newline="") as file:
        return {row["student"]: row for row in csv.DictReader(file)}


def standing(folder, student="ada"):
    """Status and score, on which the table, the stored report and the reader must agree."""
    row = grades(folder)[student]
    found = (row["status"], float(row["score"]) if row["score"] else None)
    stored = json.loads((folder / f"reports/{student}.json").read_bytes())
    (read,) = (each for each in Results(folder).reports() if each.student.id == student)
    assert found == (stored["status"], stored["score"]) == (read.status, read.score)
    return found
