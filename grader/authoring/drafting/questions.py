"""Group a reference's regions into questions, each with its task's text and a title."""

import ast
import itertools
import re
import string
import textwrap
from collections import Counter
from dataclasses import dataclass

from grader.notebook.file import Notebook
from grader.notebook.regions import Region, find_regions, regions_of, starter_of
from grader.notebook.statements import tree_of

_NUMBERING = re.compile(
    r"^(?:(?:question|exercise|task|problem|step|part|q)\b|q?[\d.]+[a-z]?\b|[a-z](?:[.)]|$)"
    r"|[\s:.)–—-])+",
    re.IGNORECASE,
)
_POINTS = re.compile(r" *\([\d.]+ (?:point|pt|mark)s?\)", re.IGNORECASE)


@dataclass(frozen=True)
class Question:
    id: str
    title: str
    positions: tuple[int, ...]
    """Of its regions, counted from 0."""
    needs_positions: bool
    """The id alone does not say which regions these are."""
    is_written: bool
    code: str
    """The reference's answer."""
    task: str
    """The text before it, and the given code of its cell with comments and docstrings."""
    prose: str
    """The part of `task` that is no code."""
    owner: str
    """The function or `Class.method` that it stands in, if any."""


def questions_of(reference: Notebook) -> list[Question]:
    regions, starter = find_regions(reference), starter_of(reference)
    groups: list[list[int]] = []
    for at, region in enumerate(regions):
        if groups and _belong_together(regions[at - 1], region, reference):
            groups[-1].append(at)
        else:
            groups.append([at])
    shares, letters = Counter(regions[g[0]].number for g in groups), Counter[str]()
    taken, questions = {f"q{number}" for number in shares}, []
    for group in groups:
        first = regions[group[0]]
        name = f"q{first.number}"
        while shares[first.number] > 1 and name in taken:
            nth, letters[first.number] = letters[first.number], letters[first.number] + 1
            name = f"q{first.number}{string.ascii_lowercase[nth % 26] * (nth // 26 + 1)}"
        taken.add(name)
        owner, text = _owner(first, reference), _text_before(first, regions, starter)
        given = "\n".join(dict.fromkeys(starter.cells[regions[at].cell - 1].source for at in group))
        remarks = _remarks(starter.cells[first.cell - 1].source, owner) if not first.written else ""
        questions.append(
            Question(
                name,
                _title(text, first.number, owner),
                tuple(group),
                regions_of(name, regions) != tuple(group),
                first.written,
                "\n".join(regions[at].body for at in group),
                f"{text}\n{given}",
                f"{text}\n{remarks}",
                owner,
            )
        )
    return questions


def _belong_together(one: Region, other: Region, reference: Notebook) -> bool:
    """Tell whether no check could judge two regions apart, or no text stands between them."""
    if one.written or other.written:
        return False
    outer = [_enclosing(each, reference) for each in (one, other)]
    if outer[0] or outer[1]:
        places = [[node.lineno for node in nodes] for nodes in outer]
        return one.cell == other.cell and places[0] == places[1]
    between = reference.cells[one.cell - 1 : other.cell]
    is_plain = all(cell.kind == "code" and cell.file == between[0].file for cell in between)
    return one.number == other.number and is_plain


def _enclosing(region: Region, reference: Notebook) -> list[ast.stmt]:
    """Give the top-level statement that a region lies within and, in a class, the method."""
    found, body = list[ast.stmt](), tree_of(reference.cells[region.cell - 1].source).body
    while inside := [n for n in body if n.lineno <= region.opening < (n.end_lineno or 0)]:
        found.append(inside[0])
        body = inside[0].body if isinstance(inside[0], ast.ClassDef) else []
    return found


def _owner(region: Region, reference: Notebook) -> str:
    nodes = () if region.written else _enclosing(region, reference)
    return ".".join(node.name for node in nodes if isinstance(node, ast.FunctionDef | ast.ClassDef))


def _text_before(region: Region, regions: tuple[Region, ...], starter: Notebook) -> str:
    """Give the Markdown since the last answer or, if there is none, that answer's."""
    own = starter.cells[region.cell - 1]
    answered = {each.cell - 1 for each in regions}
    texts = [own.source.partition("<!--")[0]] if region.written else []
    for at in range(region.cell - 2, -1, -1):
        cell = starter.cells[at]
        if cell.file != own.file or (at in answered and any(map(str.strip, texts))):
            break
        if cell.kind != "code":
            texts.insert(0, cell.source)
    return "\n\n".join(texts)


def _remarks(source: str, owner: str) -> str:
    """Give the comments and docstrings of a cell, less those of other functions."""
    tree, lines = tree_of(source), source.split("\n")
    holders = [n for n in ast.walk(tree) if isinstance(n, ast.FunctionDef | ast.ClassDef)]
    own = [node for node in holders if node.name in owner.split(".")]
    for other in (node for node in holders if node not in own and owner):
        for at in range(other.lineno, other.end_lineno or 0):
            lines[at] = ""
    documented: list[ast.Module | ast.FunctionDef | ast.ClassDef] = [tree, *own]
    comments = re.findall(r"#(?! */?TODO \().*|(?<= \| ).*", "\n".join(lines))
    return "\n".join([*comments, *(ast.get_docstring(node) or "" for node in documented)])


def _title(text: str, number: str, owner: str) -> str:
    """Take the question's own heading, or else its function's name or its last paragraph."""
    lines = [
        re.sub(r"<[^>]*>|\]\([^)]*\)|[\[*\\\"$]", "", line).strip() for line in text.split("\n")
    ]
    headings = [line.strip("# ") for line in lines if re.match(r"##|# \W*(?i:q|ex|task)", line)]
    numbered = [
        each for each in headings if re.match(rf"(?i)(q\w* )?{re.escape(number)}[a-z]?\b", each)
    ]
    paragraphs = itertools.groupby(lines, lambda line: bool(line) and line[0] != "#")
    sentences = [
        _NUMBERING.sub("", " ".join(group)).split(". ")[0]
        for is_text, group in paragraphs
        if is_text
    ]
    for each in (*numbered[-1:], *headings[-1:], f"`{owner}`" * bool(owner), *sentences[:1]):
        title = _NUMBERING.sub("", _POINTS.sub("", each)).strip(" .:")
        title = title.partition(", and ")[0] if len(title) > 60 else title
        if title := textwrap.shorten(title, 60, placeholder=" ..."):
            return title[0].upper() + title[1:]
    return f"Question {number}"
