"""Find a number in what a notebook printed, in any wording and any script."""

import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from grader.checks import coerce
from grader.checks.display import shown_output
from grader.checks.verdict import Mistake, Wrong

MAX_RIVALS = 8
MAX_REPEATS = 4

NUMBER = re.compile(
    r"(?<![\w.])(?P<digits>-?(?:\d{1,3}(?:,\d{3})+(?!\d)|\d{1,30})"
    r"(?:\.(?P<decimals>\d{0,30}))?|\.(?P<only>\d{1,30}))"
    r"(?:[eE](?P<power>[-+]?\d{1,2}))?(?![\d_])(?P<percent> ?(?:%|per ?cent))?"
)
ARRAY = re.compile(r"\[[^\[\]]*\]")
NOISE = re.compile(r"\x1b\[[\d;]*m|np\.\w+|dtype=\w+|(?i:\b(?:question|part|task) \d\w*)|[*_`$]")

_SIGNS = str.maketrans(
    {
        **dict.fromkeys("−－﹣‐‑‒–", "-"),
        **dict.fromkeys("．٫", "."),
        **dict.fromkeys("٬\u2009\u202f", ","),  # Also the thin spaces between thousands.
        **dict.fromkeys("％﹪٪", "%"),
        **dict.fromkeys("\u200e\u200f\u061c\u2066\u2067\u2068\u2069"),  # Marks of direction.
        **dict(zip("＋ｅＥ［］", "+eE[]", strict=True)),
    }
)
_BEFORE_A_NUMBER = re.compile(r"[^\W\d_](?=-?\.?\d)")
_POWER_OF_TEN = re.compile(r"(?<=\d) ?[×·] ?10(?:\^(-?\d+)|([⁻⁺]?[⁰¹²³⁴-⁹]+))")
_DECIMAL_COMMA = re.compile(r"(?<=\d),(?=\d)")


@dataclass(frozen=True)
class Number:
    value: float
    step: float
    """The unit of its last digit."""
    percent: bool

    @property
    def is_count(self) -> bool:
        return self.step == 1 and not self.percent

    @property
    def is_share(self) -> bool:
        return self.percent or 0 < self.value < 1

    def states(self, right: float, atol: float) -> bool:
        if isinstance(right, int):
            return not self.percent and abs(self.value - right) <= atol + 1e-9 * abs(right)
        scales = (1.0, 0.01) if self.percent else (1.0,)
        return any(self._rounds_to(right / scale, atol / scale) for scale in scales)

    def agrees_with(self, other: "Number") -> bool:
        """Tell whether two printed numbers may be the same one, each rounded in its own way."""
        if other.is_count:
            return self.states(round(other.value), 0)
        scales = (1.0, 0.01) if other.percent else (1.0,)
        slack = max(other.step / 2, 1e-6 * abs(other.value))
        return any(self.states(other.value * scale, slack * scale) for scale in scales)

    def _rounds_to(self, right: float, atol: float) -> bool:
        # Rounding to one significant digit says too little to tell a right answer by.
        rounding = self.step / 2 if self.step <= abs(right) / 10 else 0.0
        return abs(self.value - right) <= max(rounding, atol) + 1e-9 * abs(right)


def require_stated(
    text: str, answers: Sequence[float], atol: float, mistakes: Sequence[Mistake]
) -> None:
    """Require that the text states one of `answers`. An int is a count, and must be exact."""
    in_ascii = _with_plain_signs(text)
    stated, listed = stated_and_listed(in_ascii)
    seen = shown_output(text)
    counts = all(isinstance(answer, int) for answer in answers)
    if are_too_many(stated, counts):
        stated, listed = stated_and_listed(without_tables(in_ascii))[0], listed + stated
        stated = [] if are_too_many(stated, counts) else stated

    def has(numbers: Sequence[Number], right: float) -> bool:
        return any(number.states(right, atol) for number in numbers)

    if any(has(stated, answer) for answer in answers):
        return
    for mistake in (*mistakes, *_common_mistakes(answers)):
        if has(stated, plain_number(mistake.wrong_value())):
            raise mistake.found(seen)
    # A listing holds almost any small count, but a decimal is hardly there by chance.
    may_be_there = any(has(listed[-1:] if counts else listed, answer) for answer in answers)
    if (listed and not stated) or (may_be_there and not counts):
        raise Wrong(
            "Many numbers are printed, and none stands out as the answer.",
            seen=seen,
            help="Print the one number that is asked for, with a few words, on a line of its own.",
            review="One of many printed numbers may be the answer." if may_be_there else "",
            code="many-numbers",
        )
    in_doubt = any(has(others, each) for others in _other_readings(in_ascii) for each in answers)
    # Such as 三, or ½.
    in_doubt |= not stated and any(sign.isnumeric() and not sign.isdigit() for sign in text)
    review = "The right number may be printed in a way that was not understood." if in_doubt else ""
    if not stated:
        hint = "Show the result with `print`."
        raise Wrong("No number is printed.", seen=seen, help=hint, review=review, code="no-number")
    reason = "The number that is printed is not right."
    raise Wrong(reason, seen=seen, named=False, review=review, code="not-right")


def are_too_many(numbers: Sequence[Number], counts: bool, asked: int = 0) -> bool:
    """Tell whether one of these numbers might be right by chance, beside those `asked` for."""
    rivals = {n.value for n in numbers if not counts or n.states(round(n.value), 0)}
    return len(rivals) - asked > MAX_RIVALS * (1 if counts else 3)


def tables_in(text: str) -> list[list[str]]:
    """Give the lines of each table."""
    return list(filter(_is_table, _runs(text)))


def without_tables(text: str) -> str:
    return "\n".join(line for run in _runs(text) if not _is_table(run) for line in run)


def _runs(text: str) -> list[list[str]]:
    """Group the lines that are equally long."""
    return [list(lines) for _, lines in itertools.groupby(text.split("\n"), len)]


def _is_table(run: list[str]) -> bool:
    return len(run) >= 3 and all("  " in line for line in run)


def _with_plain_signs(text: str) -> str:
    """Write the signs in numbers as Python does. Python reads the digits of every script itself."""
    text = _POWER_OF_TEN.sub(
        lambda power: "e" + unicodedata.normalize("NFKC", power[1] or power[2]), text
    )

    def parted(letter: re.Match[str]) -> str:
        # Names such as `x2` are written in scripts that have capitals. Most others have no spaces.
        return letter[0] if letter[0].lower() != letter[0].upper() else f"{letter[0]} "

    return _BEFORE_A_NUMBER.sub(parted, text.translate(_SIGNS))


def _other_readings(text: str) -> list[list[Number]]:
    """Read the text with commas as decimal points, and with numbers straight after a word."""
    text = NOISE.sub(" ", text)
    unglued = re.sub(r"([^\W\d_]{2}[._]?)(?=-?\d)", r"\1 ", text)
    return [
        stated_and_listed(each)[0]
        for each in (_DECIMAL_COMMA.sub(".", text), unglued)
        if each != text
    ]


def plain_number(value: object) -> float:
    """Give NumPy's numbers as Python's, with counts still ints."""
    number: object = coerce.as_data(value, None)
    number = number.item() if hasattr(number, "item") else number
    if not isinstance(number, int | float):
        raise TypeError(f"expected a number, not {type(value).__name__}")
    return number


def _common_mistakes(answers: Sequence[float]) -> list[Mistake]:
    found = []
    for right in answers:
        if isinstance(right, float) and 0 < right < 1:
            text = "The number printed is one minus what was asked for, as accuracy is to error."
            found.append(Mistake(1 - right, text, 1 / 2, "complement", code="complement"))
    return found


def stated_and_listed(text: str) -> tuple[list[Number], list[Number]]:
    """Part the numbers that are stated from those that only pass by in an array or a listing."""
    text = NOISE.sub(" ", text)
    in_arrays: list[Number] = []

    def take_out(array: re.Match[str]) -> str:
        inside = numbers_in(array[0])
        in_arrays.extend(inside if len(inside) > 1 else ())
        return " " if len(inside) > 1 else array[0]

    lines = list(dict.fromkeys(ARRAY.sub(take_out, text).splitlines()))
    forms = [" ".join(NUMBER.sub("#", line).split()) for line in lines]
    repeats = Counter(forms)
    stated, listed = list[Number](), in_arrays
    for line, form in zip(lines, forms, strict=True):
        numbers = numbers_in(line)
        most = MAX_RIVALS if any(map(str.isalpha, form)) else 3
        (stated if len(numbers) <= most and repeats[form] <= MAX_REPEATS else listed).extend(
            numbers
        )
    return stated, listed


def numbers_in(text: str) -> list[Number]:
    numbers = []
    for found in NUMBER.finditer(text):
        scale = 10.0 ** int(found["power"] or 0)
        value = float(found["digits"].replace(",", "")) * scale
        step = scale / 10 ** len(found["decimals"] or found["only"] or "")
        numbers.append(Number(value, step, bool(found["percent"])))
    return numbers
