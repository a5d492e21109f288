"""What the imported checks share. Each keeps a rule of the tool that the tests came from."""

import ast
import doctest
import functools
import inspect
import textwrap
from collections.abc import Callable
from typing import Any

from grader import Unsure, Wrong

# This runs in the notebook's process. As in otter, the test gets a copy of the global names.
_DOCTEST = """
import ast, contextlib, io, sys

with contextlib.redirect_stdout(io.StringIO()) as printed:
    hook, sys.displayhook = sys.displayhook, sys.__displayhook__
    try:
        for statement in ast.parse(code).body:
            exec(compile(ast.Interactive([statement]), "<test>", "single"), names)
    finally:
        sys.displayhook = hook
"""


def imported_test(after_cell: int = 0, message: str = "The answer does not pass this test.") -> Any:
    """Give a test the notebook as it was after a cell, and take any error for a wrong answer.

    A person is asked if the test fails here, yet passes as a cell of the notebook.
    """

    def decorate(test: Callable[[Any], None]) -> Callable[[Any], None]:
        def run(student: Any) -> None:
            notebook = student.after_cell(after_cell) if after_cell else student
            try:
                test(notebook)
            except Exception as error:
                verdict = getattr(error, "verdict", None)
                if verdict and (verdict.review or verdict.error):
                    raise
                if _passes_as_a_cell(test, notebook):
                    raise Unsure(
                        "The answer passes this test only as a cell of the notebook. It may use "
                        "a variable that the test sets."
                    ) from None
                if isinstance(error, Wrong):
                    raise
                seen = f"{type(error).__name__}: {error}".strip(": \n")
                raise Wrong(message, seen=seen[:500], named=False) from error

        vars(run)["__signature__"] = inspect.signature(run)  # So that pytest passes `student`.
        return functools.wraps(test)(run)

    return decorate


def _passes_as_a_cell(test: Callable[[Any], None], notebook: Any) -> bool:
    """Run a test's body in the student's process, as the old tool did."""
    used = test.__code__.co_names
    if "run_inside" in used or "printed_inside" in used:
        return False
    function = ast.parse(inspect.getsource(test)).body[0]
    assert isinstance(function, ast.FunctionDef)
    lines = [inspect.getsource(each) for each in (shown, give_points) if each.__name__ in used]
    names = []
    for statement in function.body:
        match statement:
            case ast.Assign([ast.Name(name)], ast.Subscript(ast.Name("notebook"))):
                names.append(name)
            case _:
                lines.append(ast.unparse(statement))
    try:
        run_inside(notebook, "\n".join([*lines, "pass"]), *names)
    except (Exception, Unsure):
        return False
    return True


def run_inside(notebook: Any, code: str, *variables: str) -> Any:
    """Run code in the student's process, and give the value of a last expression.

    `variables` are first set back to what they held at this point of the notebook.
    """
    for name in variables:
        if name in notebook:
            notebook.run("lambda **values: globals().update(values)")(**{name: notebook[name]})
    return notebook.run(textwrap.dedent(code))


def printed_inside(notebook: Any, code: str, *variables: str) -> str:
    """Run code as `run_inside` does, and give what Python's prompt would show of it."""
    scope = f"dict(code={textwrap.dedent(code)!r}, names=dict(globals()))"
    run = f"(lambda scope: exec({_DOCTEST!r}, scope) or scope['printed'].getvalue())({scope})"
    return str(run_inside(notebook, run, *variables))


def shown(value: object, is_text: bool = False) -> str:
    """Give what Python's prompt shows for a value, but `np.True_` as `True` and the like."""
    import re  # Here, since this function is also sent into the notebook's process.

    text = str(value) if is_text else "" if value is None else repr(value)
    scalar = r"np\.(?:(True|False)_|(?:u?int|float|str_)\d*\(([^()]*)\))"
    return re.sub(scalar, r"\1\2", text).rstrip("\n")


def assert_output(text: str, expected: str) -> None:
    """Compare printed text as a doctest does."""
    text = shown(text, is_text=True)
    is_same = doctest.OutputChecker().check_output(f"{expected}\n", f"{text}\n", 0)
    assert is_same, f"expected {expected or 'no output'}, got {text or 'no output'}"


def give_points(value: object, out_of: float) -> None:
    """Take a number as the points earned, as nbgrader does with a test cell's last value."""
    import numbers  # Here, since this function is also sent into the notebook's process.

    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if is_number and 0 <= (earned := float(value)) < out_of:  # type: ignore[arg-type]
        raise Wrong("The answer does not earn all the points of this test.", credit=earned / out_of)


def print_nothing(*args: Any, **kwargs: Any) -> None:
    """Stand in for `print`, so that tests do not write into the grader's own output."""
