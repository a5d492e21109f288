"""Write the arguments of the reference's calls as code for a check."""

import math
from typing import Any

import numpy as np

from grader.authoring.drafting.claims import quoted
from grader.authoring.drafting.evidence import Evidence, is_data, is_object, passes
from grader.authoring.drafting.questions import Question
from grader.checks.expectation import expect
from grader.protocol.tensors import as_array, is_tensor
from grader.protocol.values import is_table

SHORT, LONG = 70, 2000
"""A literal is preferred up to the first length, and is the last resort up to the second."""
MOST_SAVED_BYTES = 2_000_000


class Speller:
    def __init__(self, evidence: Evidence) -> None:
        self._evidence = evidence
        self.saved: dict[str, np.ndarray] = {}
        """Arrays that are too long to write out, and that no variable holds."""

    def argument(self, question: Question, names: list[str], value: Any) -> str | None:
        """Spell a value that these variables held. An object is taken from `notebook`."""
        if not is_data(value):
            if is_object(value) and type(value).__name__ == "Generator":
                return "np.random.default_rng(0)"
            return self._variable(question, names, value, "notebook")
        text = _literal(value)
        if text and len(text) <= SHORT:
            return text
        return self._variable(question, names, value, "solution") or self._saved(value) or text

    def _variable(self, question: Question, names: list[str], value: Any, view: str) -> str | None:
        """Find the first place, from the question on, where a variable has this value."""
        evidence, span = self._evidence, self._evidence.span(question)
        steps = evidence.plan.steps
        ends = [at for at in range(span.end, span.within.stop) if steps[at].ends_cell]
        for name in names:
            seen = set[int | None]([None])
            for at in (span.steps[-1], *ends):
                if (change := evidence.trace.last_change(name, at)) in seen:
                    continue
                seen.add(change)
                found = evidence.value(name, at)
                if type(found).__name__ == type(value).__name__ and (
                    not is_data(value) or passes(expect(found).equals, value)
                ):
                    later = f".after_cell({steps[at].cell})" * (at != span.steps[-1])
                    return f"{view}{later}[{quoted(name)}]"
        return None

    def _saved(self, value: Any) -> str | None:
        form, array = "{}", as_array(value) if is_tensor(value) else value
        if is_tensor(value):
            form = "torch.tensor({})"
        elif type(value) in (list, str) and passes(np.array, value):
            form, array = "{}.tolist()", np.array(value)
            array = array if array.tolist() == value else None
        if (
            type(array) is not np.ndarray
            or array.dtype.hasobject
            or array.nbytes > MOST_SAVED_BYTES
        ):
            return None
        same = (
            k for k, a in self.saved.items() if a.dtype == array.dtype and np.array_equal(a, array)
        )
        key = next(same, f"input_{len(self.saved) + 1}")
        self.saved[key] = array
        return form.format(f"SAVED[{quoted(key)}]")


def _literal(value: Any) -> str | None:
    try:
        text = _written_out(value)
    except ValueError:
        return None
    return text if len(text) <= LONG else None


def _written_out(value: Any) -> str:
    """Raises `ValueError` for a value that has no literal, or only a long one."""
    if math.prod(getattr(value, "shape", ())) > LONG:
        raise ValueError("too long")
    if is_tensor(value):
        return f"torch.tensor({_written_out(value.tolist())}, dtype={value.dtype})"
    if is_table(value):
        kind = "DataFrame" if value.ndim == 2 else "Series"
        return f"pd.{kind}({_written_out(value.to_dict())})"
    if type(value) is np.ndarray:
        is_usual = np.array(value.tolist()).dtype == value.dtype
        dtype = "" if is_usual else f", {quoted(value.dtype.name)}"
        return f"np.array({_written_out(value.tolist())}{dtype})"
    match value.item() if isinstance(value, np.generic) else value:
        case float(number) if not math.isfinite(number):
            return f'float("{number}")'
        case str(text):
            return quoted(text)
        case None | int() | float() | complex() | bytes() | range() as plain:
            return repr(plain)
        case dict(items):
            pairs = (f"{_written_out(key)}: {_written_out(each)}" for key, each in items.items())
            return f"{{{', '.join(pairs)}}}"
        case list() | tuple() | set() if len(value) <= LONG:
            inner = ", ".join(map(_written_out, value))
            if isinstance(value, tuple):
                return f"({inner}{',' * (len(value) == 1)})"
            return f"[{inner}]" if isinstance(value, list) else f"set([{inner}])"
    raise ValueError("no literal")
