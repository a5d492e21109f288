"""Hide a student's name, file names and home folders in a report."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from itertools import permutations, product

from msgspec.structs import replace

from grader.model.output import Output
from grader.model.report import Question, Report, ShownCell
from grader.web.marking.name_finder import any_of, spellings, substitute

HIDDEN = "[hidden]"
PLACEHOLDER = re.compile(r"\[hidden \d+\]")
MAX_FILES = 200
MAX_NAMES = 8
"""The words of one student's name and ids that are also looked for in pairs."""

_HOME = re.compile(
    r"""(?<![\w.])(?:(?:[a-z]:|/mnt/[a-z])?[\\/]{1,4}(?:home|Users)|/content/g?drive|/Volumes|~)[\\/]+
    (?:(?:[^\\/\n'"`<>:,]{1,80}[\\/]+){1,30}|[\w.@-]{1,80})""",
    re.IGNORECASE | re.VERBOSE,
)
_SUFFIX = r"\.(?:ipynb|pdf|zip|docx?|odt|rtf|pages|html?|rar|7z|tar|gz|jpe?g|png|heic)\b"
_FILE = re.compile(rf"(?<![^\s`'\"(])[^\s`'\"(]{{1,300}}{_SUFFIX}", re.IGNORECASE)
_ANY_FILE = re.compile(
    rf"(?<![\w.-])([\w.\u0300-\u036f-]{{1,200}})({_SUFFIX}|\.(?:py|csv|tsv|txt|md|json|xlsx?|"
    r"np[yz]|pkl|pickle|joblib|pth?|h5|svg|gif|parquet|db)\b)(?!\()",
    re.IGNORECASE,
)
_STUDENTS_FILE = re.compile(r"\b((?:reports|feedback)[\\/]).+?(\.(?:json|html))\b")
_WORD = re.compile(r"[A-Z][a-z]+(?![^\W\d_A-Z])|[^\W\d_]+")


class HiddenComments:
    """Markers' comments on one student, with a numbered placeholder for each name or id.

    A comment is edited as it is shown, so the names must go back in before it is stored.
    """

    def __init__(self, students: Sequence[Report], comments: Iterable[str]) -> None:
        """`comments` are oldest first, so that a later one changes no number on an open page."""
        names = (name for each in students for name in _Hider(each).in_comments)
        self._pattern = re.compile(any_of(names), re.IGNORECASE)
        self._places: dict[str, str] = {}
        for comment in comments:
            substitute(self._pattern, self._number, comment)

    def hide(self, comment: str) -> str:
        return substitute(self._pattern, lambda name: self._places.get(name, HIDDEN), comment)

    def restore(self, comment: str) -> str:
        names = {place: name for name, place in self._places.items()}
        return PLACEHOLDER.sub(lambda place: names.get(place[0], place[0]), comment)

    def _number(self, name: str) -> str:
        return self._places.setdefault(name, f"[hidden {len(self._places) + 1}]")


def anonymous(report: Report, in_comment: Callable[[str], str]) -> Report:
    """The words are only for showing: marks are always decided on the report itself."""
    hider = _Hider(report)
    return replace(
        report,
        questions=tuple(hider.question(each, in_comment) for each in report.questions),
        comment=in_comment(report.comment),
        concerns=tuple(replace(c, reason=hider.in_message(c.reason)) for c in report.concerns),
        problems=tuple(
            replace(each, error=hider.in_message(each.error), code=hider.in_work(each.code))
            for each in report.problems
        ),
        source="",
        diagnostics=hider.in_message(report.diagnostics),
        cells=tuple(map(hider.cell, report.cells)),
    )


def without_names(message: str, report: Report) -> str:
    return _Hider(report).in_message(message)


def without_students_files(message: str) -> str:
    """Hide whose report or page an error is about."""
    return _STUDENTS_FILE.sub(rf"\1{HIDDEN}\2", message)


class _Hider:
    def __init__(self, report: Report) -> None:
        student = report.student
        self._courses = {f"{report.assignment}.ipynb", *(cell.file for cell in report.cells)}
        paths = [path for path in (*report.files[:MAX_FILES], report.source) if path]
        files = {*paths, *(part for path in paths for part in re.split(r"[\\/]", path))}
        files -= self._courses
        documents = [each for each in files if re.search(f"{_SUFFIX}$", each, re.IGNORECASE)]
        labels = [student.id, student.name, student.group, *student.ids.values()]
        names = _names_in(labels, student.name, files)
        names -= set(_WORD.findall(f"{report.assignment} {report.title} group team anon".lower()))
        typed = {name: spellings(name) for name in sorted(names)}
        joined = [
            gap.join(pair)
            for first, second in permutations(list(typed.values())[:MAX_NAMES], 2)
            for pair in product(first, second)
            for gap in ("", *" _.-")
        ]
        # A name with an accent is no English word, and no variable unless it is short.
        foreign = [e for name in typed if not name.isascii() for e in typed[name] if len(e) > 3]
        certain = [*documents, *joined, *foreign, *filter(_is_telling, labels)]
        names = names.union(*typed.values())
        # In a student's work, a small `max` or `will` is a word, and not the name.
        spelled = [form for name in names for form in (name.title(), name.upper())]
        self._work = re.compile(f"(?i:{any_of(certain)})|{any_of(spelled)}")
        self._message = re.compile(any_of([*certain, *paths, *names]), re.IGNORECASE)
        # A file's name runs words together, as in zbrownhw3.py.
        long = any_of((each for each in (*names, *joined) if len(each) > 3), in_words=True)
        self._in_file_name = re.compile(f"{long}|{any_of(names)}", re.IGNORECASE)
        # A marker may type a name in any case, and even a short number is then likely the id.
        self.in_comments = [*certain, *names, *(e for e in labels if e.isdigit() and len(e) > 2)]

    def in_work(self, text: str) -> str:
        text = substitute(self._work, lambda _: HIDDEN, _HOME.sub(f"{HIDDEN}/", text))
        return _ANY_FILE.sub(self._file_name, text)

    def in_message(self, text: str) -> str:
        """The grader's own words quote files, whose names are often their authors'."""

        def unless_the_courses(found: str) -> str:
            return found if found in self._courses else HIDDEN

        text = substitute(self._message, unless_the_courses, _HOME.sub(f"{HIDDEN}/", text))
        text = _FILE.sub(lambda found: unless_the_courses(found[0]), text)
        return _ANY_FILE.sub(self._file_name, text)

    def _file_name(self, found: re.Match[str]) -> str:
        if found[0] in self._courses:
            return found[0]
        return substitute(self._in_file_name, lambda _: HIDDEN, found[1]) + found[2]

    def question(self, question: Question, in_comment: Callable[[str], str]) -> Question:
        checks = (
            replace(
                each,
                reason=self.in_work(each.reason),
                seen=self.in_work(each.seen),
                help=self.in_work(each.help),
                note=self.in_work(each.note),
            )
            for each in question.checks
        )
        if ruling := question.ruling:
            ruling = replace(ruling, comment=in_comment(ruling.comment))
        answer = self.in_work(question.answer)
        return replace(question, checks=tuple(checks), answer=answer, ruling=ruling)

    def cell(self, cell: ShownCell) -> ShownCell:
        outputs = tuple(map(self._output, cell.outputs))
        images = {self.in_work(name): image for name, image in cell.images.items()}
        return replace(cell, source=self.in_work(cell.source), outputs=outputs, images=images)

    def _output(self, output: Output) -> Output:
        rich = {
            media: self.in_work(data) if media.startswith("text/") else data
            for media, data in output.rich.items()
        }
        return replace(output, text=self.in_work(output.text), rich=rich)


def _is_telling(label: str) -> bool:
    """Tell whether an id is unlike any ordinary word or number."""
    return len(label) >= 6 or (len(label) > 2 and not label.isalpha() and not label.isdigit())


def _names_in(labels: Iterable[str], full_name: str, files: Iterable[str]) -> set[str]:
    """Give the words of a student's name and ids, in lower case."""
    known = unicodedata.normalize("NFC", " ".join(each.partition("@")[0] for each in labels))
    # An LMS runs a name together, as in brownzoe. A file's name may show where it parts.
    words = _WORD.findall(known)
    words += (word for word in _WORD.findall(" ".join(files)) if word.lower() in known.lower())
    names = {each for each in words if len(each) > 2 or not each.isascii()}
    full_name = unicodedata.normalize("NFC", full_name)
    names |= {each for each in _WORD.findall(full_name) if len(each) > 1}
    for word in full_name.replace(",", " ").split():
        if not word.isascii() and word.lower() == word.upper():
            names.add(word)
            # Chinese and Korean put no space after the surname, which is one character.
            if len(word) <= 3 and unicodedata.east_asian_width(word[0]) == "W":
                names |= {word[0], word[1:]} - {""}
    return {each.lower() for each in names}
