"""Render the result of the public checks as text, a page or a notebook's card."""

import io
import re
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace
from rich.console import Console

from grader.model.report import Report, ReviewReason
from grader.render.pages import render_feedback, templates
from grader.render.terminal import print_report
from grader.render.text import counted, number, visible_text

Why = Literal["hidden", "undecided", "unsure", "written"]

WHY_WORDS: dict[Why, str] = {
    "hidden": "only the hidden checks can give",
    "undecided": "only the official grading can decide",
    "unsure": "the checks could not judge, and leave to a person",
    "written": "a person will mark",
}


class Unchecked(Struct, frozen=True):
    """Points of one question that were neither earned nor lost here."""

    question: str
    label: str
    points: float
    why: Why


class PublicResult(Struct, frozen=True):
    report: Report
    """Of the checks that were decided, as if there were no others. Its source is the file."""
    unchecked: tuple[Unchecked, ...] = ()
    warnings: tuple[ReviewReason, ...] = ()
    second_dataset: bool = False

    @property
    def status(self) -> Literal["passed", "failed", "unreadable", "error"]:
        if self.report.score is None:
            return "unreadable" if self.report.status == "unreadable" else "error"
        checks = (check for question in self.report.questions for check in question.checks)
        return "passed" if all(check.outcome == "passed" for check in checks) else "failed"

    @property
    def is_all_clear(self) -> bool:
        """Tell whether checks were run, all of them passed, and nothing is in doubt."""
        in_doubt = self.warnings or any(each.why == "unsure" for each in self.unchecked)
        return self.status == "passed" and bool(self.report.questions) and not in_doubt

    @property
    def points(self) -> float:
        return round(self.report.max_score + sum(each.points for each in self.unchecked), 2)

    @property
    def headline(self) -> str:
        report = self.report
        if report.score is None:
            return " ".join(["Nothing was checked.", *(each.reason for each in report.concerns)])
        if not report.questions:
            return "No points could be checked here."
        return f"Public checks: {number(report.score)} of {_points(report.max_score)}."

    @property
    def limits(self) -> list[str]:
        """Why the official mark may differ."""
        lines = []
        for why, words in WHY_WORDS.items():
            if parts := [each for each in self.unchecked if each.why == why]:
                points = _points(sum(each.points for each in parts))
                where = ", ".join(each.label for each in parts)
                lines.append(f"Not checked here: {points} that {words} ({where}).")
        if self.second_dataset and self.report.score:
            lines.append("Official grading also runs your notebook on a second data set.")
        return lines


def _points(points: float) -> str:
    return counted(1, "point") if points == 1 else f"{number(round(points, 2))} points"


def render_text(public_result: PublicResult, like: Console | None = None) -> str:
    """With the width and colours of the console that it is `like`, or plain."""
    file = io.StringIO()
    coloured = bool(like and like.is_terminal and not like.legacy_windows and not like.no_color)
    console = Console(
        file=file,
        width=like.width if like and like.is_terminal else 100,
        color_system="standard" if coloured else None,
        force_jupyter=False,
    )
    report = public_result.report
    title = f"{report.title}: public checks of {report.source}"
    warnings = (ReviewReason(f"Warning: {each.reason}") for each in public_result.warnings)
    print_report(replace(report, title=title, concerns=(*report.concerns, *warnings)), console)
    text = file.getvalue() + visible_text("".join(f"{line}\n" for line in public_result.limits))
    return _no_commands(re.sub(r"(?m) +$", "", text))


def _no_commands(text: str) -> str:
    """CI runners obey `::command` at the start of a line, and `##[command]` anywhere."""
    return re.sub(r"#(#\w*\[)", r"# \1", re.sub(r"(?m)^(\s*:)(?=:)", r"\1 ", text))


def render_page(public_result: PublicResult) -> str:
    """The feedback page, as official grading would write it for these checks."""
    lines = [
        "These are the public checks, not your mark.",
        *public_result.limits,
        *(warning.reason for warning in public_result.warnings),
    ]
    return render_feedback(replace(public_result.report, comment="\n".join(lines)))


def render_card(public_result: PublicResult, footer: str = "", pictures: bool = False) -> str:
    """A piece of HTML, for a notebook's output or for a page of Markdown."""
    card = (
        templates()
        .get_template("public_result.html")
        .render(public_result=public_result, footer=footer, pictures=pictures)
    )
    # In Markdown, a blank line would end the HTML, and a student's text would become markup.
    return re.sub(r"\s*\n\s*", "\n", visible_text(card)).strip()
