"""Which answers build on which, read off a notebook's code and its run."""

from collections.abc import Collection

from msgspec import Struct

from grader.notebook.global_names import (
    assigned_names,
    borrowed_names,
    imported_as,
    names_in_functions,
    needed_names,
)
from grader.notebook.places import is_module
from grader.notebook.statements import words
from grader.protocol.recording import Recording


class Dependencies(Struct, frozen=True):
    """What goes into each region and what comes of it. Each field has an entry for each region."""

    needs: tuple[frozenset[int], ...]
    """The other regions whose results it uses, directly or not."""
    sources: tuple[dict[str, frozenset[int]], ...]
    """For each variable that stands when it begins, the regions that went into it."""
    results: tuple[frozenset[str], ...]
    """The variables that it sets."""
    outcomes: tuple[dict[str, int], ...]
    """The variables that given code works out from it later, each with the step that does so."""


def trace_dependencies(recording: Recording) -> Dependencies:
    """Follow each variable back to the regions that went into it, also through imports."""
    spans, steps = recording.plan.spans, recording.plan.steps
    needs, results = [set[int]() for _ in spans], [set[str]() for _ in spans]
    before: list[dict[str, frozenset[int]]] = [{} for _ in spans]
    outcomes: list[dict[str, int]] = [{} for _ in spans]
    undefined = [set[str]() for _ in spans]
    imports, needed_by = _Imports(recording), names_needed(recording)
    for file in recording.plan.files:
        sources: dict[str, frozenset[int]] = {}
        by_effect: dict[str, frozenset[int]] = {}
        own = {region: span for region, span in enumerate(spans) if span.file == file}
        for index in recording.plan.steps_of(file):
            step, needed = steps[index], needed_by[index]
            inputs = {region for name in needed for region in sources.get(name, ())}
            inputs |= imports.used_by(index, needed)
            changed = set(recording.steps[index].values) | assigned_names(step.source)
            effects = recording.steps[index].side_effects
            inputs |= {
                r
                for effect in _effects_used(step.source, effects, by_effect)
                for r in by_effect[effect]
            }
            for region in inputs & own.keys() if step.given else ():
                # Up to the next region its last value counts, and after that its first.
                soon = all(index < span.start or span.end <= spans[region].end for span in spans)
                outcomes[region] |= {n: index for n in changed if soon or n not in outcomes[region]}
            for region, span in own.items():
                if index in span.steps:
                    if index == span.steps[0]:
                        before[region] = {name: found for name, found in sources.items() if found}
                    needs[region] |= {r for r in inputs if r < region or r not in own}
                    undefined[region] |= needed - sources.keys()
                    results[region] |= changed
                    inputs.add(region)
            sources |= dict.fromkeys(changed, frozenset(inputs))
            by_effect |= dict.fromkeys(effects, frozenset(inputs))
        for region in own:  # A function may call one from further down.
            needs[region] |= {r for r in own if r > region and undefined[region] & results[r]}
        imports.finish(file, sources)
    return Dependencies(
        tuple(map(frozenset, needs)), tuple(before), tuple(map(frozenset, results)), tuple(outcomes)
    )


def needs_of(reference: Dependencies, recording: Recording) -> list[frozenset[int]]:
    """Give the regions that each answer uses. The reference's code or the student's may show it."""
    own = trace_dependencies(recording).needs
    return [first | second for first, second in zip(reference.needs, own, strict=True)]


def _effects_used(source: str, own: Collection[str], earlier: Collection[str]) -> set[str]:
    """Give the earlier side effects that a step meets: it draws numbers too, or names the file."""
    named = words(source) if earlier else set()
    return {each for each in earlier if each in own or words(each.partition(".")[0]) <= named}


class _Imports:
    """Which regions of the assignment's modules a step of another file relies on."""

    def __init__(self, recording: Recording) -> None:
        self._recording, plan = recording, recording.plan
        # What a module offers is known in full once it has been traced, and so much beforehand.
        self._offers: dict[str, dict[str, frozenset[int]]] = {}
        for region, span in enumerate(plan.spans):
            if is_module(span.file):
                names = {n for at in span.steps for n in assigned_names(plan.steps[at].source)}
                self._offers.setdefault(span.file, {}).update(
                    dict.fromkeys(names, frozenset({region}))
                )
        self._originals: dict[str, str] = {}
        self._defined: set[str] = set()
        self._broken: set[int] = set()

    def used_by(self, index: int, needed: set[str]) -> set[int]:
        """Give the regions for a step. The steps of a file must come in order."""
        plan, failure = self._recording.plan, self._recording.steps[index].failure
        step = plan.steps[index]
        if not self._offers:
            return set()
        self._originals |= imported_as(step.source)
        names = {
            self._originals.get(n, n)
            for n in needed
            if n in self._originals or n not in self._defined
        }
        names |= borrowed_names(step.source)
        self._defined |= assigned_names(step.source)
        if failure and failure.file != step.file and step.given:
            # Given code that a module has stopped may have left anything undefined.
            self._broken |= {at for at, span in enumerate(plan.spans) if span.file == failure.file}
        offers = [offered for file, offered in self._offers.items() if file != step.file]
        return self._broken.union(*(each[name] for each in offers for name in names & each.keys()))

    def finish(self, file: str, sources: dict[str, frozenset[int]]) -> None:
        self._originals, self._defined, self._broken = {}, set(), set()
        if is_module(file):
            self._offers[file] = sources


def names_needed(recording: Recording) -> list[set[str]]:
    """Give the global names that each step reads, also through the functions that it uses."""
    by_file: dict[str, dict[str, set[str]]] = {}
    found = []
    for step in recording.plan.steps:
        inside = by_file.setdefault(step.file, {})
        needed, waiting = set[str](), needed_names(step.source)
        while waiting:
            needed |= waiting
            waiting = {inner for name in waiting for inner in inside.get(name, ())} - needed
        found.append(needed)
        inside |= dict.fromkeys(assigned_names(step.source), names_in_functions(step.source))
    return found
