"""Synthetic assignments whose questions build on each other in every way, made from a seed.

Each question takes the array IN and leaves one for a later question. Whether an answer is right
is known from how it was made, so its mark must not depend on any other answer.
"""

# ruff: noqa: E501

import dataclasses
import re
import textwrap
from dataclasses import dataclass

from room import assignment_of, region

from grader.authoring.reshaping import reshaped
from grader.notebook.file import Cell, Notebook
from grader.notebook.regions import fill, find_regions

SAME = 'expect(student["OUT"]).close_to(solution["OUT"])'
AGREES = 'expect(student["OUT"]).agrees_with(solution["OUT"], [np.array([-1.5, 0.25, 4])])'


@dataclass(frozen=True)
class Kind:
    """A question. A line `...` in its cells is a region, and an answer has `|` between those."""

    cells: list
    right: list
    wrong: list
    check: str
    leaves: str
    module: str = ""


def table(labels):
    """The sums of groups, under these labels. The wrong answers exchange them, or miss."""
    key = f"pd.Series(IN > np.median(IN)).map({{False: {labels[0]}, True: {labels[1]}}})"
    sums = "pd.Series(IN).groupby({}).sum()"
    return Kind(
        [f"key_OUT = {key}", "..."],
        [f"OUT = {sums.format('key_OUT')}", "OUT = pd.DataFrame({'v': IN, 'k': key_OUT}).groupby('k')['v'].sum()"],
        [f"OUT = {sums.format('key_OUT')}\nOUT[:] = OUT.to_numpy()[::-1].copy()", f"OUT = {sums.format('key_OUT')} + 0.37", "OUT = IN.sum(key_OUT)"],
        SAME,
        "IN + OUT.max() / 50",
    )  # fmt: skip


KINDS = {
    "value": Kind(["..."], ["OUT = IN - IN.min() + 1", "low = IN.min()\nOUT = 1 + IN - low"], ["OUT = IN + 0.37", "OUT = None", "IN += 5\nOUT = IN**2", "OUT = IN.meen()", "OUT = ("], SAME, "OUT"),
    "two regions": Kind(["...", "half_OUT = part_OUT / 2\n..."], ["part_OUT = IN**2|OUT = half_OUT + 1", "part_OUT = IN * IN|OUT = 1 + part_OUT / 2"], ["part_OUT = np.cos(IN)|OUT = half_OUT + 1", "part_OUT = IN**2|OUT = np.cos(half_OUT)", "|OUT = half_OUT + 1"], SAME, "np.sqrt(OUT)"),
    "function": Kind(["def OUT(v):\n    ...\n    w = np.asarray(w)\n    ..."], ["w = np.tanh(v)|return w + v", "w = list(np.tanh(v))|return v + w"], ["w = np.cos(v)|return w + v", "w = np.tanh(v)|w + v", "w = np.tanh(v|return w + v"], AGREES, "OUT(IN)"),
    "class": Kind(["class Class_OUT:\n    def __init__(self):\n        ...\n\n    def __call__(self, v):\n        ...", "OUT = Class_OUT()"], ["self.by = 2|return np.sin(v) + self.by + v", "self.two = 2.0|return v + self.two + np.sin(v)"], ["self.by = 2|return np.cos(v) + self.by", "pass|return np.sin(v) + self.by + v"], AGREES, "OUT(IN)"),
    "module": Kind(["from model_OUT import OUT"], ["return np.abs(v) + 1", "return 1 + np.sqrt(v * v)"], ["return v + 0.37", "return np.abs(v) +", "return nowhere"], AGREES, "OUT(IN)", module="import numpy as np\n\n\ndef OUT(v):\n    ...\n"),
    "written module": Kind(["%%writefile tools_OUT.py\ndef OUT(v):\n    ...", "from tools_OUT import OUT"], ["return v * v / 9 + 1", "return 1 + v**2 / 9"], ["return v + 0.37", "return None"], AGREES.replace("student", 'student.after_cell(CELL)').replace("solution", "solution.after_cell(CELL)"), "OUT(IN)"),
    "file": Kind(["..."], ["OUT = np.sort(IN)\nnp.save('OUT.npy', OUT)", "OUT = np.array(sorted(IN))\nnp.save('OUT', OUT)"], ["OUT = np.cos(IN)\nnp.save('OUT.npy', OUT)", "OUT = IN[1:]"], SAME, "np.load('OUT.npy')"),
    "draw": Kind(["..."], ["OUT = IN + np.random.rand(len(IN))", "noise = np.random.random(IN.shape)\nOUT = noise + IN"], ["OUT = IN + np.random.rand(2 * len(IN))[::2]", "np.random.seed(1)\nOUT = IN + np.random.rand(len(IN))"], SAME, "data0"),
    "generator": Kind(["..."], ["OUT = IN + rng.random(len(IN))", "OUT = np.array([v + rng.random() for v in IN])"], ["OUT = IN + rng.random(2 * len(IN))[::2]", "OUT = IN + 0.37"], SAME, "data0"),
    "print": Kind(["..."], ["OUT = IN.max()\nprint('Largest:', OUT)", "OUT = max(IN)\nprint(f'最大值为{OUT:.4f}')"], ["OUT = -1.5 - IN.max()\nprint('Largest:', OUT)", "OUT = IN.max()"], 'expect(student.printed).states(float(solution["OUT"]))', "IN + OUT"),
    "table by truth": table(["False", "True"]),
    "table by number": table(["1", "0"]),
    "table by word": table(["'low'", "'high'"]),
    "table by date": table(["pd.Timestamp('2020-02-01')", "pd.Timestamp('2020-01-02')"]),
    "table by interval": table(["pd.Interval(0, 1)", "pd.Interval(1, 2)"]),
}  # fmt: skip
OPENING = """import numpy as np, pandas as pd
np.random.seed(7)
rng = np.random.default_rng(7)
data0 = np.random.default_rng(1).gamma(2, 3, 11)"""


class Chain:
    def __init__(self, random):
        self.random = random
        self.kinds = random.choices(list(KINDS.values()), k=random.randint(3, 5))
        self.inputs = [f"data{random.randint(max(0, at - 1), at)}" for at in range(len(self.kinds))]
        cells, modules, checks = [OPENING], {}, ""
        for number, kind in enumerate(self.kinds, 1):
            cells += [self._with_regions(number, cell) for cell in kind.cells]
            if kind.module:
                modules[f"model_answer{number}.py"] = self._with_regions(number, kind.module)
            check = self._named(number, kind.check).replace("CELL", str(len(cells)))
            checks += f'@check("q{number}", points=1)\ndef test_{number}(student, solution):\n    {check}\n'
            cells.append(self._named(number, f"data{number} = np.array({kind.leaves})"))
        file = "work.ipynb" if modules else ""
        empty = [Cell("code", source, file=name) for name, source in modules.items()]
        empty += [Cell("code", source, file=file) for source in cells]
        self._empty = Notebook(tuple(empty))
        reference = self._filled([kind.right[0] for kind in self.kinds])
        self.assignment = dataclasses.replace(assignment_of([], checks), reference=reference)

    def work(self, faults, shapes=(None, None, "split", "delete-markers")):
        """Give a notebook with so many wrong or blank answers, and the questions of those."""
        wrong = self.random.sample(range(len(self.kinds)), faults)
        blank = ["|" * kind.right[0].count("|") for kind in self.kinds]
        notebook = self._filled(
            self.random.choice([*kind.wrong, blank[at]] if at in wrong else kind.right)
            for at, kind in enumerate(self.kinds)
        )
        shape = self.random.choice(shapes)
        return reshaped(notebook, shape) if shape else notebook, {f"q{at + 1}" for at in wrong}

    def _named(self, number, code):
        return code.replace("IN", self.inputs[number - 1]).replace("OUT", f"answer{number}")

    def _with_regions(self, number, source):
        def empty_region(found):
            return textwrap.indent(region(number, "pass"), found[1])

        return re.sub(r"(?m)^( *)\.\.\.$", empty_region, self._named(number, source))

    def _filled(self, answers):
        parts = {n: iter(self._named(n, each).split("|")) for n, each in enumerate(answers, 1)}
        regions = enumerate(find_regions(self._empty))
        return fill(self._empty, {at: next(parts[int(each.number)]) for at, each in regions})
