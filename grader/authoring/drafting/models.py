"""Draft the checks of fitted models, and of other objects."""

import ast
import contextlib
import re
from typing import Any

from grader.authoring.drafting.claims import Claim, quoted
from grader.authoring.drafting.evidence import NO_RESULT, Evidence, is_data, is_object, passes
from grader.authoring.drafting.freedom import OTHER_FIT
from grader.authoring.drafting.questions import Question
from grader.checks.expectation import expect
from grader.checks.objects.proxy import Model
from grader.checks.sklearn.settings import INCIDENTAL
from grader.notebook.statements import tree_of, words

_SIBLINGS = {
    "SVC": ["LinearSVC"],
    "LinearSVC": ["SVC"],
    "SVR": ["LinearSVR"],
    "LinearSVR": ["SVR"],
    "LogisticRegression": ["LogisticRegressionCV"],
    "Ridge": ["RidgeCV"],
    "Lasso": ["LassoCV"],
}
"""Classes that may do the same job. The check of the fit sends them to a person."""
_OTHER_BUILD = "The object may be built in another right way."


def is_model(value: Any) -> bool:
    """Tell an estimator, or a list of them."""
    parts = value if type(value) in (list, tuple) else [value]
    return bool(parts) and all(issubclass(type(part), Model) for part in parts)


def model_claims(
    evidence: Evidence, question: Question, name: str, is_random: bool
) -> tuple[list[Claim], list[Claim]]:
    """Give the claims about a model's class and settings, and those about its fit."""
    value, key = evidence.view(question)[name], quoted(name)
    if not is_object(value):
        loop = f"for mine, right in zip(student[{key}], solution[{key}], strict=False):"
        count = (
            f'expect(len(student[{key}]), "the length of `{name}`").equals(len(solution[{key}]))'
        )
        like = f'    expect(mine, "a model in `{name}`").is_like(right)'
        return [], [Claim(f"the models in `{name}`", [count, loop, like], OTHER_FIT)]
    mine, right = f"student[{key}]", f"solution[{key}]"
    lines = [f"expect({mine}).is_like({right})"]
    # `is_like` compares a linear model's weights. Any other shows in its predictions.
    is_seen = is_random or "coef_" in value.parts[-1].attributes
    for table, rows in evidence.inputs(question).items() if not is_seen else ():
        is_table = is_data(rows) and getattr(rows, "ndim", 0) == 2
        if is_table and len(lines) == 1 and passes(lambda rows=rows: value.predict(rows)):
            lines += [
                f"rows = solution[{quoted(table)}]",
                f"expect({mine}.predict(rows)).close_to({right}.predict(rows), rtol=1e-3)",
            ]
    settings, keys = [], _keywords(question.code, value.kind)
    if value.parts[0] is value and passes(expect(value).is_model, value.kind):
        plain = (k for k in keys if isinstance(value.attributes.get(k), int | float | str))
        arguments = "".join(f", {k}={right}.{k}" for k in plain)
        kinds = ", ".join(map(quoted, (value.kind, *_SIBLINGS.get(value.kind, ()))))
        line = f"expect({mine}).is_model({kinds}{arguments})"
        settings.append(Claim(f"the settings of `{name}`", [line]))
    return settings, [Claim(f"the fit of `{name}`", lines, OTHER_FIT, doubts_errors=len(lines) > 1)]


def _keywords(code: str, kind: str) -> list[str]:
    """List the settings that the code gives to a class, less those of the solver."""
    calls = (node for node in ast.walk(tree_of(code)) if isinstance(node, ast.Call))
    own = (call for call in calls if re.fullmatch(rf"(\w+\.)*{kind}", ast.unparse(call.func)))
    return sorted({each.arg for call in own for each in call.keywords if each.arg} - INCIDENTAL)


def object_claim(evidence: Evidence, question: Question, name: str) -> Claim | None:
    """Compare a network's weights, or the attributes of an object of the notebook's own class."""
    value, key = evidence.view(question)[name], quoted(name)
    defined = {
        word for step in evidence.plan.steps for word in re.findall(r"class (\w+)", step.source)
    }
    with contextlib.suppress(*NO_RESULT):
        if hasattr(value, "state_dict") and hasattr(value, "forward"):
            weights = "[each.detach() for each in {}[{}].parameters()]"
            lines = [
                f"weights = {weights.format('student', key)}",
                f"right = {weights.format('solution', key)}",
                f'expect(weights, "`{name}`").close_to(right, atol=1e-5)',
            ]
            return Claim(f"the weights of `{name}`", lines, _OTHER_BUILD)
        if type(value).__name__ in defined:
            given = {word for step in evidence.plan.steps for word in words(step.source)}
            kept = [k for k, each in vars(value).items() if is_data(each) and k in given]
            lines = [
                f'expect(getattr(student[{key}], {quoted(k)}, None), "`{name}.{k}`")'
                f".close_to(solution[{key}].{k}, rtol=1e-4, atol=1e-8)"
                for k in kept
                if k[0] != "_"
            ]
            return Claim(f"the attributes of `{name}`", lines, _OTHER_BUILD) if lines else None
    return None
