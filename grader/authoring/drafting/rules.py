"""Point to the rules about code that a task's text seems to state."""

import re
from collections.abc import Iterator

from grader.authoring.drafting.claims import quoted
from grader.authoring.drafting.questions import Question

_NOT = r"\b(?:no|not|never|without|avoid|don't|cannot)\b(?:[^.\n]|\.\w){0,40}?"
_CALL = r"(?:us(?:e|ing)|call(?:ing)?) (?:\w+ ){0,3}?(?:`([\w.]+)|(\w+\.[\w.]*\w))"
_LOOPS = re.compile(rf"{_NOT}\bloops?\b|\bvectori[sz]ed?\b", re.IGNORECASE)
_FORBIDS = re.compile(_NOT + _CALL, re.IGNORECASE)
_REQUIRES = re.compile(rf"\b(?:must|should|have to) {_CALL}", re.IGNORECASE)
_RECURSION = re.compile(r"\brecurs(?:ion|ive)", re.IGNORECASE)
_UNCHANGED = re.compile(
    rf"{_NOT}\b(?:modify|change|mutate|alter)|\bleaves?\b[^.\n]*\b(?:as (?:it|they) w|unchanged)",
    re.IGNORECASE,
)
_FORM = re.compile(
    r"\b(?:column|row) vector\b|\bsame shape\b|\bshape\W*\((?:1,|[^()]*, ?1\))", re.IGNORECASE
)


def rules_in(question: Question, subject: str) -> Iterator[tuple[str, str]]:
    """Give the words of each rule, and the line that would check it for a function or variable."""
    code = f"expect(student.code({quoted(question.owner) if question.owner else ''}))"
    text, mine = question.prose, f"student[{quoted(subject)}]"
    if _LOOPS.search(text):
        yield "no loops", f"{code}.has_no_loops()"
    for first, second in _FORBIDS.findall(text):
        yield f"no `{first or second}`", f"{code}.never_calls({quoted(first or second)})"
    for first, second in _REQUIRES.findall(text):
        yield f"a call of `{first or second}`", f"{code}.calls({quoted(first or second)})"
    if _RECURSION.search(text) and not re.search(_NOT + "recurs", text):
        yield "recursion", f"{code}.is_recursive()"
    if question.owner == subject and _UNCHANGED.search(text):
        yield "unchanged input", f"expect({mine}).leaves_unchanged(inputs)"
    if subject and _FORM.search(text):
        call = "(*inputs[0])" * bool(question.owner)
        right = f"solution[{quoted(subject)}]{call}"
        yield "an exact shape", f"expect({mine}{call}).has_shape({right}.shape)"
