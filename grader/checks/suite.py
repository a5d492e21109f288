"""An assignment's checks: collected by pytest once for each worker, then run for every student."""

import ast
import contextlib
import functools
import re
import shutil
import tempfile
import threading
import traceback
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from importlib.util import decode_source
from pathlib import Path
from typing import Literal

import numpy as np
import pytest
from _pytest.outcomes import OutcomeException

from grader.checks import blame, turns
from grader.checks.attempt import CheckAttempt, attempting
from grader.checks.collected import CollectedChecks, NotCollected
from grader.checks.declare import declaration_of
from grader.checks.display import shown
from grader.checks.doubts import with_doubts
from grader.checks.fixtures import INPUTS, CheckInputs
from grader.checks.mistake_codes import Site, code_of_failure, vocabulary, words_in
from grader.checks.naming import last_named
from grader.checks.objects.lending import CHECKS_PACKAGE
from grader.checks.objects.proxy import Remote
from grader.checks.objects.raised import Raised
from grader.checks.verdict import NOT_RIGHT, PASSED, CheckFault, Undecidable, Unsure, Verdict, Wrong
from grader.errors import GraderError
from grader.model.rubric import Check, is_hidden
from grader.notebook.statements import tree_of

_OF_PYTEST = {
    "DID NOT RAISE": "The answer raises no error where the question asks for one.",
    "Regex pattern did not match": (
        "The answer's error does not have the message that the question asks for."
    ),
}
"""`pytest.raises` tells its failures apart by their text alone."""

Rest = Literal["none", "can be run", "unseen"]
"""What follows the fault that ended a check: nothing that matters, or statements of either kind."""


class Suite:
    def __init__(self, files: Mapping[str, bytes], where: str) -> None:
        """Keep the files of the checks. `where` is the folder that messages name."""
        self._files, self._where = files, where
        self._root = Path(tempfile.mkdtemp(prefix=CHECKS_PACKAGE)).resolve()
        (self._root / "pytest.ini").touch()
        self._copies: list[CollectedChecks] = []
        self._idle: list[CollectedChecks] = []
        self._lock = threading.Lock()
        self._vocabulary = functools.cache(lambda: vocabulary(files))

    def close(self) -> None:
        for copy in self._copies:
            copy.close()
        shutil.rmtree(self._root, ignore_errors=True)

    def checks(self) -> list[Check]:
        """List the checks, in file order. A parametrised test shares its points out."""
        with self._items() as items:
            shares = Counter(item.function for item in items.values())
            return [self._check(key, item, shares[item.function]) for key, item in items.items()]

    def run(self, check: Check, inputs: CheckInputs, attempt: CheckAttempt) -> tuple[Verdict, Rest]:
        """Try a check once, and say what became of the part of it that was not reached."""
        with self._items(inputs.seed) as items, attempting(attempt), np.errstate(all="ignore"):
            try:
                _call(items[check.id], inputs)
            except Undecidable:
                return Verdict(undecided=True), "none"
            except (Exception, Unsure, CheckFault, OutcomeException, SystemExit) as error:
                verdict = with_doubts(self._verdict_of(error, inputs), inputs)
                if not (verdict.credit or verdict.slips) or _was_last(self._own_frames(error)):
                    return verdict, "none"
                can_go_on = type(error) is Wrong and error.can_be_waived
                return verdict, "can be run" if can_go_on else "unseen"
        return Unsure(attempt.not_seen).verdict if attempt.not_seen else PASSED, "none"

    def _verdict_of(self, error: BaseException, inputs: CheckInputs) -> Verdict:
        if isinstance(error, Raised) and error.verdict.error:
            return Verdict(error=self._explain(CheckFault(error.verdict.error), error))
        if isinstance(error, Raised):
            is_a_verdict = isinstance(error, AssertionError)  # That of code which the check ran.
            raised = "" if is_a_verdict else f"{type(error).__name__}: {error}"
            return replace(error.verdict, raised=raised)
        if isinstance(error, Unsure):
            return error.verdict
        if isinstance(error, Wrong):
            is_authors = self._is_the_authors(error)
            return self._of_the_author(error.verdict, error) if is_authors else error.verdict
        if isinstance(error, AssertionError | pytest.fail.Exception):
            return self._of_failed_assertion(error)
        if isinstance(error, CheckFault | pytest.FixtureLookupError) or not isinstance(
            error, Exception
        ):
            return Verdict(error=self._explain(error))
        return blame.of_crash(error, inputs.student.log, self._explain(error))

    def _of_failed_assertion(self, failure: BaseException) -> Verdict:
        """Give the author's own words alone: `numpy.testing` and its like print expected values."""
        verdict = Verdict(reason=NOT_RIGHT, seen=_last_seen(), code=self._code_of(failure))
        words = getattr(failure, "msg", None) or (failure.args[0] if failure.args else None)
        if not (self._is_raised_by_a_check(failure) and isinstance(words, str)):
            return verdict
        for pytests_words, reason in _OF_PYTEST.items():
            if words.startswith(pytests_words):
                return replace(verdict, reason=reason)
        return self._of_the_author(replace(verdict, reason=words), failure)

    def _of_the_author(self, verdict: Verdict, error: BaseException) -> Verdict:
        """Give a check's own verdict a code, and see whether its words are all spelt out there."""
        said = words_in(f"{verdict.reason} {verdict.help} {verdict.review}")
        code = verdict.code or self._code_of(error)
        # A check may pass on what `expect` found, with words of its own around that.
        if isinstance(caught := error.__context__, Wrong) and not self._is_the_authors(caught):
            said -= words_in(
                f"{caught.verdict.reason} {caught.verdict.help} {caught.verdict.review}"
            )
            code += f"+{caught.verdict.code}"
        return replace(verdict, code=code, has_fixed_words=said <= self._vocabulary())

    def _is_the_authors(self, wrong: Wrong) -> bool:
        return wrong.mistake is not None or self._is_raised_by_a_check(wrong)

    def _code_of(self, error: BaseException) -> str:
        frames, trail = [], error.__traceback__
        while trail:
            if trail.tb_frame.f_code.co_filename.startswith(str(self._root)):
                frames.append((Site(trail.tb_frame.f_code, trail.tb_lasti), trail.tb_frame))
            trail = trail.tb_next
        return code_of_failure(frames)

    def _is_raised_by_a_check(self, error: BaseException) -> bool:
        frames = traceback.extract_tb(error.__traceback__)
        last = [frame for frame in frames if "_pytest" not in frame.filename][-1]
        return last.filename.startswith(str(self._root))

    def _own_frames(self, error: BaseException) -> list[traceback.FrameSummary]:
        frames = traceback.extract_tb(error.__traceback__)
        return [frame for frame in frames if frame.filename.startswith(str(self._root))]

    def _explain(self, error: BaseException, raised_as: BaseException | None = None) -> str:
        """Say where in the checks an error arose, for the instructor."""
        frames = traceback.extract_tb(error.__traceback__)
        own = self._own_frames(raised_as or error)
        place = f"{own[-1].filename}, line {own[-1].lineno}" if own else self._where
        words = f"{type(error).__name__}: {error}"
        if isinstance(error, CheckFault | GraderError):
            words = str(error)
        elif isinstance(error, pytest.FixtureLookupError):
            words = (
                f"There is no fixture `{error.argname}`. Use student, solution, own, data or rng."
            )
        elif isinstance(error, SyntaxError):
            place, words = f"{error.filename}, line {error.lineno}", f"SyntaxError: {error.msg}"
        elif own:
            words += "\n" + "".join(traceback.format_list(frames[frames.index(own[0]) :]))
        folder = rf"{re.escape(str(self._root))}[\\/]\w+"
        return re.sub(folder, lambda _: self._where, f"{place}: {words}").rstrip()

    def _check(self, key: str, item: pytest.Function, shares: int) -> Check:
        if (declared := declaration_of(item.function)) is None:
            raise GraderError(
                f"{self._where}/{key} gives no points. Put "
                '@check("q1", points=1) above it, or do not begin its name with `test`.'
            )
        case = f" ({item.callspec.id})" if shares > 1 else ""
        return Check(
            key,
            declared.question,
            declared.title + case,
            declared.points / shares,
            declared.regions,
            hidden=is_hidden(key.partition("::")[0]),
            written=declared.written,
            file=declared.file,
            whole=declared.whole,
        )

    @contextlib.contextmanager
    def _items(self, seed: int = 0) -> Iterator[dict[str, pytest.Function]]:
        """Lend the checks to this thread, as no other try has left them."""
        with self._lock:
            if not self._idle:
                folder = self._root / f"{self._root.name}_{len(self._copies)}"
                self._copies.append(CollectedChecks(self._files, folder))
                self._idle.append(self._copies[-1])
            copy = self._idle.pop()
        try:
            items = copy.fresh_items()
            with turns.taken(seed):
                warnings.filters[:] = copy.warning_filters  # type: ignore[index]
                yield items
        except NotCollected as fault:
            raise GraderError(self._explain(fault.__cause__ or fault)) from None
        finally:
            self._idle.append(copy)


def _call(item: pytest.Function, inputs: CheckInputs) -> None:
    """Run a test with its fixtures, without pytest's reports and environment variables."""
    state = item.session._setupstate
    item.stash[INPUTS] = inputs
    item._initrequest()
    try:
        state.setup(item)
        item.runtest()
    finally:
        state.teardown_exact(None)
        item.funcargs = {}
        del item.stash[INPUTS]


def _last_seen() -> str:
    """Say what the check last got from the student, for a failed assertion that does not."""
    name, value = last_named() or ("", None)
    if not name or callable(value) or isinstance(value, Remote):
        return ""
    return f"{name} is {shown(value)}"


def _was_last(frames: list[traceback.FrameSummary]) -> bool:
    """Tell whether a check had nothing left to run, in any of the functions that it was in."""
    return all(frame.lineno in _last_lines(frame.filename) for frame in frames)


@functools.lru_cache(maxsize=64)
def _last_lines(file: str) -> set[int]:
    """Give the lines of the statements after which a function ends."""

    def endings(body: list[ast.stmt]) -> Iterator[ast.stmt]:
        if body and isinstance(body[-1], ast.Raise):  # All above it only chooses among faults.
            yield from body
        elif body and isinstance(last := body[-1], ast.If):
            yield from (*endings(last.body), *endings(last.orelse))
        elif body and not hasattr(body[-1], "body"):
            yield body[-1]

    nodes = ast.walk(tree_of(decode_source(Path(file).read_bytes())))
    found = [
        end for node in nodes if isinstance(node, ast.FunctionDef) for end in endings(node.body)
    ]
    return {line for end in found for line in range(end.lineno, (end.end_lineno or 0) + 1)}
