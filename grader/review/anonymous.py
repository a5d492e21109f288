"""A report without what names its author: the name itself, file names and home folders."""

import re
from collections.abc import Callable, Iterable, Sequence
from itertools import permutations

from msgspec.structs import replace

from grader.model.report import Output, Question, Report, ShownCell

HIDDEN = "[hidden]"
PLACEHOLDER = re.compile(r"\[hidden \d+\]")
MAX_FILES = 200

_HOME = re.compile(
    r"""(?<![\w.])(?:(?:[a-z]:|/mnt/[a-z])?[\\/]{1,4}(?:home|Users)|/content/g?drive|/Volumes|~)[\\/]+
    (?:(?:[^\\/\n'"`<>:,]{1,80}[\\/]+){1,30}|[\w.@-]{1,80})""",
    re.IGNORECASE | re.VERBOSE,
)
_SUFFIX = r"\.(?:ipynb|pdf|zip|docx?|odt|rtf|pages|html?|rar|7z|tar|gz|jpe?g|png|heic)\b"
_FILE = re.compile(rf"(?<![^\s`'\"(])[^\s`'\"(]{{1,300}}{_SUFFIX}", re.IGNORECASE)
_WORD = re.compile(r"[A-Z][a-z]+(?![^\W\d_A-Z])|[^\W\d_]+")


class HiddenComments:
    """Markers' comments on one student, with a numbered placeholder for each name or id.

    A comment is edited as it is shown, so the names must go back in before it is stored.
    """

    def __init__(self, students: Sequence[Report], comments: Iterable[str]) -> None:
        """`comments` are oldest first, so that a later one changes no number on an open page."""
        names = (name for each in students for name in _Hider(each).in_comments)
        self._pattern = re.compile(_any_of(names), re.IGNORECASE)
        found = (name[0] for each in comments for name in self._pattern.finditer(each))
        self._places = {name: f"[hidden {at}]" for at, name in enumerate(dict.fromkeys(found), 1)}

    def hide(self, comment: str) -> str:
        return self._pattern.sub(lambda name: self._places.get(name[0], HIDDEN), comment)

    def restore(self, comment: str) -> str:
        names = {place: name for name, place in self._places.items()}
        return PLACEHOLDER.sub(lambda place: names.get(place[0], place[0]), comment)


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


class _Hider:
    def __init__(self, report: Report) -> None:
        student = report.student
        self._courses = {f"{report.assignment}.ipynb", *(cell.file for cell in report.cells)}
        paths = [path for path in (*report.files[:MAX_FILES], report.source) if path]
        files = {*paths, *(part for path in paths for part in re.split(r"[\\/]", path))}
        files -= self._courses
        documents = [each for each in files if re.search(f"{_SUFFIX}$", each, re.IGNORECASE)]
        labels = [student.id, student.name, student.group, *student.ids.values()]
        known = " ".join(each.partition("@")[0] for each in labels)
        # An LMS runs a name together, as in brownzoe. A file's name may show where it parts.
        words = _WORD.findall(known) + [
            word for word in _WORD.findall(" ".join(files)) if word.lower() in known.lower()
        ]
        common = f"{report.assignment} {report.title} group team anon".lower()
        names = {each.lower() for each in words if len(each) > 2 or not each.isascii()}
        names |= {each.lower() for each in _WORD.findall(student.name) if len(each) > 1}
        names -= set(_WORD.findall(common))
        joined = [
            gap.join(pair) for pair in permutations(sorted(names)[:8], 2) for gap in ("", *" _.-")
        ]
        certain = [*documents, *joined, *(each for each in labels if _is_telling(each))]
        # In a student's work, a small `max` or `will` is a word, and not the name.
        spelled = [form for name in names for form in (name.title(), name.upper())]
        self._work = re.compile(f"(?i:{_any_of(certain)})|{_any_of(spelled)}")
        self._message = re.compile(_any_of([*certain, *paths, *names]), re.IGNORECASE)
        # A marker may type a name in any case, and even a short number is then likely the id.
        self.in_comments = [*certain, *names, *(e for e in labels if e.isdigit() and len(e) > 2)]

    def in_work(self, text: str) -> str:
        return self._work.sub(HIDDEN, _HOME.sub(f"{HIDDEN}/", text))

    def in_message(self, text: str) -> str:
        """The grader's own words quote files, whose names are often their authors'."""

        def unless_the_courses(found: re.Match[str]) -> str:
            return found[0] if found[0] in self._courses else HIDDEN

        text = self._message.sub(unless_the_courses, _HOME.sub(f"{HIDDEN}/", text))
        return _FILE.sub(unless_the_courses, text)

    def question(self, question: Question, in_comment: Callable[[str], str]) -> Question:
        checks = (
            replace(
                each,
                reason=self.in_work(each.reason),
                seen=self.in_work(each.seen),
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
        return replace(cell, source=self.in_work(cell.source), outputs=outputs)

    def _output(self, output: Output) -> Output:
        rich = {
            media: self.in_work(data) if media.startswith("text/") else data
            for media, data in output.rich.items()
        }
        return replace(output, text=self.in_work(output.text), rich=rich)


def _is_telling(label: str) -> bool:
    """Tell whether an id is unlike any ordinary word or number."""
    return len(label) >= 6 or (len(label) > 2 and not label.isalpha() and not label.isdigit())


def _any_of(texts: Iterable[str]) -> str:
    """Give a pattern for any of these, where it is not part of a longer word or number."""
    longest_first = sorted(set(texts), key=len, reverse=True)
    either = "|".join(map(re.escape, longest_first)) or "(?!)"
    return rf"(?<![^\W_])(?<!\d\.)(?:{either})(?!(?-i:[a-z]))(?!(?<=\d)\d)(?!(?-i:(?<=[A-Z])[A-Z]))"
