"""Find answers that hold a constant where the reference computes from the data.

A hidden draw shows that by experiment. Without one, and in a released folder, we read the code: we
follow each variable back to its origin, in the reference and in the student's work. An answer that
lies further from the data than the reference's goes to a person, and keeps its marks meanwhile.

A needless review is a fault too, so doubt counts both ways: the reference computes a value only if
it plainly does, and the student uses the data wherever they may.
"""

import ast
import enum
import functools
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field

from grader.checks.view import PLOTS, PRINTED
from grader.marking.outcome import MarkedNotebook
from grader.marking.prepared import PreparedAssignment
from grader.model.report import ReviewReason
from grader.notebook.global_names import altered_names, assigned_names, used_names
from grader.notebook.plan import Plan
from grader.notebook.statements import tree_of
from grader.protocol.recording import Recording

TYPED_IN = "typed-in"
WHOLE = "<whole answer>"
"""Stands for all of an answer's code, where we cannot tell which part made what a check reads."""

_LOADS = re.compile(
    r"(.*\.)?(open|genfromtxt|connect|load\w*|(read|fetch|make)_\w+)|.*datasets?\..*"
)
_DRAWS = re.compile(r"(.*\.)?(random|rng)\..*")
_SIZES = re.compile(r"(.*\.)?((zeros|ones|empty|full)(_like)?|eye|identity|a?range|(lin|log)space)")
_PRINTS = re.compile(r"(.*\.)?(p?print|display|write)")
_TIME_MAGIC = re.compile(r"(?m)(^|=)([ \t]*)%time +")
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


class Origin(enum.IntEnum):
    """How near to the data a value is."""

    CONSTANT = 0
    WRITTEN = 1
    """It comes from values that are written in given code, or from random numbers."""
    LOADED = 2
    """It comes from a file or a library's data set."""


Origins = dict[str, Origin]
"""For an answer's variables, for `PRINTED`, and for `WHOLE`."""


def computed_by(reference: Recording, files: Collection[str]) -> tuple[dict[str, int], ...]:
    """List, for each region, what the reference works out from the data. Objects are left out."""
    plan, found = reference.plan, list[dict[str, int]]()
    for span in plan.spans:
        tracer = _Tracer(tuple(files), generous=False)
        origins = tracer.follow(plan, span.steps)
        frames = {n: frame for at in span.steps for n, frame in reference.steps[at].values.items()}
        names = {name for name, frame in frames.items() if b"object" not in frame[:40].tobytes()}
        names |= {PRINTED, WHOLE} if origins.get(WHOLE) == Origin.LOADED else {PRINTED}
        found.append({name: origins[name] for name in sorted(names) if origins.get(name)})
    return tuple(found)


def typed_in_answers(marked: MarkedNotebook, prepared: PreparedAssignment) -> list[ReviewReason]:
    """Ask a person about each answer that earns points with a constant, unless a draw will tell."""
    if len(prepared.reference_runs) > 1:
        return []
    questions = []
    for check in prepared.checks:
        if outcome := marked.outcomes.get(check):
            if not outcome.verdict.credit or outcome.verdict.review:
                continue
            if outcome.verdict.note_code == "retried":  # It changed with its inputs.
                continue
            read = {WHOLE if name == PLOTS else name for name in outcome.read}
        else:  # In a released folder, what a hidden check reads is not known.
            read = {WHOLE} if check.hidden and not prepared.has_reference else set()
        computed = {name: o for r in check.regions for name, o in prepared.computed[r].items()}
        wanted = {name: computed[name] for name in read & computed.keys()}
        if wanted and not check.whole:
            last = outcome.at if outcome else -1
            own = _own_origins(marked.recording, prepared, check.regions, last, computed)
            if any(name in own and own[name] < origin for name, origin in wanted.items()):
                questions.append(check.question)
    reason = "The answer looks typed in, not computed from the data."
    return [ReviewReason(reason, question, code=TYPED_IN) for question in dict.fromkeys(questions)]


def _own_origins(
    recording: Recording,
    prepared: PreparedAssignment,
    regions: tuple[int, ...],
    read_at: int,
    results: Collection[str],
) -> Origins:
    """Follow a student's answer, which was read after the step `read_at`."""
    plan = recording.plan
    steps = {step for region in regions for step in plan.spans[region].steps}
    if max(steps, default=-1) < read_at < len(plan.steps) and not plan.steps[read_at].given:
        steps.add(read_at)
    starter = (cell.source for cell in prepared.starter.cells if cell.kind == "code")
    tracer = _Tracer(
        (*prepared.reference_runs[0].files, *plan.beside),
        generous=True,
        given_names={name for source in starter for name in assigned_names(source)} - {*results},
    )
    # What builds on another answer is not to blame for a constant in that one.
    others = {
        span.steps[-1]: prepared.computed[region]
        for region, span in enumerate(plan.spans)
        if span.steps and span.steps[-1] not in steps
    }
    origins = tracer.follow(plan, steps, others)
    # A variable that changed where the code does not show it has an origin that we do not know.
    changes = {name: at for at in sorted(steps) for name in recording.steps[at].values}
    return {n: o for n, o in origins.items() if changes.get(n, -1) <= tracer.set_at.get(n, -1)}


@dataclass
class _Tracer:
    """Goes through a file's statements, and keeps the origin of each variable."""

    files: tuple[str, ...]
    generous: bool
    """Where code may or may not pass the data on, take it that it does."""
    given_names: Collection[str] = ()
    """The starter's own variables, which stay given when a student edits their lines."""
    origins: Origins = field(default_factory=dict)
    set_at: dict[str, int] = field(default_factory=dict)
    functions: dict[str, ast.stmt] = field(default_factory=dict)
    parts: dict[str, set[str]] = field(default_factory=dict)
    """For a variable that may be a view of others, those others."""
    numbers: set[str] = field(default_factory=set)
    """Variables that nothing can change in place."""

    def follow(
        self,
        plan: Plan,
        answer: Collection[int],
        at_least: Mapping[int, dict[str, int]] | None = None,
    ) -> Origins:
        """Give the origins of the variables after an answer's steps, and of what it prints.

        `at_least` gives origins that variables are taken to have after certain steps.
        """
        if not answer:
            return {}
        printed, whole = list[Origin](), list[Origin]()
        for at in range(plan.steps_of(plan.steps[max(answer)].file).start, max(answer) + 1):
            statements = _statements(plan.steps[at].source)
            for statement in statements:
                origin = self._origin(statement)
                if at in answer and not isinstance(statement, _DEFINITIONS):
                    whole.append(origin)
                    printed += [origin] * self._prints(statement, statement is statements[-1])
                self._run(statement, origin, at, plan.steps[at].given)
            for name, least in (at_least or {}).get(at, {}).items():
                self._raise(name, Origin(least))
        found = {name: self.origins[name] for name in self.origins.keys() & self.set_at}
        return found | {
            key: max(each) for key, each in ((PRINTED, printed), (WHOLE, whole)) if each
        }

    def _run(self, statement: ast.stmt, origin: Origin, at: int, is_given: bool) -> None:
        if isinstance(statement, ast.Import | ast.ImportFrom):
            self._import(statement)
            return
        if isinstance(statement, _DEFINITIONS):
            self.functions[statement.name] = statement
            self.origins.pop(statement.name, None)
            return
        assigned = [(name, value, self._origin(value)) for name, value in _assignments(statement)]
        for name in self._changed_by(statement):
            self._raise(name, origin)
            self.set_at[name] = at
        for name, value, origin in assigned:
            self.origins[name] = origin
            reads = _names(value) & (self.origins.keys() - {name})
            if (is_given or name in self.given_names) and not (reads or _is_placeholder(value)):
                self._raise(name, Origin.WRITTEN)
            self.functions.pop(name, None)
            self.parts[name] = set() if _calls(value) else reads
            self.numbers -= {name}
            self.numbers |= {name} if isinstance(value, ast.Constant) else set()

    def _import(self, statement: ast.Import | ast.ImportFrom) -> None:
        """Take a module in the folder to hold data, as we do not follow its code."""
        own = {file.partition("/")[0].removesuffix(".py") for file in self.files}
        for alias in statement.names:
            module = getattr(statement, "module", None) or alias.name
            if module.partition(".")[0] in own:
                name = (alias.asname or alias.name).partition(".")[0]
                self.origins[name] = Origin.LOADED if self.generous else Origin.WRITTEN

    def _changed_by(self, statement: ast.stmt) -> set[str]:
        """Name the variables that a statement sets, or changes in place."""
        source = _text(statement)
        if not self.generous:
            targets = {name for node in ast.walk(statement) for name in _plainly_changed(node)}
            return assigned_names(source) | (targets & self.origins.keys())
        touched = altered_names(source)
        if not _only_reads(statement):
            touched |= {name for name in used_names(source) if not self.origins.get(name)}
        touched |= {part for name in touched for part in self.parts.get(name, ())}
        inside = {name for each in self._reached(statement) for name in _names(each)}
        return assigned_names(source) | (((touched - self.numbers) | inside) & self.origins.keys())

    def _raise(self, name: str, origin: Origin) -> None:
        self.origins[name] = max(origin, self.origins.get(name, Origin.CONSTANT))

    def _reached(self, node: ast.AST) -> list[ast.stmt]:
        """List the notebook's functions and classes that a piece of code may run."""
        seen, waiting = set[str](), _names(node)
        while new := (waiting & self.functions.keys()) - seen:
            seen |= new
            waiting = {name for each in new for name in _names(self.functions[each])}
        return [self.functions[name] for name in seen]

    def _origin(self, node: ast.AST) -> Origin:
        return max(self._own_origin(each) for each in (node, *self._reached(node)))

    def _own_origin(self, node: ast.AST) -> Origin:
        """Give the origin of a piece of code, apart from the functions that it calls."""
        found, waiting = Origin.CONSTANT, [node]
        free = used_names(_text(node)) if isinstance(node, _DEFINITIONS) else None
        while waiting:
            match node := waiting.pop():
                case ast.Name(name, ast.Load()) if free is None or name in free:
                    found = max(found, self.origins.get(name, Origin.CONSTANT))
                case ast.AugAssign(ast.Name(name)):
                    found = max(found, self.origins.get(name, Origin.CONSTANT))
                case ast.Constant(str(text)) if text.endswith(self.files):
                    return Origin.LOADED
                case ast.Call(callee):
                    if _LOADS.fullmatch(called := _dotted(callee)):
                        return Origin.LOADED
                    if _DRAWS.fullmatch(called):
                        found = max(found, Origin.WRITTEN)
                    # `np.zeros(4)` is as good as `np.zeros(X.shape[1])`.
                    if not self.generous and (_DRAWS.fullmatch(called) or _SIZES.fullmatch(called)):
                        continue
            waiting += ast.iter_child_nodes(node)
        return found

    def _prints(self, statement: ast.stmt, is_last: bool) -> bool:
        calls = (call for each in (statement, *self._reached(statement)) for call in _calls(each))
        return (is_last and isinstance(statement, ast.Expr)) or any(map(_PRINTS.fullmatch, calls))


@functools.lru_cache(maxsize=1024)
def _statements(source: str) -> list[ast.stmt]:
    """Give a step's statements. Those under `with` or `%time` count as if they stood alone."""
    found, waiting = [], tree_of(_TIME_MAGIC.sub(r"\1\2", source)).body[::-1]
    while waiting:
        if isinstance(statement := waiting.pop(), ast.With):
            waiting += statement.body[::-1]
            statement = ast.With(statement.items, [ast.Pass()], lineno=0)
        found.append(statement)
    return found


@functools.lru_cache(maxsize=4096)
def _text(statement: ast.stmt) -> str:
    try:
        return ast.unparse(statement)
    except RecursionError:  # Then it sets nothing that we know of, and raises no doubt.
        return ""


def _assignments(statement: ast.stmt) -> Iterator[tuple[str, ast.expr]]:
    """Give each variable that a statement certainly sets anew, with the code of its value."""
    match statement:
        case ast.Assign(targets, value):
            waiting = [(target, value) for target in targets]
        case ast.AnnAssign(target, _, ast.expr() as value):
            waiting = [(target, value)]
        case _:
            return
    while waiting:
        match waiting.pop():
            case ast.Name(name), value:
                yield name, value
            case ast.Tuple(names), ast.Tuple(values) if len(names) == len(values):
                waiting += zip(names, values, strict=True)
            case ast.Tuple(names), value:
                waiting += ((name, value) for name in names)


def _plainly_changed(node: ast.AST) -> set[str]:
    """Name the `table` of `table[i] = ...` and of `table.append(...)`."""
    match node:
        case ast.Subscript(owner, _, ast.Store()) | ast.Expr(ast.Call(ast.Attribute(owner))):
            return {_dotted(owner).partition(".")[0]}
    return set()


def _only_reads(statement: ast.stmt) -> bool:
    """Tell an assignment or a print from a loop or a call, which may fill all that it names."""
    match statement:
        case ast.Expr(ast.Call(callee)):
            return bool(_PRINTS.fullmatch(_dotted(callee)))
    return isinstance(statement, ast.Assign | ast.AnnAssign | ast.Expr)


def _is_placeholder(value: ast.expr) -> bool:
    """Tell whether given code only makes room for an answer, as with `None`, `0` or `{}`."""
    if isinstance(value, ast.Call):
        return _dotted(value.func).endswith(("zeros", "empty"))
    constants = (node.value for node in ast.walk(value) if isinstance(node, ast.Constant))
    return not _names(value) and all(each is ... or not each for each in constants)


def _dotted(node: ast.AST) -> str:
    """Spell what is called as `np.random.rand`, without any arguments or indices on the way."""
    parts = []
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Call):
        parts += [node.attr] if isinstance(node, ast.Attribute) else []
        node = node.func if isinstance(node, ast.Call) else node.value
    return ".".join([node.id if isinstance(node, ast.Name) else "", *reversed(parts)])


def _calls(node: ast.AST) -> list[str]:
    return [_dotted(each.func) for each in ast.walk(node) if isinstance(each, ast.Call)]


def _names(node: ast.AST) -> set[str]:
    return {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}
