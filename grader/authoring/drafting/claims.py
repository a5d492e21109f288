"""Drafted checks, and their text as a teacher would write it."""

import json
import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, field

from grader.authoring.drafting.freedom import ABOUT_THE_FITS, RANDOM
from grader.authoring.drafting.questions import Question

SAVED_INPUTS = "drafted_inputs.npz"
POINTS = 2

_HEADERS = {
    r"\bdeepcopy\(": "from copy import deepcopy",
    r"\bpartial\(": "from functools import partial",
    r"\bSAVED\[": "from pathlib import Path",
    r"\b(np\.|SAVED\[)": "import numpy as np",
    r"\bpd\.": "import pandas as pd",
    r"\btorch\.": "import torch",
}


@dataclass
class Claim:
    """A few lines of a check, about one result."""

    what: str
    lines: list[str]
    doubt: str = ""
    """Why a failure is no proof, so that a person is asked. Students may read it."""
    exact: list[str] | None = None
    """The lines to use in place of lenient ones that let a mutant through."""
    doubts_errors: bool = False
    """A right answer might even raise an error here."""
    asks: str = ""
    """Why the lines themselves may ask a person, for the instructor."""


@dataclass
class DraftedCheck:
    name: str
    claims: list[Claim]
    subtitle: str = ""
    setup: list[str] = field(default_factory=list)
    is_hidden: bool = False

    @property
    def is_official_only(self) -> bool:
        """Tell whether it is hidden, or needs a seed or a later cell, which Jupyter lacks."""
        is_random = any(claim.doubt == RANDOM for claim in self.claims)
        return self.is_hidden or is_random or "notebook.after_cell(" in "".join(self.setup)


@dataclass
class DraftedQuestion:
    question: Question
    checks: list[DraftedCheck] = field(default_factory=list)
    """Without any, a person marks the question."""
    reserve: list[DraftedCheck] = field(default_factory=list)
    """Further checks, which are added only if they catch a mutant that the others miss."""
    new_names: list[str] = field(default_factory=list)
    """What is checked but not named in the task, so that the starter has to say it."""
    notes: list[str] = field(default_factory=list)
    """For the instructor: what the draft could not tell."""
    rests_on_fits: bool = False
    """The results follow from the answer's fits, and the task leaves nothing else open."""
    suggestions: list[str] = field(default_factory=list)
    """Lines of a check for rules that the task seems to state."""

    def test_name(self, check: DraftedCheck) -> str:
        return re.sub(r"\W+", "_", f"test_{self.question.id}_{check.name}")


def quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def check_file(questions: Sequence[DraftedQuestion], hidden: bool, saved_in: str) -> str:
    """Write the public or the hidden checks. Empty if there are none."""
    parts = [part for each in questions for part in _parts(each, hidden)]
    text = "\n\n\n".join(parts)
    code = re.sub(r"(?m)^ *#.*", "", text)
    imports = [line for pattern, line in _HEADERS.items() if re.search(pattern, code)]
    offered = ("Mistake", "check", "expect", "or_ask", "similar", "written")
    head = [
        '"""Drafted by `grader draft`. Read each check, and set its points."""',
        "\n".join(line for line in imports if line.startswith("from")),
        "\n".join(line for line in imports if line.startswith("import")),
        f"from grader import {', '.join(name for name in offered if f'{name}(' in code)}",
        f'SAVED = dict(np.load(Path(__file__).with_name("{saved_in}")))' * ("SAVED[" in code),
    ]
    return "\n\n".join(filter(None, head)) + f"\n\n\n{text}\n" if parts else ""


def _parts(drafted: DraftedQuestion, hidden: bool) -> list[str]:
    question = drafted.question
    numbers = [position + 1 for position in question.positions]
    where = f", region={numbers[0] if len(numbers) == 1 else numbers}" * question.needs_positions
    if not drafted.checks and not hidden:
        arguments = f"{quoted(question.id)}, {quoted(question.title)}, points={POINTS}{where}"
        return [f"test_{question.id.replace('.', '_')} = written({arguments})"]
    parts = []
    for check in (each for each in drafted.checks if each.is_official_only == hidden):
        is_first = check is drafted.checks[0]
        title = question.title if is_first else f"{question.title}: {check.subtitle}"
        body = "\n".join([*check.setup, *_body(check.claims, drafted.rests_on_fits)])
        fixtures = [
            f for f in ("student", "solution", "own", "rng") if re.search(rf"\b{f}\b", body)
        ]
        if is_first and drafted.suggestions:
            lines = ["The task seems to state a rule. To check it:", *drafted.suggestions]
            body += "".join(f"\n# {line}" for line in lines)
        parts.append(
            f"@check({quoted(question.id)}, points={POINTS}{where})\n"
            f"def {drafted.test_name(check)}({', '.join(fixtures)}):\n"
            + textwrap.indent(f'"""{title}"""\n{body}', "    ")
        )
    return parts


def _body(claims: list[Claim], rests_on_fits: bool) -> list[str]:
    """Put first what is certain, so that a person is not asked about a plainly wrong answer."""
    body = []
    for doubt in sorted({claim.doubt for claim in claims}):
        group = [claim for claim in claims if claim.doubt == doubt]
        lines = "\n".join(line for claim in group for line in claim.lines)
        options = ", errors=True" * any(claim.doubts_errors for claim in group)
        if rests_on_fits and doubt in ABOUT_THE_FITS and ".is_like(" not in lines:
            options += ", unless=lambda: student.fits.repeats(solution.fits)"
        asking = f"with or_ask({quoted(doubt)}{options}):\n{textwrap.indent(lines, '    ')}"
        body.append(asking if doubt else lines)
    return body
