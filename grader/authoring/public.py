"""Cut a prepared assignment down to what the public checks need."""

import ast
import contextlib
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from msgspec.structs import replace

from grader.authoring.needed_files import needed_files
from grader.cache.outside import files_read
from grader.cache.store import digest
from grader.checks import coerce
from grader.checks.objects.conversation import UNREPEATABLE
from grader.checks.objects.proxy import plain
from grader.checks.suite import Suite
from grader.checks.view import Trace
from grader.errors import GraderError
from grader.files import identities, in_memory
from grader.grading.engine import Engine
from grader.grading.reference import LiveReference, open_references
from grader.marking.dependencies import Dependencies
from grader.marking.judge import Judge
from grader.marking.prepared import PreparedAssignment, ReferenceRun
from grader.model.rubric import Check, checks_folder_of, is_hidden
from grader.protocol import wire
from grader.protocol.messages import Call, Done
from grader.protocol.recording import Recording
from grader.protocol.values import Builder, Describer, Unseen, is_table
from grader.student.public_checks import PublicChecks

# The limit is four times this. It goes up in tens, so that timing does not change a release.
_LEAST_SECONDS = 150.0
_NOTHING = np.frombuffer(wire.encode([[], None]), np.uint8)
"""The reply to a call that changes no argument and returns None."""


def public_files(files: Mapping[str, bytes]) -> dict[str, bytes]:
    return {name: content for name, content in files.items() if not is_hidden(name)}


def checks_for_students(prepared: PreparedAssignment) -> tuple[Check, ...]:
    """List the public checks, and one nameless placeholder for each question's hidden checks."""
    hidden = defaultdict[str, list[Check]](list)
    for check in prepared.checks:
        if check.hidden:
            hidden[check.question].append(check)
    stand_ins = (
        Check(
            f"hidden {question}",
            question,
            "",
            round(sum(check.points for check in checks), 6),
            tuple(sorted({region for check in checks for region in check.regions})),
            hidden=not checks[0].written,
            written=True,
            whole=checks[0].whole,
        )
        for question, checks in hidden.items()
    )
    return (*(check for check in prepared.checks if not check.hidden), *stand_ins)


def make_public_checks(official: Engine) -> PublicChecks:
    """Make what a released folder checks with. Raises `GraderError` if the reference fails it."""
    prepared = official.assignment
    released, files = prepared.reference_runs[0], public_files(prepared.check_files)
    fresh = replace(released, calls={})
    whole = replace(
        prepared,
        seed=0,
        check_files=files,
        checks=checks_for_students(prepared),
        reference_runs=(fresh,),
    )
    fit_cache = official.cache if official.released.job.fits else None
    with open_references(whole, official.sandbox, fit_cache) as (reference,):
        with files_read() as opened:
            _require_collection(reference.suite, prepared)
            judge = reference.judge_of_itself()
            judge.run_checks()
            calls = _calls_to_keep(whole, reference)
        files = needed_files(files, whole.checks, opened)
        mentions = _Mentions(files)
        read = set().union(*judge.read.values())
        names = set(prepared.watched or ()) & (read | mentions.anywhere)
        reference_run = ReferenceRun(
            digest("a student's own", prepared.name, identities(released.files)),
            in_memory(released.files),
            _recording(released.recording, names, mentions),
            _rounded_up(max(each.seconds for each in prepared.reference_runs)),
            calls=calls,
        )
        public = replace(
            whole,
            check_files=files,
            watched=tuple(sorted(names)),
            dependencies=_without_private_names(prepared.dependencies, names),
            computed=tuple(
                {name: each[name] for name in each if name in names or not name.isidentifier()}
                for each in prepared.computed
            ),
            reference_runs=(reference_run,),
            digest=digest(files, reference_run.key),
            call_seconds=prepared.limits.seconds or _rounded_up(prepared.call_seconds),
            may_cache_fits=fit_cache is not None,
            has_reference=False,
            before_each_cell="" if prepared.hide_before_each_cell else prepared.before_each_cell,
            reach={},
        )
        _require_pass(public, reference)
    return PublicChecks(public, second_dataset=len(prepared.reference_runs) > 1)


def _calls_to_keep(whole: PreparedAssignment, reference: LiveReference) -> dict[bytes, Done]:
    """Record the calls that checks make of `solution`, and not those of `student`."""
    kept = dict[bytes, Done]()

    def ask(call: Call, *context: Any) -> Done:
        done = reference.ask(call, *context)
        if not call.id.startswith(UNREPEATABLE):
            kept[call.id] = replace(done, fits=(), saved_seconds=0.0)
        return done

    def give_nothing(call: Call, *context: Any) -> Done:
        done = reference.ask(call, *context)
        return (
            done
            if done.failure or b"object" in done.values[""].tobytes()
            else replace(done, values={"": _NOTHING})
        )

    recording = reference.stored.recording
    solution = Trace(recording, ask, students=False)
    # Functions that return nothing make the checks try every known mistake, and its calls.
    for answer in (reference.ask, give_nothing):
        student = Trace(recording, answer, students=True)
        Judge(whole, reference.suite, student, solution, reference.folder).run_checks()
    return dict(sorted(kept.items()))


def _require_collection(suite: Suite, prepared: PreparedAssignment) -> None:
    try:
        suite.checks()
    except GraderError as error:
        raise GraderError(
            f"{error}\nThe public checks of {prepared.name} must work without the hidden files."
        ) from None


def _require_pass(public: PreparedAssignment, whole: LiveReference) -> None:
    student = Trace(whole.stored.recording, whole.ask, students=True)
    with open_references(public, sandbox=None, cache=None) as (released,):
        outcomes = released.judge_of_trace(student).run_checks()
    for check, outcome in outcomes.items():
        if outcome.faulty and not outcome.verdict.undecided:
            raise GraderError(
                f"{checks_folder_of(public.name)}/{check.id} fails the reference in a released "
                f"folder: {outcome.verdict.error or outcome.verdict.reason}\nA public check cannot "
                'use hidden files, and must spell out what it reads, as in solution["name"] or '
                '"table.h5".'
            )


class _Mentions:
    """The strings and attributes in the public checks, read from their source."""

    def __init__(self, files: Mapping[str, bytes]) -> None:
        self.anywhere, self.beyond_student = set[str](), set[str]()
        self._asks_for_reference = False
        for name, content in files.items():
            if name.endswith(".py"):
                with contextlib.suppress(SyntaxError):  # pytest has imported those that matter.
                    self._add(list(ast.walk(ast.parse(content))))

    def _add(self, nodes: list[ast.AST]) -> None:
        students = set[ast.AST]()
        for node in nodes:
            match node:
                case ast.arg("solution" | "own") | ast.Constant("solution" | "own"):
                    self._asks_for_reference = True
                case (
                    ast.Subscript(owner, key)
                    | ast.Call(ast.Attribute(owner, "get"), [key, *_])
                    | ast.Compare(key, [ast.In() | ast.NotIn()], [owner])
                ) if _is_student(owner):
                    students.add(key)
                case ast.Attribute(owner, attribute) if not _is_student(owner):
                    self.beyond_student.add(f".{attribute}")
        for node in nodes:
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                self.anywhere.add(node.value)
                if node not in students:
                    self.beyond_student.add(node.value)

    def needs_value(self, name: str) -> bool:
        """Of a variable that is only ever read from `student`, the form is enough."""
        is_read = name in self.beyond_student or name not in self.anywhere
        return is_read and self._asks_for_reference


def _is_student(node: ast.AST) -> bool:
    match node:
        case ast.Call(ast.Attribute(owner, "at")):
            return _is_student(owner)
    return isinstance(node, ast.Name) and node.id == "student"


def _recording(reference: Recording, names: set[str], mentions: _Mentions) -> Recording:
    plan, used = reference.plan, mentions.beyond_student
    steps = tuple(
        Done(
            values={
                name: done.values[name] if mentions.needs_value(name) else _form(done.values[name])
                for name in sorted(names & done.values.keys())
            },
            plots=done.plots if ".plots" in used else (),
            aliases={a: b for a, b in sorted(done.aliases.items()) if {a, b} <= names},
            fits=done.fits if ".fits" in used else (),
        )
        for done in reference.steps
    )
    blank = replace(
        plan,
        steps=tuple(replace(step, offset=0, source="") for step in plan.steps),
        spans=tuple(replace(place, text="") for place in plan.spans),
        own_code=(),
        beside={},
    )
    outputs = tuple(
        # Warnings on standard error quote the line that caused them.
        tuple(
            output for output in shown if ".printed" in used and output and output.kind != "stderr"
        )
        for shown in reference.outputs
    )
    return Recording(blank, steps, outputs)


def _form(frame: np.ndarray) -> np.ndarray:
    """Describe a blank value of the same kind and shape, which is enough to explain a misfit."""
    tree: Any = wire.decode(frame.data, Any)
    if isinstance(tree, list) and tree[0] == "object":
        return np.frombuffer(wire.encode([*tree[:3], [], tree[4], None]), np.uint8)
    blank = Describer(lambda *unused: None)
    return np.frombuffer(blank.frame(lambda: blank.tree(_blank(frame))), np.uint8)


def _blank(frame: np.ndarray) -> Any:
    try:
        value = plain(Builder(lambda tree, builder, depth: None).read(frame))
    except Unseen:
        return None
    if isinstance(value, np.ndarray) or is_table(value):
        return np.zeros(value.shape)
    if isinstance(value, list | tuple):
        return [0.0 if coerce.as_numbers(value) is not None else ""] * len(value)
    if isinstance(value, dict):
        return dict.fromkeys(range(len(value)))
    return (
        type(value)()
        if type(value) in (bool, int, float, str)
        else 0.0
        if isinstance(value, np.number)
        else None
    )


def _without_private_names(dependencies: Dependencies, names: set[str]) -> Dependencies:
    return Dependencies(
        tuple(map(_InOrder, dependencies.needs)),
        tuple(
            {n: _InOrder(each[n]) for n in sorted(names & each.keys())}
            for each in dependencies.sources
        ),
        tuple(_InOrder(each & names) for each in dependencies.results),
        tuple({n: each[n] for n in sorted(names & each.keys())} for each in dependencies.outcomes),
    )


class _InOrder(frozenset[Any]):
    """A plain set would be stored in the order of this process's hashes."""

    def __iter__(self) -> Iterator[Any]:
        return iter(sorted(super().__iter__()))


def _rounded_up(seconds: float) -> float:
    rounded = _LEAST_SECONDS
    while rounded < seconds:
        rounded *= 10
    return rounded
