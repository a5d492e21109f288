"""Render index.html, and print the summary at the end of a run."""

import shlex
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from urllib.parse import quote

from markupsafe import Markup
from rich.console import Console

from grader.render.terminal import say
from grader.render.text import STATUS_WORDS, counted, number
from grader.results import overview
from grader.results.groups.doubts import doubts_of
from grader.results.groups.sorting import groups_of
from grader.results.rows import Row

_LISTED = 10


def render_index(
    assignment: str,
    rows: Sequence[Row],
    damaged: Sequence[str] = (),
    marking: str = "",
    opened: Collection[str] = (),
) -> str:
    """`marking` is the marking site's address from this page. The file on disk holds none."""
    # These load Jinja and NumPy, which a run that changes no file does without.
    from grader.render.pages import templates
    from grader.results.similar_pairs import similar_pairs

    whole = overview.totals(rows)
    link = Markup('<a href="feedback/{}.html">{}</a>')
    return (
        templates()
        .get_template("index.html")
        .render(
            title=rows[0].title if rows else assignment,
            rows=rows,
            links={row.id: link.format(quote(row.stem), row.name or row.id) for row in rows},
            namesakes=Counter(row.name for row in rows if row.name),
            doubts=doubts_of(rows, opened),
            totals=whole,
            bars=overview.distribution(whole.scores, whole.max_score),
            questions=overview.question_totals(rows),
            mistakes=overview.mistakes(rows),
            waiting=overview.waiting(rows),
            queue=overview.review_queue(rows),
            queued=sum(row.queued for row in rows),
            pairs=similar_pairs(rows),
            damaged=damaged,
            marking=marking,
        )
    )


def print_summary(
    rows: Sequence[Row],
    console: Console,
    folder: Path,
    earlier: Mapping[str, Sequence[str]],
    damaged: Sequence[str],
    opened: Collection[str] = (),
) -> None:
    """The close of a run. `earlier` says what became of earlier runs' students."""
    if doubts := doubts_of(rows, opened):
        say(console, f"A check may be at fault ({len(doubts)})", "bold red")
        for each in doubts[:_LISTED]:
            say(console, f"{each.question.label}: {each.words}", indent=2)
        if len(doubts) > _LISTED:
            say(console, f"and {len(doubts) - _LISTED} more", "dim", indent=2)
        console.print()

    whole = overview.totals(rows)
    statuses = ", ".join(f"{n:,} {STATUS_WORDS[status]}" for status, n in whole.statuses.items())
    say(console, counted(len(rows), "student") + (f": {statuses}" if rows else ""), "bold")
    if whole.scores:
        mean, median, most = map(number, (whole.mean, whole.median, whole.max_score))
        say(console, f"Mean {mean}, median {median}, of {most}")
    if groups := [each for own in groups_of(rows).values() for each in own]:
        answers = counted(sum(len(each.members) for each in groups), "answer")
        say(console, f"{answers} in {counted(len(groups), 'group')}")
    for what, students in earlier.items():
        if students:
            say(console, f"{what}: {_some(students, _LISTED)}", "yellow")

    queue = overview.review_queue(rows)
    if queue:
        console.print()
        say(console, f"Waiting for a person ({sum(row.queued for row in rows):,})", "bold yellow")
    for reason, members in queue[:_LISTED]:
        who = _some([row.id for row in members], 3)
        say(console, " ".join(f"{who}: {reason}".split()), indent=2)
    if len(queue) > _LISTED:
        say(console, f"and {counted(len(queue) - _LISTED, 'more reason')}", "dim", indent=2)
    for name in damaged:
        say(console, f"{folder / name} is damaged or stray, and has no row.", "red")

    console.print()
    say(console, f"Class     {folder / 'index.html'}")
    say(console, f"Grades    {folder / 'grades.csv'}")
    say(console, f"Feedback  {folder / 'feedback'}")
    if queue or groups:
        say(console, f"Review    grader review {shlex.quote(str(folder))}")


def _some(names: Sequence[str], most: int) -> str:
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest
