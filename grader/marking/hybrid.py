"""Build the plan of a student's work with the reference's code in place of some answers.

The reference's code comes in as given code, so no check takes it for the student's. Of a replaced
answer, only the statements stay that make a name of the student's own for later use.
"""

import dataclasses
import itertools
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from grader.notebook.file import Cell, Notebook
from grader.notebook.file_set import write_file
from grader.notebook.global_names import (
    altered_names,
    assigned_names,
    imported_names,
    needed_names,
    updated_names,
)
from grader.notebook.places import is_module
from grader.notebook.plan import AnswerSpan, Plan, Step
from grader.notebook.regions import is_feedback_line
from grader.notebook.splicing import spliced
from grader.notebook.statements import parse, statements, words

_NEW_CELLS = 100_000
"""The reference's code gets cell numbers from here on, where the student has no cell for it."""
_SET_ASIDE = "_students = {{n: globals()[n] for n in {} if n in globals()}}"
_PUT_BACK = "globals().update(_students)"


@dataclass(frozen=True)
class Hybrid:
    """A student's plan with the reference's code in some regions."""

    plan: Plan
    origins: tuple[float, ...]
    """For each step, the student's step that it comes from. Halves lie between two of those."""
    remains: frozenset[int]
    """The regions that were to be replaced, but in which code that may be faulty had to stay."""

    def steps_before(self, step: int) -> int:
        """Count the steps that come from those before one of the student's."""
        return sum(origin < step for origin in self.origins)


@dataclass(frozen=True)
class _Piece:
    """A step of the hybrid, or a statement that may become one."""

    step: Step
    origin: float
    owners: frozenset[int] = frozenset()
    """The regions whose answer it is."""
    source_step: int | None = None
    """Which of the reference's steps it is, if it is one."""


def hybrid_of(
    own: Plan, right: Plan, regions: Collection[int], results: Sequence[frozenset[str]], until: int
) -> Hybrid:
    """Put the code of the reference's plan, `right`, into these regions of the student's.

    `results` are each region's names that are not the reference's own temporaries. The student's
    steps from `until` on are not expected to run, so they need nothing kept for them.
    """
    missing = {own.spans[region].file for region in regions} & set(own.missing)
    replaced = {*regions, *(at for at, span in enumerate(own.spans) if span.file in missing)}
    pieces, remains = list[_Piece](), set[int]()
    for file in own.files:
        if file in missing:
            origin = own.steps_of(file).start
            pieces += (_from_reference(right, at, origin) for at in right.steps_of(file))
        else:
            editor = _FileEditor(own, right, file, replaced, results, until)
            pieces += editor.pieces()
            remains |= editor.remains
    plan = _plan_of(pieces, own, right, replaced)
    return Hybrid(plan, tuple(piece.origin for piece in pieces), frozenset(remains))


def differs(own: Plan, right: Plan, region: int) -> bool:
    """Tell whether a student's answer is anything but the reference's code."""

    def code(plan: Plan) -> list[str]:
        sources = (_plain(plan.steps[at]).source for at in plan.spans[region].steps)
        return [each.fingerprint for source in sources for each in statements(source)]

    return code(own) != code(right)


class _FileEditor:
    """Replaces the answers in one notebook or module."""

    def __init__(
        self,
        own: Plan,
        right: Plan,
        file: str,
        replaced: set[int],
        results: Sequence[frozenset[str]],
        until: int,
    ) -> None:
        self._own, self._right, self._file = own, right, file
        self._results, self._until = results, until
        self._regions = [at for at, span in enumerate(own.spans) if span.file == file]
        self._replaced = {at for at in self._regions if at in replaced and right.spans[at].steps}
        self._imported = {name for step in own.steps for name in imported_names(step.source)}
        self.remains: set[int] = set()

    def pieces(self) -> list[_Piece]:
        steps, own = self._own.steps, self._own.steps_of(self._file)
        # A notebook's opening stays as it is, so that the class's run of it serves here too.
        leading = itertools.takewhile(lambda at: steps[at].given, own)
        pieces = [] if is_module(self._file) else [_Piece(steps[at], at) for at in leading]
        pieces += [piece for at in own[len(pieces) :] for piece in self._split(at)]
        pieces = list(map(self._spliced, pieces))
        needed = self._names_needed(pieces)
        for group in self._groups():
            pieces = self._with_reference(pieces, group, needed)
        self.remains |= {region for region in self._replaced if self._leaves_names(region, pieces)}
        return pieces

    def _leaves_names(self, region: int, pieces: list[_Piece]) -> bool:
        """Tell whether later code uses what may be this answer's, though that could not be told."""
        span, own = self._own.spans[region], (each for each in pieces if not each.step.given)
        made, used = set[str](), set[str]()
        for piece in own:
            source = piece.step.source
            if piece.origin in span.steps and not piece.owners:
                made |= assigned_names(source) - self._imported
            elif span.end <= piece.origin < self._until:
                used |= needed_names(source)
        return bool(made & used)

    def _split(self, at: int) -> Iterator[_Piece]:
        """Give a step whole, or statement by statement if a replaced answer may be in it."""
        step, spans = _plain(self._own.steps[at]), self._own.spans
        if step.given:
            if step.source or not self._own.steps[at].source:
                yield _Piece(step, at)
            return
        holders = {r for r in self._regions if spans[r].start <= at < spans[r].end}
        holders = {r for r in holders if self._right.spans[r].steps}
        before = [r for r in self._regions if spans[r].end <= at and self._right.spans[r].steps]
        if not self._replaced & (holders or set(before[-1:])):
            yield _Piece(step, at, frozenset(holders))
            return
        lines = step.source.split("\n")
        for each in statements(step.source):
            source = "\n".join(lines[each.start : each.end])
            owners = self._owners(source, holders, before[-1:])
            yield _Piece(replace(step, source=source), at, frozenset(owners))

    def _owners(self, source: str, holders: set[int], before: list[int]) -> set[int]:
        """Give the regions that a statement answers. Where its place does not tell, names do."""
        if not holders:  # It stands below a region, and is that one's if it sets a result anew.
            sets = assigned_names(source) - needed_names(source)
            return {region for region in before if sets & self._results[region]}
        if len(holders) == 1 or all(self._own.spans[region].marked for region in holders):
            return holders
        # Code that does not parse is taken to set what its first line names.
        names = assigned_names(source) | altered_names(source)
        names = names if parse(source) else words(source.partition("\n")[0])
        fits = {r: self._likeness(names, r) for r in holders if names & self._made_by(r)}
        return {region for region, fit in fits.items() if fit == max(fits.values())}

    def _likeness(self, names: set[str], region: int) -> tuple[int, int]:
        """Count the names that a region's most similar statement shares, then those it adds."""
        best = 0, 0
        for source in (self._right.steps[at].source for at in self._right.spans[region].steps):
            lines = source.split("\n")
            for each in statements(source):
                text = "\n".join(lines[each.start : each.end])
                theirs = assigned_names(text) | altered_names(text)
                best = max(best, (len(names & theirs), -len(theirs - names)))
        return best

    def _made_by(self, region: int) -> set[str]:
        span = self._right.spans[region]
        around = assigned_names(self._right.steps[span.steps[0]].source) if span.nested else set()
        return around | self._results[region]

    def _spliced(self, piece: _Piece) -> _Piece:
        """Replace answers inside a statement that also holds one which stays."""
        going, staying = piece.owners & self._replaced, piece.owners - self._replaced
        if not (going and staying):
            return piece
        holder = self._right.spans[min(going)].steps[0]
        inside = [r for r in self._regions if holder in self._right.spans[r].steps]
        source = None
        if self._right.spans[min(going)].nested and piece.owners <= set(inside):
            positions = [at for at, region in enumerate(inside) if region in going]
            source = spliced(piece.step.source, self._right.steps[holder].source, positions)
        if source is None:
            self.remains |= going
            return dataclasses.replace(piece, owners=staying)
        return _Piece(replace(piece.step, source=source), piece.origin, staying)

    def _groups(self) -> list[frozenset[int]]:
        """Group the replaced regions by the reference's steps, as one class may hold several."""
        spans = self._right.spans
        groups = (
            frozenset(r for r in self._regions if set(spans[r].steps) & set(spans[first].steps))
            for first in sorted(self._replaced - self.remains)
        )
        return [group for group in dict.fromkeys(groups) if group <= self._replaced]

    def _names_needed(self, pieces: list[_Piece]) -> set[str]:
        """Give the names that the student's remaining code may need from the replaced answers."""
        needed, going = set[str](), []
        for piece in pieces:
            if piece.owners and piece.owners <= self._replaced:
                going.append(piece)
            elif not piece.step.given and (piece.origin < self._until or is_module(self._file)):
                needed |= needed_names(piece.step.source)
        if is_module(self._file):
            others = (step for step in self._own.steps if step.file != self._file)
            needed |= {name for step in others for name in words(step.source)}
        while True:
            kept = (piece for piece in going if self._is_needed(piece, needed))
            more = {name for piece in kept for name in needed_names(piece.step.source)} - needed
            if not more:
                return needed
            needed |= more

    def _is_needed(self, piece: _Piece, needed: set[str]) -> bool:
        """Tell whether a statement of a replaced answer makes a name of the student's own."""
        sets = assigned_names(piece.step.source)
        # `np.random.seed(0)` changes no variable of the student's, whoever imported `np`.
        changes = sets | altered_names(piece.step.source) - self._imported
        return "*" in sets or bool(changes & needed & self._own_names(min(piece.owners)))

    def _own_names(self, region: int) -> set[str]:
        """Give the names that the student has made up by a region's end."""
        spans = self._own.spans
        steps = self._own.steps[self._own.steps_of(self._file).start : spans[region].end]
        names = {name for step in steps if not step.given for name in assigned_names(step.source)}
        names -= {name for step in steps if step.given for name in assigned_names(step.source)}
        so_far = (r for r in self._regions if spans[r].start <= spans[region].start)
        return names.difference(*(self._results[r] for r in so_far))

    def _with_reference(
        self, pieces: list[_Piece], group: frozenset[int], needed: set[str]
    ) -> list[_Piece]:
        """Take out a group's answer, and put the reference's where it first set a result."""
        results = {name for region in group for name in self._results[region]}
        old = [piece for piece in pieces if piece.owners & group]
        kept = [piece for piece in old if self._is_needed(piece, needed)]
        going = [piece for piece in old if not any(piece is each for each in kept)]
        used = {name for piece in going for name in needed_names(piece.step.source)} | results
        for source in (piece.step.source for piece in kept):
            if (assigned_names(source) - imported_names(source) | altered_names(source)) & used:
                self.remains |= group
        # Later code may count on a change to the data, as by `X -= mean`, which is now undone.
        if any((updated_names(piece.step.source) - results) & needed for piece in going):
            self.remains |= group
        span = self._own.spans[min(group)]
        inside = [piece for piece in old if piece.origin < span.end]
        first = next((p for p in inside if assigned_names(p.step.source) & results), None)
        if first := first or next(reversed(inside), None):
            place = next(at for at, piece in enumerate(pieces) if piece is first) + 1
            origin, cell = first.origin, first.step.cell
        else:
            # Without markers, the answers before it may lie in its own span.
            earlier = (p.origin for p in pieces if self._is_before(p, min(group)))
            origin = max([span.start - 1, *earlier]) // 1 + 0.5
            place = sum(piece.origin <= origin for piece in pieces)
            cell = self._cell_for(min(group), pieces, place)
        new = self._reference_pieces(min(group), origin, cell, needed - results)
        gone = set(map(id, going))
        return [each for each in (*pieces[:place], *new, *pieces[place:]) if id(each) not in gone]

    def _is_before(self, piece: _Piece, region: int) -> bool:
        if piece.source_step is not None:
            return piece.source_step < self._right.spans[region].start and piece.origin % 1 == 0
        return (
            piece.origin < self._own.spans[region].end
            and max(piece.owners, default=region) < region
        )

    def _cell_for(self, region: int, pieces: list[_Piece], place: int) -> int:
        """Find the cell for an answer that is missing: that of given code, if it shares one."""
        steps, right = self._right.spans[region].steps, self._right.steps
        if place and steps[0] and not right[steps[0] - 1].ends_cell:
            return pieces[place - 1].step.cell
        if place < len(pieces) and not right[steps[-1]].ends_cell:
            return pieces[place].step.cell
        return _NEW_CELLS + region

    def _reference_pieces(
        self, region: int, origin: float, cell: int, own_names: set[str]
    ) -> list[_Piece]:
        """Give a region's code. Its temporaries must not overwrite the student's variables."""
        steps = self._right.spans[region].steps
        pieces = [_from_reference(self._right, at, origin, cell) for at in steps]
        temporaries = {name for piece in pieces for name in assigned_names(piece.step.source)}
        temporaries -= {name for piece in pieces for name in imported_names(piece.step.source)}
        if not (namesakes := sorted(temporaries & own_names)):
            return pieces
        first, last = (
            dataclasses.replace(pieces[0], step=replace(pieces[0].step, source=source))
            for source in (_SET_ASIDE.format(namesakes), _PUT_BACK)
        )
        return [first, *pieces, last]


def _from_reference(right: Plan, at: int, origin: float, cell: int | None = None) -> _Piece:
    step = _plain(replace(right.steps[at], given=True))
    return _Piece(replace(step, cell=cell or step.cell), origin, source_step=at)


def _plain(step: Step) -> Step:
    """Drop a step's calls for feedback, and all that may differ between copies of given code."""
    lines = [line for line in step.source.split("\n") if not is_feedback_line(line)]
    if step.given:
        found = statements("\n".join(lines))
        lines = lines[found[0].start : found[-1].end] if found else []
    return replace(step, source="\n".join(lines), offset=0)


def _plan_of(pieces: list[_Piece], own: Plan, right: Plan, replaced: set[int]) -> Plan:
    steps, lines = [], 0
    for piece, following in itertools.zip_longest(pieces, pieces[1:]):
        step = piece.step
        ends_file = following is None or following.step.file != step.file
        ends_cell = ends_file or following.step.cell != step.cell or not step.source
        offset = lines if is_module(step.file) else step.offset
        steps.append(replace(step, ends_cell=ends_cell, offset=offset))
        lines = 0 if ends_file else lines + step.source.count("\n") + 1

    def count_before(own_step: int, right_step: int) -> int:
        """Count the steps before a place, which is given as it is in each of the two plans."""
        return sum(
            piece.source_step < right_step
            if piece.source_step is not None and piece.origin >= own_step - 1
            else piece.origin < own_step
            for piece in pieces
            if piece.origin < own_step
        )

    def span_of(region: int) -> AnswerSpan:
        span, right_span = own.spans[region], right.spans[region]
        theirs = [at for at, piece in enumerate(pieces) if piece.source_step in right_span.steps]
        if theirs:
            return replace(span, start=theirs[0], end=theirs[-1] + 1, steps=(*theirs,), marked=True)
        answer = tuple(
            at
            for at, piece in enumerate(pieces)
            if piece.origin in span.steps and piece.source_step is None
            if region in piece.owners or not piece.owners & replaced
        )
        start = count_before(span.start, right_span.start)
        end = max(start, count_before(span.end, right_span.end), *(at + 1 for at in answer))
        return replace(span, start=start, end=end, steps=answer)

    modules = {own.spans[region].file for region in replaced}
    return replace(
        own,
        steps=tuple(steps),
        spans=tuple(map(span_of, range(len(own.spans)))),
        cell_ends=tuple(map(count_before, own.cell_ends, right.cell_ends)),
        beside=_with_modules(own.beside, steps, set(filter(is_module, modules))),
        missing=tuple(file for file in own.missing if file not in modules),
    )


def _with_modules(
    beside: Mapping[str, bytes], steps: Sequence[Step], modules: set[str]
) -> dict[str, bytes]:
    """Write the modules anew. A student may have moved one, and import it by its new name."""
    files = dict(beside)
    for module in modules:
        source = "\n".join(step.source for step in steps if step.file == module)
        content, old = write_file(module, Notebook((Cell("code", source),))), beside[module]
        copies = (
            name for name in beside if is_module(name) and _lines(beside[name]) == _lines(old)
        )
        files |= dict.fromkeys(copies, content)
    return files


def _lines(content: bytes) -> list[bytes]:
    return content.removeprefix(b"\xef\xbb\xbf").splitlines()
