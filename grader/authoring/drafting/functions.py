"""Draft the checks of functions and classes, from the calls that the reference makes of them."""

import contextlib
import copy
import functools
import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from grader.authoring.drafting.claims import Claim, DraftedCheck, DraftedQuestion, quoted
from grader.authoring.drafting.evidence import (
    NO_RESULT,
    Evidence,
    in_single_precision,
    is_data,
    is_object,
    passes,
)
from grader.authoring.drafting.freedom import RANDOM, draws
from grader.authoring.drafting.mistakes import is_small, mutated_code, named_mistakes
from grader.authoring.drafting.output import plot_claims
from grader.authoring.drafting.questions import Question
from grader.authoring.drafting.spelling import Speller
from grader.authoring.drafting.values import tolerance_for
from grader.authoring.mutants import Mutant
from grader.checks.expectation import expect
from grader.checks.similar import similar

MOST_EXAMPLES = 3
_MAY_TIE = re.compile(r"arg(?:min|max|sort|partition)|most_common|\bmode\(|topk|key *=")
_TIES = "Ties can be broken in other right ways."
_UNUSUAL = "The inputs may be ones that the task does not allow."
_OTHER_STATE = "The object may keep its state in another right way."


@dataclass(frozen=True)
class _Use:
    """How a check uses a function or class."""

    inputs: list[str]
    """Each is the code of a tuple of arguments."""
    body: tuple[str, ...] = ()
    """The lines of `def use(notebook, *args)`. None are needed for a plain call."""
    doubt: str = ""

    def setup(self) -> list[str]:
        listed = f"inputs = [{', '.join(self.inputs)}]"
        rows = ["inputs = [", *(f"    {each}," for each in self.inputs), "]"]
        use = ["", "def use(notebook, *args):", *(f"    {line}" for line in self.body), ""]
        return [*(use if self.body else ()), *([listed] if len(listed) < 90 else rows)]

    def of(self, view: str, name: str) -> str:
        return f"partial(use, {view})" if self.body else f"{view}[{quoted(name)}]"


@dataclass(frozen=True)
class FunctionDrafter:
    evidence: Evidence
    speller: Speller
    mutants: Sequence[Mutant]

    def add(self, drafted: DraftedQuestion, name: str, calls: list[Any], doubt: str) -> bool:
        """Add the checks of a function or of `Class.method`. False if no call can be repeated."""
        question = drafted.question
        doubt = RANDOM if draws(self.evidence.code(question)) else doubt
        is_class = f"class {name.partition('.')[0]}" in self.evidence.code(question)
        for use in (self._class_uses if is_class else self._uses)(question, name, calls):
            with contextlib.suppress(*NO_RESULT):
                if self._add_use(drafted, name, use, doubt):
                    return True
        return False

    def _spelt(self, question: Question, arguments: list[Any]) -> tuple[str, str] | None:
        """Split a call into the tuple of its data, and the code that passes all its arguments."""
        data, passed = list[str](), list[str]()
        for keyword, names, value in arguments:
            if (text := self.speller.argument(question, names, value)) is None:
                return None
            if is_data(value):
                data.append(text)
                text = f"args[{len(data) - 1}]"
            passed.append(f"{keyword}={text}" if keyword else text)
        is_plain = passed == [f"args[{at}]" for at in range(len(data))]
        return f"({', '.join(data)}{',' * (len(data) == 1)})", "*args" if is_plain else ", ".join(
            passed
        )

    def _uses(self, question: Question, name: str, calls: list[Any]) -> Iterator[_Use]:
        """Give the ways to see what a function does: by result, items, arguments or drawing."""
        inputs: dict[str, list[str]] = {}
        for _, arguments, _ in calls:
            is_enough = any(len(each) == MOST_EXAMPLES for each in inputs.values())
            if not is_enough and (spelt := self._spelt(question, arguments)):
                known = inputs.setdefault(spelt[1], [])
                is_needless = "solution[" in "".join(known) and "SAVED" in spelt[0]
                known += [spelt[0]] * (spelt[0] not in known and not is_needless)
        for passed, examples in inputs.items():
            function = f"notebook[{quoted(name)}]"
            call = f"{function}({passed})"
            yield _Use(examples[:1], (f"return {function}.plots({passed})",))
            yield _Use(examples, () if passed == "*args" else (f"return {call}",))
            yield _Use(examples, (f"return list({call})",))
            yield _Use(examples, (call, "return args"))

    def _class_uses(self, question: Question, name: str, objects: list[Any]) -> Iterator[_Use]:
        """Repeat the calls of one object that reach the method, and those that prepare for them."""
        owner, _, method = name.partition(".")
        changed = re.findall(
            r"self\.([a-zA-Z]\w*)(?:(?:\[.*\])? *[-+*/]?=[^=]|\.append)", question.code
        )
        told = [a for a in dict.fromkeys(changed) if re.search(rf"self\.{a}\b", question.task)]
        for calls in objects:
            is_whole = method in ("", "__init__")
            ends = [at for at, call in enumerate(calls) if is_whole or method in call[0]]
            ends = ends[: None if is_whole else MOST_EXAMPLES]
            lines, inputs = [f"thing, seen = notebook[{quoted(owner)}](), []"], list[str]()
            for at, (methods, arguments, changes) in enumerate(calls[: max(ends, default=-1) + 1]):
                if not (changes or at in ends):
                    continue
                if not (spelt := self._spelt(question, arguments)):
                    break
                passed = spelt[1].replace("args", f"args[{len(inputs)}]")
                inputs.append(spelt[0])
                call = f"thing.{methods[0]}({passed})"
                if methods[0] == "__init__":
                    lines[0] = f"thing, seen = notebook[{quoted(owner)}]({passed}), []"
                else:
                    lines.append(f"seen.append({call})" if at in ends else call)
            else:
                example = [f"({', '.join(inputs)},)"]
                results = "return [each for each in seen if each is not thing]"
                doubt = _OTHER_STATE * (is_whole or len({*changed}) > len(told))
                attributes = "".join(f", thing.{each}" for each in told)
                yield from [_Use(example, (*lines, results + attributes), doubt)] * bool(ends)
                yield from [_Use(example, (*lines, results), _OTHER_STATE)] * bool(ends and told)

    def _add_use(self, drafted: DraftedQuestion, name: str, use: _Use, doubt: str) -> bool:
        question, setup = drafted.question, use.setup()
        names: dict[str, Any] = {
            "np": np,
            "SAVED": self.speller.saved,
            "partial": functools.partial,
        }
        names |= {"torch": sys.modules.get("torch"), "pd": sys.modules.get("pandas")}
        names["solution"] = self.evidence.view(question)
        exec("\n".join(setup), names)
        reference, inputs = eval(use.of("solution", name), names), names["inputs"]
        results = [reference(*copy.deepcopy(arguments)) for arguments in inputs]
        if ".plots(" in "".join(use.body):
            sides = (f"use({view}, *inputs[0])" for view in ("student", "solution"))
            claims = list(plot_claims(question, results[0], *sides))
            drafted.checks += [DraftedCheck(name, claims, f"`{name}`", setup)] * bool(results[0])
            return bool(results[0])
        is_idle = use.body[-1:] == ("return args",) and passes(expect(results).equals, inputs)
        if is_idle or not is_data(results) or all(_is_nothing(each) for each in results):
            return False
        rounded = []
        with contextlib.suppress(*NO_RESULT):  # Not all code takes single precision.
            single = [map(in_single_precision, copy.deepcopy(each)) for each in inputs]
            rounded = [[reference(*arguments) for arguments in single]]
        tolerance, unstable = tolerance_for(results, rounded)
        doubt = doubt or use.doubt or unstable or _TIES * bool(_MAY_TIE.search(question.code))
        mine = use.of("student", name) + f', "`{name}`"' * bool(use.body)
        right = use.of("solution", name)

        def agreeing(on: str) -> str:
            return f"expect({mine}).agrees_with({right}, {on}{tolerance})"

        lines = [*self._mistakes(question, name, use, inputs, results), agreeing("inputs")]
        claim = Claim(f"`{name}` on the reference's inputs", lines, doubt)
        drafted.checks.append(DraftedCheck(name, [claim], f"`{name}`", setup))
        others = []
        with contextlib.suppress(*NO_RESULT):  # It may never end on other inputs.
            others = similar(np.random.default_rng(0), inputs, reference)[len(inputs) :]
        if all(passes(expect(each).one_of, inputs) for each in others):
            drafted.notes.append(f"No other inputs were found for `{name}`. Add some.")
            return True
        for checks, label, bold, why in (
            (drafted.checks, "other", "", doubt),
            (drafted.reserve, "unusual", ", bold=True", _UNUSUAL),
        ):
            lines = [f"inputs = similar(rng, inputs, {right}{bold})", agreeing("inputs")]
            claims = [Claim(f"on {label} inputs (hidden)", lines, why, doubts_errors=bool(bold))]
            title = f"`{name}` on {label} inputs"
            checks.append(DraftedCheck(f"{name}_on_{label}_inputs", claims, title, setup, True))
        return True

    def _mistakes(
        self, question: Question, name: str, use: _Use, inputs: list[Any], results: list[Any]
    ) -> list[str]:
        """Name what mutants give for the first example, if that is fixed and short."""
        if use.body or "solution" in use.inputs[0] or not is_small(results[0]):
            return []
        outcomes = []
        for fault, code in mutated_code(self.evidence, question, self.mutants):
            mutant = self.evidence.rerun(question, [name], code=code)
            with contextlib.suppress(*NO_RESULT):
                outcomes.append((fault, (mutant or {})[name](*copy.deepcopy(inputs[0]))))
        mistakes = [f"    {each}," for each in named_mistakes(results[0], outcomes)]
        call = f"student[{quoted(name)}](*deepcopy(inputs[0]))"
        return [f"expect({call}).avoids(", *mistakes, ")"] if mistakes else []


def _is_nothing(result: Any) -> bool:
    if is_object(result) or not isinstance(result, list | tuple):
        return result is None
    return all(each is None for each in result) and (bool(result) or isinstance(result, list))
