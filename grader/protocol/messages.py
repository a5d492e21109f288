"""What the grader and a notebook's process say to each other."""

from typing import NamedTuple

import numpy as np
from msgspec import Struct

from grader.model.output import Output
from grader.notebook.places import place
from grader.notebook.plan import Step
from grader.protocol.confinement import Confinement
from grader.protocol.fits import CacheNotice, FindFits, MakeFits, TakeFits
from grader.protocol.limitations import Limitation
from grader.protocol.plots import Plot

CALL_TIMEOUT = "CallTimeout"
"""The kind of failure of a call that took too long, and left its process alive."""
MOVED_ON = "MovedOn"
"""That of a call to an object of which no copy could be kept, and which may since have changed."""
NOT_SENT = "NotSent"
"""That of a call whose arguments could not be made again in the notebook's process."""
NOT_PAUSED = "NotPaused"
"""That of a `Pause` in a process that holds something which forks could not each have."""
ANY_FILE = "*"
"""Among the names that a checkpoint has looked for: it may have come across any file."""
GLOBALS = "<globals>"
"""The name in a handle that stands for the notebook's whole namespace."""
RESULT, ERROR = b" result", b" error"
"""After a call's id, these are the origins of the attribute that it read and of its exception."""
RANDOM_STATE = "<random state>"
"""Among a step's side effects, this says that it drew random numbers or set a seed."""


class Forking(Struct, frozen=True):
    """For a process that runs given code alone, and from which runs will be forked."""

    name: str
    """What its code is told that the folder is called: a link that leads each fork to its own."""
    within: str
    """All their folders will be in this one."""


class Setup(Struct, frozen=True, tag=True):
    folder: str
    confinement: Confinement | None
    memory_bytes: int
    file_bytes: int
    cpu_seconds: int
    value_bytes: int
    """The most that one value may take."""
    answers_calls: bool
    tracks_changes: bool
    """Say of each call whether it changed anything, so that the replies can be used again."""
    watched: tuple[str, ...] | None
    """The variables to report. None for all of them, and for the side effects of each step."""
    data_names: tuple[str, ...]
    shared_data: tuple[str, ...]
    """The read-only files that some of those are links to."""
    shown: bool
    """Someone will see the output, so figures are worth rendering."""
    has_fit_cache: bool
    trusted: bool
    """The results of its fits may be kept. Any other process only describes its calls."""
    before_each_cell: str = ""
    modules: tuple[str, ...] = ()
    """The assignment's modules that hold regions."""
    forking: Forking | None = None


class Pause(Struct, frozen=True, tag=True):
    """Become a checkpoint: stay as you are, and fork on request. A failure says why it cannot."""


class Resume(Struct, frozen=True, tag=True):
    """The first request to the fork of a checkpoint."""

    folder: str
    """A copy of the checkpoint's."""
    confinement: Confinement | None
    """To add. None for a fork that only runs more given code."""
    shown: bool
    cells: dict[int, int]
    """The numbers that the cells which have run have in this notebook."""
    may_pause: bool


class Run(Struct, frozen=True, tag=True):
    index: int
    step: Step
    skip: bool = False
    """It ended an earlier attempt: pass over the code, but close the cell."""


class Handle(NamedTuple):
    """One of the notebook's objects. It stands for that object in a pickle."""

    name: str
    """The variable that it came from."""
    origin: int | bytes
    """The step after which that variable is read, or the id of the call that gave the object."""
    position: int
    """Which of the objects in that value. -1 stands for the variable itself, as it is now."""


class Call(Struct, frozen=True, tag=True):
    """Do something with the notebook's objects: call one, read an attribute, take an item."""

    visit: int
    """The calls of one try of a check. They work on copies that no other visit sees."""
    id: bytes
    """Equal for calls that get the same reply: the same request, after the same changes."""
    name: str
    """The variable that the object came from."""
    at: int
    """Global names mean what they meant after this step."""
    request: bytes
    """A pickle of a function and its arguments. Pickles only ever travel towards the notebook."""
    seconds: float = 0.0
    renders: bool = False
    """Send pictures of what it draws, if anyone will see this run's feedback."""


class CallbackResult(Struct, frozen=True, tag=True):
    """The reply to a `Callback`, or to `FindFits`."""

    content: bytes
    """A pickle of the result, the error if there was one, and the arguments that changed.

    For `FindFits`, a path.
    """


class Forget(Struct, frozen=True, tag=True):
    """Drop the objects of a visit."""

    visit: int


Request = Setup | Pause | Resume | Run | Call | CallbackResult | Forget | TakeFits | MakeFits


class Failure(Struct, frozen=True):
    kind: str
    """The exception's class, or `Stopped` when the process had to end."""
    message: str
    cell: int
    line: int | None = None
    name: str = ""
    """The variable or package that was not found."""
    classes: tuple[str, ...] = ()
    """The exception's class and its bases, from `classes_of`."""
    file: str = ""

    @property
    def place(self) -> str:
        return place(self.file, self.cell, self.line)


DEPRECATED = "deprecated"
"""What scikit-learn keeps for a parameter that is on its way out, unless a notebook sets it."""


class Use(Struct, frozen=True):
    """An estimator and its simple parameters."""

    kind: str
    params: dict[str, bool | int | float | str | None]
    predicts: bool = False
    """It is a model, and not only a transformer such as a scaler."""


class FitLog(Struct, frozen=True):
    """What was fitted on what, and then applied to what."""

    uses: tuple[Use, ...]
    cells: np.ndarray
    """All the arrays of fingerprints and of predictions, end to end, as they may be thousands."""
    bounds: np.ndarray
    """Where each of them begins in `cells`, and where the last one ends."""
    events: np.ndarray
    """Rows of: use, rows fitted on, rows applied to, predictions. The last three are numbers of
    arrays. A fit has -1 for the last two, as it was applied to nothing."""
    complete: bool = True
    """False if the step did more than there was room to record."""

    def __post_init__(self) -> None:
        events, bounds = self.events, self.bounds
        if self.cells.dtype != np.uint64 or bounds.dtype != np.int64:
            raise ValueError("expected arrays of other types")
        if self.cells.ndim != 1 or bounds.ndim != 1:
            raise ValueError("expected flat arrays")
        if bounds[:1].tolist() != [0] or (bounds[1:] < bounds[:-1]).any():
            raise ValueError("expected bounds in order")
        if events.dtype != np.int32 or events.ndim != 2 or events.shape[1] != 4:
            raise ValueError("expected rows of four indices")
        counts = [len(self.uses)] + [len(bounds) - 1] * 3
        if (events >= counts).any() or (events < [0, 0, -1, -1]).any():
            raise ValueError("index out of range")

    def fingerprints(self, number: int) -> np.ndarray:
        return self.cells[self.bounds[number] : self.bounds[number + 1]]

    def predictions(self, number: int) -> np.ndarray:
        return self.fingerprints(number).view(np.float64)


class Shown(Struct, frozen=True, tag=True):
    output: Output | None
    """None clears the cell's output."""


class Signal(Struct, frozen=True, tag=True):
    """Signal one of the notebook's own processes, on kernels that cannot let it do so safely."""

    pid: int
    number: int


class Captured(Struct, frozen=True, tag=True):
    """One entry of the next `Done`'s `values`. Together they may be very large."""

    name: str
    content: np.ndarray


class Callback(Struct, frozen=True, tag=True):
    """The notebook uses a function or object that the grader passed to it."""

    visit: int
    number: int
    """Which of the things that were passed in this visit."""
    operation: str
    id: bytes
    """The origin of the objects among the arguments."""
    arguments: np.ndarray


class Done(Struct, frozen=True, tag=True):
    """The reply to any request."""

    failure: Failure | None = None
    values: dict[str, np.ndarray] = {}
    """The encoded description of each variable that changed. A call's result is named ""."""
    plots: tuple[Plot, ...] = ()
    fits: tuple[FitLog, ...] = ()
    limitations: tuple[Limitation, ...] = ()
    """What the step or call wanted, and the student's own computer may have given it."""
    saved_seconds: float = 0.0
    """What the fits that came from the cache took when they were real."""
    cut: tuple[str, ...] = ()
    """Which of "printed", "plots" and "fits" are not whole."""
    aliases: dict[str, str] = {}
    """Variables that hold the very same list, array, table or object as another."""
    pictures: tuple[str, ...] = ()
    """The figures that a call drew, as PNG in base64."""
    changed: bool | None = None
    """Whether a call changed the notebook's objects. None unless changes are tracked."""
    side_effects: tuple[str, ...] = ()
    """Of the reference alone: `RANDOM_STATE`, and the names of the files that a step wrote."""
    needs_own_data: bool = False
    """It may have tried to change a shared data file, so it must start again with copies."""
    looked_for: tuple[str, ...] = ()
    """Of a checkpoint: the names of the files that its steps asked for, or `ANY_FILE`."""


Reply = Shown | Signal | Captured | Callback | FindFits | CacheNotice | Done
