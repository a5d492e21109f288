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
from grader.render.pages import templates
from grader.render.text import number, spreadsheet_text
from grader.results import store
from grader.results.folder import Results
from grader.results.people import LASTING_IDS
from grader.results.recount import join
from grader.results.term import by_assignment, relative, shown, term_of
from grader.results.term_table import TermTable, term_table

TABLE, PAGE = "term.csv", "term.html"


def write_term(
    paths: Sequence[Path], out: Path, course: Path | None
) -> tuple[TermTable, list[str]]:
    """Count slip days, and write both files. Also says which marks the count has changed."""
    folders = by_assignment(_results_folders(paths, out))
    course = _course_of(folders, course)
    changes: list[str] = []
    if course:
        whole, changes = join(course, list(folders.values()))
        folders = by_assignment(whole)
    deadlines = deadlines_of(course) if course else {}
    table = term_table(folders, deadlines, course_settings(course).slip_days if course else 0)
    store.save(out / TABLE, _csv(table))
    page = templates().get_template("term.html")
    html = page.render(term=table, link=lambda path: quote(relative(path, out.resolve())))
    store.save(out / PAGE, html.encode())
    return table, changes


def _results_folders(paths: Sequence[Path], out: Path) -> list[Path]:
    """Take each path as a results folder, or as a folder of them."""
    folders = []
    for path in paths:
        # `results/*` brings along what an earlier run wrote there.
        if path.resolve() in (out.resolve() / TABLE, out.resolve() / PAGE):
            continue
        inside = sorted((each.parent for each in path.glob("*/reports")), key=_by_number)
        if inside and not (path / "reports").is_dir():
            folders += inside
        elif path.resolve() != out.resolve() or (path / "reports").is_dir():
            folders.append(path)
    for folder in folders or paths:
        Results(folder).must_exist()
        if not store.report_files(folder):
            raise GraderError(f"{folder} holds no results. Grade into it, or leave it out.")
    return list(dict.fromkeys(folder.resolve() for folder in folders))


def _by_number(path: Path) -> str:
    """Sort hw2 before hw10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), path.name)


def _course_of(folders: dict[str, Path], given: Path | None) -> Path | None:
    """Find the course: the one named, the one that graded these, or the one that we are in."""
    terms = list(filter(None, map(term_of, folders.values())))
    if given:
        return find_course(given)
    for place in (*dict.fromkeys(term.course for term in terms), None):
        try:
            course = find_course(place)
        except GraderError:
            continue
        if not folders.keys().isdisjoint(assignment_names(course)):
            return course
    if any(term.noted_allowance for term in terms):
        raise GraderError(
            f"Slip days need the course, and none was found that has {', '.join(folders)}. "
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
