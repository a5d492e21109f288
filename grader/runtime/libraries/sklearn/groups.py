"""Sorting a run's fits into the groups that are asked for, reported and stored together.

`protocol/fits.py` says what a group is for. The calls inside a described call make groups of
their own below its group, one for each place in scikit-learn that makes them.

That a call is cached says that someone made it, and a second search lies around the first one's
best setting. So a group is given only to a run that has made what may have chosen its settings:
the earlier groups that fitted the same kind of model, varied a parameter that it sets, or could not
be described. A refit is never part of a search's group, and a loop that zooms in starts a new one.
Nothing is kept that follows fits in another thread or process.
"""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from grader.protocol.fits import KEY_BYTES, MAX_GROUPS, FitGroup
from grader.runtime.libraries.sklearn.calls import Call
from grader.runtime.libraries.sklearn.choices import SEARCH, Choices, family, is_model
from grader.runtime.libraries.sklearn.descriptions import Description
from grader.runtime.libraries.sklearn.fitlog import CONTAINERS
from grader.runtime.libraries.sklearn.rebuilding import DescribedFit, DescribedGroup
from grader.runtime.libraries.sklearn.tables import encode

WORTH_SECONDS = 0.02
"""A group whose real calls took less is not worth a file."""

Place = tuple[Any, ...]
_PERFORM = Call.perform.__code__


class _Earlier(NamedTuple):
    """A group as it was when a later one began."""

    group: "Group"
    stand_in: "Group"
    name: bytes
    was_lone: bool


class Group:
    def __init__(self, parent: "Group | None", place: Place, step: int) -> None:
        self.parent, self.step = parent, step
        self.path: tuple[Place, ...] = (*parent.path, place) if parent else ()
        self.children: dict[Place, Group] = {}
        self.class_name, self.is_model = place[:2]
        self.earlier: list[_Earlier] | None = None
        """None if this group is not to be looked for or reported."""
        self.choices = Choices()
        self.secrets: set[bytes] = set()
        self.settings = Counter[bytes]()
        """How many different calls each setting has had."""
        self.missed: set[bytes] = set()
        self.missed_uses: set[bytes] = set()
        """The keys of the uses that missed though their fits had hit."""
        self.real_seconds = 0.0
        self.last_seconds: float | None = None
        """What its last fit took, or would have."""
        self.is_flat = self.was_refused = False
        self.draws: bool | None = None
        """Whether its last fit depended on the global generator."""
        self.keys: set[bytes] = set()
        """Those of the fits that were made for real."""
        self.entries: dict[bytes, bytes] = {}
        self.uses: defaultdict[bytes, dict[bytes, tuple[bytes, bytes]]] = defaultdict(dict)
        """For each method and table: by key, the model's setting and, if trusted, the entry."""
        self.described: DescribedGroup | None = DescribedGroup()
        self._described_fits: dict[bytes, DescribedFit] = {}
        self._name = 0, b""
        self.called_at = self.searched_at = 0
        """The numbers of its last call, and of the call that began its last comparison."""
        self._setting = b""

    def admits(self, call: Call, described: Description | None) -> bool:
        if described is None or described.setting in self.settings:
            return True
        return self.choices.admits(call, described)

    def note_call(self, number: int, setting: bytes) -> None:
        if self.choices.holds_grid:
            self.searched_at = number
        elif setting != self._setting:
            self.searched_at = self.called_at
        self.called_at, self._setting = number, setting

    @property
    def name(self) -> bytes:
        if self._name[0] != len(self.secrets):
            self._name = len(self.secrets), group_name(self.secrets)
        return self._name[1]

    def describe(self, digest: bytes, described: Description, state: bytes) -> list[bytes]:
        """Add a fit to what a student's process reports, and give the list for its uses."""
        if self.described and digest not in self._described_fits:
            self._described_fits[digest] = DescribedFit(described.setting, described.data, state)
            self.described.fits.append(self._described_fits[digest])
        return self._described_fits[digest].uses

    def report(self) -> FitGroup | None:
        is_described = self.described and self.described.fits
        if self.earlier is None or self.real_seconds < WORTH_SECONDS:
            return None
        counts = [count for count in self.settings.values() if count]
        # Where some settings get more fits or uses than others, those are the better ones.
        is_search = self.choices.holds_grid or (len(counts) >= SEARCH and len(set(counts)) == 1)
        common = {
            data: uses
            for data, uses in self.uses.items()
            if len({setting for setting, _ in uses.values()}) == len(counts)
        }
        used = {key: entry for uses in common.values() for key, (_, entry) in uses.items()}
        # The same fits with other uses are another file.
        name = group_name(self.secrets | common.keys())
        if is_described:
            # A run that makes the same fits through other calls asks for the inner ones.
            keys = self.keys.union(
                self.missed_uses & used.keys(), *(g.keys for g in _stand_ins(self))
            )
            calls, entries = encode(self.described), {}
        else:
            made = sorted((self.entries | used).items())
            calls, entries = b"", {key: memoryview(entry) for key, entry in made}
            keys = {*entries}
        group = FitGroup(name, self.after(), (*sorted(keys),), is_search, calls, entries, self.step)
        return group if keys else None

    def after(self) -> tuple[bytes, ...]:
        """Name the earlier groups whose results may have chosen this one's settings."""
        earlier = self.earlier or []
        # Its data may come from an enclosing pipeline's steps, or from a transformer before it.
        sources = [*_ancestors(self), *(e.group for e in earlier if not e.stand_in.is_model)]
        parameters = self.choices.parameters.union(*(g.choices.parameters for g in sources))
        names = set()
        for group, stand_in, name, was_lone in earlier:
            if was_lone and stand_in.name != name:
                continue  # It ran along with this one, as a scaler in the same loop does.
            if (
                group.parent
                or not group.choices.is_known
                or family(stand_in.class_name) in self.choices.classes
                or not parameters.isdisjoint(group.choices.varied)
            ):
                names.add(name)
        return tuple(sorted(names))

    def close(self) -> None:
        """Keep only what later groups need: its name."""
        self.earlier = self.described = None
        self.keys, self.entries, self._described_fits = set(), {}, {}
        self.uses.clear()


class Groups:
    def __init__(self, has_unseen_fits: Callable[[], bool]) -> None:
        """A group that follows unseen fits cannot say what it needs, and is left alone."""
        self._has_unseen_fits = has_unseen_fits
        self.trail: list[tuple[tuple[Place, ...], bytes]] | None = None
        """While it is a list, each fit is added to it."""
        self._all: list[Group] = []
        self._open: dict[Place, Group] = {}
        self._calls = 0

    def of(
        self, call: Call, described: Description | None, parent: Group | None, step: int
    ) -> Group:
        """Find or begin the group of a call that is being made."""
        if parent:
            group = self.below(parent, (*_what(call), *_inner_lines(call.caller)))
        else:
            group = self._outermost(call, described, step)
        setting = described.setting if described else b""
        if described and setting not in group.settings:
            group.settings[setting] = 0
            group.choices.add(call, described)
        if not parent:
            self._calls += 1
            group.note_call(self._calls, setting)
        return group

    def _outermost(self, call: Call, described: Description | None, step: int) -> Group:
        """Go on with the group of this place, unless the call may follow from its results."""
        group = self._open.get(place := _place(call, step))
        if (
            group is None
            or (group.called_at != self._calls and self._follows_a_search(group))
            or not group.admits(call, described)
        ):
            group = self._open[place] = self._begin(None, place, step)
        return group

    def below(self, parent: Group, place: Place) -> Group:
        if place not in parent.children:
            parent.children[place] = self._begin(parent, place, parent.step)
        return parent.children[place]

    def add(self, group: Group, secret: bytes, setting: bytes | None = None) -> None:
        """Count a fit that has been made."""
        if self.trail is not None:
            self.trail.append((group.path, secret))
        if setting is not None and secret not in group.secrets:
            group.settings[setting] += 1
        group.secrets.add(secret)

    def add_inside(self, parent: Group, fits: dict[tuple[Place, ...], list[bytes]]) -> None:
        """Count the fits that a hit has spared, so that the names are those of a real call."""
        for path, secrets in fits.items():
            group = parent
            for place in path:
                group = self.below(group, place)
            group.secrets.update(secrets)
            if self.trail is not None:
                self.trail += [(group.path, secret) for secret in secrets]

    def done(self) -> tuple[bytes, ...]:
        return tuple({group.name: None for group in self._all if group.secrets})

    def take(self) -> list[FitGroup]:
        reports = [group.report() for group in self._all]
        self._open.clear()
        for group in self._all:
            group.close()
        return [report for report in reports if report]

    def _follows_a_search(self, group: Group) -> bool:
        """Whether a search since a group's last call may have chosen its next setting.

        That is so for the refit in a loop over kernels or folds, which each round chooses anew.
        """
        return any(
            other.searched_at > group.called_at
            and (
                other.choices.classes & group.choices.classes
                or other.choices.varied & group.choices.parameters
            )
            for other in self._open.values()
        )

    def _begin(self, parent: Group | None, place: Place, step: int) -> Group:
        group = Group(parent, place, step)
        if len(self._all) < MAX_GROUPS:
            above = [*_ancestors(group), None]
            visible = [g for g in self._all if g.secrets and g.parent in above and g not in above]
            if not self._has_unseen_fits():
                group.earlier = [
                    _Earlier(g, s, s.name, g.choices.is_lone)
                    for g in visible
                    for s in _stand_ins(g)
                ]
            self._all.append(group)
        return group


def group_name(secrets: set[bytes]) -> bytes:
    return hashlib.sha256(b"".join(sorted(secrets))).digest()[:KEY_BYTES]


def _stand_ins(group: Group) -> list[Group]:
    """Give the groups whose names are proof of this one's work, however that was written.

    For a pipeline or search those are the final model's, whose data is the result of all the steps
    before it. Of several, they are those with the most fits: the search, and not the refit.
    """
    inner = [each for child in group.children.values() for each in _stand_ins(child)]
    ranks = [(each.is_model, len(each.secrets)) for each in inner if each.secrets]
    best = max(ranks, default=None)
    return [each for each in inner if (each.is_model, len(each.secrets)) == best] or [group]


def _ancestors(group: Group) -> Iterator[Group]:
    while group.parent:
        yield (group := group.parent)


def _what(call: Call) -> Place:
    cls: Any = type(call.model)
    return cls.__name__, is_model(cls), call.name


def _place(call: Call, step: int) -> Place:
    """Name what is called, and the lines that lead to it from the notebook's cell."""
    frame, lines = call.caller, []
    while frame.f_code.co_name != "<module>" and frame.f_back:
        lines.append(frame.f_lineno)
        frame = frame.f_back
    return *_what(call), step, frame.f_code.co_filename, frame.f_lineno, *lines


def _inner_lines(frame: Any) -> list[int]:
    """Give the lines that lead from a pipeline or search to a call. Its refit has others."""
    lines = []
    while frame.f_code is not _PERFORM:
        if frame.f_globals.get("__name__", "").startswith(CONTAINERS):
            lines.append(frame.f_lineno)
        frame = frame.f_back
    return lines
