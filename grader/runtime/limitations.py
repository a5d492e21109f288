"""Recording what a notebook wanted and did not get, so that a person looks at the marks it loses.

Libraries look for optional files and packages all the time, and nearly always do without. So what
a library misses counts only if that very call then raises an error, or if the notebook is ready
to catch one. What the student's own code misses always counts.
"""

import dis
import errno
import functools
import importlib.abc
import linecache
import os
import socket
import sys
import traceback
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any, NamedTuple

from grader.protocol.limitations import Limitation

_STUDENTS_CODE = ("<cell ", "<timed ")
_GIVEN_CODE = "<given code "
_RUNNERS = ("grader.runtime.shell", "grader.runtime.session")
_GO_BETWEENS = {
    *("grader", "importlib", "_frozen_importlib", "_frozen_importlib_external"),
    *("os", "genericpath", "posixpath", "ntpath", "pathlib", "glob"),
}
"""These look only for what their caller names."""
_ABOUT_THE_MACHINE = ("/proc/", "/sys/", "/dev/")
_FILE_ERRORS = tuple(map(os.strerror, (errno.ENOENT, errno.EACCES)))
_MOST_KEPT = 1000


class _Asker(NamedTuple):
    """Whose code is asking for something."""

    student: FrameType | None
    """The innermost frame of the student's own code."""
    library: FrameType | None
    """The call that it made of a library or of given code, or the import that is under way."""

    @property
    def is_importing(self) -> bool:
        return self.library is not None and self.library.f_code.co_name == "<module>"


class Limitations:
    def __init__(self) -> None:
        self._folder: tuple[str, ...] = ()
        self._start_afresh()

    def install(self, folder: str) -> None:
        """Watch imports and sockets. The modules in `folder` count as the student's own code."""
        self._folder = (folder + os.sep,)
        self._start_afresh()
        sys.meta_path.append(_LastFinder(self._missed_package))
        for owner, name in [
            (socket.socket, "__init__"),
            (socket, "getaddrinfo"),
            (socket, "gethostbyname"),
        ]:
            setattr(owner, name, _on_error(getattr(owner, name), self._missed_network))

    def note(self, limitation: Limitation) -> None:
        self._certain.add(limitation)

    def missed_file(self, error: OSError) -> None:
        """Hear that a file could not be opened, or was looked for and not found."""
        if (path := str(error.filename)).startswith(_ABOUT_THE_MACHINE):
            return
        asker = self._asker()
        if asker.library and not _is_ready_to_catch(asker):
            if len(self._probing) < _MOST_KEPT:
                self._probing.add(_identity(asker.library))
        elif asker.student and not isinstance(error, FileNotFoundError):
            self.note(Limitation.FILE)
        elif asker.student and len(self._paths) < _MOST_KEPT:
            self._paths.add(path)

    def is_students(self, frame: FrameType) -> bool:
        return frame.f_code.co_filename.startswith(_STUDENTS_CODE + self._folder)

    def take(self, error: BaseException | None) -> tuple[Limitation, ...]:
        """List the limitations of the step or call that has just ended, with `error` if any."""
        found = {*self._certain, *(kind for each in _chain(error) for kind in self._behind(each))}
        # It is no loss if the notebook went on to make the file or folder itself.
        if not all(map(os.path.exists, self._paths)):
            found.add(Limitation.FILE)
        if any(name not in sys.modules for name in self._packages):
            found.add(Limitation.PACKAGE)
        self._start_afresh()
        return tuple(kind for kind in Limitation if kind in found)

    def _start_afresh(self) -> None:
        self._certain: set[Limitation] = set()
        self._paths: set[str] = set()
        self._packages: set[str] = set()
        self._probing: set[tuple[int, int]] = set()
        """The calls of libraries that have missed a file."""

    def _behind(self, error: BaseException) -> Iterator[Limitation]:
        places = list(traceback.walk_tb(error.__traceback__))
        frames = [frame for frame, _ in places]
        if not self._probing.isdisjoint(map(_identity, frames)) or _quotes_a_file_error(error):
            yield Limitation.FILE
        if isinstance(error, ImportError) and not str(error.path).startswith(self._folder):
            yield Limitation.PACKAGE
        if isinstance(error, OSError):
            is_of_a_file = error.filename or isinstance(error, FileNotFoundError)
            yield Limitation.FILE if is_of_a_file else Limitation.SYSTEM
        if places:
            yield from self._where_raised(error, *places[-1])

    def _where_raised(
        self, error: BaseException, frame: FrameType, line: int
    ) -> Iterator[Limitation]:
        # A check's call is made outside the loop in which Jupyter would make it.
        if type(error) is RuntimeError and _uses_asyncio(frame):
            yield Limitation.EVENT_LOOP
        if isinstance(error, KeyError) and frame.f_globals is vars(os):  # In `os.environ`.
            yield Limitation.SYSTEM
        # Such as `assert x.is_cuda`, where the CPU stands in for the card.
        if self.is_students(frame) and "cuda" in linecache.getline(frame.f_code.co_filename, line):
            yield Limitation.GPU

    def _missed_package(self, name: str) -> None:
        asker = self._asker()
        if asker.student and not asker.library:
            self._packages.add(name)

    def _missed_network(self) -> None:
        if not self._asker().is_importing:
            self.note(Limitation.NETWORK)

    def _asker(self) -> _Asker:
        library = None
        for frame, _ in traceback.walk_stack(sys._getframe()):
            module, code = str(frame.f_globals.get("__name__")), frame.f_code
            if self.is_students(frame):
                return _Asker(frame, library)
            if module in _RUNNERS:
                break
            if code.co_name == "<module>" or code.co_filename.startswith(_GIVEN_CODE):
                return _Asker(None, frame)
            if module.partition(".")[0] not in _GO_BETWEENS:
                library = frame
        return _Asker(None, library)


LIMITATIONS = Limitations()
"""There is one for the process, since the hooks that report to it are the process's too."""


class _LastFinder(importlib.abc.MetaPathFinder):
    """Is asked only for the modules that no other finder has."""

    def __init__(self, hear: Callable[[str], None]) -> None:
        self._hear = hear

    def find_spec(self, name: str, path: Any, target: Any = None) -> None:
        self._hear(name)


def _on_error(function: Callable[..., Any], hear: Callable[[], None]) -> Callable[..., Any]:
    @functools.wraps(function)
    def watched(*args: Any, **kwargs: Any) -> Any:
        try:
            return function(*args, **kwargs)
        except OSError:
            hear()
            raise

    return watched


def _identity(frame: FrameType) -> tuple[int, int]:
    """Identify a call without holding its frame, which would keep all its variables alive."""
    return id(frame), id(frame.f_code)


def _uses_asyncio(frame: FrameType) -> bool:
    return "asyncio" in (frame.f_globals.get("__package__"), *frame.f_code.co_names)


def _is_ready_to_catch(asker: _Asker) -> bool:
    """Tell whether the student's code makes this call inside `try` or `with`."""
    if asker.student is None:
        return False
    handlers = dis.Bytecode(asker.student.f_code).exception_entries  # type: ignore[attr-defined]
    return any(each.start <= asker.student.f_lasti < each.end for each in handlers)


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    """Give an error and those that led to it: a library often raises one of its own."""
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__


def _quotes_a_file_error(error: BaseException) -> bool:
    """Native code opens files unseen, and passes on the system's words in an error of its own."""
    texts = [each for each in error.args if type(each) is str]
    return any(words in text for text in texts for words in _FILE_ERRORS)
