"""Find the global names that a piece of code reads and sets."""

import ast
import functools
from collections.abc import Iterable
from dataclasses import dataclass, field

from grader.notebook.statements import parse, tree_of

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


@dataclass
class _Scope:
    read: set[str] = field(default_factory=set)
    """Read before this code has certainly set them."""
    assigned: set[str] = field(default_factory=set)
    deferred: set[str] = field(default_factory=set)
    """Used inside the functions that are defined here."""
    declared_global: set[str] = field(default_factory=set)
    certain: set[str] = field(default_factory=set)

    def visit_all(self, nodes: Iterable[ast.AST | None]) -> None:
        for node in filter(None, nodes):
            self.visit(node)

    def visit(self, node: ast.AST) -> None:
        """Go through a node in the order in which it runs."""
        match node:
            case ast.Name(name, ast.Store()):
                self.bind(name)
            case ast.Name(name):
                self.read |= {name} - self.certain
            case ast.alias():
                self.bind((node.asname or node.name).partition(".")[0])
            case ast.Global(names):
                self.declared_global.update(names)
            case ast.Assign(targets, value):
                self.visit_all([value, *targets])
            case ast.AnnAssign(target, _, value) | ast.NamedExpr(target, value):
                self.visit_all([value, target])
            case ast.AugAssign(ast.Name(name) as target, _, value):
                self.visit_all([ast.Name(name, ast.Load()), value, target])
            case ast.For(target, items, body, otherwise):
                self.visit_all([items, target, *body, *otherwise])
            case ast.If(test, body, otherwise):
                self.visit(test)
                self.certain = self.branch(body) & self.branch(otherwise)
            case ast.ClassDef():
                self.visit_all([*node.decorator_list, *node.bases, *node.keywords])
                self.nested(node.body)
                self.bind(node.name)
            case _ if isinstance(node, _FUNCTIONS):
                self.function(node)
            case _ if isinstance(node, _COMPREHENSIONS):
                parts = [part for loop in node.generators for part in (loop.iter, loop.target)]
                self.nested([*parts, *ast.iter_child_nodes(node)])
            case _:
                self.visit_all(ast.iter_child_nodes(node))

    def bind(self, name: str) -> None:
        self.assigned.add(name)
        self.certain.add(name)

    def branch(self, body: Iterable[ast.AST]) -> set[str]:
        """Visit code that may not run, and give the names that are certain after it."""
        before = set(self.certain)
        self.visit_all(body)
        after, self.certain = self.certain, before
        return after

    def nested(self, body: Iterable[ast.AST]) -> None:
        inner = _Scope()
        inner.visit_all(body)
        self.read |= inner.read - self.certain
        self.deferred |= inner.deferred

    def function(self, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda) -> None:
        self.visit_all([*node.args.defaults, *node.args.kw_defaults])
        inner = _Scope()
        if isinstance(node, ast.Lambda):
            inner.visit(node.body)
        else:
            self.visit_all(node.decorator_list)
            self.bind(node.name)
            inner.visit_all(node.body)
        own = inner.assigned | {arg.arg for arg in ast.walk(node.args) if isinstance(arg, ast.arg)}
        self.deferred |= (inner.read | inner.deferred) - own | inner.declared_global


@functools.lru_cache(maxsize=1024)
def _scope_of(source: str) -> _Scope:
    scope, tree = _Scope(), tree_of(source)
    try:
        scope.visit(tree)
    except RecursionError:  # So deeply nested that any name in it may play any part.
        names = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
        return _Scope(names, names, names)
    return scope


def assigned_names(source: str) -> set[str]:
    """Give the global names that this code could bind."""
    return set(_scope_of(source).assigned)


def needed_names(source: str) -> set[str]:
    """Give the global names whose earlier values this code uses, in its functions too."""
    scope = _scope_of(source)
    return scope.read | (scope.deferred - scope.certain)


def updated_names(source: str) -> set[str]:
    """Give the global names that this code reads and then sets, as in `x -= 1` or `x = x - 1`."""
    scope = _scope_of(source)
    return scope.read & scope.assigned


def names_in_functions(source: str) -> set[str]:
    """Give the global names that the functions defined here use when they are called."""
    return set(_scope_of(source).deferred)


def used_names(source: str) -> set[str]:
    """Give every global name that this code mentions, comments and strings aside."""
    scope = _scope_of(source)
    return scope.read | scope.assigned | scope.deferred


def defined_names(source: str) -> set[str]:
    """Give the names of the functions and classes that this code defines."""
    found = set()
    for statement in tree_of(source).body:
        match statement:
            case (
                ast.FunctionDef(name)
                | ast.ClassDef(name)
                | ast.Assign([ast.Name(name)], ast.Lambda())
            ):
                found.add(name)
    return found


@functools.lru_cache(maxsize=1024)
def altered_names(source: str) -> frozenset[str]:
    """Give the names whose values this code may change in place, as in `x[0] = 1` or `x.sort()`."""
    touched: list[ast.expr] = []
    for node in ast.walk(tree_of(source)):
        match node:
            case ast.Subscript(value, _, ast.Store() | ast.Del()) | ast.Attribute(
                value, _, ast.Store()
            ):
                touched.append(value)
            case ast.Expr(ast.Call(ast.Attribute(owner))):
                touched.append(owner)
            case ast.Expr(ast.Call(ast.Name(name), arguments)) if name not in ("print", "display"):
                touched += arguments
    nodes = (node for part in touched for node in ast.walk(part))
    return frozenset(node.id for node in nodes if isinstance(node, ast.Name))


def borrowed_names(source: str) -> set[str]:
    """Give the names after a dot, and the original names of what this code imports and uses."""
    nodes = list(ast.walk(tree_of(source)))
    used = {node.id for node in nodes if isinstance(node, ast.Name)}
    imported = {original for name, original in imported_as(source).items() if name in used}
    return imported | {node.attr for node in nodes if isinstance(node, ast.Attribute)}


def imported_as(source: str) -> dict[str, str]:
    """Give each name that this code imports from a module, with its name in that module."""
    nodes = ast.walk(tree_of(source))
    imports = (node for node in nodes if isinstance(node, ast.ImportFrom))
    return {each.asname or each.name: each.name for node in imports for each in node.names}


@functools.lru_cache(maxsize=1024)
def imported_names(source: str) -> frozenset[str]:
    """Give the names that this code's imports bind."""
    aliases = (node for node in ast.walk(tree_of(source)) if isinstance(node, ast.alias))
    return frozenset((each.asname or each.name).partition(".")[0] for each in aliases)


def is_typed_in(name: str, sources: Iterable[str]) -> bool:
    """Tell whether this code sets a variable, and only ever to something written out."""
    nodes = [node for source in sources if (tree := parse(source)) for node in ast.walk(tree)]
    stores = {
        node
        for node in nodes
        if isinstance(node, ast.Name) and node.id == name and isinstance(node.ctx, ast.Store)
    }
    typed = {
        part
        for node in nodes
        if isinstance(node, ast.Assign)
        if all(n.id in ("int", "float") for n in ast.walk(node.value) if isinstance(n, ast.Name))
        for part in ast.walk(node)
    }
    return bool(stores) and stores <= typed
