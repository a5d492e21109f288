"""`grader gradebook`: from results folders to the term's table and page."""

import csv
import io
import re
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

from grader.errors import GraderError
from grader.model.assignment import assignment_names, find_course
from grader.model.course import course_settings, deadlines_of
from grader.model.facts import now
from grader.model.people import LASTING_IDS
from grader.render.pages import templates
from grader.render.text import number, spreadsheet_text
from grader.results.folder import Results
from grader.results.gradebook import Gradebook, holds_results
from grader.results.term import Books, by_assignment, join, relative, shown, term_of
from grader.results.term_table import TermTable, term_table
from grader.store import json_files

TABLE, PAGE = "term.csv", "term.html"


def write_term(
    paths: Sequence[Path], out: Path, course: Path | None
) -> tuple[TermTable, list[str]]:
    """Count slip days, and write both files. Also says which marks the count has changed."""
    books: Books = by_assignment(_open_folders(paths, out))
    course = _course_of(books, course)
    changes: list[str] = []
    if course:
        books, changes = join(course, books)
    deadlines = deadlines_of(course) if course else {}
    table = term_table(books, deadlines, course_settings(course).slip_days if course else 0)
    json_files.save(out / TABLE, _csv(table))
    page = templates().get_template("term.html")
    html = page.render(
        term=table, made=now().astimezone(), link=lambda path: quote(relative(path, out.resolve()))
    )
    json_files.save(out / PAGE, html.encode())
    return table, changes


def _open_folders(paths: Sequence[Path], out: Path) -> list[Gradebook]:
    """Take each path as a results folder, or as a folder of them."""
    folders = []
    for path in paths:
        # `results/*` brings along what an earlier run wrote there.
        if path.resolve() in (out.resolve() / TABLE, out.resolve() / PAGE):
            continue
        inside = sorted(filter(holds_results, path.glob("*")), key=_by_number)
        if inside and not holds_results(path):
            folders += inside
        elif path.resolve() != out.resolve() or holds_results(path):
            folders.append(path)
    for folder in folders or paths:
        Results(folder).must_exist()
    books = list(map(Gradebook, dict.fromkeys(folder.resolve() for folder in folders)))
    for book in books:
        book.require_no_strays()
        if not book.ledger.present():
            raise GraderError(
                f"{shown(book.path)} holds no results. Grade into it, or leave it out."
            )
    return books


def _by_number(path: Path) -> str:
    """Sort hw2 before hw10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), path.name)


def _course_of(books: Books, given: Path | None) -> Path | None:
    """Find the course: the one named, the one that graded these, or the one that we are in."""
    terms = list(filter(None, (term_of(book.path) for book in books.values())))
    if given:
        return find_course(given)
    for place in (*dict.fromkeys(term.course for term in terms), None):
        try:
            course = find_course(place)
        except GraderError:
            continue
        if not books.keys().isdisjoint(assignment_names(course)):
            return course
    if any(term.noted_allowance for term in terms):
        raise GraderError(
            f"Slip days need the course, and none was found that has {', '.join(books)}. "
            f"It was last at {shown(terms[0].course)}. Name it with --course DIR."
        )
    return None


def _csv(table: TermTable) -> bytes:
    kinds = [kind for kind in LASTING_IDS if any(kind in row.ids for row in table.rows)]
    names = [column.name for column in table.columns]
    slip_days = ["slip_days_spent", "slip_days_left"] if table.allowance else []
    text = io.StringIO()
    lines = csv.writer(text)
    header = ["student", "name", *kinds, *names, "total", "max_total", *slip_days]
    lines.writerow(map(spreadsheet_text, [*header, "missing", "waiting", "excused"]))
    for row in table.rows:
        who = [row.id, row.name, *(row.ids.get(kind, "") for kind in kinds)]
        marks = [each.final if each else None for each in row.standings.values()]
        days = [row.slip_days, table.allowance - row.slip_days] if table.allowance else []
        figures = map(number, [*marks, row.total, table.max_total_of(row), *days])
        open_ends = map(" ".join, (row.missing, row.waiting, row.excused))
        lines.writerow([*map(spreadsheet_text, who), *figures, *map(spreadsheet_text, open_ends)])
    # With the mark of UTF-8, without which Excel garbles the names.
    return text.getvalue().encode("utf-8-sig")
