"""Find what a task leaves to the student, so that another result may be right too."""

import ast
import re
from collections.abc import Iterator

from grader.authoring.drafting.questions import Question
from grader.notebook.statements import tree_of

RANDOM = "The result depends on random numbers."
UNSTABLE = "The result changes with the precision of the arithmetic."
OTHER_FIT = "The model may be fitted in another right way."
_OTHER_FOLDS = "Folds can be cut in other right ways."
_OTHER_CLASS = "The task may leave the method open."
ABOUT_THE_FITS = (UNSTABLE, OTHER_FIT, _OTHER_FOLDS, _OTHER_CLASS)
"""The doubts that end where an answer fits and predicts just as the reference does."""

_DRAWS = re.compile(r"\brandom\.|\brng\.|\b(?:rand\w*|shuffle|sample|choice|permutation|rvs)$")
_SEED = re.compile(r"(random_state *= *|seed *= *|seed\(|default_rng\(|RandomState\()(\d+)")
_INVITES_A_CHOICE = re.compile(
    r"your (?:own )?(?:choice|choosing)|you (?:like|want|prefer|wish)|yours to|feel free"
    r"|experiment with|of your own",
    re.IGNORECASE,
)
_CONVENTIONS = {
    r"\.split\(\w+[,)].*:|cross_val|SearchCV": _OTHER_FOLDS,
    r"\blist\(set\(|\.unique\(\)(?!\.)": "Distinct values can come in another order.",
    r"\bmeshgrid\(|\bmgrid\[": "A grid can be laid out in other right ways.",
    r"\b(?:KMeans|Agglomerative\w+|DBSCAN|GaussianMixture|TSNE)\(": "It has several solutions.",
}
_DIVISOR = "A variance may divide by n or by n - 1."
_REDUCTION = "A loss may be summed or averaged."
_REDUCES = re.compile(r"\b(?:mean|sum)\(|/=? *(?:len\(|\w+\.shape)")
_SAYS_HOW = re.compile(r"\b(?:mean|averag|sum|total)|\\frac|\b(?:r?mse|mae)\b", re.IGNORECASE)
_NUMBER_WORDS = "zero one two three four five six seven eight nine ten"
_PLAIN_NUMBERS = (0, 1, 2, 0.5, 100)
_LOOKS = re.compile(r"(?:plt|sns|ax\w*|fig)\b.*|print|round|.*\.round")


def freedoms_in(question: Question) -> Iterator[tuple[str, str]]:
    """Say why another result may be right: to a student, and in more detail to the instructor."""
    if _INVITES_A_CHOICE.search(question.prose):
        yield "The task leaves a choice.", "The task leaves a choice."
    if unstated := list(dict.fromkeys(_unstated(question))):
        detail = f"The task does not give {', '.join(f'`{each}`' for each in unstated[:4])}."
        are_models = "fit(" in question.code and all(map(str.isidentifier, unstated))
        yield _OTHER_CLASS if are_models else "The task may leave a setting open.", detail
    if re.search(r"\b(?:std|var|cov)\(", question.code) and "ddof" not in question.task:
        yield _DIVISOR, _DIVISOR
    is_loss = "loss" in f"{question.owner} {question.code}" and _REDUCES.search(question.code)
    if is_loss and not _SAYS_HOW.search(question.prose):
        yield _REDUCTION, _REDUCTION
    for pattern, why in _CONVENTIONS.items():
        if re.search(pattern, question.code):
            yield why, why


def draws(code: str) -> bool:
    """Tell whether code draws random numbers itself."""
    calls = (node for node in ast.walk(tree_of(code)) if isinstance(node, ast.Call))
    return any(_DRAWS.search(ast.unparse(call.func)) for call in calls)


def with_other_seeds(code: str, question: Question, seed: int) -> str:
    """Change each seed that the task does not give."""
    return _SEED.sub(lambda m: m[0] if _gives(question.task, int(m[2])) else f"{m[1]}{seed}", code)


def _unstated(question: Question) -> Iterator[str]:
    """Give the answer's numbers, settings and classes that its task does not mention."""
    task, waiting = question.task.casefold(), list[ast.AST](tree_of(question.code).body)
    while waiting:
        match node := waiting.pop(0):
            case ast.Call(function) if _LOOKS.fullmatch(ast.unparse(function)):
                waiting += [part for part in node.args if isinstance(part, ast.Call)]
                continue
            case ast.Call(ast.Name(name) | ast.Attribute(attr=name)) if name[0].isupper():
                is_plain = name in ("DataFrame", "Series", "Counter") or name.endswith("Error")
                yield from [name] * (not is_plain and name.casefold() not in task)
            case ast.keyword(str(name), ast.Constant(str(text))):
                yield from [f"{name}={text!r}"] * (text.casefold() not in task)
            case ast.List([ast.Constant(str(text)), *_]) | ast.Subscript(
                _, ast.Constant(str(text)), ast.Store()
            ):
                yield from [repr(text)] * (text.casefold() not in task)
            case ast.keyword(str(name), ast.Constant(int(seed))) if _SEED.match(f"{name}={seed}"):
                yield from [f"{name}={seed}"] * (name not in task and "seed" not in task)
            case ast.Constant(int(number) | float(number)) if number not in _PLAIN_NUMBERS:
                yield from [repr(number)] * (not _gives(task, number))
        waiting += ast.iter_child_nodes(node)


def _gives(task: str, number: float) -> bool:
    """Tell whether a text has a number: as digits, as a percentage or its rest, or as a word."""
    text = re.sub(r"\(question [\w.]+\)|(?<=\d),(?=\d{3})", "", task.casefold())
    found = {float(each) for each in re.findall(r"(?:\d+\.?\d*|\.\d+)(?:e-?\d+)?", text)}
    found |= {n for n, word in enumerate(_NUMBER_WORDS.split()) if re.search(rf"\b{word}\b", text)}
    ends = (number - 1, number + 1) if isinstance(number, int) else ()  # As in `range(1, 11)`.
    return not found.isdisjoint((number, round(number * 100, 6), *ends))
