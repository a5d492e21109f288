"""What is known of the reference: its recorded run, and experiments on one answer at a time."""

import contextlib
import functools
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np

from grader.authoring.drafting import inside
from grader.authoring.drafting.questions import Question
from grader.checks.objects.conversation import Conversation
from grader.checks.objects.proxy import Remote
from grader.checks.verdict import CheckFault, Unsure, Wrong
from grader.checks.view import AccessLog, NotebookView
from grader.grading.engine import Engine
from grader.marking.dependencies import names_needed
from grader.marking.spans import QuestionSpan, span_of
from grader.notebook.file import read_notebook
from grader.notebook.global_names import defined_names, needed_names
from grader.notebook.plan import Step
from grader.notebook.statements import statements
from grader.protocol.values import is_table
from grader.sandbox.run import run_notebook

NO_RESULT = (Exception, Unsure, CheckFault)
"""How an experiment in the reference's process ends when it tells nothing."""

_INSIDE = f"__import__({inside.__name__!r}, fromlist=['_'])"


class Evidence:
    def __init__(self, engine: Engine) -> None:
        self._engine, self.trace = engine, engine.released.trace
        self.recording, self.plan = self.trace.recording, self.trace.recording.plan
        self.dependencies = engine.assignment.dependencies
        self.needed = names_needed(self.recording)

    def span(self, question: Question) -> QuestionSpan:
        return span_of(self.plan, question.positions)

    def view(self, question: Question) -> NotebookView:
        """Give what a check of this question would get as `solution`."""
        point = self.span(question).final()
        log = AccessLog(Conversation(self.trace.ask, students=False))
        return NotebookView(self.trace, point, log, lambda _: point)

    def value(self, name: str, at: int) -> Any:
        """Give a variable after a step, or None if it has no value there that can be read."""
        with contextlib.suppress(KeyError, Unsure):
            return self.trace.value(name, at)
        return None

    def code(self, question: Question) -> str:
        """Give the steps from an answer's first line to its last, with any given code between."""
        steps = self.span(question).steps
        return "\n".join(step.source for step in self.plan.steps[steps[0] : steps[-1] + 1])

    def inputs(self, question: Question) -> dict[str, Any]:
        """Give the variables that an answer starts from."""
        before = self.span(question).steps[0] - 1
        found = {name: self.value(name, before) for name in needed_names(self.code(question))}
        return {name: found[name] for name in sorted(found) if found[name] is not None}

    def rerun(
        self,
        question: Question,
        names: Collection[str],
        *,
        code: str = "",
        seed: int | None = None,
        change: Callable[[Any], Any] = lambda value: value,
    ) -> dict[str, Any] | None:
        """Run an answer, or other `code`, on what it started from. Give None if that fails."""
        before, code = self.span(question).steps[0] - 1, code or self.code(question)
        conversation = Conversation(self.trace.ask, students=False)
        with contextlib.suppress(*NO_RESULT):
            values = {
                name: change(conversation.decode(self.trace.frame(name, before), name, before))
                for name in sorted(needed_names(code))
                if self.trace.last_change(name, before) is not None
            }
            rerun = conversation.run(f"{_INSIDE}.rerun", max(before, 0))
            return dict(rerun(code, values, list(names), seed))
        return None

    def calls_of(self, names: Collection[str]) -> dict[str, list[Any]]:
        """Run the reference again, and give the calls that it makes of these. See `inside.py`.

        Notebooks without regions are run too, as they may be all that calls a module.
        """

        def watching(source: str) -> str:
            lines = source.split("\n")
            for each in reversed(statements(source)):
                for name in defined_names("\n".join(lines[each.start : each.end])) & {*names}:
                    lines.insert(each.end, f"{name} = {_INSIDE}.watched({name}, {name!r})")
            return "\n".join(lines)

        def edited(step: Step) -> Step:
            return msgspec.structs.replace(step, source=watching(step.source))

        modules = {
            file: watching(content.decode()).encode() if file in self.plan.files else content
            for file, content in self.plan.beside.items()
        }
        steps = tuple(map(edited, self.plan.steps)) + tuple(
            Step(number, 0, cell.source, ends_cell=True, given=True, file=file)
            for file, content in self._engine.released.stored.files.items()
            if file.endswith(".ipynb") and modules
            for number, cell in enumerate(read_notebook(bytes(content)).cells, 1)
            if cell.kind == "code"
        )
        plan = msgspec.structs.replace(self.plan, steps=steps, beside=modules)
        job, found = replace(self._engine.released.job, watched=()), dict[str, list[Any]]()
        with run_notebook(self._engine.sandbox, job, plan) as run:
            for file in plan.files:
                for name in names:
                    with contextlib.suppress(*NO_RESULT):
                        conversation = Conversation(run.call, students=False)
                        code = f"{_INSIDE}.CALLS.get({name!r}, [])"
                        calls = conversation.run(code, plan.steps_of(file)[-1])
                        found.setdefault(name, []).extend(calls)
        return found


def passes(judge: Callable[..., object], *args: Any, **kwargs: Any) -> bool:
    try:
        judge(*args, **kwargs)
    except (Wrong, *NO_RESULT):
        return False
    return True


def is_object(value: Any) -> bool:
    """Tell whether a value stayed in the notebook's process, and is no copy."""
    return issubclass(type(value), Remote)


def leaves(value: Any) -> Iterator[Any]:
    """Give what lists, tuples, sets and dictionaries hold, at any depth."""
    if is_object(value) or not isinstance(value, list | tuple | set | frozenset | dict):
        yield value
    else:
        for part in value.values() if isinstance(value, dict) else value:
            yield from leaves(part)


def is_data(value: Any) -> bool:
    return not any(map(is_object, leaves(value)))


def in_single_precision(value: Any) -> Any:
    if is_object(value):
        return value
    if type(value) is np.ndarray and value.dtype == np.float64:
        return value.astype(np.float32)
    if is_table(value) and value.ndim == 2 and value.columns.is_unique:
        return value.astype({name: "float32" for name in value if value[name].dtype == "float64"})
    return value.astype("float32") if is_table(value) and np.all(value.dtypes == "f8") else value


@functools.cache
def names_in_text(text: str) -> frozenset[str]:
    """Give the words of a task that are plainly names of variables, and no English."""
    marked = re.findall(r"`+([^`]+)`+|\*\*(\w+)\*\*|['\"](\w+)['\"]|<code>(.*?)</code>", text)
    spans = [span for groups in marked for span in groups]
    spans += re.findall(r"\b(?:called|named|variable|call it|name it) (?=(\w+))", text)
    spans += re.findall(r"\b(?:[^\W\d]\w*[_\dA-Z]\w*|[B-HJ-Z])\b", text.replace("\\_", "_"))
    return frozenset(word for span in spans for word in re.findall(r"[^\W\d]\w*", span))
