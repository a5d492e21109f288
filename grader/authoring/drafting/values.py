"""Draft the checks of numbers, arrays, tables and other data."""

import itertools
import math
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from grader.authoring.drafting.claims import Claim, quoted
from grader.authoring.drafting.evidence import Evidence, is_data, leaves, passes
from grader.authoring.drafting.freedom import RANDOM, UNSTABLE
from grader.authoring.drafting.questions import Question
from grader.checks.coerce import as_numbers
from grader.checks.expectation import expect
from grader.protocol.values import is_table

_SIGNED = re.compile(r"\b(?:eigh?s?|svds?|qr|PCA|TruncatedSVD)\(|components_")
_RESAMPLES = re.compile(r"shuffle|permutation|sample|split|fit\(")
_CLUSTERED = re.compile(r"\b(?:labels_|fit_predict|fcluster|KMeans)\b")


def value_claim(
    name: str, right: Any, code: str, reseeded: Sequence[Any], rounded: Sequence[Any]
) -> Claim:
    """Choose a check from what a variable came to with other seeds, and in single precision."""
    mine, theirs = f"expect(student[{quoted(name)}])", f"solution[{quoted(name)}]"
    numbers = as_numbers(right)
    is_array = numbers is not None and numbers.size > 1
    if is_array and _CLUSTERED.search(code) and np.ndim(right) == 1 and _is_whole(right):
        return Claim(f"`{name}`, in any numbering", [f"{mine}.groups_like({theirs})"])
    is_signed = numbers is not None and is_array and numbers.ndim < 3 and bool(_SIGNED.search(code))
    method = "close_up_to_sign" if is_signed and not _is_whole(right) else "close_to"
    tolerance, doubt = tolerance_for(right, rounded, method)
    exact = [f"{mine}.{method}({theirs}{tolerance})"]
    if method != "close_to":
        return Claim(f"`{name}`, up to sign", exact, "A decomposition has other right forms.")
    if all(passes(expect(each).close_to, right) for each in reseeded):
        return Claim(f"`{name}`", exact, doubt)
    others = [as_numbers(each) for each in reseeded]
    if numbers is not None and all(o is not None and o.shape == numbers.shape for o in others):
        spread = 3 * float(np.max(np.abs(np.array(others) - numbers)))
        if not is_array and spread < abs(numbers.item()) / 5:
            line = f"{mine}.close_to({theirs}, atol={spread:.1g})"
            return Claim(f"`{name}`, as it varies by seed", [line], RANDOM, exact)
        is_sample = numbers.ndim and len(numbers) >= 100 and not _RESAMPLES.search(code)
        if is_sample and all(passes(expect(each).distributed_like, right) for each in reseeded):
            line = f"{mine}.distributed_like({theirs})"
            return Claim(f"the distribution of `{name}`", [line], RANDOM, exact)
    return Claim(f"`{name}`", exact, RANDOM)


def layout_claims(name: str, before: Any, right: Any) -> Iterator[Claim]:
    """Check a table that the answer only rearranges, which `close_to` alone would not notice."""
    mine, theirs = f"student[{quoted(name)}]", f"solution[{quoted(name)}]"
    if is_table(before) and is_table(right):
        axes = ("index", "columns")[: min(before.ndim, right.ndim)]
        lines = [
            f'expect(list({mine}.{axis}), "the {axis}").equals(list({theirs}.{axis}), ordered=True)'
            for axis in axes
            if not getattr(before, axis).equals(getattr(right, axis))
        ]
        if lines:
            lines.insert(0, f"expect({mine}).close_to({theirs})")
            yield Claim(f"the layout of `{name}`", lines, "A table can be laid out in other ways.")


def tolerance_for(right: Any, rounded: Sequence[Any], method: str = "close_to") -> tuple[str, str]:
    """Give the keywords of the least tolerance that `rounded` results keep well within.

    The second value is a doubt, if there is no such tolerance.
    """
    if _is_whole(right):
        is_steady = all(passes(expect(each).close_to, right, rtol=1e-9) for each in rounded)
        return ", rtol=1e-9" * bool(_sizes(right).max(initial=0) > 1e4), UNSTABLE * (not is_steady)
    sizes = _sizes(right)
    sizes = sizes[sizes > max(1e-12, 1e-9 * sizes.max(initial=0))]
    floor = min(sizes.max() / 100, float(np.median(sizes))) if len(sizes) else 1e-4
    for power in (-4, -3, -2):
        low = power + math.floor(math.log10(floor))
        half = {"rtol": 10.0**power / 2, "atol": 10.0**low / 2}
        if all(passes(getattr(expect(each), method), right, **half) for each in rounded):
            return f", rtol=1e{power}, atol=1e{low}", ""
    return f", rtol=1e-4, atol=1e{math.floor(math.log10(floor)) - 4}", UNSTABLE


def _numeric_parts(value: Any) -> Iterator[Any]:
    for leaf in leaves(value):
        is_frame = is_table(leaf) and leaf.ndim == 2
        parts = [column for _, column in leaf.items()] if is_frame else [leaf]
        yield from (part for part in parts if as_numbers(part) is not None)


def _sizes(value: Any) -> np.ndarray:
    parts = [np.ravel(np.asarray(as_numbers(part))) for part in _numeric_parts(value)]
    sizes = np.abs(np.concatenate([np.empty(0), *parts]))
    return np.asarray(sizes[np.isfinite(sizes)])


def _is_whole(value: Any) -> bool:
    """Tell whether a value holds no floating-point numbers."""
    kinds = (str(getattr(part, "dtype", type(part))) for part in _numeric_parts(value))
    return not any("float" in kind.lower() for kind in kinds)


def choice_claim(evidence: Evidence, question: Question, values: dict[str, Any]) -> Claim | None:
    """Check results that are the best place in a given table, so that every tie is right."""
    ends = set(re.findall(r"arg(min|max)\(", question.code))
    if len(ends) != 1 or not values or not all(np.isscalar(each) for each in values.values()):
        return None
    method = "minimises" if ends == {"min"} else "maximises"
    given = evidence.inputs(question)
    # In the code's order, which tells apart two ranges that hold the same values.
    inputs = {n: given[n] for n in re.findall(r"\w+", question.code) if n in given}
    inputs = {name: each for name, each in inputs.items() if is_data(each)}
    for table, cells in inputs.items():
        if (numbers := as_numbers(cells)) is None or numbers.ndim != len(values):
            continue
        ranges = {f"own[{quoted(n)}]": each for n, each in inputs.items() if n != table}
        ranges |= {f"range({size})": range(size) for size in numbers.shape}
        axes = ([r for r in ranges if np.shape(ranges[r]) == (size,)] for size in numbers.shape)
        for over in itertools.product(*axes):
            named = [each for each in over if each.startswith("own")]
            for order in itertools.permutations(values) if len({*named}) == len(named) else ():
                choice = tuple(values[name] for name in order)
                judge = getattr(expect(choice if len(choice) > 1 else choice[0]), method)
                if passes(judge, cells, over=[ranges[each] for each in over]):
                    mine = ", ".join(f"student[{quoted(name)}]" for name in order)
                    lines = [
                        f"choice = {mine}",
                        f"expect(choice).{method}(own[{quoted(table)}], over=[{', '.join(over)}])",
                    ]
                    return Claim(f"{' and '.join(f'`{n}`' for n in order)}, with ties", lines)
    return None
