"""A mistake keeps its code when the checks are reworded, and no other mistake has that code."""

import msgspec
import pytest
from room import assignment_of, marks, region

CELLS = [region(1, "a, b = 10.0, 20.0")]
CHECKS = """
    def positive(value):
        assert value > 0, "It is negative."

    @check("q1", points=6)
    def test_both(student):
        positive(student["a"])
        positive(student["b"])
        for name in ("a", "b"):
            if student[name] > 900:
                raise Wrong(f"`{name}` is huge.", credit=0.25)
        mistakes = [Mistake(11.0, "One too many.", 0.5), Mistake(9.0, "One too few.", 0.5)]
        mistakes += [Mistake(value, f"{text} off.") for value, text in ((12, "Two"), (13, "Three"))]
        expect(student["a"]).close_to(10.0, mistakes=mistakes)
        expect(student["b"]).close_to(20.0)
"""
REWORDED = """
    import math


    def positive(value):
        assert value > 0, "That is below 0."

    @check("q1", points=5)
    def test_both(student):
        '''A title'''
        positive(student["a"])
        positive(student["b"])
        for name in ("a", "b"):
            if student[name] > 900:
                raise Wrong(f"Far too large: `{name}`", credit=0.1, help="Scale it.")
        mistakes = [
            Mistake(math.pi, "A new one."),
            Mistake(9.0, "Short by 1.", credit=0.4),
            Mistake(11.0, "Over by 1.", 0.5),
        ]
        mistakes += [Mistake(value, f"Off: {text}") for value, text in ((12, "2"), (13, "3"))]
        expect(student["a"]).close_to(10.0, mistakes=mistakes)
        expect(student["b"]).close_to(20.0)
"""
ANSWERS = [(-1, 20), (10, -1), (999, 20), (10, 999), (11, 20), (9, 20), (12, 20), (13, 20)]
ANSWERS += [(17.3, 20), (10, 17.3)]


def codes(room, checks):
    mark = room.marker(assignment_of(CELLS, checks))
    return [mark({1: f"a, b = {each}"}).questions[0].checks[0].code for each in ANSWERS]


def test_codes_tell_mistakes_apart_and_survive_rewording(room):
    first = codes(room, CHECKS)
    assert len(set(first)) == len(ANSWERS)
    assert codes(room, REWORDED) == first


HIDDEN = {
    "its own words": 'assert (got := student["f"](7731)) == 1, f"It gave {got}."',
    "a mistake": 'got = student["f"](7731); expect(got == 1).equals(1, mistakes=[Mistake(0, f"{got}")])',  # noqa: E501
    "a doubt": 'if (got := student["f"](7731)) != 1: raise Unsure(f"What is {got}?")',
    "a value": 'expect(student["f"](7731)).close_to(1)',
    "a function": 'expect(student["f"]).agrees_with(solution["f"], [7731])',
}
SLY = [
    "return v",
    "return {str(v): 1}",
    "return [0] * v",
    "return type(f'T{v}', (), {})()",
    "raise type(f'E{v}', (Exception,), {})(v)",
    "__import__(f'p{v}')",
    "import pandas\n    return pandas.Series([1, 2], index=[v, 0], name=str(v))",
]


@pytest.mark.parametrize("check", HIDDEN.values(), ids=HIDDEN)
def test_no_answer_gets_a_hidden_input_into_what_a_student_reads(room, check):
    checks = f'@check("q1", points=1)\ndef test_f(student, solution):\n    {check}'
    cells = [region(1, "def f(v):\n    return 1")]
    mark = room.marker(assignment_of(cells, {"test_hidden.py": checks}))
    for body in SLY:
        report = mark({1: f"def f(v):\n    {body}"})
        assert marks(report) == [0]
        assert b"7731" not in msgspec.json.encode([report.questions, report.concerns]), body
